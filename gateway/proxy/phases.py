"""A chat request's way to the upstream: read, fit, admit, send, and recover from an overflow."""

import functools

from aiohttp import web

from gateway.apis import overflow
from gateway.apis.base.api import Dialect
from gateway.errors import BadRequest
from gateway.fitting.window import Window, revealed_window
from gateway.proxy.accounts.entry import Call
from gateway.proxy.http.body import Body
from gateway.proxy.http.compression import UNPACKERS, Damaged, encoding_of
from gateway.proxy.http.headers import Headers, for_new_body, told
from gateway.proxy.http.rejection import Rejection
from gateway.proxy.http.routes import Route
from gateway.proxy.http.watchdog import Watchdog
from gateway.proxy.prepare import Prepared, Summary, prepare
from gateway.proxy.service import Service
from gateway.proxy.tenants.snapshot import Tenant
from gateway.proxy.upstream.client import Answer
from gateway.proxy.upstream.usage import UsageReader

_LONGEST_ERROR_BYTES = 2**18


class Chat:
    def __init__(self, service: Service, call: Call, tenant: Tenant, dialect: Dialect, route: Route) -> None:
        self._service = service
        self._call = call
        self._tenant = tenant
        self._dialect = dialect
        self._route = route

    async def report(self, request: web.BaseRequest) -> web.Response:
        """The answer to a dry run."""
        with self._body() as body:
            await body.read(request)
            prepared = await self._prepare(body, dry_run=True)
        self._record(prepared.summary)
        self._call.status = 200
        return web.Response(body=prepared.data, content_type="application/json", headers=self._call.told)

    async def forward(self, request: web.BaseRequest, headers: Headers, watchdog: Watchdog) -> tuple[Answer, bytes]:
        """The upstream's answer, and what has been read of it."""
        call = self._call
        with self._body() as body:
            await body.read(request)
            prepared = await self._fit(body)
            if prepared and self._tenant.quota:
                summary = prepared.summary
                cost = summary.forwarded + (summary.cap or 0) * summary.replies
                call.reservation = await self._service.quotas.reserve(self._tenant.name, self._tenant.quota, cost)
            answer, start = await self._send(body, prepared, headers, watchdog), b""
            if answer.status in overflow.STATUSES and prepared and prepared.summary.budget.recovers:
                try:
                    start = await _read_start(answer)
                    smaller = await self._refit(body, prepared.summary, answer, start)
                except BaseException:
                    answer.release()
                    raise
                if smaller:
                    answer.release()
                    self._record(smaller.summary)
                    answer, start = await self._send(body, smaller, headers, watchdog), b""
        if answer.status < 300:
            call.usage = UsageReader(self._dialect, answer.headers)
        return answer, start

    def _body(self) -> Body:
        return Body(self._service.allowance, self._call.snapshot.server.max_body_bytes)

    async def _fit(self, body: Body) -> Prepared | None:
        """None for an unreadable request of a tenant whose requests are only watched."""
        try:
            prepared = await self._prepare(body)
        except BadRequest:
            budgets = self._tenant.budgets
            every = [budgets.base, *(budget for _, budget in budgets.by_pattern())]
            if self._tenant.quota or any(budget.mode == "enforce" for budget in every):
                raise
            self._call.outcome = "relayed"
            return None
        self._record(prepared.summary)
        if prepared.summary.outcome == "refused":
            raise Rejection(400, "context_length_exceeded", prepared.summary.refusal or "")
        return prepared

    async def _prepare(self, body: Body, window: Window | None = None, dry_run: bool = False) -> Prepared:
        work = functools.partial(prepare, body.plain, self._tenant, self._dialect, window, dry_run)
        return await self._service.workers.run(self._tenant.name, len(body.plain), work)

    def _record(self, summary: Summary) -> None:
        call = self._call
        call.summary = summary
        if summary.budget.mode == "off":
            call.outcome = "relayed"
            return
        call.outcome = summary.outcome
        call.told = told(summary.outcome, summary.tokens.before, summary.tokens.after, summary.tally)
        if summary.shadowed:
            call.told["x-budget-shadow"] = summary.shadowed

    async def _send(self, body: Body, prepared: Prepared | None, headers: Headers, watchdog: Watchdog) -> Answer:
        data = body.sent
        if prepared and prepared.data is not None:
            data, headers = prepared.data, for_new_body(headers, prepared.headers)
        return await self._service.send(self._call, self._tenant.upstream, "POST", self._route, headers, data, watchdog)

    async def _refit(self, body: Body, sent: Summary, answer: Answer, error: bytes) -> Prepared | None:
        """A smaller request, if the answer is an overflow and there is one."""
        if (found := overflow.read_overflow(answer.status, _unpacked(error, answer))) is None:
            return None
        prepared = await self._prepare(body, revealed_window(found, sent.budget, sent.tokens.after, sent.cap))
        refitted = prepared.summary
        smaller = refitted.tokens.after < sent.tokens.after or (refitted.cap or 0) < (sent.cap or 0)
        return prepared if smaller and refitted.outcome == "recovered" else None


async def _read_start(answer: Answer) -> bytes:
    start = b""
    while len(start) < _LONGEST_ERROR_BYTES and (chunk := await answer.content.readany()):
        start += chunk
    return start


def _unpacked(data: bytes, answer: Answer) -> bytes:
    encoding = encoding_of(answer.headers)
    if encoding not in UNPACKERS:
        return data
    try:
        return next(UNPACKERS[encoding]().pieces(data), b"")
    except Damaged:
        return b""

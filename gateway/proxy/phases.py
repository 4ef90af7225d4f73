"""The phases of a request. Each returns a value or raises, and the handler puts them in order."""

import functools
from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web
from msgspec import Struct

from gateway.apis.base.api import Api
from gateway.errors import Rejection
from gateway.fitting.recovery import Window
from gateway.proxy.accounts import admission
from gateway.proxy.accounts.quota import Reservation
from gateway.proxy.http.body import Body, BodyLease, read_body, was_unpacked
from gateway.proxy.http.browsers import is_preflight, preflight_headers
from gateway.proxy.http.headers import DRY_RUN, Headers, end_to_end, for_new_body, is_dry_run, is_upgrade
from gateway.proxy.http.routes import Route
from gateway.proxy.http.watchdog import Watchdog
from gateway.proxy.learned import Known
from gateway.proxy.prepare import Job, Prepared, prepare
from gateway.proxy.service import Service
from gateway.proxy.tenants.snapshot import Snapshot
from gateway.proxy.tenants.tenant import Tenant
from gateway.proxy.upstream.client import Answer, Data
from gateway.proxy.upstream.provider import OnWrite
from gateway.proxy.upstream.windows import WindowProbe


class Inbound(Struct, frozen=True):
    """A request that was accepted, and all that its phases need."""

    service: Service
    snapshot: Snapshot  # the one that it began under
    request: web.BaseRequest
    tenant: Tenant
    route: Route
    api: Api | None  # None for a request that is no chat
    headers: Headers  # for the upstream

    @property
    def window_probe(self) -> WindowProbe:
        service, upstream, is_native = self.service, self.tenant.upstream, bool(self.api and self.api.cuts_in_silence)
        return WindowProbe(service.server_windows[upstream.base], upstream, service.pool, self.headers, is_native)


class Unread(Struct, frozen=True):
    """A body that the gateway gave up on."""

    start: list[bytes]  # what it had already taken


def accept(
    service: Service, snapshot: Snapshot, request: web.BaseRequest, tenant: Tenant | None, route: Route
) -> Inbound:
    """Raises Rejection unless this caller may use this route. Only then is the client asked for its body."""
    api = route.api_of(request)
    if tenant is None:
        raise Rejection(401, "invalid_api_key", "The gateway does not know this caller. Send a tenant's key.")
    if api and is_upgrade(request.headers):
        raise Rejection(426, "upgrade_not_supported", "The gateway cannot budget a WebSocket; send this over HTTP.")
    preflight = not api and is_preflight(request)
    if not (api or preflight or tenant.may_relay(request.method, route)):
        raise Rejection(403, "route_not_open", "This route is not open to this caller; add it to open_routes.")
    if "expect" in request.headers and request.version >= aiohttp.HttpVersion11 and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    if not api and is_dry_run(request.headers):
        raise Rejection(400, "invalid_dry_run", f"{DRY_RUN} applies only to the chat routes.")

    headers = end_to_end(request.headers)
    if name := snapshot.server.tenant_header:
        headers.popall(name, None)
    if was_unpacked(request):
        headers.popall("content-encoding", None)
        headers.popall("content-length", None)
    if tenant.upstream.holds_key and "?" in route.target:
        route = route.without_keys()
    if preflight:
        headers = preflight_headers(headers)
    else:
        tenant.upstream.authorise(headers, route)
    return Inbound(service, snapshot, request, tenant, route, api, headers)


async def read(inbound: Inbound, lease: BodyLease) -> Body | Unread:
    """Raises Rejection, unless the tenant's requests are only watched and this one can still be relayed."""
    request, taken = inbound.request, list[bytes]()
    try:
        return await read_body(request, lease, inbound.snapshot.server.max_body_bytes, taken)
    except Rejection as rejection:
        if not inbound.tenant.is_only_watched or rejection.status == 408 or request.content.exception():
            raise
    lease.shrink_to(sum(map(len, taken)))
    return Unread(taken)


async def fit(
    inbound: Inbound,
    body: Body,
    overflow_window: Window | None = None,
    dry_run: bool = False,
    known: Known | None = None,
) -> Prepared:
    """Raises BadRequest, or what a worker does."""
    tenant = inbound.tenant
    assert inbound.api is not None
    path, has_quota = inbound.route.upstream_path, tenant.quota is not None
    known = known or inbound.service.learned.known(tenant.upstream.base)
    windows = await inbound.window_probe.current()
    job = Job(
        body.plain, inbound.api, path, tenant.name, tenant.budgets, has_quota, overflow_window, dry_run, known, windows
    )
    return await inbound.service.workers.run(tenant.name, len(body.plain), functools.partial(prepare, job))


async def admit(inbound: Inbound, prepared: Prepared) -> Reservation | None:
    """Raises Rejection. Else reserves what the request can cost."""
    figures = prepared.figures
    return await admission.admit(inbound.service.books, inbound.tenant, figures) if figures else None


async def send(inbound: Inbound, body: Body, prepared: Prepared, watchdog: Watchdog, on_write: OnWrite) -> Answer:
    if (figures := prepared.figures) and figures.sets_window:
        inbound.window_probe.windows.resized(figures.order.model)
    if prepared.data is None:
        return await _send(inbound, inbound.headers, body.sent, watchdog, on_write)
    headers = for_new_body(inbound.headers, prepared.headers)
    if prepared.asks_for_usage:
        headers["accept-encoding"] = "identity"  # no event can be taken out of a compressed stream
    answer = await _send(inbound, headers, prepared.data, watchdog, on_write)
    answer.has_unasked_usage = prepared.asks_for_usage
    return answer


async def send_unread(inbound: Inbound, start: list[bytes], watchdog: Watchdog, on_write: OnWrite) -> Answer:
    """Streams the body to the upstream as it arrives, after the `start` that was already taken from it."""

    async def upload() -> AsyncIterator[bytes]:
        for chunk in start:
            watchdog.feed()
            yield chunk
        async for chunk in inbound.request.content.iter_any():
            watchdog.feed()
            yield chunk

    return await _send(inbound, inbound.headers, upload() if inbound.request.body_exists else None, watchdog, on_write)


async def _send(inbound: Inbound, headers: Headers, data: Data, watchdog: Watchdog, on_write: OnWrite) -> Answer:
    upstream = inbound.tenant.upstream
    watchdog.allow(upstream.idle_seconds)
    answer = await upstream.send(inbound.service.pool, inbound.request.method, inbound.route, headers, data, on_write)
    watchdog.feed()
    return answer

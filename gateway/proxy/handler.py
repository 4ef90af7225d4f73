"""The one handler of the proxy port. Every way out of it, cancellation included, passes the accounts once."""

from collections.abc import AsyncIterator
from time import perf_counter

import aiohttp
from aiohttp import web

from gateway import wire
from gateway.apis import DEFAULT
from gateway.errors import BadRequest
from gateway.proxy.accounts.entry import Call
from gateway.proxy.accounts.log import trace_of
from gateway.proxy.http import routes
from gateway.proxy.http.body import was_unpacked
from gateway.proxy.http.headers import DRY_RUN, OUTCOME, Headers, end_to_end
from gateway.proxy.http.rejection import Rejection
from gateway.proxy.http.watchdog import Watchdog
from gateway.proxy.phases import Chat
from gateway.proxy.service import Service
from gateway.proxy.tenants.snapshot import Tenant
from gateway.proxy.upstream.provider import dialect_of_client
from gateway.proxy.upstream.relay import break_connection, relay
from gateway.proxy.upstream.websocket import is_upgrade, relay_websocket

_ANY_UPSTREAM = "http://upstream"  # to find the API of a request whose tenant is not known


async def handle(service: Service, request: web.BaseRequest, mount: str = "") -> web.StreamResponse:
    """`mount` is the prefix under which another application serves the gateway."""
    call = Call(service.snapshot, perf_counter())
    target = (request.raw_path if request.raw_path.startswith("/") else request.rel_url.raw_path_qs).removeprefix(mount)
    service.in_flight += 1
    try:
        response = await _serve(service, request, target, call)
    except Exception as error:
        response = _failure(service, request, call, error)
    finally:
        service.in_flight -= 1
        service.accounts.close(call)
    if service.draining:
        response.force_close()
    return response


async def _serve(service: Service, request: web.BaseRequest, target: str, call: Call) -> web.StreamResponse:
    try:
        tenant = call.tenant = call.snapshot.identify(request)
    except Rejection:
        call.dialect = routes.route(_ANY_UPSTREAM, target).dialect
        raise
    route = routes.route(tenant.upstream.base, target)
    upgrade = is_upgrade(request)
    dialect = call.dialect = route.dialect if request.method == "POST" or upgrade else None
    if dialect and upgrade:
        raise Rejection(426, "upgrade_not_supported", "The gateway cannot budget a WebSocket; send this over HTTP.")
    if (
        not dialect
        and tenant.confined
        and not tenant.upstream.open_routes.fullmatch(f"{request.method.lower()} {route.path}")
    ):
        raise Rejection(403, "route_not_open", "This route is not open to this caller; add it to open_routes.")
    if "expect" in request.headers and request.version >= aiohttp.HttpVersion11 and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    if DRY_RUN in request.headers and request.headers[DRY_RUN].lower() not in ("0", "false", "no", ""):
        if not dialect:
            raise Rejection(400, "invalid_dry_run", f"{DRY_RUN} applies only to the chat routes.")
        return await Chat(service, call, tenant, dialect, route).report(request)

    headers = _outgoing_headers(request, call, tenant, route)
    if upgrade:
        call.outcome = "relayed"
        return await relay_websocket(request, service.pool, tenant.upstream, route, headers, call)
    with Watchdog() as watchdog:
        if dialect and not _only_relays(tenant):
            answer, start = await Chat(service, call, tenant, dialect, route).forward(request, headers, watchdog)
        else:
            call.outcome, start = "relayed", b""
            data = _upload(request, watchdog) if request.body_exists else None
            answer = await service.send(call, tenant.upstream, request.method, route, headers, data, watchdog)
        try:
            return await relay(request, answer, call, watchdog, start)
        finally:
            answer.release()


def _only_relays(tenant: Tenant) -> bool:
    return tenant.budgets.base.mode == "off" and not tenant.budgets.vary and not tenant.quota


def _outgoing_headers(request: web.BaseRequest, call: Call, tenant: Tenant, route: routes.Route) -> Headers:
    headers = end_to_end(request.headers)
    if name := call.snapshot.server.tenant_header:
        headers.popall(name, None)
    if was_unpacked(request):
        headers.popall("content-encoding", None)
        headers.popall("content-length", None)
    tenant.upstream.authorise(headers, route)
    return headers


async def _upload(request: web.BaseRequest, watchdog: Watchdog) -> AsyncIterator[bytes]:
    async for chunk in request.content.iter_any():
        watchdog.feed()
        yield chunk


def _failure(service: Service, request: web.BaseRequest, call: Call, error: Exception) -> web.StreamResponse:
    if isinstance(error, Rejection):
        rejection = error
    elif isinstance(error, BadRequest):
        rejection = Rejection(400, "invalid_request", f"The gateway cannot read the request: {error}.")
    elif isinstance(error, TimeoutError):
        rejection = Rejection(504, "upstream_silent", "The upstream was silent for longer than idle_timeout_seconds.")
    elif isinstance(error, aiohttp.ClientError | ConnectionError):
        rejection = Rejection(502, "connection_broken", "The connection broke before the answer's end.")
    else:
        service.log.write({"event": "error", **trace_of(error)})
        rejection = Rejection(500, "gateway_error", "The gateway failed on this request. Its log says where.")
    call.error = rejection.code
    if call.response is not None:
        break_connection(request)
        return call.response
    call.status = rejection.status
    if not call.forwarded:
        call.outcome = "refused"
    dialect = call.dialect or dialect_of_client(request.headers) or DEFAULT
    return web.Response(
        status=rejection.status,
        body=wire.write(dialect.error(rejection.status, rejection.code, str(rejection))),
        content_type="application/json",
        headers={**call.told, **({} if call.forwarded else {OUTCOME: "refused"}), **rejection.headers},
    )

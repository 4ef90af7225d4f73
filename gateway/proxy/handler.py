"""The one handler of the proxy port: identify, read, fit, admit, send, relay and settle."""

import functools
from time import perf_counter

from aiohttp import web

from gateway.proxy import phases, resend
from gateway.proxy.accounts.entry import Entry
from gateway.proxy.failure import error_response, rejection_for
from gateway.proxy.http.body import Body, BodyLease, read_body
from gateway.proxy.http.headers import is_dry_run, is_upgrade
from gateway.proxy.http.routes import route_of
from gateway.proxy.http.supply import OVERLOADED, Lease
from gateway.proxy.http.watchdog import Watchdog
from gateway.proxy.phases import Inbound, Unread
from gateway.proxy.prepare import Prepared
from gateway.proxy.service import Service
from gateway.proxy.upstream.client import Answer
from gateway.proxy.upstream.relay import HttpRelay
from gateway.proxy.upstream.websocket import WebSocketRelay


async def handle(service: Service, request: web.BaseRequest, mount: str = "") -> web.StreamResponse:
    """Every way out, cancellation included, settles the entry once. `mount` is a host application's prefix."""
    entry, snapshot = Entry(perf_counter(), client_request_id=request.headers.get("x-request-id")), service.snapshot
    service.in_flight += 1
    try:
        entry.tenant = tenant = snapshot.identify(request)
        if tenant and tenant.by_api:
            entry.tenant = tenant = tenant.toward(request, mount)
        route = route_of(request, mount, tenant.upstream.base if tenant else "")
        entry.api = route.api_of(request)
        inbound = phases.accept(service, snapshot, request, tenant, route)
        with Lease(service.capacity.requests, inbound.tenant.name) as place:
            await place.grow_to(1)
            response = await _serve(inbound, entry)
    except Exception as error:
        response = _fail(service, request, entry, error)
    finally:
        service.in_flight -= 1
        if entry.answer:
            entry.answer.release()
        service.settlement.settle(entry)
    if service.draining or entry.error == OVERLOADED:
        response.force_close()
    return response


async def _serve(inbound: Inbound, entry: Entry) -> web.StreamResponse:
    if is_dry_run(inbound.request.headers):
        return await _dry_run(inbound, entry)
    if is_upgrade(inbound.request.headers):
        return await _websocket(inbound, entry)
    with Watchdog() as watchdog:
        if inbound.api and inbound.tenant.is_counted:
            answer = await _send_fitted(inbound, entry, watchdog)
            entry.relay = HttpRelay(answer, entry.told(), usage_of=inbound.api)
            if answer.status < 300 and (figures := entry.figures) and not figures.sets_window:
                entry.relay.on_start = functools.partial(inbound.window_probe.answered, figures.order.model)
        else:
            entry.forwarded = True
            entry.answer = await phases.send_unread(inbound, [], watchdog, entry.note_written)
            entry.relay = HttpRelay(entry.answer, entry.told())
        return await entry.relay.run(inbound.request, watchdog)


async def _send_fitted(inbound: Inbound, entry: Entry, watchdog: Watchdog) -> Answer:
    """Returns before the answer is relayed, so that a long stream does not keep the request in memory."""
    with BodyLease(inbound.service.capacity.bodies, inbound.tenant.name) as lease:
        body = await phases.read(inbound, lease)
        if isinstance(body, Unread):
            entry.forwarded = True
            entry.answer = await phases.send_unread(inbound, body.start, watchdog, entry.note_written)
            return entry.answer
        if (capture := inbound.tenant.capture) and inbound.api:
            path = inbound.route.upstream_path
            inbound.service.captures.add(capture, entry.id, inbound.tenant.name, inbound.api, path, body.plain)
        prepared = await _fit_or_let_pass(inbound, body)
        entry.figures = prepared.figures
        entry.reservation = await phases.admit(inbound, prepared)
        entry.forwarded = True
        entry.answer = await phases.send(inbound, body, prepared, watchdog, entry.note_written)
        if entry.answer.status in resend.STATUSES:
            resending = resend.Resending(inbound, body)
            while again := await resending.after(prepared, entry.answer):
                entry.answer.release()
                prepared, entry.figures = again, again.figures
                entry.answer = await phases.send(inbound, body, prepared, watchdog, entry.note_written)
        return entry.answer


async def _fit_or_let_pass(inbound: Inbound, body: Body) -> Prepared:
    """Where requests are only watched, none is refused because its fit failed."""
    try:
        return await phases.fit(inbound, body)
    except Exception as error:
        if not inbound.tenant.is_only_watched:
            raise
        rejection_for(error, inbound.service.log)  # logs a fault of the gateway's own
        return Prepared(None, {}, None)


async def _dry_run(inbound: Inbound, entry: Entry) -> web.Response:
    with BodyLease(inbound.service.capacity.bodies, inbound.tenant.name) as lease:
        body = await read_body(inbound.request, lease, inbound.snapshot.server.max_body_bytes)
        prepared = await phases.fit(inbound, body, dry_run=True)
    entry.figures, entry.own_status = prepared.figures, 200
    return web.Response(body=prepared.data, content_type="application/json", headers=entry.told())


async def _websocket(inbound: Inbound, entry: Entry) -> web.StreamResponse:
    entry.relay = WebSocketRelay(inbound.request, inbound.headers, inbound.snapshot.server.max_body_bytes)
    entry.forwarded = True
    return await entry.relay.run(inbound.tenant.upstream, inbound.route, entry.told())


def _fail(service: Service, request: web.BaseRequest, entry: Entry, error: Exception) -> web.StreamResponse:
    rejection = rejection_for(error, service.log)
    entry.error = rejection.code
    if entry.relay and entry.relay.response is not None:
        return entry.relay.break_off(request)
    entry.own_status = rejection.status
    return error_response(rejection, request, entry)

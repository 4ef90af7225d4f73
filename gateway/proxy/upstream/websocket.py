"""Relays a WebSocket, message by message."""

import asyncio
import contextlib

import aiohttp
from aiohttp import web

from gateway.proxy.accounts.entry import Call
from gateway.proxy.http.headers import Headers
from gateway.proxy.http.rejection import Rejection
from gateway.proxy.http.routes import Route
from gateway.proxy.upstream.provider import Upstream

_OF_THE_HANDSHAKE = ("key", "version", "extensions", "protocol")

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


def is_upgrade(request: web.BaseRequest) -> bool:
    return request.headers.get("upgrade", "").lower() == "websocket"


async def relay_websocket(
    request: web.BaseRequest,
    pool: aiohttp.BaseConnector,
    upstream: Upstream,
    route: Route,
    headers: Headers,
    call: Call,
) -> web.StreamResponse:
    offered = [name.strip() for line in headers.getall("sec-websocket-protocol", ()) for name in line.split(",")]
    for name in _OF_THE_HANDSHAKE:
        headers.popall(f"sec-websocket-{name}", None)
    if not web.WebSocketResponse(protocols=offered).can_prepare(request):
        raise Rejection(400, "invalid_upgrade", "The WebSocket handshake is not valid.")
    call.forwarded = True
    limit = call.snapshot.server.max_body_bytes
    async with upstream.websocket(pool, route, headers, offered, limit) as far:
        # Answering the client's close ends this handler, so that waits until the upstream has been told.
        near = web.WebSocketResponse(
            protocols=[far.protocol] if far.protocol else [], max_msg_size=limit, autoclose=False
        )
        call.status, call.response = 101, near
        await near.prepare(request)
        last = await _until_one_ends(near, far)
        if last.type is not aiohttp.WSMsgType.CLOSE:
            raise ConnectionError
        call.complete = True
        for socket in (far, near):
            await socket.close(code=last.data or aiohttp.WSCloseCode.OK, message=(last.extra or "").encode())
    return near


async def _until_one_ends(near: Socket, far: Socket) -> aiohttp.WSMessage:
    pumps = asyncio.create_task(_pump(near, far)), asyncio.create_task(_pump(far, near))
    try:
        ended, _ = await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for pump in pumps:
            pump.cancel()
        await asyncio.wait(pumps)
    return ended.pop().result()


async def _pump(source: Socket, sink: Socket) -> aiohttp.WSMessage:
    """Gives the message that ended `source`."""
    while (message := await source.receive()).type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
        with contextlib.suppress(ConnectionError):  # the other pump sees how `sink` ended
            await (sink.send_str(message.data) if isinstance(message.data, str) else sink.send_bytes(message.data))
    return message

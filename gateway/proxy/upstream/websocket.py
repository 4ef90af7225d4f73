"""Relays a WebSocket, message by message."""

import asyncio
import contextlib
from collections.abc import Mapping

import aiohttp
from aiohttp import web

from gateway.errors import Rejection
from gateway.proxy.http.headers import Headers
from gateway.proxy.http.routes import Route
from gateway.proxy.upstream.provider import Upstream
from gateway.proxy.upstream.relay import Relay

_HANDSHAKE_HEADERS = ("key", "version", "extensions", "protocol")

Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


class WebSocketRelay(Relay):
    def __init__(self, request: web.BaseRequest, headers: Headers, max_bytes: int) -> None:
        """`headers` are those for the upstream. Raises Rejection."""
        self._request = request
        self._headers = headers.copy()
        self._max_bytes = max_bytes
        lines = headers.getall("sec-websocket-protocol", ())
        self._protocols = [name.strip() for line in lines for name in line.split(",")]
        for name in _HANDSHAKE_HEADERS:
            self._headers.popall(f"sec-websocket-{name}", None)
        if not web.WebSocketResponse(protocols=self._protocols).can_prepare(request):
            raise Rejection(400, "invalid_upgrade", "The WebSocket handshake is not valid.")

    async def run(self, upstream: Upstream, route: Route, added_headers: Mapping[str, str]) -> web.StreamResponse:
        async with upstream.websocket(route, self._headers, self._protocols, self._max_bytes) as to_upstream:
            # Answering the client's close ends this handler, so that waits until the upstream has been told.
            to_client = web.WebSocketResponse(
                protocols=[to_upstream.protocol] if to_upstream.protocol else [],
                max_msg_size=self._max_bytes,
                autoclose=False,
            )
            to_client.headers.update(added_headers)
            self.status, self.response = 101, to_client
            await to_client.prepare(self._request)
            last = await _until_one_ends(to_client, to_upstream)
            if last.type is not aiohttp.WSMsgType.CLOSE:
                raise ConnectionError
            self.complete = True
            for socket in (to_upstream, to_client):
                await socket.close(code=last.data or aiohttp.WSCloseCode.OK, message=(last.extra or "").encode())
        return to_client


async def _until_one_ends(to_client: Socket, to_upstream: Socket) -> aiohttp.WSMessage:
    pumps = asyncio.create_task(_pump(to_client, to_upstream)), asyncio.create_task(_pump(to_upstream, to_client))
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

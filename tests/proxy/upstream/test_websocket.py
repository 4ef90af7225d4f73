import asyncio

import aiohttp
import pytest
from aiohttp import web

from tests.support.gateways import eventually
from tests.support.requests import PATHS, bearer
from tests.support.upstream import answer


async def echo(request):
    socket = web.WebSocketResponse(protocols=["realtime"])
    await socket.prepare(request)
    async for message in socket:
        if message.data == "bye":
            await socket.close(code=4000, message=b"done")
        elif message.data == "die":
            request.transport.abort()
        else:
            await (socket.send_str if isinstance(message.data, str) else socket.send_bytes)(message.data)
    return socket


async def test_messages_and_the_close_pass_both_ways(start, upstream, http):
    upstream.reply, url = echo, (await start()).url + "/v1/realtime?model=m"
    async with http.ws_connect(url, protocols=["other", "realtime"], headers=bearer("sk-own")) as socket:
        assert socket.protocol == "realtime"
        await socket.send_str("水")
        await socket.send_bytes(b"\x00" * 100_000)
        assert (await socket.receive_str(), await socket.receive_bytes()) == ("水", b"\x00" * 100_000)
        await socket.send_str("bye")
        assert (await socket.receive())[1:] == (4000, "done")
    assert (upstream.last.target, upstream.last.headers["authorization"]) == ("/v1/realtime?model=m", "Bearer sk-own")


async def test_the_handshake_has_the_requests_id(start, upstream, http):
    upstream.reply, gateway = echo, await start()
    upgrade = {"connection": "upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    async with http.get(gateway.url + "/v1/realtime", headers=upgrade | {"sec-websocket-key": "A" * 22 + "=="}) as got:
        assert got.status == 101
    [line] = await eventually(lambda: gateway.events("request"))
    assert got.headers["x-budget-id"] == line["id"]


async def test_the_clients_close_reaches_the_upstream(spawn, config_for, upstream, http):
    received = asyncio.Queue()

    async def listen(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        received.put_nowait(await socket.receive())
        return socket

    upstream.reply, gateway = listen, await spawn(config_for())
    async with http.ws_connect(gateway.url + "/v1/realtime") as socket:
        await socket.close(code=4001, message=b"enough")
    assert (await received.get())[1:] == (4001, "enough")
    [line] = await eventually(lambda: gateway.events("request"))
    assert (line["code"], line.get("error")) == (101, None)


async def test_an_upstream_that_dies_breaks_the_connection(start, upstream, http):
    upstream.reply, gateway = echo, await start()
    async with http.ws_connect(gateway.url + "/v1/realtime") as socket:
        await socket.send_str("die")
        assert (await socket.receive()).type is aiohttp.WSMsgType.CLOSED
    [line] = await eventually(lambda: gateway.events("request"))
    assert line["error"] == "connection_broken"


@pytest.mark.parametrize(
    ("path", "upstream_status", "status", "sends"),
    [(PATHS["responses"], 200, 426, 0), ("/v1/realtime", 401, 401, 1), ("/v1/realtime", 307, 502, 1)],
)
async def test_a_refused_upgrade(start, upstream, http, path, upstream_status, status, sends):
    upstream.reply = answer(b"", upstream_status, {"location": "/moved"})
    with pytest.raises(aiohttp.WSServerHandshakeError) as refused:
        await http.ws_connect((await start()).url + path)
    assert (refused.value.status, len(upstream.arrivals)) == (status, sends)

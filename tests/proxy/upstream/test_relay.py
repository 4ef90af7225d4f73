import asyncio
import io
import json

import aiohttp
import pytest
from aiohttp import web

from gateway import create_app
from tests.support.gateways import eventually, free_port
from tests.support.requests import PATHS, chat, oversized, say
from tests.support.upstream import ABORT, answer, stream
from tests.support.wires import connected, head

HELLO = chat(say("user", "Hello"))
EVENT = b'data: {"choices": []}\n\n'
every_api = pytest.mark.parametrize("api", PATHS)


@every_api
async def test_an_event_arrives_before_the_next_is_written(start, upstream, api):
    seen = asyncio.Event()
    upstream.reply = stream(EVENT, seen, b"data: [DONE]\n\n")
    async with (await start()).open(oversized(api, stream=True), PATHS[api]) as response:
        assert await response.content.readexactly(len(EVENT)) == EVENT
        assert response.headers["x-budget-outcome"] == "trimmed"
        seen.set()
        assert await response.read() == b"data: [DONE]\n\n"
    assert "stream_options" not in upstream.last.json


@every_api
async def test_a_broken_answer_does_not_end_cleanly(start, upstream, api):
    seen = asyncio.Event()
    upstream.reply = stream(EVENT, seen, ABORT)
    async with (await start()).open(oversized(api), PATHS[api]) as response:
        await response.content.readexactly(len(EVENT))
        seen.set()
        with pytest.raises(aiohttp.ClientPayloadError):
            await response.read()


async def test_a_stream_ends_for_a_client_that_takes_no_chunks_and_asks_for_keep_alive(start, upstream):
    seen, data = asyncio.Event(), json.dumps(HELLO).encode()
    upstream.reply = stream(EVENT, seen, b"end")
    async with connected((await start()).url) as (reader, writer):
        writer.write(head(PATHS["chat"], len(data), b"Connection: keep-alive", version="1.0") + data)
        await reader.readuntil(EVENT)
        seen.set()
        assert await asyncio.wait_for(reader.read(), 20) == b"end"


async def test_a_broken_answer_resets_a_client_that_takes_no_chunks(start, upstream):
    seen = asyncio.Event()
    upstream.reply = stream(EVENT, seen, ABORT)
    data = json.dumps(HELLO).encode()
    async with connected((await start()).url) as (reader, writer):
        writer.write(head(PATHS["chat"], len(data), version="1.0") + data)
        await reader.readuntil(EVENT)
        seen.set()
        with pytest.raises(ConnectionResetError):
            await reader.read()


@every_api
@pytest.mark.parametrize("before_the_headers", [True, False])
async def test_a_client_that_leaves_closes_the_upstream_request(start, upstream, api, before_the_headers):
    never = asyncio.Event()
    upstream.reply = (lambda _: never.wait()) if before_the_headers else stream(EVENT, never)
    gateway = await start()
    asking = asyncio.create_task(gateway.send(oversized(api), PATHS[api]))
    await upstream.reached.wait()
    asking.cancel()
    await asyncio.wait_for(upstream.abandoned.wait(), 10)
    assert await gateway.metric("gateway_requests_total", api=api) == 1
    assert await gateway.metric("gateway_requests_in_flight") == 0


async def test_silence_is_a_504_and_then_a_broken_connection(start, upstream):
    never = asyncio.Event()
    upstream.script = [lambda _: never.wait(), stream(EVENT, never)]
    gateway = await start(provider={"idle_timeout_seconds": 0.2})
    response = await gateway.send(HELLO)
    assert (response.status, (await response.json())["error"]["code"]) == (504, "upstream_silent")
    with pytest.raises(aiohttp.ClientPayloadError):
        await gateway.send(HELLO)


async def test_a_client_that_never_reads_is_let_go(start, upstream):
    upstream.reply = stream(*[b"x" * 2**20] * 200)
    gateway, data = await start(provider={"idle_timeout_seconds": 0.3}), json.dumps(HELLO).encode()
    async with connected(gateway.url) as (_, writer):
        writer.write(head(PATHS["chat"], len(data)) + data)
        assert await eventually(lambda: gateway.metric("gateway_requests_total")) == 1
    assert await gateway.metric("gateway_requests_in_flight") == 0


@every_api
async def test_an_unreachable_upstream_is_a_502_that_hides_its_address(start, api):
    port = free_port()
    response = await (await start(provider={"url": f"http://127.0.0.1:{port}"})).send(oversized(api), PATHS[api])
    error = await response.json()
    assert (response.status, error["error"]["code"]) == (502, "upstream_unreachable")
    assert error.get("type") == ("error" if api == "messages" else None)
    assert str(port) not in await response.text()


@pytest.mark.parametrize("status", [200, 400, 503])
async def test_html_from_the_upstream_is_relayed(start, upstream, status):
    upstream.reply = answer(b"<html>\xff down</html>", status, {"content-type": "text/html", "retry-after": "17"})
    response = await (await start()).send(oversized())
    assert (response.status, await response.text("latin-1")) == (status, "<html>\xff down</html>")
    assert (response.headers["retry-after"], len(upstream.arrivals)) == ("17", 1)


async def test_other_routes_pass_as_they_are(start, upstream):
    async def pieces():
        yield b"\x00one"
        yield b"two"

    gateway = await start()
    response = await gateway.send(pieces(), "/v1/files/a%2Fb?q=%41+b&empty", "PUT")
    assert (upstream.last.method, upstream.last.target) == ("PUT", "/v1/files/a%2Fb?q=%41+b&empty")
    assert (upstream.last.data, "x-budget-outcome" in response.headers) == (b"\x00onetwo", False)
    upstream.reply = answer(b"12345")
    assert (await gateway.send(None, "/v1/models", "HEAD")).headers["content-length"] == "5"
    assert await gateway.metric("gateway_requests_total", api="other", outcome="relayed") == 2


async def test_a_client_that_falls_behind_gets_every_byte(start, upstream):
    pieces = [bytes([number]) * 2**17 for number in range(200)]
    upstream.reply = stream(*pieces)
    async with (await start()).open(HELLO) as response:
        for piece in pieces:
            assert await response.content.readexactly(len(piece)) == piece
        assert await response.content.read() == b""


async def test_a_host_application_that_cancels_no_handler_still_stops_the_upstream(config_for, upstream, http):
    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        try:
            while True:
                await response.write(EVENT)
                await asyncio.sleep(0)
        finally:
            upstream.abandoned.set()

    upstream.reply, host = endless, web.Application()
    host.add_subapp("/llm", create_app(config_for(), io.StringIO()))
    runner = web.AppRunner(host)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        response = await http.post(f"http://127.0.0.1:{runner.addresses[0][1]}/llm{PATHS['chat']}", json=HELLO)
        await response.content.readexactly(len(EVENT))
        response.close()
        await asyncio.wait_for(upstream.abandoned.wait(), 20)
    finally:
        await runner.cleanup()

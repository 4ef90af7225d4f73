import asyncio
import json
import socket
import struct

import aiohttp
import pytest

from tests.support.gateways import eventually, free_port
from tests.support.requests import PATHS, chat, oversized, say
from tests.support.upstream import ABORT, answer, stream
from tests.support.wires import connected, head, raw_server, read_request, status_of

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


@pytest.mark.parametrize("chunked", [True, False])
async def test_neither_a_bad_chunk_nor_a_reset_ends_an_answer_cleanly(start, chunked):
    seen = asyncio.Event()

    async def fail(reader, writer):
        await read_request(reader)
        writer.write(
            b"HTTP/1.1 200 OK\r\n" + (b"Transfer-Encoding: chunked\r\n\r\n2\r\n" if chunked else b"\r\n") + b"hi"
        )
        await seen.wait()
        if chunked:
            writer.write(b"\r\nnot a size\r\n")
            await reader.read()
        else:
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    async with raw_server(fail) as url, (await start(provider={"url": url})).open(HELLO) as response:
        assert await response.content.readexactly(2) == b"hi"
        seen.set()
        with pytest.raises(aiohttp.ClientPayloadError):
            await asyncio.wait_for(response.read(), 20)


async def test_a_control_character_in_a_header_does_not_lose_the_answer(start):
    async def reply(reader, writer):
        await read_request(reader)
        writer.write(b"HTTP/1.1 200 OK\r\nX-Note: a\x01b\tc\r\nContent-Length: 2\r\n\r\nhi")

    async with raw_server(reply) as url:
        response = await (await start(provider={"url": url})).send(HELLO)
    assert (response.headers["x-note"], await response.text()) == ("a b\tc", "hi")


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


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (b"not HTTP at all\r\n\r\n", 502),
        (b"", 502),
        (b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 201 Made\r\nContent-Length: 2\r\n\r\n{}", 201),
        (b"HTTP/1.0 200 OK\r\n\r\n{}", 200),
        (b"HTTP/1.1 204 No Content\r\n\r\n", 204),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}", 200),
    ],
)
async def test_an_upstream_that_closes_after_every_answer(start, reply, status):
    closed = asyncio.Queue()

    async def once(reader, writer):
        await read_request(reader)
        writer.write(reply)
        writer.close()
        await writer.wait_closed()
        closed.put_nowait(None)

    async with raw_server(once) as url:
        gateway = await start(provider={"url": url})
        for _ in range(3):
            assert (await gateway.send(HELLO)).status == status
            await closed.get()


async def test_an_answer_may_come_before_the_upload_ends(start):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
        await reader.read()

    async with raw_server(refuse) as url, connected((await start(provider={"url": url})).url) as (reader, writer):
        writer.write(head("/v1/files", 10**9) + b"the beginning")
        assert await status_of(reader) == 413


async def test_an_answer_that_nobody_asked_for_reaches_nobody(start):
    writers = []

    async def serve(reader, writer):
        writers.append(writer)
        while await read_request(reader):
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    async with raw_server(serve) as url:
        gateway = await start(provider={"url": url})
        await gateway.send(HELLO)
        writers[0].write(b"HTTP/1.1 408 Idle\r\nContent-Length: 0\r\n\r\n")
        assert await gateway.metric("gateway_requests_total") == 1  # a round trip, in which that has arrived
        assert ((await gateway.send(HELLO)).status, len(writers)) == (200, 2)


async def test_connections_to_the_upstream_are_reused(start, upstream):
    peers = set()

    async def note(request):
        peers.add(request.transport.get_extra_info("peername"))
        return await stream(EVENT)(request)

    upstream.reply, gateway = note, await start()
    for path in (PATHS["chat"], "/v1/embeddings", PATHS["chat"]):
        await gateway.send(HELLO, path)
    assert len(peers) == 1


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


async def test_end_to_end_headers_pass_and_no_others(start, upstream):
    data = json.dumps(HELLO).encode()
    lines = [b"X-Twice: 1", b"x-twice: 2", "X-Name: Zoë 水".encode(), b"X-Old: Zo\xeb", b"X-Long: " + b"a" * 2**16]
    private = [b"Connection: x-hop", b"X-Hop: 1", b"Proxy-Authorization: Basic eA==", b"X-Budget-Outcome: mine"]
    upstream.reply = answer(headers=[("set-cookie", "a=1"), ("set-cookie", "b=2"), ("x-budget-hits", "forged")])
    gateway = await start()
    async with connected(gateway.url) as (reader, writer):
        writer.write(head(PATHS["chat"], len(data), *lines, *private) + data)
        answered = (await reader.readuntil(b"\r\n\r\n")).lower()
    arrived = upstream.last.headers
    assert {name.lower() for name in arrived} == {"host", "content-length", "x-twice", "x-name", "x-old", "x-long"}
    assert (arrived.getall("x-twice"), arrived["x-name"], arrived["x-old"]) == (["1", "2"], "Zoë 水", "Zoë")
    assert (len(arrived["x-long"]), f"http://{arrived['host']}") == (2**16, upstream.url)
    assert (answered.count(b"set-cookie"), b"forged" in answered) == (2, False)
    await gateway.send(HELLO)
    assert "cookie" not in upstream.last.headers


async def test_a_redirect_is_not_followed(start, upstream):
    upstream.reply = answer(b"", 307, {"location": upstream.url + "/moved"})
    assert ((await (await start()).send(HELLO)).status, len(upstream.arrivals)) == (307, 1)

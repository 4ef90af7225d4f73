import asyncio
import contextlib
import io
import json
import socket
import struct

import aiohttp
import pytest

from tests.support.requests import PATHS, chat, say
from tests.support.upstream import answer, stream
from tests.support.wires import connected, head, raw_server, read_request, status_of

HELLO = chat(say("user", "Hello"))
EVENT = b'data: {"choices": []}\n\n'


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


async def test_a_redirect_is_not_followed(start, upstream):
    upstream.reply = answer(b"", 307, {"location": upstream.url + "/moved"})
    assert ((await (await start()).send(HELLO)).status, len(upstream.arrivals)) == (307, 1)


async def test_a_connection_with_a_request_still_unsent_is_not_reused(start):
    connections, large = [], json.dumps(HELLO).encode() + b" " * 2**24  # more than the sockets' buffers hold
    asked_again = asyncio.Event()

    async def refuse_unread(reader, writer):
        connections.append(writer)
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
        await asked_again.wait()

    async with raw_server(refuse_unread) as url:
        gateway = await start(chat={}, provider={"url": url, "idle_timeout_seconds": 10})
        statuses = [(await gateway.send(body)).status for body in (io.BytesIO(large), HELLO)]
        asked_again.set()
    assert (statuses, len(connections)) == ([413, 413], 2)


@pytest.mark.parametrize(
    ("reply", "status", "body"),
    [
        (b"HTTP/1.1 200 OK\nEmpty:\nContent-Length: 2\n\n{}", 200, b"{}"),
        (b"HTTP/1.1 200\r\nTransfer-Encoding: chunked\r\n\r\n2 \r\n{}\r\n0\r\nTrailer: 1\r\n\r\n", 200, b"{}"),
        (b"HTTP/1.1 200 OK\r\nUpgrade: h2\r\nConnection: Upgrade\r\nContent-Length: 2\r\n\r\n{}", 200, b"{}"),
        (b"HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n", 304, b""),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}HTTP/1.1 500 No\r\nContent-Length: 1\r\n\r\n!", 200, b"{}"),
        (b"HTTP/1.1 101 Switching\r\nUpgrade: other\r\nConnection: Upgrade\r\n\r\n", 502, None),
        (b"HTTP/1.1 200 OK\r\nEndless: " + b"x" * 2**21, 502, None),
    ],
    ids=range(7),
)
async def test_odd_answers_on_a_connection_that_stays_open(start, reply, status, body):
    async def serve(reader, writer):
        with contextlib.suppress(ConnectionError):
            while await read_request(reader):
                writer.write(reply)

    async with raw_server(serve) as url:
        gateway = await start(provider={"url": url})
        for _ in range(2):
            response = await gateway.open(HELLO)
            assert (response.status, body is None or await response.read()) == (status, body is None or body)


@pytest.mark.parametrize(("keep_alive", "connections"), [("timeout=0", 2), ("max=9, Timeout=60", 1), ("soon", 1)])
async def test_a_connection_is_not_used_past_the_upstreams_keep_alive(start, upstream, keep_alive, connections):
    peers = set()

    async def note(request):
        peers.add(request.transport.get_extra_info("peername"))
        return await answer(headers={"keep-alive": keep_alive})(request)

    upstream.reply, gateway = note, await start()
    assert [(await gateway.send(HELLO)).status for _ in range(2)] == [200, 200]
    assert len(peers) == connections


async def test_an_idle_connection_is_closed(start):
    closed = asyncio.Event()

    async def serve(reader, writer):
        await read_request(reader)
        writer.write(b"HTTP/1.1 200 OK\r\nKeep-Alive: timeout=0.2\r\nContent-Length: 0\r\n\r\n")
        await reader.read()
        closed.set()

    async with raw_server(serve) as url:
        await (await start(provider={"url": url})).send(HELLO)
        await asyncio.wait_for(closed.wait(), 20)

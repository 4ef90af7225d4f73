"""Connections that fail or are given up, on uvloop as in production and on asyncio's own loop."""

import asyncio
import contextlib
import gc
import ssl
import sys

import pytest
import trustme
from yarl import URL

from gateway.config.models import UpstreamConfig
from gateway.errors import Rejection
from gateway.proxy.http.headers import Headers
from gateway.proxy.http.routes import route
from gateway.proxy.upstream.pool import Destination, Pool
from gateway.proxy.upstream.provider import Upstream
from tests.support.gateways import free_port
from tests.support.wires import raw_server, read_request


@pytest.fixture(params=["asyncio", "uvloop"])
def run(request):
    return pytest.importorskip(request.param).run


@contextlib.asynccontextmanager
async def tls_server(serve):
    authority, context, trust = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(trust)
    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context)
    with contextlib.closing(server):
        yield Destination(URL(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"), None, trust, 10)


def test_a_tls_request_may_be_cancelled_at_any_step(run):
    reached, complaints = [], []

    async def serve(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            reached.append(await read_request(reader))
            await reader.read()

    async def ask(pool, destination):
        await (await pool.new_connection(destination)).send("POST", "/", Headers(), b"{}")

    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda _, context: complaints.append(context))
        async with tls_server(serve) as destination, Pool() as pool:
            steps = 0
            while not any(reached):
                asking, steps = asyncio.create_task(ask(pool, destination)), steps + 1
                for _ in range(steps):
                    await asyncio.sleep(0)
                asking.cancel()
                await asyncio.wait([asking])
                assert asking.cancelled()

    run(main())
    assert not complaints


def test_a_paused_answer_survives_the_end_of_its_tls_connection(run):
    async def main():
        paused, closed, pieces = asyncio.Event(), asyncio.Event(), []

        async def serve(reader, writer):
            await read_request(reader)
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n")
            await paused.wait()
            writer.write(b"end")
            writer.transport.abort()
            closed.set()

        async with tls_server(serve) as destination, Pool() as pool:
            answer = await (await pool.new_connection(destination)).send("POST", "/", Headers(), b"{}")
            answer.pipe(pieces.append)
            answer.pause()
            paused.set()
            await closed.wait()
            for _ in range(10):
                await asyncio.sleep(0)
            answer.resume()
            while not answer.ended:
                await answer.changed()
            answer.release()
        return b"".join(pieces)

    assert run(main()) == b"end"


@pytest.mark.parametrize("fault", ["refused", "no TLS", "hung up"])
def test_a_failed_request_is_freed_without_the_garbage_collector(run, fault):
    body = bytes(2**23)

    async def hang_up(reader, writer):
        await reader.read(1)
        writer.transport.abort()

    async def main():
        async with raw_server(hang_up) as url, Pool() as pool:
            urls = {"refused": f"http://127.0.0.1:{free_port()}", "no TLS": url.replace("http", "https")}
            upstream = Upstream("default", UpstreamConfig(url=urls.get(fault, url)))
            before, status = sys.getrefcount(body), None
            try:
                await upstream.send(pool, "POST", route("", "/v1/files"), Headers(), body)
            except Rejection as rejection:
                status = rejection.status
            for _ in range(10):
                await asyncio.sleep(0)
            return status, sys.getrefcount(body) - before

    gc.disable()
    try:
        assert run(main()) == (502, 0)
    finally:
        gc.enable()

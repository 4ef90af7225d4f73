"""Raw sockets, for what a well-behaved HTTP library will not send."""

import asyncio
import contextlib

from yarl import URL


@contextlib.asynccontextmanager
async def connected(url):
    reader, writer = await asyncio.open_connection(URL(url).host, URL(url).port)
    try:
        yield reader, writer
    finally:
        writer.transport.abort()


@contextlib.asynccontextmanager
async def raw_server(handle, ssl=None):
    """Gives the URL of a server that calls `handle(reader, writer)` for each connection."""

    async def guarded(reader, writer):
        with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError), contextlib.closing(writer):
            await handle(reader, writer)

    server = await asyncio.start_server(guarded, "127.0.0.1", 0, ssl=ssl)
    with contextlib.closing(server):
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


def head(path, length, *lines, version="1.1"):
    start = f"POST {path} HTTP/{version}\r\nHost: gateway\r\nContent-Length: {length}\r\n".encode()
    return start + b"".join(line + b"\r\n" for line in lines) + b"\r\n"


async def read_request(reader):
    lines = await reader.readuntil(b"\r\n\r\n")
    length = int(lines.lower().partition(b"content-length:")[2].split(b"\r")[0] or 0)
    return lines, await reader.readexactly(length)


async def status_of(reader):
    return int((await reader.readline()).split()[1])

"""Sends one HTTP request exactly as given, on aiohttp's connection pool, writer and parser.

`ClientSession.request` does the same with a third of the CPU that a whole relayed request takes, and most of that
goes on what a proxy has to switch off: added headers, cookies, redirects, unpacking and requoting.
"""

import asyncio
from collections.abc import AsyncIterable

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage, StreamWriter

from gateway.proxy.http.headers import MAX_HEADER_BYTES, Headers

_READ_BUFFER_BYTES = 2**16

Data = bytes | AsyncIterable[bytes] | None


class Answer:
    """Must be released."""

    def __init__(
        self,
        message: RawResponseMessage,
        content: aiohttp.StreamReader,
        connection: Connection,
        upload: "asyncio.Task[None] | None",
    ) -> None:
        self.status = message.code
        self.reason = message.reason
        self.headers = message.headers
        self.content = content
        self._connection = connection
        self._upload = upload

    def release(self) -> None:
        _release(self._connection, self._upload, self.content.is_eof())


async def send(connection: Connection, method: str, target: str, headers: Headers, data: Data) -> Answer:
    """Takes over the connection. Raises aiohttp's ClientError or HttpProcessingError."""
    protocol, upload = connection.protocol, None
    assert protocol is not None
    try:
        protocol.set_response_params(
            skip_payload=method == "HEAD",
            read_until_eof=True,
            auto_decompress=False,
            read_bufsize=_READ_BUFFER_BYTES,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )
        loop = asyncio.get_running_loop()
        writer = StreamWriter(protocol, loop)
        if isinstance(data, bytes):
            headers["content-length"] = str(len(data))
        elif data is not None and "content-length" not in headers:
            headers["transfer-encoding"] = "chunked"
            writer.enable_chunking()
        await writer.write_headers(f"{method} {target} HTTP/1.1", headers)
        # Nothing here waits for the body to go out, since an upstream may answer before it has read it.
        if data is None or isinstance(data, bytes):
            await writer.write(data or b"", drain=False)
        else:
            upload = loop.create_task(_write_all(writer, data, connection))
        message, content = await protocol.read()
        while 100 <= message.code < 200:
            message, content = await protocol.read()
    except BaseException:
        _release(connection, upload, finished=False)
        raise
    return Answer(message, content, connection, upload)


async def _write_all(writer: StreamWriter, data: AsyncIterable[bytes], connection: Connection) -> None:
    try:
        async for chunk in data:
            await writer.write(chunk)
        await writer.write_eof()
    except Exception:  # whichever side failed, half a body must not pass for the whole
        if connection.transport:
            connection.transport.abort()


def _release(connection: Connection, upload: "asyncio.Task[None] | None", finished: bool) -> None:
    """Only a connection whose request and answer have both ended goes back to the pool."""
    if upload is not None and upload.cancel():
        finished = False
    transport = connection.transport
    if transport is None or (finished and not transport.get_write_buffer_size()):
        connection.release()
    else:
        transport.abort()
        connection.close()

"""Sends one HTTP request exactly as given, on aiohttp's connection pool, writer and parser.

`ClientSession.request` does the same with a third of the CPU that a whole relayed request takes, and most of that
goes on what a proxy has to switch off: added headers, cookies, redirects, unpacking and requoting.
"""

import asyncio
import functools
from collections.abc import AsyncIterable
from time import perf_counter

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage, StreamWriter

from gateway.proxy.http.compression import unpacked_start
from gateway.proxy.http.headers import MAX_HEADER_BYTES, Headers

_READ_BUFFER_BYTES = 2**16
_PEEK_BYTES = 2**18
# Under uvicorn's five seconds, as a POST on a connection that the upstream is just closing cannot be sent again.
_KEEPALIVE_SECONDS = 4

Data = bytes | AsyncIterable[bytes] | None


class Pool(aiohttp.TCPConnector):
    """aiohttp's pool, with two cases put right that matter to a proxy."""

    def __init__(self) -> None:
        super().__init__(limit=0, keepalive_timeout=_KEEPALIVE_SECONDS)
        self._factory = functools.partial(_Protocol, loop=asyncio.get_running_loop())  # type: ignore[assignment]


class _Protocol(ResponseHandler):
    def is_connected(self) -> bool:
        """An answer that arrived while the connection was idle would go to the next caller, of any tenant."""
        return not self._buffer and ResponseHandler.is_connected(self)

    def connection_lost(self, exc: BaseException | None) -> None:
        """aiohttp takes a reset for the end of an answer without a length, and waits for ever after a bad chunk."""
        content = self._payload
        if (exc or self.exception()) and isinstance(content, aiohttp.StreamReader) and not content.is_eof():
            content.set_exception(aiohttp.ClientPayloadError())
        super().connection_lost(exc)


class Answer:
    """Must be released."""

    def __init__(
        self,
        message: RawResponseMessage,
        content: aiohttp.StreamReader,
        connection: Connection,
        upload: asyncio.Task[None] | None,
        first_byte_seconds: float,
    ) -> None:
        self.status = message.code
        self.reason = message.reason
        self.headers = message.headers
        self.peeked = b""  # the start of the body, which `content` no longer holds
        self.content = content
        self.has_unasked_usage = False  # whether the gateway asked for usage, and the client did not
        self.first_byte_seconds = first_byte_seconds
        self._connection = connection
        self._upload = upload

    @property
    def request_id(self) -> str | None:
        return self.headers.get("x-request-id") or self.headers.get("request-id")

    async def peek(self) -> bytes:
        """The start of the body, unpacked. The whole can still be relayed."""
        while len(self.peeked) < _PEEK_BYTES and (chunk := await self.content.readany()):
            self.peeked += chunk
        return unpacked_start(self.peeked, self.headers)

    def release(self) -> None:
        """A second call does nothing."""
        _release(self._connection, self._upload, self.content.is_eof())


async def send(connection: Connection, method: str, target: str, headers: Headers, data: Data, began: float) -> Answer:
    """Takes over the connection, asked for at `began`. Raises aiohttp's ClientError or HttpProcessingError."""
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
    return Answer(message, content, connection, upload, perf_counter() - began)


async def _write_all(writer: StreamWriter, data: AsyncIterable[bytes], connection: Connection) -> None:
    try:
        async for chunk in data:
            await writer.write(chunk)
        await writer.write_eof()
    except Exception:  # whichever side failed, half a body must not pass for the whole
        if connection.transport:
            connection.transport.abort()


def _release(connection: Connection, upload: asyncio.Task[None] | None, finished: bool) -> None:
    """Only a connection whose request and answer have both ended goes back to the pool.

    An upstream may answer before it has read the request, and the next request would queue behind the unsent rest.
    """
    if upload is not None and upload.cancel():
        finished = False
    transport = connection.transport
    if transport is None or (finished and not transport.get_write_buffer_size()):
        connection.release()
    else:
        transport.abort()
        connection.close()

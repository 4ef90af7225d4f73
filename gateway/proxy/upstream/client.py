"""One HTTP/1.1 connection to an upstream, which sends a request exactly as given.

Client libraries add headers, follow redirects and unpack, all of which a proxy must switch off, and they wake a
coroutine for every piece of an answer, which doubles the CPU time of a stream. The parsing is llhttp's.
"""

import asyncio
import re
import ssl
from collections.abc import AsyncIterable, AsyncIterator, Callable
from time import monotonic
from typing import cast

import httptools
from multidict import CIMultiDictProxy

from gateway.proxy.http.compression import unpacked_start
from gateway.proxy.http.headers import Headers

_MAX_HELD_BYTES = 2**18
_MAX_BYTES_BESIDE_BODY = 2**20  # of headers or trailers
_PIECE_BYTES = 2**18  # TLS encrypts all that it is given at once, and keeps a buffer of that size
# Under uvicorn's five seconds, as a POST on a connection that the upstream is just closing cannot be sent again.
_IDLE_SECONDS = 4
_KEEP_ALIVE_TIMEOUT = re.compile(r'\btimeout\s*=\s*"?(\d{1,9}(?:\.\d+)?)', re.ASCII | re.IGNORECASE)

Data = bytes | AsyncIterable[bytes] | None


class Answer:
    """Holds the body's start until `pipe` names its taker. Must be released.

    A failure is noted and never stored as an exception, whose traceback could keep a request in memory.
    """

    status = 0  # until the headers have come
    reason = ""
    headers: CIMultiDictProxy[str]
    first_byte_seconds = 0.0
    has_unasked_usage = False  # whether the gateway asked for usage, and the client did not
    ended = False  # whether all of it has come
    failure: str | None = None  # why no more will
    _held = b""
    _waiter: asyncio.Future[None] | None = None

    def __init__(self, connection: Connection) -> None:
        self._connection: Connection | None = connection

    @property
    def request_id(self) -> str | None:
        return self.headers.get("x-request-id") or self.headers.get("request-id")

    async def peek(self) -> bytes:
        """The start of the body, unpacked. The whole can still be relayed. Raises ConnectionError."""
        while len(self._held) < _MAX_HELD_BYTES and not self.ended:
            await self.changed()
        return unpacked_start(self._held, self.headers)

    def take(self) -> bytes:
        """What has come of the body so far."""
        held, self._held = self._held, b""
        return held

    def pipe(self, taker: Callable[[bytes], None]) -> None:
        """From now on each piece of the body goes straight from the socket's callback to `taker`."""
        if self._connection:
            self._connection.pipe(taker)
        taker(self.take())

    def pause(self) -> None:
        if self._connection:
            self._connection.pause()

    def resume(self) -> None:
        if self._connection:
            self._connection.resume()

    def changed(self) -> asyncio.Future[None]:
        """Done at the next `wake`. Raises ConnectionError once the answer has broken off."""
        if self.failure:
            raise ConnectionError(self.failure)
        self._waiter = asyncio.get_running_loop().create_future()
        return self._waiter

    def wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def hold(self, piece: bytes) -> None:
        self._held += piece
        if len(self._held) >= _MAX_HELD_BYTES:
            self.pause()
            self.wake()

    def release(self) -> None:
        """A second call does nothing."""
        connection, self._connection = self._connection, None
        self._held = b""
        if connection:
            connection.release()


class Connection(asyncio.Protocol):
    _transport: asyncio.Transport
    _socket: asyncio.Transport  # the same, or the one below TLS
    usable_until = 0.0  # once an answer has ended
    _answer: Answer | None = None
    _upload: asyncio.Task[None] | None = None

    def __init__(self, keep: Callable[[Connection], None]) -> None:
        """`keep` takes the connection whenever it could serve another request."""
        self._keep = keep
        self._writable = asyncio.Event()
        self._writable.set()
        self._paused = self._closed = self._head_only = False
        self._headers = Headers()
        self._reason = b""
        self._bytes_beside_body = 0
        self._taker: Callable[[bytes], None] | None = None  # while more of an answer may come
        self._pieces: list[bytes] = []
        self.on_body = self._pieces.append  # so that all the events of one read cost one write

    @property
    def is_open(self) -> bool:
        return not (self._closed or self._transport.is_closing() or self._socket.is_closing())

    async def start_tls(self, trust: ssl.SSLContext, host: str) -> None:
        """Raises OSError."""
        secured = await asyncio.get_running_loop().start_tls(self._transport, self, trust, server_hostname=host)
        if secured is None:
            raise ConnectionResetError
        self._transport = secured
        self._start_parser()

    async def send(self, method: str, target: str, headers: Headers, data: Data) -> Answer:
        """Returns when the answer's headers have come, and the answer then owns the connection.

        Nothing waits for the body to go out, since an upstream may answer before it has read it.
        Raises ConnectionError.
        """
        self._answer = answer = Answer(self)
        self._head_only = method in ("HEAD", "CONNECT")
        self._taker = _discard if self._head_only else answer.hold
        self.usable_until = 0
        try:
            if not self.is_open:
                raise ConnectionError("it closed the connection")
            self._write_request(method, target, headers, data)
            while not answer.status:
                await answer.changed()
        except BaseException:
            answer.release()
            raise
        return answer

    def pipe(self, taker: Callable[[bytes], None]) -> None:
        self._taker = self._taker and taker

    def pause(self) -> None:
        if not self._paused and self.is_open:
            self._paused = True
            self._socket.pause_reading()  # paused TLS loses what it holds when the upstream closes

    def resume(self) -> None:
        if self._paused and self.is_open:
            self._paused = False
            self._socket.resume_reading()

    def release(self) -> None:
        """Only a connection whose request and answer have both ended is kept."""
        upload = self._upload
        self._upload = self._answer = self._taker = None
        unsent = upload is not None and upload.cancel()
        if self.usable_until and self.is_open and not (unsent or self._socket.get_write_buffer_size()):
            self.resume()
            self._keep(self)
        else:
            self.abort()

    def abort(self, failure: str = "it closed the connection") -> None:
        self._fail(failure)
        if not self._closed:
            self._closed = True
            self._transport.abort()

    def _start_parser(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        # What aiohttp allows an answer, as small servers are careless about these.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )

    def _fail(self, failure: str) -> None:
        self._taker = None
        if (answer := self._answer) and not (answer.ended or answer.failure):
            answer.failure = failure
            answer.wake()

    def _write_request(self, method: str, target: str, headers: Headers, data: Data) -> None:
        if isinstance(data, bytes):
            headers["content-length"] = str(len(data))
        if chunked := data is not None and "content-length" not in headers:
            headers["transfer-encoding"] = "chunked"
        head = "\r\n".join([f"{method} {target} HTTP/1.1", *map(": ".join, headers.items()), "\r\n"])
        if not head.count("\n") == head.count("\r") == len(headers) + 2:
            raise ValueError("a header holds a line end")
        start = head.encode(errors="surrogateescape")
        if data is None or (isinstance(data, bytes) and len(data) <= _PIECE_BYTES):
            self._transport.write(start + (data or b""))
        else:
            self._transport.write(start)
            self._upload = asyncio.create_task(self._write_body(data, chunked))

    async def _write_body(self, data: bytes | AsyncIterable[bytes], chunked: bool) -> None:
        try:
            async for piece in _in_pieces(data) if isinstance(data, bytes) else data:
                await self._writable.wait()
                if not self.is_open:
                    return
                self._transport.write(b"%x\r\n%b\r\n" % (len(piece), piece) if chunked and piece else piece)
            if chunked:
                self._transport.write(b"0\r\n\r\n")
        except Exception:  # whichever side failed, half a body must not pass for the whole
            self.abort("the request broke off")

    # The event loop's callbacks.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = self._socket = cast("asyncio.Transport", transport)
        self._start_parser()

    def data_received(self, data: bytes) -> None:
        """Runs for every event of every stream, so each step here shows in a stream's CPU time."""
        if (taker := self._taker) is None:
            self.abort()  # or what nobody asked for would go to the next caller, of any tenant
            return
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError, httptools.HttpParserUpgrade:
            self.abort("what it sent is not valid HTTP")
        if pieces := self._pieces:
            piece, self._bytes_beside_body = b"".join(pieces), 0
            pieces.clear()
            taker(piece)
        else:
            self._bytes_beside_body += len(data)
            if self._bytes_beside_body > _MAX_BYTES_BESIDE_BODY:
                self.abort("its headers are too long")

    def connection_lost(self, exc: Exception | None) -> None:
        answer = self._answer
        if exc is None and answer and answer.status and not answer.failure and _ends_by_closing(answer.headers):
            self._end(answer)
        self._fail("it closed the connection")
        self._closed = True
        self._writable.set()
        self._parser = httptools.HttpResponseParser(None)  # as the old one points back here

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    # The parser's callbacks.

    def on_message_begin(self) -> None:
        if self._taker is None:
            raise httptools.HttpParserError("an answer that nobody asked for")
        self._headers, self._reason = Headers(), b""

    def on_status(self, reason: bytes) -> None:
        self._reason += reason

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.add(name.decode(), value.rstrip(b" \t").decode(errors="surrogateescape"))

    def on_headers_complete(self) -> None:
        if (answer := self._answer) and (status := self._parser.get_status_code()) >= 200:
            answer.status, answer.reason = status, self._reason.decode(errors="surrogateescape")
            answer.headers, self._headers = CIMultiDictProxy(self._headers), Headers()  # which takes any trailers
            answer.wake()
            if self._head_only:  # the parser would wait for a body, so it can serve no other request
                self._end(answer)

    def on_message_complete(self) -> None:
        if (answer := self._answer) and answer.status and not answer.ended:
            if self._parser.should_keep_alive():
                self.usable_until = monotonic() + _idle_seconds(answer.headers)
            self._bytes_beside_body = 0
            self._end(answer)

    def _end(self, answer: Answer) -> None:
        answer.ended, self._taker = True, None
        answer.wake()


def _discard(piece: bytes) -> None:
    pass


async def _in_pieces(data: bytes) -> AsyncIterator[bytes]:
    for start in range(0, len(data), _PIECE_BYTES):
        if start:
            await asyncio.sleep(0)
        yield data[start : start + _PIECE_BYTES]


def _ends_by_closing(headers: CIMultiDictProxy[str]) -> bool:
    encodings = ",".join(headers.getall("transfer-encoding", ()))
    return "content-length" not in headers and "chunked" not in encodings.lower()


def _idle_seconds(headers: CIMultiDictProxy[str]) -> float:
    """A second less than the upstream says, for the time that the answer and the next request are on their way."""
    if "keep-alive" in headers and (found := _KEEP_ALIVE_TIMEOUT.search(",".join(headers.getall("keep-alive")))):
        timeout = float(found[1])
        return min(max(timeout - 1, timeout / 2), _IDLE_SECONDS)
    return _IDLE_SECONDS

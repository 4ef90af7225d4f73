"""Reads a chat request's body within the limits on its size, on its pace and on the memory of all bodies."""

import asyncio
import math
from collections import deque
from time import monotonic
from typing import Self

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from msgspec import Struct

from gateway.errors import Rejection
from gateway.proxy.http.compression import UNPACKERS, Damaged, encoding_of
from gateway.proxy.http.watchdog import Watchdog

LARGE_BYTES = 2**19  # a body beyond this counts towards `max_buffered_bytes`
_SILENCE_SECONDS = 60
_LARGE_BODY_SECONDS = 300  # a trickle must not keep its lease for ever


class BodyMemory:
    """The bytes of large requests held at once. First come, first served; one over the limit runs alone."""

    def __init__(self) -> None:
        self.limit = 0
        self._held = 0
        self._waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    async def take(self, size: int) -> None:
        granted = asyncio.get_running_loop().create_future()
        self._waiting.append((size, granted))
        self._grant()
        try:
            await granted
        except asyncio.CancelledError:
            # The bytes may have been granted just before. If not, those next in line may fit now.
            self.give_back(0 if granted.cancelled() else size)
            raise

    def give_back(self, size: int) -> None:
        self._held -= size
        self._grant()

    def _grant(self) -> None:
        while self._waiting:
            size, granted = self._waiting[0]
            if not granted.cancelled():
                if self._held and self._held + size > self.limit:
                    return
                self._held += size
                granted.set_result(None)
            self._waiting.popleft()


class Lease:
    """What one request holds of that memory, until its `with` block ends."""

    def __init__(self, memory: BodyMemory) -> None:
        self._memory = memory
        self.size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.shrink_to(0)

    async def take(self, size: int) -> None:
        await self._memory.take(size)
        self.size += size

    def shrink_to(self, size: int) -> None:
        if size < self.size:
            self._memory.give_back(self.size - size)
            self.size = size


class Body(Struct, frozen=True):
    sent: bytes  # as it arrived
    plain: bytes  # unpacked


async def read_body(request: web.BaseRequest, lease: Lease, max_bytes: int) -> Body:
    """Raises Rejection."""
    declared = request.content_length or 0
    _check_size(declared, max_bytes)
    if request.content.is_eof() and 0 < declared <= LARGE_BYTES and "content-encoding" not in request.headers:
        data = request.content.read_nowait()
        return Body(data, data)
    encoding = None if was_unpacked(request) else encoding_of(request.headers)
    if encoding and encoding not in UNPACKERS:
        raise Rejection(415, "unsupported_encoding", "Content-Encoding must be one of gzip, deflate, br and zstd.")
    try:
        body = await _read_in_pieces(request, encoding, lease, max_bytes)
    except TimeoutError:
        raise Rejection(408, "request_timeout", "The request's body arrived too slowly.") from None
    except Damaged, HttpProcessingError, web.RequestPayloadError:
        raise Rejection(400, "invalid_body", f"The body is not valid {encoding or 'HTTP'} data.") from None
    lease.shrink_to(len(body.plain))
    return body


def was_unpacked(request: web.BaseRequest) -> bool:
    """Whether the application that the gateway is mounted in has unpacked the body, as aiohttp does by default."""
    return getattr(request.content, "total_compressed_bytes", None) is not None


async def _read_in_pieces(request: web.BaseRequest, encoding: str | None, lease: Lease, max_bytes: int) -> Body:
    unpacker = UNPACKERS[encoding]() if encoding else None
    expected = max_bytes if "content-encoding" in request.headers else request.content_length or max_bytes
    sent: list[bytes] = []
    plain: list[bytes] = []
    sent_size = size = 0
    deadline = math.inf
    with Watchdog(_SILENCE_SECONDS) as watchdog:
        while chunk := await request.content.readany():
            sent.append(chunk)
            sent_size += len(chunk)
            for piece in unpacker.pieces(chunk) if unpacker else (chunk,):
                plain.append(piece)
                size += len(piece)
                _check_size(max(size, sent_size), max_bytes)
                if max(size, sent_size) > LARGE_BYTES and not lease.size:
                    watchdog.allow(None)  # the wait for memory is not the client's silence
                    await lease.take(expected)
                    watchdog.allow(_SILENCE_SECONDS)
                    deadline = monotonic() + _LARGE_BODY_SECONDS
                elif unpacker:
                    await asyncio.sleep(0)  # one chunk may unpack to many pieces
            _check_size(sent_size, max_bytes)
            if monotonic() > deadline:
                raise TimeoutError
            watchdog.feed()
    if unpacker and not unpacker.finished:
        raise Damaged
    data = b"".join(plain)
    return Body(b"".join(sent) if unpacker else data, data)


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        message = f"The request is over {max_bytes} bytes; send less, or raise the gateway's max_body_bytes."
        raise Rejection(413, "request_too_large", message)

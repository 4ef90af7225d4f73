"""Reads a chat request's body within the limits on its size, on its pace and on the memory of all bodies."""

import asyncio
from time import monotonic
from typing import Self

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from msgspec import Struct

from gateway.errors import Rejection
from gateway.proxy.http.compression import UNPACKERS, Damaged, encoding_of
from gateway.proxy.http.supply import Lease, Supply
from gateway.proxy.http.watchdog import Watchdog

LARGE_BYTES = 2**19  # a body beyond this counts towards `max_buffered_bytes`
_ALL_SMALL_BYTES = 80 * 2**20
_SILENCE_SECONDS = 60
_ARRIVAL_SECONDS = 300  # a trickle must not keep its lease for ever


class BodyMemory:
    """The bytes of the requests that are held at once. Large ones are counted apart, so they never stop small ones."""

    def __init__(self) -> None:
        self.small = Supply("its memory is full of requests that wait for the upstream", _ALL_SMALL_BYTES)
        self.large = Supply("large requests have filled max_buffered_bytes")


class BodyLease:
    """What one request holds of that memory, until its `with` block ends."""

    __slots__ = ("_large", "_small")

    def __init__(self, memory: BodyMemory, tenant: str) -> None:
        self._small, self._large = Lease(memory.small, tenant), Lease(memory.large, tenant)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.shrink_to(0)

    @property
    def size(self) -> int:
        return self._large.size or self._small.size

    async def grow_to(self, size: int) -> None:
        """Raises Rejection."""
        if size <= LARGE_BYTES:
            await self._small.grow_to(size)
        else:
            await self._large.grow_to(size)
            self._small.shrink_to(0)

    def shrink_to(self, size: int) -> None:
        (self._large if self._large.size else self._small).shrink_to(size)


class Body(Struct, frozen=True):
    sent: bytes  # as it arrived
    plain: bytes  # unpacked


async def read_body(
    request: web.BaseRequest, lease: BodyLease, max_bytes: int, sent: list[bytes] | None = None
) -> Body:
    """Raises Rejection, and `sent` then holds what was taken from the request."""
    declared = request.content_length or 0
    _check_size(declared, max_bytes)
    await lease.grow_to(declared)
    if request.content.is_eof() and 0 < declared <= LARGE_BYTES and "content-encoding" not in request.headers:
        data = request.content.read_nowait()
        return Body(data, data)
    encoding = None if was_unpacked(request) else encoding_of(request.headers)
    if encoding and encoding not in UNPACKERS:
        raise Rejection(415, "unsupported_encoding", "Content-Encoding must be one of gzip, deflate, br and zstd.")
    try:
        body = await _read_in_pieces(request, encoding, lease, max_bytes, [] if sent is None else sent)
    except TimeoutError:
        raise Rejection(408, "request_timeout", "The request's body arrived too slowly.") from None
    except Damaged, HttpProcessingError, web.RequestPayloadError:
        raise Rejection(400, "invalid_body", f"The body is not valid {encoding or 'HTTP'} data.") from None
    lease.shrink_to(len(body.plain) + (len(body.sent) if encoding else 0))
    return body


def was_unpacked(request: web.BaseRequest) -> bool:
    """Whether the application that the gateway is mounted in has unpacked the body, as aiohttp does by default."""
    return getattr(request.content, "total_compressed_bytes", None) is not None


async def _read_in_pieces(
    request: web.BaseRequest, encoding: str | None, lease: BodyLease, max_bytes: int, sent: list[bytes]
) -> Body:
    unpacker = UNPACKERS[encoding]() if encoding else None
    plain: list[bytes] = []
    sent_size = size = 0
    deadline = monotonic() + _ARRIVAL_SECONDS
    with Watchdog(_SILENCE_SECONDS) as watchdog:
        while chunk := await request.content.readany():
            sent.append(chunk)
            sent_size += len(chunk)
            for piece in unpacker.pieces(chunk) if unpacker else (chunk,):
                plain.append(piece)
                size += len(piece)
                _check_size(max(size, sent_size), max_bytes)
                if unpacker:
                    await _hold(lease, sent_size + size, max_bytes)
                    await asyncio.sleep(0)  # one chunk may unpack to many pieces
            _check_size(sent_size, max_bytes)
            await _hold(lease, sent_size + (size if unpacker else 0), max_bytes)
            if monotonic() > deadline:
                raise TimeoutError
            watchdog.feed()
    if unpacker and not unpacker.finished:
        raise Damaged
    data = b"".join(plain)
    return Body(b"".join(sent) if unpacker else data, data)


async def _hold(lease: BodyLease, size: int, max_bytes: int) -> None:
    """Where the size was not declared, asks for as much again as has come."""
    if size > lease.size:
        await lease.grow_to(min(2 * size, LARGE_BYTES if size <= LARGE_BYTES else max(size, max_bytes)))


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        message = f"The request is over {max_bytes} bytes; send less, or raise the gateway's max_body_bytes."
        raise Rejection(413, "request_too_large", message)

"""Reads a chat request's body within the limits on its size, on its pace and on the memory of all bodies."""

import asyncio
import math
from time import monotonic
from typing import Self

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from gateway.proxy.http.body_memory import Allowance
from gateway.proxy.http.compression import UNPACKERS, Damaged, encoding_of
from gateway.proxy.http.rejection import Rejection
from gateway.proxy.http.watchdog import Watchdog
from gateway.proxy.workers import LARGE_BYTES

_SILENCE_SECONDS = 60
_LARGE_BODY_SECONDS = 300  # a trickle must not keep its share of the memory for ever


class Body:
    """A context manager, which gives the body's share of the memory back."""

    def __init__(self, allowance: Allowance, max_bytes: int) -> None:
        self._allowance = allowance
        self._max_bytes = max_bytes
        self._share = 0
        self.sent = b""  # as it arrived
        self.plain = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._share:
            self._allowance.give_back(self._share)

    async def read(self, request: web.BaseRequest) -> None:
        declared = request.content_length or 0
        self._check_size(declared)
        if request.content.is_eof() and 0 < declared <= LARGE_BYTES and "content-encoding" not in request.headers:
            self.sent = self.plain = request.content.read_nowait()
            return
        encoding = None if was_unpacked(request) else encoding_of(request.headers)
        if encoding and encoding not in UNPACKERS:
            raise Rejection(415, "unsupported_encoding", "Content-Encoding must be one of gzip, deflate, br and zstd.")
        expected = declared if declared and "content-encoding" not in request.headers else self._max_bytes
        try:
            await self._read_in_pieces(request, encoding, expected)
        except TimeoutError:
            raise Rejection(408, "request_timeout", "The request's body arrived too slowly.") from None
        except (Damaged, HttpProcessingError, web.RequestPayloadError):
            raise Rejection(400, "invalid_body", f"The body is not valid {encoding or 'HTTP'} data.") from None
        if self._share > len(self.plain):
            self._allowance.give_back(self._share - len(self.plain))
            self._share = len(self.plain)

    async def _read_in_pieces(self, request: web.BaseRequest, encoding: str | None, expected: int) -> None:
        unpacker = UNPACKERS[encoding]() if encoding else None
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
                    self._check_size(max(size, sent_size))
                    if max(size, sent_size) > LARGE_BYTES and not self._share:
                        watchdog.allow(None)
                        await self._allowance.take(expected)
                        self._share = expected
                        watchdog.allow(_SILENCE_SECONDS)
                        deadline = monotonic() + _LARGE_BODY_SECONDS
                    elif unpacker:
                        await asyncio.sleep(0)  # one chunk may unpack to many pieces
                self._check_size(sent_size)
                if monotonic() > deadline:
                    raise TimeoutError
                watchdog.feed()
        if unpacker and not unpacker.finished:
            raise Damaged
        self.plain = b"".join(plain)
        self.sent = b"".join(sent) if unpacker else self.plain

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            message = f"The request is over {self._max_bytes} bytes; send less, or raise the gateway's max_body_bytes."
            raise Rejection(413, "request_too_large", message)


def was_unpacked(request: web.BaseRequest) -> bool:
    """Whether the application that the gateway is mounted in has unpacked the body, as aiohttp does by default."""
    return getattr(request.content, "total_compressed_bytes", None) is not None

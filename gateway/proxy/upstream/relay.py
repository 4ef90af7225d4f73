"""Passes an upstream's answer to the client byte for byte, as it arrives."""

import asyncio
import contextlib
import socket
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

from gateway.apis.base.api import Api
from gateway.proxy.http.compression import encoding_of
from gateway.proxy.http.headers import end_to_end
from gateway.proxy.http.watchdog import Watchdog
from gateway.proxy.upstream.client import Answer
from gateway.proxy.upstream.usage import BATCH_BYTES, UsageReader
from gateway.proxy.upstream.withhold import UsageFilter


class Relay:
    """How far an answer has got. Either side may leave at any moment, and the accounts then read this."""

    status: int | None = None
    response: web.StreamResponse | None = None  # once the client has seen a byte
    complete = False
    usage_reader: UsageReader | None = None

    def break_off(self, request: web.BaseRequest) -> web.StreamResponse:
        """Ends an answer that has begun. A clean end would pass half of it off as the whole."""
        assert self.response is not None
        if (transport := request.transport) is not None:
            if request.version < aiohttp.HttpVersion11:  # which nginx speaks unless told otherwise
                # Without chunks, only a reset differs from the end of the body.
                with contextlib.suppress(OSError):
                    linger = struct.pack("ii", 1, 0)
                    transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            transport.abort()
        return self.response


class HttpRelay(Relay):
    on_start: Callable[[bytes], None] | None = None  # is shown the first piece of the body

    def __init__(self, answer: Answer, added_headers: Mapping[str, str], usage_of: Api | None = None) -> None:
        self._answer = answer
        self._added_headers = added_headers
        self.status = answer.status
        self._filter: UsageFilter | None = None
        if usage_of and answer.status < 300:
            self.usage_reader = UsageReader(usage_of, answer.headers)
            if answer.has_unasked_usage and self.usage_reader.is_stream and not encoding_of(answer.headers):
                self._filter = UsageFilter(usage_of)

    async def run(self, request: web.BaseRequest, watchdog: Watchdog) -> web.StreamResponse:
        answer, usage_filter = self._answer, self._filter
        headers = end_to_end(answer.headers)
        headers.update(self._added_headers)
        if usage_filter:
            headers.popall("content-length", None)
        reason = answer.reason if answer.reason and answer.reason.isprintable() else None
        if answer.ended:
            body = answer.take()
            self._show_start(body)
            if self.usage_reader:
                self.usage_reader.feed(body)
            if usage_filter:
                body = usage_filter.passed(body) + usage_filter.rest()
            self.complete = True
            return web.Response(status=answer.status, reason=reason, headers=headers, body=body)

        self.response = response = web.StreamResponse(status=answer.status, reason=reason, headers=headers)
        if request.version < aiohttp.HttpVersion11:
            response.force_close()  # only that ends a body without chunks, and aiohttp would honour a keep-alive
        if (client := request.transport) is None or client.is_closing():
            return response
        writer = await response.prepare(request)
        assert writer is not None
        pipe = _Pipe(answer, client, "transfer-encoding" in response.headers, watchdog, self.usage_reader, usage_filter)

        def take_first(piece: bytes) -> None:
            if piece:
                self._show_start(piece)
                answer.pipe(pipe.take)
                pipe.take(piece)

        try:
            answer.pipe(take_first)
            # This wakes only to wait for a client that may have fallen behind, and at the end.
            await writer.drain()
            while not (answer.ended or client.is_closing()):
                answer.resume()
                await answer.changed()
                await writer.drain()
        finally:
            pipe.flush()
            self.complete = answer.ended  # also for a client that left at the last byte
        if usage_filter and not client.is_closing():
            await response.write(usage_filter.rest())
        return response

    def _show_start(self, piece: bytes) -> None:
        on_start, self.on_start = self.on_start, None
        if on_start:
            on_start(piece)


@dataclass(slots=True)
class _Pipe:
    """Writes to the client from the upstream socket's callback, as waking a coroutine would double an event's cost.

    Between two events the CPU's caches go cold, so all that can wait is done for a batch of them.
    """

    answer: Answer
    client: asyncio.Transport
    chunked: bool
    watchdog: Watchdog
    usage_reader: UsageReader | None
    usage_filter: UsageFilter | None
    batch: bytearray = field(default_factory=bytearray)

    def take(self, piece: bytes) -> None:
        self.watchdog.feed()
        self.batch += piece
        if self.usage_filter is not None:
            piece = self.usage_filter.passed(piece)
        if self.client.is_closing():
            self.answer.wake()
        elif piece:
            self.client.write(b"%x\r\n%b\r\n" % (len(piece), piece) if self.chunked else piece)
        if len(self.batch) > BATCH_BYTES:
            self.flush()
            if self.client.get_write_buffer_size():
                self.answer.pause()
                self.answer.wake()

    def flush(self) -> None:
        if self.usage_reader:
            self.usage_reader.feed(self.batch)
        self.batch.clear()

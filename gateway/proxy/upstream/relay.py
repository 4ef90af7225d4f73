"""Passes an upstream's answer to the client byte for byte, as it arrives."""

import contextlib
import socket
import struct
from collections.abc import Callable, Mapping

import aiohttp
from aiohttp import web

from gateway.apis.base.api import Api
from gateway.proxy.http.compression import encoding_of
from gateway.proxy.http.headers import end_to_end
from gateway.proxy.http.watchdog import Watchdog
from gateway.proxy.upstream.client import Answer
from gateway.proxy.upstream.usage import UsageReader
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
            if self.on_start:
                self.on_start(body)
                self.on_start = None
            if self.usage_reader:
                self.usage_reader.feed(body)
            if usage_filter:
                body = usage_filter.passed(body) + usage_filter.rest()
            self.complete = True
            return web.Response(status=answer.status, reason=reason, headers=headers, body=body)

        self.response = response = web.StreamResponse(status=answer.status, reason=reason, headers=headers)
        if request.version < aiohttp.HttpVersion11:
            response.force_close()  # only that ends a body without chunks, and aiohttp would honour a keep-alive
        try:
            await self._stream(request, response, watchdog)
        finally:
            self.complete = answer.ended and answer.taker is not None  # also for a client that left at the last byte
        return response

    async def _stream(self, request: web.BaseRequest, response: web.StreamResponse, watchdog: Watchdog) -> None:
        """This wakes only for a client that falls behind, and at the end. Waking for each event doubles their cost."""
        answer, usage_reader, usage_filter = self._answer, self.usage_reader, self._filter
        if (client := request.transport) is None or client.is_closing():
            return
        writer = await response.prepare(request)
        assert writer is not None
        chunked = "transfer-encoding" in response.headers
        _, most_unsent = client.get_write_buffer_limits()

        def pass_on(piece: bytes) -> None:
            watchdog.feed()
            if self.on_start and piece:
                self.on_start(piece)
                self.on_start = None
            if usage_reader:
                usage_reader.feed(piece)
            if usage_filter:
                piece = usage_filter.passed(piece)
            if client.is_closing():
                answer.wake()
            elif piece:
                client.write(b"%x\r\n%b\r\n" % (len(piece), piece) if chunked else piece)
                if client.get_write_buffer_size() > most_unsent:
                    answer.pause()
                    answer.wake()

        answer.pipe(pass_on)
        await writer.drain()
        while not (answer.ended or client.is_closing()):
            answer.resume()
            await answer.changed()
            await writer.drain()
        if usage_filter and not client.is_closing():
            await response.write(usage_filter.rest())

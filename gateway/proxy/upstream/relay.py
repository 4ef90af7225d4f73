"""Passes an upstream's answer to the client byte for byte, as it arrives."""

import contextlib
import socket
import struct
from collections.abc import Mapping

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
        answer, content, usage_reader = self._answer, self._answer.content, self.usage_reader
        headers = end_to_end(answer.headers)
        headers.update(self._added_headers)
        if usage_filter := self._filter:
            headers.popall("content-length", None)
        reason = answer.reason if answer.reason and answer.reason.isprintable() else None
        if content.is_eof() and content.exception() is None:
            body = answer.peeked + content.read_nowait()
            if usage_reader:
                usage_reader.feed(body)
            if usage_filter:
                body = usage_filter.passed(body) + usage_filter.rest()
            self.complete = True
            return web.Response(status=answer.status, reason=reason, headers=headers, body=body)

        self.response = response = web.StreamResponse(status=answer.status, reason=reason, headers=headers)
        if request.version < aiohttp.HttpVersion11:
            response.force_close()  # only that ends a body without chunks, and aiohttp would honour a keep-alive
        await response.prepare(request)
        chunk = answer.peeked or await content.readany()
        while chunk:
            watchdog.feed()
            if usage_reader:
                usage_reader.feed(chunk)
            await response.write(usage_filter.passed(chunk) if usage_filter else chunk)
            chunk = await content.readany()
        if usage_filter:
            await response.write(usage_filter.rest())
        self.complete = True
        return response

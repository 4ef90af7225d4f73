"""Passes an upstream's answer to the client byte for byte, as it arrives."""

import contextlib
import socket
import struct

import aiohttp
from aiohttp import web

from gateway.proxy.accounts.entry import Call
from gateway.proxy.http.headers import end_to_end
from gateway.proxy.http.watchdog import Watchdog
from gateway.proxy.upstream.client import Answer


async def relay(
    request: web.BaseRequest, answer: Answer, call: Call, watchdog: Watchdog, start: bytes = b""
) -> web.StreamResponse:
    """`start` is what has already been read of the answer."""
    headers = end_to_end(answer.headers)
    headers.update(call.told)
    content, usage = answer.content, call.usage
    call.status = answer.status
    if content.is_eof() and content.exception() is None:
        body = start + content.read_nowait()
        if usage:
            usage.feed(body)
        call.complete = True
        return web.Response(status=answer.status, reason=_reason(answer), headers=headers, body=body)

    response = web.StreamResponse(status=answer.status, reason=_reason(answer), headers=headers)
    if request.version < aiohttp.HttpVersion11:
        response.force_close()  # only that ends a body without chunks, and aiohttp would honour a keep-alive
    call.response = response
    await response.prepare(request)
    chunk = start or await content.readany()
    while chunk:
        watchdog.feed()
        await response.write(chunk)
        if usage:
            usage.feed(chunk)
        chunk = await content.readany()
    call.complete = True
    return response


def break_connection(request: web.BaseRequest) -> None:
    """A clean end would pass half an answer off as the whole."""
    if (transport := request.transport) is None:
        return
    if request.version < aiohttp.HttpVersion11:
        # Without chunks, only a reset differs from the end of the body. nginx speaks HTTP/1.0 unless told otherwise.
        with contextlib.suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    transport.abort()


def _reason(answer: Answer) -> str | None:
    return answer.reason if answer.reason and answer.reason.isprintable() else None

"""The connections to upstreams: aiohttp's pool, with two cases mended that matter to a proxy."""

import asyncio
import functools

import aiohttp
from aiohttp.client_proto import ResponseHandler

# Under uvicorn's five seconds, as a POST on a connection that the upstream is just closing cannot be sent again.
_KEEPALIVE_SECONDS = 4


class Pool(aiohttp.TCPConnector):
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

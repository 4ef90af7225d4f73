"""Closes idle client connections before they use up the file descriptors, as new callers would then be reset."""

import asyncio
from typing import Any, NoReturn

from aiohttp import web

from gateway.proxy.handler import handle
from gateway.proxy.service import Service

_LOOK_SECONDS = 0.25
_TIGHT, _EASY = 0.85, 0.75  # shares of the descriptors


class Connections:
    """Those of the proxy port. It has one handler, so it can do without an application's router."""

    def __init__(self, service: Service, options: dict[str, Any]) -> None:
        self._service = service
        self._busy: set[object] = set()
        self.server = web.Server(self._handle, **options)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self._busy.add(connection := request.protocol)
        try:
            return await handle(self._service, request)
        finally:
            self._busy.discard(connection)

    async def close_idle_when_short(self) -> NoReturn:
        """The oldest go first."""
        capacity = self._service.capacity
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            connections = self.server.connections
            if (used := len(connections) + capacity.requests.held) <= capacity.descriptors * _TIGHT:
                continue
            idle = [each for each in connections if each not in self._busy]
            for connection in (closed := idle[: used - int(capacity.descriptors * _EASY)]):
                connection.force_close()
            self._service.log.write(
                {"event": "short_of_descriptors", "limit": capacity.descriptors, "closed_idle": len(closed)}
            )

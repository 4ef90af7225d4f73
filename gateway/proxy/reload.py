"""Follows the config file. A bad one leaves the old config in force."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from gateway.config.loading import parse_config, read_file
from gateway.config.models import Config
from gateway.errors import ConfigError
from gateway.proxy.accounts.log import trace_of
from gateway.proxy.service import Service
from gateway.proxy.tenants.snapshot import Snapshot

_POLL_SECONDS = 0.75


class ConfigFile:
    """Compares contents, not times, so it also sees the link that Kubernetes swaps under a ConfigMap."""

    def __init__(self, path: Path, adjust: Callable[[Config], Config] = lambda config: config) -> None:
        self._path = path
        self._adjust = adjust
        self._tried: bytes | None = None
        self._asked = asyncio.Event()

    def load(self) -> Config:
        self._tried = None
        self._tried = read_file(self._path)
        return self._adjust(parse_config(self._tried, self._path))

    def reload_soon(self) -> None:
        self._asked.set()

    async def follow(self, service: Service) -> None:
        seen = self._tried
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL_SECONDS):
                    await self._asked.wait()
            seen, earlier = await asyncio.to_thread(self._contents), seen
            # Only what was the same at two looks is loaded: half of a file can be valid, and hold no budget.
            if self._asked.is_set() or (seen != self._tried and seen == earlier):
                self._asked.clear()
                await self._reload(service)

    def _contents(self) -> bytes | None:
        try:
            return read_file(self._path)
        except ConfigError:
            return None

    async def _reload(self, service: Service) -> None:
        old = service.snapshot.server
        try:
            await service.adopt(await asyncio.to_thread(lambda: Snapshot(self.load())))
        except Exception as error:  # whatever it was, the next change must still be seen
            result, details = "failure", {"error": str(error)} if isinstance(error, ConfigError) else trace_of(error)
        else:
            new = service.snapshot.server
            moved = (new.listen, new.admin_listen) != (old.listen, old.admin_listen)
            result, details = "success", {"warning": "a new listen address takes a restart"} if moved else {}
        service.metrics.reloads[result] += 1
        service.metrics.config_current.set(result == "success")
        service.log.write({"event": "reload", "result": result, **details})

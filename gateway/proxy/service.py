"""What all requests share: the current snapshot, the connections, the capacity, the workers and the accounts."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import TextIO

from gateway.proxy.accounts.books import Books
from gateway.proxy.accounts.capture import Captures, check_capture_files
from gateway.proxy.accounts.log import Log
from gateway.proxy.accounts.metrics import Metrics
from gateway.proxy.accounts.settle import Settlement
from gateway.proxy.capacity import Capacity
from gateway.proxy.learned import Learned
from gateway.proxy.tenants.snapshot import Snapshot
from gateway.proxy.upstream.pool import Pool
from gateway.proxy.upstream.windows import ServerWindows
from gateway.proxy.workers import Workers


class Service:
    pool: Pool

    def __init__(self, snapshot: Snapshot, log: TextIO) -> None:
        self.snapshot = snapshot
        self.log = Log(log)
        self.books = Books(self.log)
        self.metrics = Metrics(lambda: self.snapshot, self.books, lambda: self.in_flight)
        self.settlement = Settlement(self.books, self.metrics, self.log)
        self.captures = Captures(self.log)
        self.capacity = Capacity()
        self.learned = Learned()
        self.server_windows: defaultdict[str, ServerWindows] = defaultdict(ServerWindows)  # by the upstream's URL
        self.in_flight = 0
        self.started = False
        self.draining = False

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.workers = Workers(self.capacity.left_for_workers)  # in the event loop's thread
        self.log.start()
        try:
            async with Pool() as self.pool:
                await self.adopt(self.snapshot)
                self.started = True
                yield
        finally:
            self.started = False
            self.settlement.flush()
            await self.books.close()
            self.workers.close()
            self.captures.stop()
            self.log.stop()

    async def adopt(self, snapshot: Snapshot) -> None:
        """Raises ConfigError, and then nothing has changed."""
        await asyncio.to_thread(check_capture_files, snapshot.config)
        await self.books.adopt(snapshot.config)
        self.snapshot = snapshot
        self.capacity.adopt(snapshot.server)
        for url in self.server_windows.keys() - {upstream.url for upstream in snapshot.config.upstreams.values()}:
            del self.server_windows[url]

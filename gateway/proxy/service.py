"""What all requests share: the current snapshot, the client, the quotas, the metrics and the log."""

import contextlib
from collections.abc import AsyncIterator
from time import perf_counter
from typing import TextIO

import aiohttp

from gateway.proxy.accounts.books import Accounts
from gateway.proxy.accounts.entry import Call
from gateway.proxy.accounts.log import Log
from gateway.proxy.accounts.metrics import Metrics
from gateway.proxy.accounts.quota import Quotas
from gateway.proxy.http.body_memory import Allowance
from gateway.proxy.http.headers import Headers
from gateway.proxy.http.routes import Route
from gateway.proxy.http.watchdog import Watchdog
from gateway.proxy.tenants.snapshot import Snapshot
from gateway.proxy.upstream.client import Answer, Data
from gateway.proxy.upstream.pool import Pool
from gateway.proxy.upstream.provider import Upstream
from gateway.proxy.workers import Workers


class Service:
    pool: aiohttp.BaseConnector

    def __init__(self, snapshot: Snapshot, log: TextIO) -> None:
        self.snapshot = snapshot
        self.log = Log(log)
        self.quotas = Quotas(self.log)
        self.metrics = Metrics(lambda: self.snapshot, self.quotas, lambda: self.in_flight)
        self.accounts = Accounts(self.quotas, self.metrics, self.log)
        self.allowance = Allowance()
        self.workers = Workers()
        self.in_flight = 0
        self.started = False
        self.draining = False

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.log.start()
        try:
            async with Pool() as self.pool:
                await self.adopt(self.snapshot)
                self.started = True
                yield
        finally:
            self.started = False
            self.accounts.flush()
            await self.quotas.use_store(None, None)
            self.workers.threads.shutdown(wait=False, cancel_futures=True)
            self.log.stop()

    async def adopt(self, snapshot: Snapshot) -> None:
        """Raises ConfigError, and then nothing has changed."""
        await self.quotas.use_store(snapshot.server.quota_store, snapshot.store_password)
        self.snapshot = snapshot
        self.allowance.limit = snapshot.server.max_buffered_bytes

    async def send(
        self,
        call: Call,
        upstream: Upstream,
        method: str,
        route: Route,
        headers: Headers,
        data: Data,
        watchdog: Watchdog,
    ) -> Answer:
        watchdog.allow(upstream.idle_seconds)
        call.forwarded, began = True, perf_counter()
        answer = await upstream.send(self.pool, method, route, headers, data)
        watchdog.feed()
        call.first_byte_seconds = perf_counter() - began
        call.upstream_request_id = answer.headers.get("x-request-id") or answer.headers.get("request-id")
        return answer

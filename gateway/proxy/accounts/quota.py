"""Token quotas: admission reserves the most that a request can cost, and its usage settles that."""

import asyncio
import math

from msgspec import Struct

from gateway.config.models import Quota
from gateway.errors import Rejection
from gateway.proxy.accounts.log import Log
from gateway.proxy.accounts.periods import Period, current_limits
lazy from gateway.proxy.accounts.quota_store import QuotaStore  # its client is slow to import


class Reservation(Struct):
    periods: list[Period]
    tokens: int


class Quotas:
    """Counts in memory. A store, while it is up, has the last word and keeps these counts current."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._used: dict[tuple[str, str], tuple[int, int]] = {}  # by tenant and unit: a period's end, and its tokens
        self._address: tuple[str | None, str | None] = (None, None)
        self.store: QuotaStore | None = None

    async def use_store(self, url: str | None, password: str | None) -> None:
        """Raises ConfigError, and then nothing has changed."""
        if (url, password) == self._address:
            return
        old = self.store
        self.store = QuotaStore(url, password, self._log) if url else None
        self._address = (url, password)
        if old:
            await old.close()
        elif self.store:  # what this replica has counted alone stays spent
            for (tenant, unit), (ends, tokens) in self._used.items():
                self.store.add_later(Period(tenant, unit, ends), tokens)

    def used(self, period: Period) -> int:
        ends, tokens = self._used.get((period.tenant, period.unit), (0, 0))
        return tokens if ends == period.ends else 0

    async def reserve(self, tenant: str, quota: Quota, tokens: int) -> Reservation:
        limits = current_limits(tenant, quota)
        for period, limit in limits.items():
            if tokens > limit:
                raise Rejection(
                    400,
                    "request_exceeds_quota",
                    f"The request needs {tokens} tokens for its prompt and reply, and the whole quota is {limit};"
                    f" send less, or raise tokens_per_{period.unit}.",
                )
        if self.store is None or not self.store.up:
            return self._reserve_alone(limits, tokens)
        # If the client leaves now, the store still makes the reservation, so it has to be undone.
        reserving = asyncio.ensure_future(self._reserve_shared(self.store, limits, tokens))
        try:
            return await asyncio.shield(reserving)
        except asyncio.CancelledError:
            reserving.add_done_callback(self._refund)
            raise

    def settle(self, reservation: Reservation, spent: int) -> None:
        if spent != reservation.tokens:
            self._charge(reservation.periods, spent - reservation.tokens)

    def _refund(self, reserving: asyncio.Future[Reservation]) -> None:
        if not reserving.cancelled() and reserving.exception() is None:
            self.settle(reserving.result(), 0)

    def _reserve_alone(self, limits: dict[Period, int], tokens: int) -> Reservation:
        _check_room(limits, [self.used(period) for period in limits], tokens)
        self._charge(list(limits), tokens)
        return Reservation(list(limits), tokens)

    async def _reserve_shared(self, store: QuotaStore, limits: dict[Period, int], tokens: int) -> Reservation:
        before = await store.reserve(limits, tokens)
        if before is None:
            return self._reserve_alone(limits, tokens)
        for period, used in zip(limits, before, strict=True):
            self._add(period, used - self.used(period))
        _check_room(limits, before, tokens)
        for period in limits:
            self._add(period, tokens)
        return Reservation(list(limits), tokens)

    def _charge(self, periods: list[Period], tokens: int) -> None:
        for period in periods:
            self._add(period, tokens)
            if self.store:
                self.store.add_later(period, tokens)

    def _add(self, period: Period, tokens: int) -> None:
        key = (period.tenant, period.unit)
        if period.ends >= self._used.get(key, (0, 0))[0]:  # a period that is over needs no settling
            self._used[key] = (period.ends, max(self.used(period) + tokens, 0))


def _check_room(limits: dict[Period, int], used: list[int], tokens: int) -> None:
    for (period, limit), spent in zip(limits.items(), used, strict=True):
        if spent + tokens > limit:
            seconds = max(math.ceil(period.seconds_left()), 1)
            raise Rejection(
                429,
                "rate_limit_exceeded",
                f"The quota of {limit} tokens_per_{period.unit} has {max(limit - spent, 0)} left, and the request"
                f" needs {tokens}. Try again in {seconds} s.",
                {"retry-after": str(seconds)},
            )

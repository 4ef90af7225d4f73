"""What all tenants draw on, such as memory, shared so that none can take it all."""

import asyncio
from collections import Counter
from contextvars import ContextVar
from time import monotonic
from typing import Self

from msgspec import Struct

from gateway.errors import Rejection

OVERLOADED = "overloaded"

# A tenant may hold this many times what it leaves free: three quarters when alone, and less among others.
_GREED = 3
_PATIENCE_SECONDS = 8  # for all the waits of one request together
_MOST_WAITING = 128  # each keeps a connection and what it has read

_waited = ContextVar("waited", default=0.0)  # seconds; each request has a task, and so a context, of its own


def overloaded(cause: str) -> Rejection:
    return Rejection(503, OVERLOADED, f"The gateway is overloaded: {cause}. Try again soon.", {"retry-after": "2"})


class _Waiter(Struct, eq=False):
    lease: Lease
    size: int
    granted: asyncio.Future[bool]


class Supply:
    """`shortage` says what has run out, to a caller that is turned away."""

    def __init__(self, shortage: str, limit: int = 0, most_waiting: int = _MOST_WAITING) -> None:
        self.shortage = shortage
        self.limit = limit
        self.held = 0
        self._most_waiting = most_waiting
        self._by_tenant: Counter[str] = Counter()
        self._waiting: list[_Waiter] = []

    def grant(self, lease: Lease, size: int) -> bool:
        """Whether it could be had at once. One that is alone may have anything."""
        own, left = self._by_tenant.get(lease.tenant, 0), self.limit - self.held - size
        if self.held > lease.size and (left < 0 or (own > lease.size and own + size > left * _GREED)):
            return False
        self.held += size
        self._by_tenant[lease.tenant] = own + size
        lease.size += size
        return True

    async def wait(self, lease: Lease, size: int) -> None:
        """Raises Rejection when that takes too long, or when the queue is full and its tenant has most of it."""
        self._waiting.append(waiter := _Waiter(lease, size, asyncio.get_running_loop().create_future()))
        if len(self._waiting) > self._most_waiting:
            [(greediest, _)] = Counter([each.lease.tenant for each in self._waiting]).most_common(1)
            self._answer(next(each for each in reversed(self._waiting) if each.lease.tenant == greediest), False)
        began = monotonic()
        try:
            await asyncio.wait([waiter.granted], timeout=_PATIENCE_SECONDS - _waited.get())
            _waited.set(_waited.get() + monotonic() - began)
        finally:
            if not waiter.granted.done():
                self._answer(waiter, False)
        if not waiter.granted.result():
            raise overloaded(self.shortage)

    def give_back(self, lease: Lease, size: int) -> None:
        self.held -= size
        self._by_tenant[lease.tenant] -= size
        lease.size -= size
        if self._waiting:
            for waiter in sorted(self._waiting, key=lambda each: self._by_tenant[each.lease.tenant]):
                if self.grant(waiter.lease, waiter.size):
                    self._answer(waiter, True)

    def _answer(self, waiter: _Waiter, granted: bool) -> None:
        self._waiting.remove(waiter)
        waiter.granted.set_result(granted)


class Lease:
    """What one request holds of a supply, until its `with` block ends."""

    __slots__ = ("_supply", "size", "tenant")

    def __init__(self, supply: Supply, tenant: str) -> None:
        self._supply = supply
        self.tenant = tenant
        self.size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.shrink_to(0)

    def grow_now(self, size: int) -> bool:
        """Whether it has that much, without waiting."""
        return size <= self.size or self._supply.grant(self, size - self.size)

    async def grow_to(self, size: int) -> None:
        """Raises Rejection."""
        if not self.grow_now(size):
            await self._supply.wait(self, size - self.size)

    def shrink_to(self, size: int) -> None:
        if size < self.size:
            self._supply.give_back(self, self.size - size)

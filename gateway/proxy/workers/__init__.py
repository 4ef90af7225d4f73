"""Decides where a request is fitted. A worker process costs more CPU than the event loop does, but stalls nobody."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from time import perf_counter

from gateway.proxy.http.body import LARGE_BYTES
from gateway.proxy.workers.pool import WorkerPool
from gateway.proxy.workers.time_limit import Overran, TimeLimit

SMALL_BYTES = 2**15  # up to this, a request is always tried on the event loop
_LONGEST_FIT_SECONDS = 0.05
_LONGEST_STRETCH_SECONDS = 0.01  # of one tenant's fits in a row, after which it lets the others have the loop
_EARNING = 3  # seconds on the loop that a tenant earns for each second that it leaves to the others
_PENALTY_SECONDS = 1  # so long after two fits in a row overran, none of their tenant's larger ones is tried


class _Pace:
    """One tenant's use of the event loop."""

    def __init__(self) -> None:
        self.rested_at = 0.0  # the moment from which it has been earning
        self.trusted_at = 0.0
        self.overran = False  # once is usual, for a long conversation of which nothing is counted yet
        self.queue = asyncio.Lock()


class Workers:
    """The cost of a fit varies a thousandfold with its text and its budget, so nothing is taken on trust.

    It is tried on the event loop, and begun again in a process if it takes too long there.
    """

    def __init__(self, memory_limit: Callable[[], int]) -> None:
        self._pool = WorkerPool(memory_limit)
        self._time_limit = TimeLimit()
        self._paces = defaultdict[str, _Pace](_Pace)

    async def run[T](self, tenant: str, size: int, work: Callable[[], T]) -> T:
        """`work` may be broken off and run again, and it and its result must be picklable. Raises Rejection."""
        pace = self._paces[tenant]
        if size <= LARGE_BYTES and (perf_counter() < pace.rested_at or pace.queue.locked()):
            async with pace.queue:
                if (rest := pace.rested_at - perf_counter()) > 0:
                    await asyncio.sleep(rest + _LONGEST_STRETCH_SECONDS / _EARNING)
        began = perf_counter()
        if size <= SMALL_BYTES or (size <= LARGE_BYTES and began >= pace.trusted_at and self._time_limit.is_possible):
            earned = min((began - pace.rested_at) * _EARNING, _LONGEST_STRETCH_SECONDS)
            overran_before, pace.overran = pace.overran, False
            try:
                return self._time_limit.run(work, _LONGEST_FIT_SECONDS)
            except Overran:
                pace.overran, pace.trusted_at = True, perf_counter() + _PENALTY_SECONDS * overran_before
            finally:
                ended = perf_counter()
                pace.rested_at = ended + (ended - began - earned) / _EARNING
        return await self._pool.run(tenant, work)

    def close(self) -> None:
        self._time_limit.close()
        self._pool.close()

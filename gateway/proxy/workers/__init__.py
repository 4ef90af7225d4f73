"""Decides where a request is fitted. A worker process costs more CPU than the event loop does, but stalls nobody."""

from collections.abc import Callable
from time import perf_counter

from gateway.proxy.http.body import LARGE_BYTES
from gateway.proxy.workers.pool import WorkerPool
from gateway.proxy.workers.time_limit import Overran, TimeLimit

SMALL_BYTES = 2**15  # up to this, a request is always tried on the event loop
_LONGEST_STALL_SECONDS = 0.03
_SHORTEST_TRY_SECONDS = 0.005
_EARNING = 3  # seconds on the loop that a tenant earns for each second that it leaves to the others
_PENALTY_SECONDS = 1  # so long after a fit overran, none of its tenant's larger ones is tried there


class Workers:
    """The cost of a fit varies a thousandfold with its text and its budget, so nothing is taken on trust.

    It is tried on the event loop for the time that its tenant has left, and otherwise begun again in a process.
    """

    def __init__(self, memory_limit: Callable[[], int]) -> None:
        self._pool = WorkerPool(memory_limit)
        self._time_limit = TimeLimit()
        self._spent_until: dict[str, float] = {}  # by tenant: the moment from which it has been earning

    async def run[T](self, tenant: str, size: int, work: Callable[[], T]) -> T:
        """`work` may be broken off and run again, and it and its result must be picklable. Raises Rejection."""
        began = perf_counter()
        left = min((began - self._spent_until.get(tenant, 0)) * _EARNING, _LONGEST_STALL_SECONDS)
        if size <= SMALL_BYTES or (size <= LARGE_BYTES and left > 0 and self._time_limit.is_possible):
            try:
                return self._time_limit.run(work, max(left, _SHORTEST_TRY_SECONDS))
            except Overran:
                left = -_PENALTY_SECONDS * _EARNING
            finally:
                now = perf_counter()
                left = max(left - (now - began), -_PENALTY_SECONDS * _EARNING)
                self._spent_until[tenant] = now - left / _EARNING
        return await self._pool.run(tenant, work)

    def close(self) -> None:
        self._pool.close()

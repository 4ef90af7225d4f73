"""Decides where a request is fitted. A thread costs more CPU than the event loop does, but stalls nobody."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import thread_time

from gateway.proxy.http.body import LARGE_BYTES

SMALL_BYTES = 2**15  # up to this always on the event loop, and beyond LARGE_BYTES never
_LONGEST_STALL_SECONDS = 0.01
_FORGETTING = 0.8  # what is left of a slow fit's weight after each further one
# Two, so that one huge request does not hold up every large one. More would only contend for the GIL.
_THREADS = 2


class Workers:
    """Between the two sizes the cost varies a hundredfold with the script, the budget and the cache.

    So there a tenant's requests stay on the loop only while its recent ones were quick.
    """

    def __init__(self) -> None:
        self.threads = ThreadPoolExecutor(_THREADS, "fit")
        self._seconds_per_byte: dict[str, float] = {}

    async def run[T](self, tenant: str, size: int, work: Callable[[], T]) -> T:
        if size <= SMALL_BYTES:
            return work()
        pace = self._seconds_per_byte.get(tenant)

        def timed() -> T:
            began = thread_time()
            try:
                return work()
            finally:
                self._seconds_per_byte[tenant] = max((thread_time() - began) / size, (pace or 0) * _FORGETTING)

        if size <= LARGE_BYTES and pace is not None and pace * size <= _LONGEST_STALL_SECONDS:
            return timed()
        return await asyncio.get_running_loop().run_in_executor(self.threads, timed)

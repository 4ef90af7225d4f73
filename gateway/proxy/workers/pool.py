"""A few worker processes, started when they are first needed, and held to a limit on their memory."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from gateway.errors import Rejection
from gateway.proxy.http.supply import Lease, Supply, overloaded
from gateway.proxy.workers.process import Worker, WorkerDied

_PROCESSES = 3  # of which one tenant gets two
_MOST_WAITING = 1024  # their bodies are read and counted, so they cost nothing more
_LOOK_SECONDS = 0.02
_IDLE_SECONDS = 600


class WorkerPool:
    def __init__(self, memory_limit: Callable[[], int]) -> None:
        self._memory_limit = memory_limit
        self._turns = Supply("too many large requests are waiting to be fitted", _PROCESSES, _MOST_WAITING)
        self._threads = ThreadPoolExecutor(2 * _PROCESSES, "worker")  # each only waits on a pipe
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._retiring: asyncio.TimerHandle | None = None

    async def run[T](self, tenant: str, work: Callable[[], T]) -> T:
        """Raises Rejection. A cancellation ends the process, and so the work."""
        with Lease(self._turns, tenant) as turn:
            await turn.grow_to(1)
            worker = self._take()
            job = asyncio.get_running_loop().run_in_executor(self._threads, worker.run, work)
            try:
                while not (await asyncio.wait([job], timeout=_LOOK_SECONDS))[0]:
                    self._hold_to_memory_limit(worker)
            except BaseException:
                job.cancel()
                worker.kill()
                raise
            finally:
                self._give_back(worker)
        try:
            return job.result()
        except WorkerDied:
            raise overloaded("a worker process ended unexpectedly") from None
        finally:
            del job  # its exception points back to this frame, and so would keep the request

    def close(self) -> None:
        for worker in self._busy:
            worker.kill()
        self._retire()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _take(self) -> Worker:
        """The last one used, which has the counts of its conversations in its cache."""
        self._idle = [worker for worker in self._idle if worker.is_alive]
        try:
            self._busy.add(worker := self._idle.pop() if self._idle else Worker())
        except OSError:
            raise overloaded("it cannot start a worker process") from None
        # A process takes about a second to start, which the next tenant should not have to wait for.
        if not self._idle and 1 < len(self._busy) < _PROCESSES:
            with contextlib.suppress(OSError):
                self._idle.append(Worker())
        return worker

    def _give_back(self, worker: Worker) -> None:
        self._busy.remove(worker)
        self._idle.append(worker)
        if self._retiring:
            self._retiring.cancel()
        self._retiring = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._retire)

    def _retire(self) -> None:
        if self._retiring:
            self._retiring.cancel()
        while self._idle:
            self._idle.pop().kill()

    def _hold_to_memory_limit(self, worker: Worker) -> None:
        """Idle processes go first. Then raises Rejection, if this worker is the largest."""
        sizes = {each: each.memory() for each in (*self._idle, *self._busy)}
        limit = self._memory_limit()
        while self._idle and sum(sizes.values()) > limit:
            self._idle.remove(largest := max(self._idle, key=sizes.__getitem__))
            largest.kill()
            del sizes[largest]
        if sum(sizes.values()) <= limit or sizes[worker] < max(sizes.values()):
            return
        if len(self._busy) > 1:
            raise overloaded("its memory is taken by other large requests")
        message = "The request takes too much memory to fit; send less, or raise the gateway's max_buffered_bytes."
        raise Rejection(413, "request_too_large", message)

"""A cap on the bytes of large requests that are in memory at once."""

import asyncio
from collections import deque


class Allowance:
    """First come, first served. A request that is larger than the whole allowance runs alone."""

    def __init__(self) -> None:
        self.limit = 0
        self._held = 0
        self._waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    async def take(self, size: int) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((size, turn))
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            self.give_back(0 if turn.cancelled() else size)
            raise

    def give_back(self, size: int) -> None:
        self._held -= size
        self._admit()

    def _admit(self) -> None:
        while self._waiting:
            size, turn = self._waiting[0]
            if not turn.cancelled():
                if self._held and self._held + size > self.limit:
                    return
                self._held += size
                turn.set_result(None)
            self._waiting.popleft()

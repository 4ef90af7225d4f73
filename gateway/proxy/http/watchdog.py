"""A limit on silence. Unlike a timeout that is set anew for every chunk, a sign of life costs one assignment."""

import asyncio
from time import monotonic
from typing import Self


class Watchdog:
    """Raises TimeoutError from its block when it has not been fed for `seconds`."""

    def __init__(self, seconds: float | None = None) -> None:
        self._initial = seconds
        self._seconds = 0.0
        self._fed = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._barked = False
        task = asyncio.current_task()
        assert task is not None
        self._task = task

    def __enter__(self) -> Self:
        self.allow(self._initial)
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        self.allow(None)
        if self._barked and self._task.uncancel() == 0 and kind is asyncio.CancelledError:
            raise TimeoutError

    def feed(self) -> None:
        self._fed = monotonic()

    def allow(self, seconds: float | None) -> None:
        """Sets another limit from now on, or none."""
        if self._timer:
            self._timer.cancel()
        if seconds is not None:
            self._seconds, self._fed = seconds, monotonic()
            self._timer = self._task.get_loop().call_later(seconds, self._look)

    def _look(self) -> None:
        left = self._fed + self._seconds - monotonic()
        if left > 0:
            self._timer = self._task.get_loop().call_later(left, self._look)
        else:
            self._barked = True
            self._task.cancel()

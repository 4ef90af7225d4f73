"""Breaks off a computation that takes too much CPU time, with the signal that exists for that."""

import signal
import threading
from collections.abc import Callable
from time import thread_time
from traceback import walk_stack
from types import FrameType
from typing import ClassVar

from gateway.tokens import tokenizers

_TICK_SECONDS = 0.005
_BREAKABLE_PACKAGES = ("gateway", "toktok")  # other code may be a finaliser, or hold a lock


class Overran(BaseException):
    """No `except Exception` on its way may take it for a fault of the request."""


class TimeLimit:
    """Made in the thread that uses it. The timer runs on from one work to the next, which spares each a system call."""

    _is_ticking: ClassVar[bool] = False
    _seconds: ClassVar[float | None] = None  # that the current work may take, if there is one
    _began: ClassVar[float | None] = None  # the main thread's CPU time at that work's first tick

    def __init__(self) -> None:
        # Not on Windows, outside the main thread, or in a host application that uses the signal itself.
        self.is_possible = (
            hasattr(signal, "setitimer")
            and threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGVTALRM) in (signal.SIG_DFL, self._on_tick)
        )
        if self.is_possible:
            signal.signal(signal.SIGVTALRM, self._on_tick)

    def run[T](self, work: Callable[[], T], seconds: float) -> T:
        """Raises Overran. Where no limit is possible, the work simply runs to its end."""
        if not self.is_possible:
            return work()
        TimeLimit._seconds, TimeLimit._began = seconds, None
        try:
            if not TimeLimit._is_ticking:
                self._tick_every(_TICK_SECONDS)
            return _breakable(work)
        finally:
            TimeLimit._seconds = None

    def close(self) -> None:
        """Python gives up its handlers as it exits, and a tick would then kill the process."""
        if self.is_possible:
            self._tick_every(0)

    @staticmethod
    def _tick_every(seconds: float) -> None:
        TimeLimit._is_ticking = bool(seconds)
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds, seconds)

    @staticmethod
    def _on_tick(number: int, frame: FrameType | None) -> None:
        if TimeLimit._seconds is None:
            TimeLimit._tick_every(0)
        elif TimeLimit._began is None:  # the ticks themselves also count other threads' time
            TimeLimit._began = thread_time()
        elif thread_time() - TimeLimit._began >= TimeLimit._seconds - _TICK_SECONDS and _may_break(frame):
            raise Overran


def _breakable[T](work: Callable[[], T]) -> T:
    """Marks the stack, so that nothing but the work is ever broken off."""
    return work()


def _may_break(frame: FrameType | None) -> bool:
    if not (frame and frame.f_globals.get("__name__", "").startswith(_BREAKABLE_PACKAGES)):
        return False
    for caller, _ in walk_stack(frame):
        # These two are done once for all requests, and would else never get done.
        if caller.f_globals.get("__name__") == "importlib._bootstrap" or caller.f_code is tokenizers.load.__code__:
            return False
        if caller.f_code is _breakable.__code__:
            return True
    return False

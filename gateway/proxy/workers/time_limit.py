"""Breaks off a computation that takes too much CPU time, with the signal that exists for that."""

import signal
import threading
from collections.abc import Callable
from time import thread_time
from traceback import walk_stack
from types import FrameType
from typing import ClassVar

from gateway.tokens import tokenizers

_LOOK_AGAIN_SECONDS = 0.002
# Like the loading of a tokenizer, their work is done once for all requests, and would else never get done.
_UNBREAKABLE = ("importlib._bootstrap", "threading")


class Overran(BaseException):
    """No `except Exception` on its way may take it for a fault of the request."""


class TimeLimit:
    _deadline: ClassVar[float] = 0  # in the main thread's CPU time

    def __init__(self) -> None:
        self._is_installed = False

    @property
    def is_possible(self) -> bool:
        """Not on Windows, outside the main thread, or in a host application that uses the signal itself."""
        if not (hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()):
            return False
        if not self._is_installed and signal.getsignal(signal.SIGVTALRM) in (signal.SIG_DFL, self._on_signal):
            signal.signal(signal.SIGVTALRM, self._on_signal)
            self._is_installed = True
        return self._is_installed

    def run[T](self, work: Callable[[], T], seconds: float) -> T:
        """Raises Overran. Where no limit is possible, the work simply runs to its end."""
        if not self.is_possible:
            return work()
        TimeLimit._deadline = thread_time() + seconds
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds, _LOOK_AGAIN_SECONDS)
        try:
            return _breakable(work)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    @staticmethod
    def _on_signal(number: int, frame: FrameType | None) -> None:
        """It comes again until the work has ended, since a finaliser that it lands in swallows the exception."""
        if thread_time() < TimeLimit._deadline:  # the timer also counts other threads' time
            return
        for caller, _ in walk_stack(frame):
            if caller.f_globals.get("__name__") in _UNBREAKABLE or caller.f_code is tokenizers.load.__code__:
                return
            if caller.f_code is _breakable.__code__:
                raise Overran


def _breakable[T](work: Callable[[], T]) -> T:
    """Marks the stack, so that nothing but the work is ever broken off."""
    return work()

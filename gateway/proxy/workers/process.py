"""One worker process, from both sides. It is sent a pickled function, and sends back what that returns or raises."""

import contextlib
import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Any, NoReturn

lazy import psutil

from gateway.errors import GatewayError, Rejection
from gateway.proxy.accounts.log import trace_of
from gateway.tokens.counter import counter_for
from gateway.tokens.families import UNKNOWN

# Unlike `multiprocessing`, this does not run the main module of an application that mounts the gateway.
_PROGRAM = f"import gateway.proxy.prepare, {__name__} as process; process.serve()"


class WorkerDied(Exception):
    pass


class WorkerFault(Exception):
    """A fault of the gateway's own. Its argument says where in the worker it happened."""


class Worker:
    def __init__(self) -> None:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        command = [sys.executable, "-P", "-c", _PROGRAM]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self._is_killed = self._is_running = False

    @property
    def is_alive(self) -> bool:
        return not self._is_killed and self._process.poll() is None

    def run[T](self, work: Callable[[], T]) -> T:
        """Blocks. Raises WorkerDied, WorkerFault, or the work's own GatewayError or Rejection."""
        to_worker, from_worker = self._process.stdin, self._process.stdout
        assert to_worker and from_worker
        self._is_running = True
        try:
            pickle.dump(work, to_worker)
            to_worker.flush()
            outcome: list[Any] = pickle.load(from_worker)
        except Exception as error:  # half a message may be in the pipe
            self._process.kill()
            self._close()
            if isinstance(error, OSError | EOFError | ValueError | pickle.UnpicklingError):
                raise WorkerDied from None
            raise
        finally:
            self._is_running = False
        if isinstance(outcome[0], Exception):
            raise outcome.pop()
        result: T = outcome[0]
        return result

    def memory(self) -> int:
        """In bytes."""
        with contextlib.suppress(psutil.Error):
            return int(psutil.Process(self._process.pid).memory_info().rss)
        return 0

    def kill(self) -> None:
        self._is_killed = True
        self._process.kill()
        if not self._is_running:  # else `run` closes it, which spares the event loop the wait for a large process
            self._close()

    def _close(self) -> None:
        with contextlib.suppress(OSError), self._process:
            pass


def serve() -> NoReturn:
    """Until the gateway closes the pipe, as a signal to all its processes must leave it time to drain."""
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGINT)):
        signal.signal(number, signal.SIG_IGN)
    jobs, outcomes, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    counter_for(UNKNOWN.encoding, 0)
    gc.freeze()
    gc.set_threshold(20_000)
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            pickle.dump([_outcome(pickle.load(jobs))], outcomes)
            outcomes.flush()
    os._exit(0)


def _outcome(work: Callable[[], object]) -> object:
    try:
        return work()
    except (GatewayError, Rejection) as error:
        return error.with_traceback(None)
    except Exception as error:
        return WorkerFault(trace_of(error))

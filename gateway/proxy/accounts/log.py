"""One JSON line for each request and event. No prompt, key, path or exception text is ever written."""

import contextlib
import logging
import sys
import threading
import traceback
from collections import deque
from datetime import UTC, datetime
from pathlib import Path
from time import time
from typing import Any, TextIO

import msgspec

_FLUSH_SECONDS = 0.2
_MOST_WAITING_LINES = 100_000  # when nobody reads the log, the oldest go


class Log:
    """A thread writes the lines in batches, so that a slow reader of the log stalls no request."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._waiting: deque[tuple[float, dict[str, Any]]] = deque(maxlen=_MOST_WAITING_LINES)
        self._stopping = threading.Event()
        self._writer = threading.Thread(target=self._run, name="log", daemon=True)

    def start(self) -> None:
        self._writer.start()

    def stop(self) -> None:
        self._stopping.set()
        self._writer.join(timeout=2)

    def write(self, fields: dict[str, Any], when: float | None = None) -> None:
        self._waiting.append((when or time(), fields))

    def logger(self) -> logging.Logger:
        """For aiohttp, whose own messages quote the header that it could not parse."""
        logger = logging.Logger("gateway", logging.WARNING)
        logger.addHandler(_WithoutMessages(self))
        return logger

    def _run(self) -> None:
        while not self._stopping.wait(_FLUSH_SECONDS):
            self._flush()
        self._flush()

    def _flush(self) -> None:
        lines = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if lines:
            records = [{"time": datetime.fromtimestamp(when, UTC), **fields} for when, fields in lines]
            with contextlib.suppress(OSError, ValueError):  # a closed log is no reason to stop serving
                self._stream.write(_encoder.encode_lines(records).decode())
                self._stream.flush()


def standard_output() -> TextIO:
    """Apart from `sys.stdout`, since the process could not exit while a write to that waits for its reader."""
    if sys.__stdout__ is None or sys.stdout is not sys.__stdout__:
        return sys.stdout
    return open(sys.__stdout__.fileno(), "w", encoding="utf-8", closefd=False)


def trace_of(error: BaseException) -> dict[str, Any]:
    """Where it happened, without its message, which may quote a prompt."""
    frames = traceback.extract_tb(error.__traceback__)[-8:]
    return {"error": type(error).__name__, "at": [f"{Path(f.filename).name}:{f.lineno} {f.name}" for f in frames]}


class _WithoutMessages(logging.Handler):
    def __init__(self, log: Log) -> None:
        super().__init__()
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        self._log.write({"event": "http_error", "error": type(error).__name__ if error else None})


_encoder = msgspec.json.Encoder()

"""Keeps a tenant's requests in a file, one JSON object a line, for `replay` and `explain --id`.

This is a stored format. Each line starts with its version, and every release must read all earlier versions.
"""

import codecs
import contextlib
import json
import os
import random
import stat
import threading
from collections import Counter, deque
from collections.abc import Iterator
from datetime import UTC, datetime
from time import time

import msgspec
from msgspec import Struct

from gateway.apis import api_at
from gateway.apis.base.api import Api
from gateway.config.capture import Capture
from gateway.config.models import Config
from gateway.errors import ConfigError
from gateway.keys import without_keys
from gateway.proxy.accounts.log import Log

VERSION = 1
MOST_WAITING_BYTES = 32 * 2**20  # beyond that, requests are left out rather than wait for the disk

_OPENING = b'{"capture":'
_FLUSH_SECONDS = 0.2
_REPORT_SECONDS = 60  # between log lines on the same trouble
_BYTES_BESIDE_BODY = 512  # that a waiting request holds
_LONGEST_TEXT = 2**20  # bytes that are kept of a body that is not JSON
_MOST_ROUTE_SEGMENTS = 12
_ON_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")


class Captured(Struct, frozen=True):
    capture: Capture
    id: str
    time: float
    tenant: str
    api: Api
    path: str
    body: bytes

    @property
    def size(self) -> int:
        return len(self.body) + len(self.path) + _BYTES_BESIDE_BODY


class Captures:
    """A thread does all the work, so that a request pays for no more than a place in its queue."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._waiting: deque[Captured] = deque()
        self._waiting_bytes = 0
        self._left_out: Counter[tuple[str, str]] = Counter()  # requests, by tenant and cause
        self._reported: dict[tuple[str, str], float] = {}
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._writer = threading.Thread(target=self._run, name="capture", daemon=True)

    def add(self, capture: Capture, request_id: str, tenant: str, api: Api, path: str, body: bytes) -> None:
        if random.random() >= capture.share:
            return
        if self._writer.ident is None:
            self._writer.start()
        request = Captured(capture, request_id, time(), tenant, api, path, body)
        with self._lock:
            if self._waiting_bytes + request.size > MOST_WAITING_BYTES:
                self._left_out[tenant, "more bytes arrived than may wait for the disk"] += 1
            else:
                self._waiting_bytes += request.size
                self._waiting.append(request)

    def stop(self) -> None:
        self._stopping.set()
        if self._writer.is_alive():
            self._writer.join(timeout=2)

    def _run(self) -> None:
        while not self._stopping.wait(_FLUSH_SECONDS):
            self._flush()
        self._flush()

    def _flush(self) -> None:
        by_file: dict[str, list[Captured]] = {}
        for _ in range(len(self._waiting)):
            request = self._waiting.popleft()
            by_file.setdefault(request.capture.file, []).append(request)
        for file, requests in by_file.items():
            left_out = _append(file, requests)
            with self._lock:
                self._waiting_bytes -= sum([request.size for request in requests])
                self._left_out.update(left_out)
        self._report()

    def _report(self) -> None:
        now = time()
        with self._lock:
            for trouble in list(self._left_out):
                if self._stopping.is_set() or now - self._reported.get(trouble, 0) >= _REPORT_SECONDS:
                    self._reported[trouble] = now
                    (tenant, cause), number = trouble, self._left_out.pop(trouble)
                    self._log.write({"event": "not_captured", "tenant": tenant, "requests": number, "cause": cause})


def check_capture_files(config: Config) -> None:
    """Creates those that are missing. Raises ConfigError."""
    for name, tenant in config.tenants.items():
        if tenant.capture:
            try:
                with _opened(tenant.capture.file):
                    pass
            except OSError as error:
                problem = f"cannot write {tenant.capture.file}: {_cause(error)}"
                raise ConfigError(f"tenants.{name}.capture.file: {problem}") from None


def _append(file: str, requests: list[Captured]) -> list[tuple[str, str]]:
    """Gives the tenant and the cause for each request that is left out."""
    left_out: list[tuple[str, str]] = []
    try:
        # Opened anew for each batch, so that the file can be moved away at any time.
        with _opened(file) as descriptor:
            size = os.fstat(descriptor).st_size
            # A kill or a full disk may have left half a line, which must not spoil the next.
            gap = b"\n" if size and os.pread(descriptor, 1, size - 1) != b"\n" else b""
            lines = []
            for request in requests:
                room = request.capture.max_bytes - size - len(gap)
                if len(request.body) < room and len(line := _line(request)) <= room:
                    lines.append(line)
                    size += len(line)
                else:
                    left_out.append((request.tenant, "the file has reached max_bytes"))
            data = memoryview(b"".join([gap, *lines]) if lines else b"")
            while data:
                data = data[os.write(descriptor, data) :]
    except OSError as error:
        return [(request.tenant, _cause(error)) for request in requests]
    return left_out


@contextlib.contextmanager
def _opened(file: str) -> Iterator[int]:
    """For appending, and private to its owner. Raises OSError, also for a file that holds something else."""
    descriptor = os.open(file, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        mode = os.fstat(descriptor).st_mode
        if not stat.S_ISREG(mode) or not _OPENING.startswith(os.pread(descriptor, len(_OPENING), 0).rstrip()):
            raise OSError("the file exists and is not a capture; name another")
        if mode & 0o077:
            os.fchmod(descriptor, 0o600)
        yield descriptor
    finally:
        os.close(descriptor)


def _cause(error: OSError) -> str:
    return error.strerror or str(error)


def _line(request: Captured) -> bytes:
    fields = {
        "capture": VERSION,
        "id": request.id,
        "time": datetime.fromtimestamp(request.time, UTC).isoformat(),
        "tenant": request.tenant,
        "share": request.capture.share,
        "path": _route(request.api, request.path),
    }
    body = without_keys(request.body.removeprefix(codecs.BOM_UTF8))
    opening = json.dumps(fields, separators=(",", ":")).encode()[:-1]
    try:
        # Only one JSON value may stand in the line as it is, or a caller could write fields or lines of its own.
        # Half an emoji, as JavaScript clients send it, is valid JSON that msgspec refuses.
        msgspec.json.decode(body.replace(rb"\ud", rb"\u0").replace(rb"\uD", rb"\u0"), type=msgspec.Raw)
        body.decode()
    except ValueError, RecursionError:
        return b'%b,"request":%b}\n' % (opening, json.dumps(body[:_LONGEST_TEXT].decode(errors="replace")).encode())
    return b'%b,"request":%b}\n' % (opening, body.translate(_ON_ONE_LINE))


def _route(api: Api, path: str) -> str:
    """The shortest end of the path that tells the same API and model. What comes before it may be a key."""
    segments, model = path.split("/"), api.model({}, path)
    for length in range(1, min(len(segments), _MOST_ROUTE_SEGMENTS + 1)):
        end = "/" + "/".join(segments[-length:])
        if api_at(end) is api and api.model({}, end) == model:
            return end
    return api.path

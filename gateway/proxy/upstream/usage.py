"""Reads what the provider billed from an answer's bytes as they pass, without changing or delaying one."""

from msgspec import Struct
from multidict import CIMultiDictProxy

from gateway import wire
from gateway.apis.base.api import Dialect
from gateway.proxy.http.compression import UNPACKERS, Damaged, encoding_of

_MAX_HELD_BYTES = 2**23  # of one event or one plain answer; a larger one goes unread
_MAX_UNPACKED_PER_CHUNK = 2**24


class Billed(Struct, frozen=True):
    """Tokens as the provider reported them, and 0 where it did not."""

    prompt: int = 0
    cached: int = 0
    completion: int = 0
    capped: bool = False


NOT_REPORTED = Billed()


class UsageReader:
    def __init__(self, dialect: Dialect, headers: CIMultiDictProxy[str]) -> None:
        self._dialect = dialect
        self._find_mark = dialect.usage_mark.search
        self._is_stream = "event-stream" in headers.get("content-type", "")
        encoding = encoding_of(headers)
        self._unpacker = UNPACKERS[encoding]() if encoding in UNPACKERS else None
        self._blind = encoding is not None and self._unpacker is None
        self._held: list[bytes] = []
        self._held_size = 0
        self._usage: wire.Json = {}
        self._capped = False
        self._billed: Billed | None = None
        self.final = False  # whether the usage so far is that of the whole reply

    def feed(self, chunk: bytes) -> None:
        if self._blind:
            return
        if self._unpacker is None:
            self._take(chunk)
            return
        size = 0
        try:
            for piece in self._unpacker.pieces(chunk):
                self._take(piece)
                if (size := size + len(piece)) > _MAX_UNPACKED_PER_CHUNK:
                    raise Damaged
        except Damaged:
            self._blind = True

    @property
    def billed(self) -> Billed:
        """To be asked once the answer has ended."""
        if self._billed is None:
            (self._read_lines if self._is_stream else self._read_event)(self._release())
            self._billed = Billed(*self._dialect.billed(self._usage), self._capped)
        return self._billed

    def _take(self, data: bytes) -> None:
        end = data.rfind(b"\n") + 1 if self._is_stream else 0
        if end:
            self._read_lines(self._release() + data[:end] if self._held_size else data[:end])
        if end < len(data):
            self._held_size += len(data) - end
            if self._held_size <= _MAX_HELD_BYTES:
                self._held.append(data[end:])
            else:
                self._held.clear()

    def _release(self) -> bytes:
        data = b"".join(self._held)
        self._held.clear()
        self._held_size = 0
        return data

    def _read_lines(self, lines: bytes) -> None:
        """Parses only the events that carry the dialect's mark."""
        position = 0
        while mark := self._find_mark(lines, position):
            start = lines.rfind(b"\n", 0, mark.start()) + 1
            position = lines.find(b"\n", mark.end()) + 1 or len(lines)
            if lines.startswith(b"data:", start):
                self._read_event(lines[start + 5 : position])

    def _read_event(self, data: bytes) -> None:
        try:
            event = wire.read(data)
        except ValueError:
            return
        if not isinstance(event, dict):
            return
        self._capped = self._capped or self._dialect.stopped_at_cap(event)
        if isinstance(usage := self._dialect.usage_in(event), dict):
            # Later figures replace earlier ones.
            self._usage |= {key: value for key, value in usage.items() if value is not None}
            self.final = self._dialect.ends_reply(event)

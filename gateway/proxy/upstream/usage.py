"""Reads what the provider billed from an answer's bytes as they pass, without changing or delaying one."""

from multidict import CIMultiDictProxy

from gateway import wire
from gateway.apis.base.api import Api, Usage
from gateway.proxy.http.compression import UNPACKERS, Damaged, encoding_of

_MAX_HELD_BYTES = 2**23  # of one event or one plain answer; a larger one goes unread
_MAX_UNPACKED_PER_CHUNK = 2**24


class UsageReader:
    def __init__(self, api: Api, headers: CIMultiDictProxy[str]) -> None:
        self._api = api
        self._find_sign = api.usage_sign.search
        self._is_stream = api.stream_type.partition("/")[2] in headers.get("content-type", "")
        encoding = encoding_of(headers)
        self._unpacker = UNPACKERS[encoding]() if encoding in UNPACKERS else None
        self._unreadable = encoding is not None and self._unpacker is None
        self._held: list[bytes] = []
        self._held_size = 0
        self._reported: wire.Json = {}
        self._usage: Usage | None = None
        self.capped = False  # whether the reply stopped at its cap
        self.final = False  # whether the usage so far is that of the whole reply

    def feed(self, chunk: bytes) -> None:
        if self._unreadable:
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
            self._unreadable = True

    def finish(self) -> Usage:
        """Reads what is still held, once the answer has ended."""
        if self._usage is None:
            (self._read_lines if self._is_stream else self._read_event)(self._release())
            self._usage = self._api.usage(self._reported)
        return self._usage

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
        """Parses only the events that show the API's sign of usage."""
        position = 0
        while sign := self._find_sign(lines, position):
            start = lines.rfind(b"\n", 0, sign.start()) + 1
            position = lines.find(b"\n", sign.end()) + 1 or len(lines)
            if lines.startswith(prefix := self._api.event_prefix, start):
                self._read_event(lines[start + len(prefix) : position])

    def _read_event(self, data: bytes) -> None:
        try:
            event = wire.read(data)
        except ValueError:
            return
        if not isinstance(event, dict):
            return
        self.capped = self.capped or self._api.stopped_at_cap(event)
        if isinstance(usage := self._api.usage_in(event), dict):
            # Later figures replace earlier ones.
            self._reported |= {key: value for key, value in usage.items() if value is not None}
            self.final = self._api.ends_reply(event)

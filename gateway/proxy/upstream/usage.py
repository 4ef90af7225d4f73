"""Reads what the provider billed from an answer's bytes as they pass, without changing or delaying one."""

import bisect
import functools
import re

from multidict import CIMultiDictProxy

from gateway import wire
from gateway.apis.base.api import Api, Usage
from gateway.config.budget import Budget
from gateway.fitting.model_budget import model_budget
from gateway.proxy.http.compression import UNPACKERS, Damaged, encoding_of
from gateway.proxy.http.supply import Lease, Supply
from gateway.proxy.upstream.events import end_of_events, last_members, value_around
from gateway.tokens.families import family_of

BATCH_BYTES = 2**13  # of a stream, read together: searching each event as it comes takes several times the CPU
# Of one event or one plain answer. Beyond the first, all readers draw on one supply.
_FREE_BYTES = 2**15
_MAX_HELD_BYTES = 2**23
_END_BYTES = 2**12  # that are read of a plain answer that could not be held, as its usage comes last
_MAX_UNPACKED_PER_CHUNK = 2**24
_LAST_REPORTS = 3  # read of a batch beside its first, since some providers repeat the usage in every event
_SAMPLE_BYTES = 2**14  # of a reply's text, from which the count of a longer one is scaled
_ERROR_SIGN = re.compile(rb'"error"(?!\s*:\s*null)')

_LARGE_ANSWERS = Supply("its memory is full of large answers", 2**26)


class UsageReader:
    def __init__(self, api: Api, headers: CIMultiDictProxy[str]) -> None:
        self._api = api
        self.is_stream = api.stream_type.partition("/")[2] in headers.get("content-type", "")
        encoding = encoding_of(headers)
        self._unpacker = UNPACKERS[encoding]() if encoding in UNPACKERS else None
        self._unreadable = encoding is not None and self._unpacker is None
        self._held = bytearray()
        self._due = BATCH_BYTES if self.is_stream else _FREE_BYTES
        self._lease: Lease | None = None
        self._is_whole = True
        self._reported: wire.Json = {}
        self._usage: Usage | None = None
        self._sample = b""
        self._text_bytes = 0
        # These are known after `finish`.
        self.capped = False  # whether the reply stopped at its cap
        self.final = False  # whether the usage is that of the whole reply
        self.ends_in_usage = False  # whether no other event has followed it
        self.failed = False  # whether the provider told of an error
        self.model: str | None = None  # that answered

    def feed(self, chunk: bytes | bytearray) -> None:
        if self._unreadable:
            return
        if self._unpacker is None:
            self._held += chunk
            if len(self._held) > self._due:
                self._read_batch()
            return
        size = 0
        try:
            for piece in self._unpacker.pieces(bytes(chunk)):
                self._held += piece
                if len(self._held) > self._due:
                    self._read_batch()
                if (size := size + len(piece)) > _MAX_UNPACKED_PER_CHUNK:
                    raise Damaged
        except Damaged:
            self._unreadable = True

    def finish(self) -> Usage:
        """Reads what is still held, once the answer has ended or broken off. All is 0 where no usage came."""
        if self._usage is None:
            data, self._held = bytes(self._held), bytearray()
            if self._lease:
                self._lease.shrink_to(0)
            if self.is_stream:
                self._read_events(data)
            elif not self._is_whole:
                self._read_event(last_members(data[-_END_BYTES:]))
            else:
                for event in wire.listed(wire.parsed(data)):  # a stream may come as one array
                    self._read_event(event)
            self._usage = self._api.usage(self._reported)
            if not (self.final and self._usage.completion):
                self._note_text(data)
        return self._usage

    @property
    def saw_reply(self) -> bool:
        """After `finish`, for an answer whose final usage never came."""
        return bool(self._sample)

    def reply_tokens(self, budget: Budget, model: str | None) -> int:
        """The gateway's own count of the reply that it saw, for an answer whose final usage never came."""
        self.finish()
        if not self._sample:
            return 0
        for_model = model_budget(budget, family_of(model or ""))
        # The sample may end inside a character or an escape.
        escaped = self._sample.decode(errors="ignore")
        text = wire.parsed(f'"{escaped}"') or wire.parsed(f'"{escaped.rpartition("\\")[0].rstrip("\\")}"') or escaped
        return for_model.billed(for_model.meter.counter.count(text) * self._text_bytes // len(self._sample))

    def _read_batch(self) -> None:
        held = self._held
        if self.is_stream:
            end = end_of_events(held)
            data, self._held = bytes(held[:end]), held[end:]
            self._read_events(data)
            self._note_text(data)
        self._due = max(2 * len(self._held), BATCH_BYTES)
        if self._due > _FREE_BYTES and not self._may_hold(self._due):
            self._held, self._due = self._held[-_END_BYTES:], _FREE_BYTES
            self._is_whole = self.is_stream  # whose next event is whole again

    def _may_hold(self, size: int) -> bool:
        self._lease = lease = self._lease or Lease(_LARGE_ANSWERS, "")
        if self._is_whole and len(self._held) <= _MAX_HELD_BYTES and lease.grow_now(size):
            return True
        lease.shrink_to(0)
        return False

    def _read_events(self, data: bytes) -> None:
        """Parses only the events that show the API's sign of usage or of the cap, or that of an error."""
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        api = self._api
        signs = [sign.start() for sign in api.usage_sign.finditer(data)]
        del signs[1:-_LAST_REPORTS]
        usage_end = data.find(b"\n\n", signs[-1]) if signs else 0
        self.ends_in_usage = (self.ends_in_usage or bool(signs)) and data.find(b"{", usage_end) < 0
        for error in list(_ERROR_SIGN.finditer(data))[-1:]:
            bisect.insort(signs, error.start())
        if api.cap_sign and (position := data.rfind(api.cap_sign)) >= 0:
            bisect.insort(signs, position)
        for position in signs:
            self._read_event(value_around(data, position, api.event_prefix))

    def _read_event(self, event: object) -> None:
        if not isinstance(event, dict):
            return
        self.capped = self.capped or self._api.stopped_at_cap(event)
        self.failed = self.failed or self._api.is_failure(event)
        if isinstance(usage := self._api.usage_in(event), dict):
            self.model = wire.text_or_none(self._api.model_in(event)) or self.model
            # Later figures replace earlier ones.
            self._reported |= {key: value for key, value in usage.items() if value is not None}
            self.final = not self.is_stream or self._api.ends_reply(event)

    def _note_text(self, data: bytes) -> None:
        keys = (self.is_stream and self._api.streamed_reply_keys) or self._api.reply_keys
        text = b"".join(_strings_under(keys).findall(data))
        self._text_bytes += len(text)
        self._sample += text[: _SAMPLE_BYTES - len(self._sample)]


@functools.cache
def _strings_under(keys: tuple[str, ...]) -> re.Pattern[bytes]:
    return re.compile(rb'"(?:%b)"\s*:\s*"([^"\\\n]*+(?:\\.[^"\\\n]*+)*+)' % "|".join(keys).encode())

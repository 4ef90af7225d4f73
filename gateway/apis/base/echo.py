"""How an API writes an answer. Only the demo's echo model needs that, as real answers are relayed unchanged."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from gateway import wire
from gateway.wire import Json


class Reply(Struct, frozen=True):
    model: str | None
    text: str
    capped: bool
    prompt_tokens: int
    tokens: int

    def pieces(self) -> list[str]:
        """The text as a stream delivers it."""
        return re.findall(r"(?s).{1,8}", self.text)


class Echo:
    def streams(self, request: Json, path: str) -> bool:
        return bool(request.get("stream"))

    def answer(self, reply: Reply) -> Json:
        raise NotImplementedError

    def events(self, reply: Reply, request: Json) -> Iterator[bytes]:
        raise NotImplementedError

    def text_in(self, answer: Json) -> str:
        raise NotImplementedError


def named_event(kind: str, **fields: Any) -> bytes:
    return b"event: %b\n%b" % (kind.encode(), data_event({"type": kind, **fields}))


def data_event(value: Json) -> bytes:
    return b"data: %b\n\n" % wire.write(value)

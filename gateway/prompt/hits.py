"""Hits in the two places where they occur: inside a string, and as an element of a list."""

import math
from collections.abc import Sequence
from typing import Any

from gateway import wire
from gateway.allocate.plan import Rewrite
from gateway.edits import Edit, Path, Put, Remove, Splice
from gateway.layouts import Span
from gateway.prompt.parts import Hit

Passages = list[tuple[Path, str]]


class TextHit(Hit, gc=False):
    path: Path
    text: str  # the whole string that it lies in
    span: Span

    def passage(self) -> str:
        return self.text[self.span.text_start : self.span.text_end]

    def markup_tokens(self) -> int:
        return sum(map(self.counter.count, self._markup()))

    def rewritten(self, passage: str) -> Rewrite:
        opening, closing = self._markup()
        splice = Splice(self.path, self.span.text_start, self.span.text_end, passage)
        return Rewrite(self.counter.count(opening + passage + closing), [splice])

    def removal(self) -> Sequence[Edit]:
        return [Splice(self.path, self.span.start, self.span.end)]

    def _markup(self) -> tuple[str, str]:
        span = self.span
        return self.text[span.start : span.text_start], self.text[span.text_end : span.end]


class BlockHit(Hit, gc=False):
    """Its passage is one string, or the `text` of each block in a list."""

    path: Path
    passages: Passages
    stand_in: Any = None  # takes its place in a list that may not be left empty

    def passage(self) -> str:
        return "\n".join([text for _, text in self.passages])

    def markup_tokens(self) -> int:
        return self.tokens - sum([self.counter.count(text) for _, text in self.passages])

    def rewritten(self, passage: str) -> Rewrite:
        # Leading blocks that survive whole stay apart, as citations count them.
        tokens, whole, start = self.markup_tokens(), 0, 0
        for _, text in self.passages[:-1]:
            if not passage.startswith(text + "\n", start):
                break
            tokens, whole, start = tokens + self.counter.count(text), whole + 1, start + len(text) + 1
        edits: list[Edit] = [Put(self.passages[whole][0], passage[start:])]
        edits += [Remove(path[:-1]) for path, _ in self.passages[whole + 1 :]]
        return Rewrite(tokens + self.counter.count(passage[start:]), edits)

    def removal(self) -> Sequence[Edit]:
        return [Remove(self.path) if self.stand_in is None else Put(self.path, self.stand_in)]


def label(value: Any) -> str | None:
    return str(value) if type(value) in (str, int) else None


def finite(value: Any) -> float | None:
    number = wire.number(value)
    return number if number is not None and math.isfinite(number) else None

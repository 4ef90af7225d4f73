"""Marks what a cut kept of a text, what it lost, and the notes that it added.

A cut only leaves things out, so one pass finds them. `difflib` would take quadratic time on a long log.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from msgspec import Struct

from gateway import wire
from gateway.prompt.json_cut import json_in

StretchKind = Literal["kept", "lost", "added"]

_OMITTED = r"\((?:\d+ more \w+ |result )?omitted[^()\n]{0,40}\)"
_NOTE = re.compile(
    rf'((?:,?"\.{{3,9}}":)?"{_OMITTED}",?|\n?\.\.\. {_OMITTED} \.\.\.\n?|{_OMITTED}\n?| \.\.\. |\.\.\.(?!\.)|…[ \n]?)'
)
_LINE_OR_RECORD = re.compile(r"(\n|(?<=[}\]]),)")
_SHORTEST_MATCH = 4  # characters; fewer are found anywhere
_MOST_SEARCHES = 200  # that may each read all of the text in vain


class Stretch(Struct, frozen=True, omit_defaults=True):
    mark: StretchKind
    text: str
    folded: bool = False  # shown only on demand


def marked(old: str, new: str | None) -> list[Stretch]:
    """Without what was added they spell `old`, and without what was lost `new`. Cut JSON is shown as it is sent."""
    if new is None or new == old:
        return [Stretch("lost" if new is None else "kept", old)] if old else []
    if (value := json_in(old)) is not None and (cut := json_in(new)) is not None and wire.compact(cut) == new:
        old = wire.compact(value)
    stretches = []
    for _, run in groupby([each for each in _Walk(old).through(new) if each[1]], lambda each: each[0] == "kept"):
        texts: dict[StretchKind, list[str]] = {"kept": [], "lost": [], "added": []}  # a note follows what it stands for
        for mark, text in run:
            texts[mark].append(text)
        stretches += [Stretch(mark, "".join(its)) for mark, its in texts.items() if its]
    return stretches


class _Walk:
    def __init__(self, old: str) -> None:
        self._old = old
        self._at = 0
        self._searches = _MOST_SEARCHES

    def through(self, new: str) -> Iterator[tuple[StretchKind, str]]:
        old, segments = self._old, _NOTE.split(new)
        for number, segment in enumerate(segments):
            is_last = number == len(segments) - 1
            if number % 2:  # a note, unless the text itself had these words
                yield from self._take(segment, self._at if old.startswith(segment, self._at) else -1)
            elif is_last and number and old.endswith(segment, self._at):
                yield from self._take(segment, len(old) - len(segment))
            elif (start := self._find(segment)) >= 0:
                yield from self._take(segment, start)
            else:
                for line in _LINE_OR_RECORD.split(segment):
                    yield from self._piecemeal(line)
        yield "lost", old[self._at :]

    def _piecemeal(self, text: str) -> Iterator[tuple[StretchKind, str]]:
        while text:
            length = len(text) if self._find(text) >= 0 else self._longest_match(text)
            start = self._find(text[:length]) if length else -1
            length = length or (1 if self._searches > 0 else len(text))
            yield from self._take(text[:length], start)
            text = text[length:]

    def _longest_match(self, text: str) -> int:
        """The length of the longest beginning of `text` that is still to come."""
        low, high = 0, len(text) - 1
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if self._find(text[:middle]) >= 0 else (low, middle - 1)
        return low

    def _find(self, text: str) -> int:
        if self._old.startswith(text, self._at):
            return self._at
        if len(text) < _SHORTEST_MATCH or self._searches <= 0:
            return -1
        if (start := self._old.find(text, self._at)) < 0 and len(self._old) - self._at > 100_000:
            self._searches -= 1
        return start

    def _take(self, text: str, start: int) -> Iterator[tuple[StretchKind, str]]:
        if start < 0:
            yield "added", text
        else:
            yield "lost", self._old[self._at : start]
            yield "kept", text
            self._at = start + len(text)

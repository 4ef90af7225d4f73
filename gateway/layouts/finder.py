"""One pass over a text, which hands each opener outside a code fence to its rule's reader."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import get_args

from msgspec.structs import replace

from gateway.layouts import fences
from gateway.layouts.items import ItemReader
from gateway.layouts.markers import INDENT
from gateway.layouts.presets import DEFAULTS, PRESETS
from gateway.layouts.regions import RegionReader
from gateway.layouts.rule import Rule
from gateway.layouts.scanner import Reader, Unreadable
from gateway.layouts.span import Place, Span


class Finder:
    """Finds the hits of some rules. Where two rules open on the same line, the earlier one has it."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        readers = [_reader(rule) for rule in dict.fromkeys(rules)]
        self._places: dict[Place, tuple[re.Pattern[str], re.Pattern[str], list[Reader]]] = {}
        for place in get_args(Place):
            own = [reader for reader in readers if place in reader.rule.roles]
            line = f"{INDENT}(?:{'|'.join([*(reader.trigger for reader in own), fences.OPENER])})"
            # A literal line break in front is searched for many times faster than ^, so the first line is apart.
            self._places[place] = re.compile(line), re.compile(rf"\n{line}"), own

    def find(self, text: str, place: Place) -> Sequence[Span]:
        """The hits in text order. They never overlap."""
        first_line, next_line, readers = self._places[place]
        if first_line.match(text):
            line = 0
        elif found := next_line.search(text):
            line = found.start() + 1
        else:
            return ()

        spans: list[Span] = []
        readers = readers.copy()
        while found := next_line.search(text, _read_line(text, line, readers, spans)):
            line = found.start() + 1
        return spans


def _read_line(text: str, line: int, readers: list[Reader], spans: list[Span]) -> int:
    """Adds the hits of the block that opens at `line`, retires readers that are done, and says where to go on."""
    for reader in tuple(readers):
        if (opener := reader.opener.match(text, line)) is None:
            continue
        try:
            block = reader.read(text, opener)
        except Unreadable:
            readers.remove(reader)
            continue
        if block is None:
            continue
        hits, end = block
        if reader.once:
            readers.remove(reader)
        if reader.rule.order == "best_last":
            hits = [replace(hit, score=float(n)) if hit.score is None else hit for n, hit in enumerate(hits)]
        if reader.rule.occurrence != "last" or not reader.next_open.search(text, end):
            spans += hits
        return end
    return fences.skip(text, line)


@lru_cache(maxsize=256)
def _reader(rule: Rule) -> Reader:
    return ItemReader(rule, rule.start, rule.end) if rule.start and rule.end else RegionReader(rule)


@lru_cache(maxsize=256)
def finder_for(layouts: tuple[str | Rule, ...]) -> Finder:
    """The default layouts, and these presets and rules."""
    rules = list(DEFAULTS)
    for layout in layouts:
        if isinstance(layout, Rule):
            rules.append(layout)
        elif layout in PRESETS:
            rules += PRESETS[layout]
        else:
            raise ValueError(f"unknown layout {layout!r}; the presets are {', '.join(sorted(PRESETS))}")
    return Finder(rules)


def matching_presets(texts: Iterable[tuple[str, Place]]) -> list[str]:
    """The presets that would find hits where the defaults find none, most specific first."""
    missed = [(text, place) for text, place in texts if not finder_for(()).find(text, place)]
    only_weak = {}
    for name in PRESETS if missed else ():
        if spans := [span for text, place in missed for span in finder_for((name,)).find(text, place)]:
            only_weak[name] = all(span.weak for span in spans)
    return sorted(only_weak, key=only_weak.__getitem__)

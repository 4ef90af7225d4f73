"""One pass over a text, which hands each opener outside a code fence to its rule's scanner."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from gateway.layouts import fences
from gateway.layouts.items import ItemScanner
from gateway.layouts.patterns import INDENT
from gateway.layouts.presets import DEFAULTS, PRESETS
from gateway.layouts.regions import RegionScanner
from gateway.layouts.rule import Rule
from gateway.layouts.scanner import Scanner, Unreadable
from gateway.layouts.span import Place, Span

_MOST_RIVALS = 500  # more is no template with examples, and each takes some time


class Finder:
    """Finds the hits of some rules. Where two rules open on the same line, the earlier one has it."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        scanners = [_scanner(rule) for rule in dict.fromkeys(rules)]
        self._places: dict[Place, tuple[re.Pattern[str], re.Pattern[str], list[Scanner]]] = {}
        for place in get_args(Place):
            own = [scanner for scanner in scanners if place in scanner.rule.roles]
            triggers = dict.fromkeys([*(scanner.trigger for scanner in own), fences.OPENER])
            line = f"{INDENT}(?:{'|'.join(triggers)})"
            # A literal line break in front is searched for many times faster than ^, so the first line is apart.
            self._places[place] = re.compile(line), re.compile(rf"\n{line}"), own

    def find(self, text: str, place: Place) -> Sequence[Span]:
        """The hits in text order. They never overlap."""
        first_line, next_line, scanners = self._places[place]
        if first_line.match(text):
            line = 0
        elif found := next_line.search(text):
            line = found.start() + 1
        else:
            return ()

        search = _Search(text, scanners.copy(), [], [], {})
        while found := next_line.search(text, search.scan_line(line)):
            line = found.start() + 1
        return sorted(search.spans + search.longest, key=attrgetter("start")) if search.longest else search.spans


class _Search(Struct, gc=False):
    text: str
    scanners: list[Scanner]  # that are not yet done
    spans: list[Span]
    longest: list[Span]  # of the blocks so far whose rules take only that one
    earliest: dict[Scanner, int]
    rivals: int = 0  # for `longest`, that were tried

    def scan_line(self, line: int) -> int:
        """Adds the hits of the block that opens at `line`, and says where to go on."""
        text = self.text
        for scanner in tuple(self.scanners):
            rule = scanner.rule
            if (opener := scanner.opener.match(text, line)) is None:
                continue
            if rule.occurrence == "longest":
                self.rivals += 1
                if self.rivals > _MOST_RIVALS:
                    self.scanners.remove(scanner)
                    continue
            if rule.after and line < self._earliest(scanner):
                continue
            try:
                block = scanner.scan(text, opener)
            except Unreadable:
                self.scanners.remove(scanner)
                continue
            if block is None:
                continue
            hits, end = block
            if scanner.once:
                self.scanners.remove(scanner)
            if rule.order == "best_last":
                hits = [replace(hit, score=float(n)) if hit.score is None else hit for n, hit in enumerate(hits)]
            if rule.occurrence == "longest":
                self.longest = max(hits, self.longest, key=_extent)
            elif rule.occurrence != "last" or not scanner.next_open.search(text, end):
                self.spans += hits
            return end
        return fences.skip(text, line)

    def _earliest(self, scanner: Scanner) -> int:
        if scanner not in self.earliest:
            self.earliest[scanner] = scanner.earliest(self.text)
        return self.earliest[scanner]


def _extent(hits: list[Span]) -> int:
    return hits[-1].end - hits[0].start if hits else 0


@lru_cache(maxsize=256)
def _scanner(rule: Rule) -> Scanner:
    return ItemScanner(rule, rule.start, rule.end) if rule.start and rule.end else RegionScanner(rule)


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
    return presets_finding_more([(text, place) for text, place in texts if not finder_for(()).find(text, place)], ())


def presets_finding_more(
    texts: Sequence[tuple[str, Place]],
    layouts: tuple[str | Rule, ...],
    presets: Mapping[str, tuple[Rule, ...]] = PRESETS,
) -> list[str]:
    """The presets with which more of these texts would be hits than with `layouts` alone, most specific first."""

    def found(rules: Iterable[Rule]) -> list[Span]:
        finder = finder_for((*layouts, *rules))
        return [span for text, place in texts for span in finder.find(text, place)]

    def length(spans: Iterable[Span]) -> int:
        return sum([span.end - span.start for span in spans])

    known = found(())
    # One search for all is enough to pass over most texts.
    if found(chain.from_iterable(presets.values())) == known:
        return []
    only_weak = {}
    for name, rules in presets.items():
        if length(spans := found(rules)) > length(known):
            only_weak[name] = all(span.weak for span in set(spans).difference(known))
    return sorted(only_weak, key=only_weak.__getitem__)

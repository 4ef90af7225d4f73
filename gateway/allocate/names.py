"""Shrinks old results to the lines that hold a name which the prompt has nowhere else."""

import heapq
from collections.abc import Container, Iterator, Sequence

from msgspec import Struct

from gateway.allocate.filling import Filling
from gateway.allocate.memo import Memo
from gateway.prompt.lines import Line, named_lines
from gateway.prompt.results import Result
from gateway.prompt.turns import SYSTEM

_SHARE = 0.9  # of the room that is left
_REACH = 3  # times what the trim keeps: how far back results are searched
_MOST_NAMES = 3  # that count in one line
# How fast a line's worth falls with the number of lines in its result, and with that result's age.
_LENGTH_POWER = 0.4
_AGE_POWER = 0.3
_NOTE_TOKENS = 6  # beyond those of the placeholder
_MOST_MISFITS = 30  # after so many lines were too long, only scraps would fit
_LONGEST_TEXT = 200_000  # characters; a longer result has too many lines for any to stand out


class _NamedLine(Struct, frozen=True, gc=False):
    place: Line
    characters: int
    names: frozenset[int]  # their hashes


class _Index(Struct, frozen=True, gc=False):
    lines: list[_NamedLine]  # those with names
    line_count: int  # of all
    characters: int


class _Source(Struct, frozen=True, gc=False):
    """An old result, the group that it is in, and its number there."""

    result: Result
    at: int
    number: int


_INDEXES: Memo[_Index] = Memo(30_000)  # lines with names


def keep_named_lines(room: Filling) -> None:
    """A line brings its step back, with a stub of that step's text."""
    room.allow(room.left * _SHARE)
    if not (sources := _sources(room)):
        return
    known = _known_names(room)
    chosen: dict[int, list[tuple[Line, int]]] = {}  # by source: each line, and about its tokens
    misfits = 0
    for origin, line, tokens in _best_first(sources, len(room.groups), known):
        at = sources[origin].at
        is_new = room.kept[at] is None
        tokens += _NOTE_TOKENS * (origin not in chosen)
        if room.take(at, room.groups[at].stub_tokens(), extra=tokens) if is_new else room.spend(at, tokens):
            chosen.setdefault(origin, []).append((line.place, tokens))
            known |= line.names | _own_names(room, at) if is_new else line.names
        elif (misfits := misfits + 1) == _MOST_MISFITS:
            break
    room.allow(room.size)
    for origin, lines in chosen.items():
        room.charge(sources[origin].at, -sum([tokens for _, tokens in lines]))
        _take_at_real_price(room, sources[origin], [line for line, _ in lines])


def _sources(room: Filling) -> list[_Source]:
    sources = []
    reach = room.size * _REACH
    for at in room.newest_first:
        if (reach := reach - min(room.groups[at].tokens, room.size // 2)) < 0:
            break
        whole = {*kept.whole, *kept.cuts} if (kept := room.kept[at]) else ()
        for number, result in enumerate(room.groups[at].results):
            # Hits have a rank and markup, which lines would lose.
            if number not in whole and result.tokens > result.cleared_tokens and not result.hits():
                sources.append(_Source(result, at, number))
    return sources


def _best_first(sources: list[_Source], end: int, known: set[int]) -> Iterator[tuple[int, _NamedLine, int]]:
    """Each line, with the index of its source and about its tokens. A name added to `known` counts no more."""
    heap: list[tuple[float, int, Line, float, int, _NamedLine]] = []
    for origin, source in enumerate(sources):
        index = _index(source.result.texts())
        per_character = source.result.tokens / max(index.characters, 1)
        # A line of a short result is more likely to be what the call was for than one of a long listing.
        weight = max(index.line_count, 1) ** -_LENGTH_POWER * (end - source.at + 1) ** -_AGE_POWER
        for line in index.lines:
            if new := len(line.names - known):
                tokens = int(line.characters * per_character) + 2
                rate = weight / (tokens + 2)
                heap.append((-min(new, _MOST_NAMES) * rate, origin, line.place, rate, tokens, line))
    heapq.heapify(heap)
    while heap:
        worth, origin, _, rate, tokens, line = heapq.heappop(heap)
        worth_now = -min(len(line.names - known), _MOST_NAMES) * rate
        if worth_now == worth:
            yield origin, line, tokens
        elif worth_now:
            heapq.heappush(heap, (worth_now, origin, line.place, rate, tokens, line))


def _take_at_real_price(room: Filling, source: _Source, best_first: list[Line]) -> None:
    """A result that is hardly dearer whole stays whole."""
    result = source.result
    while best_first:
        lines = sorted(best_first)
        tokens = result.with_lines(lines).tokens
        if result.tokens <= tokens + _NOTE_TOKENS and room.take(source.at, 0, [source.number]):
            return
        if tokens < result.tokens and room.spend(source.at, tokens - result.cleared_tokens):
            room.charge(source.at, 0).lines[source.number] = lines, tokens
            return
        best_first = best_first[: len(best_first) * 3 // 4]


def _known_names(room: Filling) -> set[int]:
    known: set[int] = set()
    for at, kept in enumerate(room.kept):
        if kept is None:
            continue
        if kept.own_tokens >= room.own_tokens[at]:
            known |= _own_names(room, at)
        for number, result in enumerate(room.groups[at].results):
            if number in kept.whole or number in kept.lines:
                known |= _names(result.texts(), None if number in kept.whole else set(kept.lines[number][0]))
    return known


def _own_names(room: Filling, at: int) -> set[int]:
    """Those in a group's text and calls."""
    texts = [prose.text for turn in room.groups[at].turns if turn.role is not SYSTEM for prose in turn.prose]
    return _names(["", *texts, *[result.call[1] for result in room.groups[at].results if result.call]])


def _names(texts: Sequence[str], among: Container[Line] | None = None) -> set[int]:
    return set[int]().union(*[line.names for line in _index(texts).lines if among is None or line.place in among])


def _index(texts: Sequence[str]) -> _Index:
    characters = sum(map(len, texts))
    key = hash((*texts, *map(len, texts)))
    if (index := _INDEXES.get(key)) is not None:
        return index
    lines, line_count = named_lines(texts) if characters <= _LONGEST_TEXT else ({}, 0)
    named = [_NamedLine(line, line[2] - line[1], frozenset(map(hash, names))) for line, names in lines.items()]
    return _INDEXES.put(key, _Index(named, line_count, characters), len(named))

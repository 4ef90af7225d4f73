"""Which lines of old results to keep: those that hold a name which the prompt has nowhere else."""

import heapq
from collections.abc import Iterator, Sequence

from msgspec import Struct

from gateway.allocate.memo import Memo
from gateway.prompt.lines import lines_of, names_in
from gateway.prompt.results import Result

_MOST_NAMES = 3  # that count in one line
# How fast a line's worth falls with the number of lines in its result, and with that result's age.
_LENGTH_POWER = 0.4
_AGE_POWER = 0.3
_LONGEST_TEXT = 200_000  # characters; a longer result has too many lines for any to stand out


class Line(Struct, frozen=True, gc=False):
    number: int
    characters: int
    names: frozenset[int]  # their hashes


class _Index(Struct, frozen=True, gc=False):
    lines: list[Line]  # those with names
    count: int  # of all lines
    characters: int


class Offer(Struct, frozen=True, gc=False):
    source: int  # the result's number in the list given
    line: Line
    tokens: int  # about


_INDEXES: Memo[_Index] = Memo(50_000)  # lines with names


def names_of(texts: Sequence[str], numbers: Sequence[int] | None = None) -> set[int]:
    """In all its lines, or in those with these numbers."""
    wanted = set(numbers or ())
    return set[int]().union(*[line.names for line in _index(texts).lines if numbers is None or line.number in wanted])


def offers(results: Sequence[tuple[Result, int]], known: set[int]) -> Iterator[Offer]:
    """The lines of results, each given with its age in groups, the best first.

    The caller adds the names of each line that it takes to `known`, which lowers the worth of the others.
    """
    heap: list[tuple[float, int, int, float, int, Line]] = []
    for source, (result, age) in enumerate(results):
        index = _index(result.texts())
        per_character = result.tokens / max(index.characters, 1)
        # A line of a short result is more likely to be what the call was for than one of a long listing.
        weight = max(index.count, 1) ** -_LENGTH_POWER * (age + 1) ** -_AGE_POWER
        for line in index.lines:
            if new := len(line.names - known):
                tokens = int(line.characters * per_character) + 2
                rate = weight / (tokens + 2)
                heap.append((-min(new, _MOST_NAMES) * rate, -source, line.number, rate, tokens, line))
    heapq.heapify(heap)
    while heap:
        worth, source, number, rate, tokens, line = heapq.heappop(heap)
        now = -min(len(line.names - known), _MOST_NAMES) * rate
        if now == worth:
            yield Offer(-source, line, tokens)
        elif now:
            heapq.heappush(heap, (now, source, number, rate, tokens, line))


def _index(texts: Sequence[str]) -> _Index:
    characters = sum(map(len, texts))
    key = hash((characters, *texts))
    if (index := _INDEXES.get(key)) is not None:
        return index
    lines = lines_of(texts) if characters <= _LONGEST_TEXT else []
    named = [
        Line(number, len(line), frozenset(map(hash, names)))
        for number, line in enumerate(lines)
        if (names := names_in(line))
    ]
    return _INDEXES.put(key, _Index(named, len(lines), characters), len(named))

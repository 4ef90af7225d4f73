"""What an agent goes on relying on: rules, skills, reports, and the reads that a later "unchanged" points to."""

from collections.abc import Sequence

from gateway.layouts import Markers
from gateway.prompt.groups import Group
from gateway.prompt.results import Result

_LONGEST_POINTER = 100  # tokens


def standing_parts(
    groups: Sequence[Group], markers: Markers, pointed: Sequence[tuple[int, int]]
) -> dict[int, set[int]]:
    """By the position of each group that has any, the numbers of its standing results. Its text is standing too."""
    found: dict[int, set[int]] = {}
    for position, group in enumerate(groups):
        marked = any([turn.standing for turn in group.turns])
        numbers = {number for number, result in group.results() if marked or _is_standing(result, markers)}
        if marked or numbers:
            found[position] = numbers
    for position, number in pointed:
        found.setdefault(position, set()).add(number)
    return found


def pointed_results(groups: Sequence[Group], markers: Markers) -> list[tuple[int, int]]:
    """The position and number of each result that a later one of the same call only points to."""
    pointed = []
    waiting: set[tuple[str, str] | None] = set()
    for position in range(len(groups) - 1, -1, -1):
        for number, part in enumerate(groups[position].clearable):
            if not isinstance(part, Result):
                continue
            if part.tokens <= _LONGEST_POINTER and part.call and any(map(markers.points_back, part.texts())):
                waiting.add(part.call)
            elif waiting and part.call in waiting:
                waiting.remove(part.call)
                pointed.append((position, number))
    return pointed


def _is_standing(result: Result, markers: Markers) -> bool:
    return bool(result.call and markers.is_standing_call(*result.call)) or markers.pins(result.texts())

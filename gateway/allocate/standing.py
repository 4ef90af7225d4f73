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
        if group.is_marked and any([turn.standing for turn in group.turns]):
            found[position] = set(range(len(group.results)))
        elif group.results:
            numbers = {number for number, result in enumerate(group.results) if _is_standing(result, markers)}
            if numbers:
                found[position] = numbers
    for position, number in pointed:
        found.setdefault(position, set()).add(number)
    return found


def pointed_results(groups: Sequence[Group], markers: Markers) -> list[tuple[int, int]]:
    """The position and number of each result that a later one of the same call only points to."""
    pointed = []
    waiting: set[tuple[str, str] | None] = set()
    for position in range(len(groups) - 1, -1, -1):
        for result in groups[position].results:
            if result.tokens <= _LONGEST_POINTER and result.call and any(map(markers.points_back, result.texts())):
                waiting.add(result.call)
            elif waiting and result.call in waiting:
                waiting.remove(result.call)
                pointed.append((position, [each.id for each in groups[position].results].index(result.id)))
    return pointed


def _is_standing(result: Result, markers: Markers) -> bool:
    by_call = result.call is not None and markers.is_standing_call(*result.call)
    return by_call or (markers.has_text_rules and markers.pins(result.texts()))

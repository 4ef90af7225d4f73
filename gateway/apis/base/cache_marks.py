"""Keeps a prompt cache's breakpoints when the parts that carried them go."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from gateway.edits import Edit, Path, Put, Remove, value_at
from gateway.wire import Json

_MARKS = frozenset(("cache_control", "prompt_cache_breakpoint"))
_MESSAGE_DEPTH = 2  # of a path; a message that goes takes its marks along, as nothing of their prefix is left


def moved_cache_marks(body: Json, edits: Sequence[Edit]) -> list[Edit]:
    """Clients mark only the last of their documents, which is the first to go."""
    changed: defaultdict[Path, dict[int, Edit]] = defaultdict(dict)
    for edit in edits:
        if type(number := edit.path[-1]) is int and len(edit.path) > _MESSAGE_DEPTH:
            changed[edit.path[:-1]][number] = edit
    return [
        Put((*path, number, key), value)
        for path, changes in changed.items()
        for number, marks in _moves(value_at(body, path), changes)
        for key, value in marks.items()
    ]


def _moves(parts: list[Any], changes: dict[int, Edit]) -> Iterator[tuple[int, Json]]:
    """A mark goes to the note in its part's place, or to the last part of its type that stays before it."""
    heirs: dict[str, int] = {}  # none lies before a mark that stays, since marks must keep their order
    for number, part in enumerate(parts):
        if not isinstance(part, dict):
            continue
        kind, change = str(part.get("type")), changes.get(number)
        marks = {key: part[key] for key in part if key in _MARKS and part[key]}
        if type(change) is Remove:
            if marks and kind in heirs:
                yield heirs[kind], marks
                heirs.clear()
        elif marks:
            if change:
                yield number, marks
            heirs.clear()
        elif part.get("text") != "":  # which may not be marked
            heirs[kind] = number

"""Keeps a prompt cache's breakpoints when the blocks that carried them go."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from gateway.apis.base.edits import Edit, Path, Put, Remove, RepairEdits, value_at
from gateway.wire import Json

MARK_ADDED = "cache_mark_added"  # the one repair that changes no price
_MARKS = frozenset(("cache_control", "prompt_cache_breakpoint"))
_MESSAGE_DEPTH = 2  # of a path; a message that goes takes its marks along, as nothing of their prefix is left


def move_cache_marks(body: Json, edits: Sequence[Edit], room: int) -> RepairEdits:
    """Clients mark only the last of their documents, which is the first to go."""
    by_list: defaultdict[Path, dict[int, Edit]] = defaultdict(dict)
    for edit in edits:
        if type(number := edit.path[-1]) is int and len(edit.path) > _MESSAGE_DEPTH:
            by_list[edit.path[:-1]][number] = edit
    moves = [
        Put((*path, number, key), value)
        for path, its_edits in by_list.items()
        for number, marks in _new_places(value_at(body, path), its_edits)
        for key, value in marks.items()
    ]
    return {"cache_mark_moved": moves}


def _new_places(blocks: list[Any], edits: dict[int, Edit]) -> Iterator[tuple[int, Json]]:
    """A mark goes to the note in its block's place, or to the last block of its type that stays before it."""
    # Marks must keep their order, so none may move back past another.
    last_since_mark: dict[str, int] = {}
    for number, block in enumerate(blocks):
        if not isinstance(block, dict):
            continue
        kind, edit = str(block.get("type")), edits.get(number)
        marks = {key: block[key] for key in block if key in _MARKS and block[key]}
        if type(edit) is Remove:
            if marks and kind in last_since_mark:
                yield last_since_mark[kind], marks
                last_since_mark.clear()
        elif marks:
            if edit:
                yield number, marks
            last_since_mark.clear()
        elif block.get("text") != "":  # empty text may not be marked
            last_since_mark[kind] = number

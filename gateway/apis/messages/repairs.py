"""What a trim must put right in an Anthropic request."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from gateway.apis.base.api import dig
from gateway.apis.base.estimates import text_or_none
from gateway.edits import OMITTED, Edit, Insert, Path, Put, Remove, edited, value_at
from gateway.wire import Json

_STAND_IN_TOKENS = 15
_HOLLOW: dict[str, Json] = {
    "document": {"source": {"type": "text", "media_type": "text/plain", "data": OMITTED}},
    "search_result": {"source": OMITTED, "title": OMITTED, "content": [{"type": "text", "text": OMITTED}]},
}
_CITABLE = (*_HOLLOW, "web_search_tool_result", "web_fetch_tool_result")
_UNMIXED = ("search_result", "tool_reference")


def blocks_of(body: Json) -> Iterator[tuple[Path, Json]]:
    """Every content block in order, those inside tool results included."""
    messages = body.get("messages")
    for index, message in enumerate(messages if isinstance(messages, list) else ()):
        yield from _blocks_in(message, ("messages", index))


def citation_repairs(body: Json, edits: Sequence[Edit], room: int) -> list[Edit]:
    """Citations number the sources across the whole request, so a gap before a surviving source is filled.

    Where the stand-ins would crowd out the passages, citations are switched off: no number is better than a wrong one.
    """
    missing = dict.fromkeys(_HOLLOW, 0)
    stand_ins: list[Edit] = []
    switching_off: list[Edit] = []
    for path, block, went in _blocks_and_fates(body, edits):
        kind = text_or_none(block.get("type"))
        if block.get("citations") and not went:
            switching_off.append(Remove((*path, "citations")))
        if kind not in _HOLLOW:
            continue
        if went:
            missing[kind] += 1
        elif dig(block, "citations", "enabled"):
            hollow = {"type": kind, **_HOLLOW[kind], "citations": {"enabled": True}}
            stand_ins += [Insert(path, hollow)] * missing[kind]
            missing[kind] = 0
    return stand_ins if len(stand_ins) * _STAND_IN_TOKENS <= room else switching_off


def stale_citation_removals(body: Json, edits: Sequence[Edit]) -> list[Edit]:
    """A citation of what is no longer there is a 400. So the answers after a trimmed source keep only their text."""
    changed = {edit.path[:end] for edit in edits for end in range(4, len(edit.path))}
    removals: list[Edit] = []
    stale = False
    for path, block, went in _blocks_and_fates(body, edits):
        if block.get("type") in _CITABLE:
            stale = stale or went or path in changed
        elif stale and not went and block.get("citations"):
            removals.append(Remove((*path, "citations")))
    return removals


def mixing_note_removals(body: Json, edits: Sequence[Edit]) -> list[Edit]:
    """A result that holds search results or tool references may hold nothing else, not even a note on what went."""
    notes: defaultdict[Path, list[Edit]] = defaultdict(list)
    for edit in edits:
        match edit:
            case Put(("messages", _, "content", _, "content", int())):
                notes[edit.path[:-1]].append(Remove(edit.path))
    if not notes:
        return []
    gone = _gone(edits)
    removals: list[Edit] = []
    for path, in_result in notes.items():
        kept = [block for number, block in enumerate(value_at(body, path)) if (*path, number) not in gone]
        if kept and all(dig(block, "type") in _UNMIXED for block in kept):
            removals += in_result
    return removals


def stranded_system_moves(body: Json, edits: Sequence[Edit]) -> list[Edit]:
    """A system message may stand only before an assistant turn or last. One whose turn went moves on to the next."""
    messages = body["messages"]
    if "system" not in [message.get("role") for message in messages]:
        return []
    dropped = {edit.path[1] for edit in edits if isinstance(edit, Remove) and edit.path[:-1] == ("messages",)}
    own_edits: dict[Path, list[Edit]] = {}
    for edit in edits:
        own_edits.setdefault(edit.path[:2], []).append(edit)
    moves: list[Edit] = []
    place = len(messages)  # the next place where system text may stand
    stranded = False  # whether a user turn now lies before that place
    parted = False  # whether the turn that came next was dropped
    for index in reversed(range(len(messages))):
        role, path = messages[index].get("role"), ("messages", index)
        if role != "system":
            parted = index in dropped
            if not parted:
                place, stranded = (index, False) if role == "assistant" else (place, True)
        elif not stranded:
            place = index  # what moves here came earlier, so it goes in front
        elif parted:
            moves += [Insert(("messages", place), edited(messages[index], own_edits.get(path, ()), path)), Remove(path)]
    return moves[::-1]


def _gone(edits: Sequence[Edit]) -> set[Path]:
    return {edit.path for edit in edits if isinstance(edit, Remove | Put)}


def _blocks_and_fates(body: Json, edits: Sequence[Edit]) -> Iterator[tuple[Path, Json, bool]]:
    """Every block, and whether it went."""
    gone = _gone(edits)
    for path, block in blocks_of(body):
        yield path, block, any(path[:end] in gone for end in range(2, len(path) + 1))


def _blocks_in(holder: Any, path: Path) -> Iterator[tuple[Path, Json]]:
    content = holder.get("content") if isinstance(holder, dict) else None
    for number, block in enumerate(content if isinstance(content, list) else ()):
        if isinstance(block, dict):
            yield (*path, "content", number), block
            if block.get("type") == "tool_result":
                yield from _blocks_in(block, (*path, "content", number))

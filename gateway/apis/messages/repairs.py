"""What a trim must put right in an Anthropic request."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from gateway.apis.base.cache_marks import MARK_ADDED
from gateway.apis.base.edits import Edit, Insert, Move, Path, Put, Remove, RepairEdits, value_at
from gateway.prompt.parts import OMITTED
from gateway.wire import Json, dig, listed, text_or_none

THINKING = ("thinking", "redacted_thinking")
_MOST_CACHE_MARKS = 4
_STAND_IN_TOKENS = 15
_STAND_INS: dict[str, Json] = {
    "document": {"source": {"type": "text", "media_type": "text/plain", "data": OMITTED}},
    "search_result": {"source": OMITTED, "title": OMITTED, "content": [{"type": "text", "text": OMITTED}]},
}
_CITABLE = (*_STAND_INS, "web_search_tool_result", "web_fetch_tool_result")
_ALONE_IN_A_RESULT = ("search_result", "tool_reference")


def blocks_of(body: Json) -> Iterator[tuple[Path, Json]]:
    """Every content block in order, those inside tool results included."""
    messages = body.get("messages")
    for index, message in enumerate(messages if isinstance(messages, list) else ()):
        yield from _blocks_in(message, ("messages", index))


def keep_source_numbers(body: Json, edits: Sequence[Edit], room: int) -> RepairEdits:
    """Citations number the sources across the whole request, so a gap before a surviving source is filled.

    Where the stand-ins would crowd out the passages, citations are switched off: no number is better than a wrong one.
    """
    missing = dict.fromkeys(_STAND_INS, 0)
    stand_ins: list[Edit] = []
    switching_off: list[Edit] = []
    for path, block, went in _blocks_and_fates(body, edits):
        kind = text_or_none(block.get("type"))
        if block.get("citations") and not went:
            switching_off.append(Remove((*path, "citations")))
        if kind not in _STAND_INS:
            continue
        if went:
            missing[kind] += 1
        elif dig(block, "citations", "enabled"):
            stand_in = {"type": kind, **_STAND_INS[kind], "citations": {"enabled": True}}
            stand_ins += [Insert(path, stand_in)] * missing[kind]
            missing[kind] = 0
    if len(stand_ins) * _STAND_IN_TOKENS <= room:
        return {"stand_ins_added": stand_ins}
    return {"citations_switched_off": switching_off}


def remove_stale_citations(body: Json, edits: Sequence[Edit], room: int) -> RepairEdits:
    """A citation of what is no longer there is a 400. So the answers after a trimmed source keep only their text."""
    changed = {edit.path[:end] for edit in edits for end in range(4, len(edit.path))}
    removals: list[Edit] = []
    stale = False
    for path, block, went in _blocks_and_fates(body, edits):
        if block.get("type") in _CITABLE:
            stale = stale or went or path in changed
        elif stale and not went and block.get("citations"):
            removals.append(Remove((*path, "citations")))
    return {"stale_citations_removed": removals}


def leave_out_notes(body: Json, edits: Sequence[Edit], room: int) -> RepairEdits:
    """A result that holds search results or tool references may hold nothing else, not even a note on what went."""
    notes: defaultdict[Path, list[Edit]] = defaultdict(list)
    for edit in edits:
        match edit:
            case Put(("messages", _, "content", _, "content", int())):
                notes[edit.path[:-1]].append(Remove(edit.path))
    if not notes:
        return {}
    gone = _gone(edits)
    removals: list[Edit] = []
    for path, in_result in notes.items():
        kept = [block for number, block in enumerate(value_at(body, path)) if (*path, number) not in gone]
        if kept and all(dig(block, "type") in _ALONE_IN_A_RESULT for block in kept):
            removals += in_result
    return {"note_left_out": removals}


def move_system_messages(body: Json, edits: Sequence[Edit], room: int) -> RepairEdits:
    """A system message may stand only before an assistant turn or last. One whose turn went moves on to the next."""
    messages = body["messages"]
    if "system" not in [message.get("role") for message in messages]:
        return {}
    gone = _gone(edits)
    moves: list[Edit] = []
    expired: list[Edit] = []
    next_place = len(messages)  # where system text may stand
    user_between = False  # whether a user turn now lies before that place
    next_turn_went = False
    last_user = max((index for index, message in enumerate(messages) if message.get("role") == "user"), default=-1)
    for index in reversed(range(len(messages))):
        role, path = messages[index].get("role"), ("messages", index)
        if role != "system":
            next_turn_went = path in gone
            if not next_turn_went:
                next_place, user_between = (index, False) if role == "assistant" else (next_place, True)
        elif path in gone:
            continue
        elif next_turn_went and index < last_user and expires(messages[index]):  # moved, it might be shown again
            expired.append(Remove(path))
        elif not user_between:
            next_place = index  # what moves here came earlier, so it goes in front
        elif next_turn_went:
            moves.append(Move(path, next_place))
    return {"system_message_moved": moves[::-1], "expired_system_message_removed": expired[::-1]}


def mark_border(body: Json, edits: Sequence[Edit], border: int) -> RepairEdits:
    """Adds a cache breakpoint at or before the message `border`, where the client sets some and has one to spare.

    Anthropic reads its cache only near a breakpoint, and the client's are at the end, which the next trim changes.
    """
    marks = [(-1, dig(block, "cache_control")) for key in ("tools", "system") for block in listed(body.get(key))]
    for index, message in enumerate(messages := body["messages"]):
        for block in content if type(content := message.get("content")) is list else ():
            marks += [(index, mark) for mark in _marks_in(block)]
    marks = [(index, mark) for index, mark in (*marks, (len(messages), body.get("cache_control"))) if mark]
    later = [mark for index, mark in marks if index > border]
    if not later or len(marks) >= _MOST_CACHE_MARKS:
        return {}
    gone = _gone(edits)
    last_marked = max([index for index, _ in marks if index <= border], default=-1)
    for index in range(border, last_marked, -1):
        blocks = listed(messages[index].get("content")) if messages[index].get("role") != "system" else []
        path = ("messages", index, "content", len(blocks) - 1)
        takes_mark = blocks and (dig(blocks[-1], "type") in ("tool_use", "tool_result") or dig(blocks[-1], "text"))
        if takes_mark and gone.isdisjoint((path[:2], path[:3], path)):
            # With the lifetime of the next one, as longer ones must come first.
            return {MARK_ADDED: [Put((*path, "cache_control"), later[0])]}
    return {}


def _marks_in(block: Any) -> list[Any]:
    if not isinstance(block, dict):
        return []
    inner = block.get("content")
    marks = [mark for each in inner for mark in _marks_in(each)] if type(inner) is list else []
    return [*marks, block["cache_control"]] if "cache_control" in block else marks


def expires(message: Json) -> bool:
    """Whether it is shown only until the next user message."""
    return message.get("role") == "system" and message.get("clear_at") == "next_user_message"


def remove_bound_thinking(body: Json, edits: Sequence[Edit], room: int) -> RepairEdits:
    """Thinking of the type `between_tools` cannot be told to drop the blocks that a trim has made stale."""
    removals: list[Edit] = []
    for path, block, went in _blocks_and_fates(body, edits):
        if block.get("type") in THINKING and not went:
            blocks = value_at(body, path[:-1])
            is_last_of_all = path[-1] == len(blocks) - 1 and all(dig(each, "type") in THINKING for each in blocks)
            removals.append(Put(path, {"type": "text", "text": OMITTED}) if is_last_of_all else Remove(path))
    return {"bound_thinking_removed": removals}


def _gone(edits: Sequence[Edit]) -> set[Path]:
    """What was removed or replaced."""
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

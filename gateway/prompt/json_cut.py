"""Cuts a JSON value so that it stays JSON and says what was left out."""

from typing import Any

from gateway import wire
from gateway.prompt.parts import even_share

_SMALLEST_MEMBER = 48  # characters; below this a member is little but its note


def omitted(count: int, things: str) -> str:
    return f"({count} more {things} omitted)"


def json_in(text: str) -> Any:
    """The array, object or string that the text spells, or None."""
    return wire.parsed(text) if text.lstrip()[:1] in ("[", "{", '"') else None


def pruned(value: Any, room: int) -> Any:
    """`value` in about `room` characters. Lists keep their first elements, and an object's members share evenly."""
    if isinstance(value, str):
        note = "... " + omitted(len(value) - room, "characters")
        return value[:room] + note if len(value) > room + len(note) else value
    if isinstance(value, list):
        return _pruned_list(value, room)
    return _pruned_object(value, room) if isinstance(value, dict) else value


def _size(value: Any) -> int:
    return (len(value) + 2 if isinstance(value, str) else len(wire.compact(value))) + 1


def _pruned_list(elements: list[Any], room: int) -> list[Any]:
    kept = []
    for element in elements:
        size = _size(element)
        if size > room:
            if room >= _SMALLEST_MEMBER:
                kept.append(pruned(element, room))
            break
        kept.append(element)
        room -= size
    return kept if len(kept) == len(elements) else [*kept, omitted(len(elements) - len(kept), "items")]


def _pruned_object(members: wire.Json, room: int) -> wire.Json:
    sizes: dict[str, int] = {}
    needed = 0
    for key, value in members.items():
        size = _size(value)
        needed += len(key) + 3 + min(size, _SMALLEST_MEMBER)
        if needed > room:
            break
        sizes[key] = size
    share = even_share(list(sizes.values()), room - sum(len(key) + 3 for key in sizes))
    kept = {key: members[key] if size <= share else pruned(members[key], share) for key, size in sizes.items()}
    if len(kept) < len(members):
        note_key = "..."
        while note_key in kept:
            note_key += "."
        kept[note_key] = omitted(len(members) - len(kept), "keys")
    return kept

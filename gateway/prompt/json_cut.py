"""Cuts a JSON value so that it stays JSON and says what was left out."""

from typing import Any

from gateway import wire
from gateway.prompt.parts import ELLIPSIS, even_share, from_both_ends, shares_at_both_ends

_SMALLEST_MEMBER = 48  # characters; below this a member is little but its note


def omitted(count: int, things: str) -> str:
    return f"({count} more {things} omitted)"


def json_in(text: str) -> Any:
    """The array, object or string that the text spells, or None."""
    return wire.parsed(text) if text[:64].lstrip()[:1] in ("[", "{", '"') else None


def with_note(value: Any, note: str) -> Any:
    if isinstance(value, dict):
        key = ELLIPSIS
        while key in value:
            key += "."
        return value | {key: note}
    return [*value, note] if isinstance(value, list) else f"{note}\n{value}"


def pruned(value: Any, room: int) -> Any:
    """`value` in about `room` characters. Strings and lists keep both ends, and an object's members share evenly."""
    if isinstance(value, str):
        note = f"{ELLIPSIS} {omitted(len(value) - room, 'characters')} {ELLIPSIS}"
        too_long = len(value) > room + len(note)
        return value[: room - room // 2] + note + value[len(value) - room // 2 :] if too_long else value
    if isinstance(value, list):
        return _pruned_list(value, room)
    return _pruned_object(value, room) if isinstance(value, dict) else value


def _size(value: Any) -> int:
    return (len(value) + 2 if isinstance(value, str) else len(wire.compact(value))) + 1


def _pruned_list(elements: list[Any], room: int) -> list[Any]:
    shares = shares_at_both_ends(elements, _size, room, _SMALLEST_MEMBER)
    kept = [elements[at] if share is None else pruned(elements[at], share) for at, share in sorted(shares.items())]
    if len(kept) < len(elements):
        kept.insert((len(kept) + 1) // 2, omitted(len(elements) - len(kept), "items"))
    return kept


def _pruned_object(members: wire.Json, room: int) -> wire.Json:
    keys = list(members)
    sizes: dict[int, int] = {}
    needed = 0
    for at in from_both_ends(len(keys)):
        size = _size(members[keys[at]])
        needed += len(keys[at]) + 3 + min(size, _SMALLEST_MEMBER)
        if needed > room and (sizes or len(keys[at]) + 3 >= room):  # a scrap of one member says more than a note
            break
        sizes[at] = size
    share = even_share(list(sizes.values()), room - sum(len(keys[at]) + 3 for at in sizes))
    by_key = {keys[at]: size for at, size in sorted(sizes.items())}
    kept = {key: members[key] if size <= share else pruned(members[key], share) for key, size in by_key.items()}
    return dict(with_note(kept, omitted(len(keys) - len(kept), "keys"))) if len(kept) < len(keys) else kept

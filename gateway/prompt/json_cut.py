"""Cuts a JSON value so that it stays JSON and says what was left out."""

from itertools import chain
from typing import Any

from gateway import wire
from gateway.prompt.parts import ELLIPSIS, even_share, from_both_ends, shares_at_both_ends

_SMALLEST_MEMBER = 48  # characters; below this a member is little but its note
_LONGEST_PARSED = 2**21  # characters; parsed, they may take twenty times as many bytes


def omitted(count: int, things: str) -> str:
    return f"({count} more {things} omitted)"


def json_in(text: str) -> Any:
    """The array, object or string that the text spells, or None. A huge one is taken for a string."""
    if text[:64].lstrip()[:1] not in ("[", "{", '"'):
        return None
    if len(text) > _LONGEST_PARSED:
        return text if wire.is_json(text) else None
    return wire.parsed(text)


def with_note(value: Any, note: str) -> Any:
    if isinstance(value, dict):
        key = ELLIPSIS
        while key in value:
            key += "."
        return value | {key: note}
    return [*value, note] if isinstance(value, list) else f"{note}\n{value}"


def pruned(value: Any, room: int) -> Any:
    """`value` in about `room` characters. Strings and lists keep both ends, and an object's members share evenly."""
    return _Pruner(room).pruned(value, room)


class _Pruner:
    """Measures each container once, and no further than it takes to know that it is too large."""

    def __init__(self, room: int) -> None:
        self._too_large = room + 1
        self._sizes: dict[int, int] = {}

    def pruned(self, value: Any, room: int) -> Any:
        if isinstance(value, str):
            note = f"{ELLIPSIS} {omitted(len(value) - room, 'characters')} {ELLIPSIS}"
            too_long = len(value) > room + len(note)
            return value[: room - room // 2] + note + value[len(value) - room // 2 :] if too_long else value
        if isinstance(value, list):
            return self._list(value, room)
        return self._object(value, room) if isinstance(value, dict) else value

    def _size(self, value: Any) -> int:
        """With the comma after it."""
        if isinstance(value, str):
            return len(value) + 3
        if not (value and isinstance(value, list | dict)):
            return len(wire.write(value)) + 1
        if (size := self._sizes.get(id(value))) is None:
            size = 2
            for each in chain.from_iterable(value.items()) if isinstance(value, dict) else value:
                if (size := size + self._size(each)) > self._too_large:
                    break
            self._sizes[id(value)] = size
        return size

    def _list(self, elements: list[Any], room: int) -> list[Any]:
        shares = sorted(shares_at_both_ends(elements, self._size, room, _SMALLEST_MEMBER).items())
        kept = [elements[at] if share is None else self.pruned(elements[at], share) for at, share in shares]
        if len(kept) < len(elements):
            kept.insert((len(kept) + 1) // 2, omitted(len(elements) - len(kept), "items"))
        return kept

    def _object(self, members: wire.Json, room: int) -> wire.Json:
        keys = list(members)
        sizes: dict[int, int] = {}
        needed = 0
        for at in from_both_ends(len(keys)):
            size = self._size(members[keys[at]])
            needed += len(keys[at]) + 3 + min(size, _SMALLEST_MEMBER)
            if needed > room and (sizes or len(keys[at]) + 3 >= room):  # a scrap of one member says more than a note
                break
            sizes[at] = size
        share = even_share(list(sizes.values()), room - sum(len(keys[at]) + 3 for at in sizes))
        kept = {keys[at]: members[keys[at]] for at in sorted(sizes)}
        kept |= {keys[at]: self.pruned(members[keys[at]], share) for at, size in sizes.items() if size > share}
        return dict(with_note(kept, omitted(len(keys) - len(kept), "keys"))) if len(kept) < len(keys) else kept

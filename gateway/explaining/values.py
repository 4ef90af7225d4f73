"""Shows what a message holds beside its parts, such as a call or an image, by rules that suit any API's JSON."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from gateway import wire
from gateway.prompt.parts import PartId

# Keys that tell the provider what a thing is, and are no words for the model.
_LABEL = re.compile(r"role|type|status|(\w+_)?(id|name|signature)|\w+(Id|Signature)|cache_control")
_ENCODED = re.compile(r"(?<![\w+/=-])[\w+/=-]{200,}", re.ASCII)


def value_or_none(value: Any, path: PartId) -> Any:
    """None for a part that stands for something absent, such as a result without content."""
    try:
        for key in path:
            value = value[key]
    except LookupError, TypeError:
        return None
    return value


def others_in(value: Any, at: PartId, parts: Collection[PartId]) -> Iterator[tuple[PartId, Any]]:
    """The places of the parts and of the things between them, in the request's order."""
    holders = {(), *(part[:end] for part in parts for end in range(len(at), len(part)))}

    def walk(value: Any, path: PartId) -> Iterator[tuple[PartId, Any]]:
        if path in parts:
            yield path, value
        elif isinstance(value, list):
            for number, element in enumerate(value):
                yield from walk(element, (*path, number))
        elif isinstance(value, dict) and (path in holders or _only_holds(value, is_outermost=path == at)):
            for key, member in value.items():
                if (*path, key) in parts or not _LABEL.fullmatch(key):
                    yield from walk(member, (*path, key))
        elif value and isinstance(value, str | dict):
            yield path, value

    return walk(value, at)


def _only_holds(value: wire.Json, *, is_outermost: bool) -> bool:
    """Whether it is no thing itself, as a message or the wrapping of a list is not."""
    return (is_outermost and "role" in value) or [type(member) for member in value.values()] == [list]


def described(at: PartId, value: Any) -> tuple[str, str | None, str]:
    """A thing's kind, its name if it has one, and its text."""
    kind = next((key for key in reversed(at) if isinstance(key, str)), "")
    whole, name, is_typed = value, None, False
    while isinstance(value, dict):
        if not is_typed and isinstance(value.get("type"), str) and "tool" not in kind:
            kind, is_typed = value["type"], True
        name = name or wire.text_or_none(value.get("name"))
        members = {key: member for key, member in value.items() if not _LABEL.fullmatch(key)}
        if len(members) != 1:
            value = members or ""
            break
        [(key, value)] = members.items()
        if name:  # what is left are its arguments, whose keys are the caller's own
            break
        if not is_typed and "tool" not in kind:
            kind, is_typed = key, True
    if not (name or value) and isinstance(whole, dict):  # such as a tool of the provider's own
        value = whole
    text = value if isinstance(value, str) else "" if value is None else wire.compact(value)
    kind = "text" if kind == "content" and isinstance(value, str) else kind
    kind = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", kind[:40]).lower()
    kind = kind.removesuffix("s") if at and isinstance(at[-1], int) and not is_typed else kind
    return kind, name, _ENCODED.sub(lambda data: f"[{len(data[0]):,} characters of data]", text)

"""A function's `response`, which must stay an object whatever a trim makes of it."""

from collections.abc import Sequence
from typing import Any

from gateway import wire
from gateway.apis.base.edits import Edit, Path, Put, Remove, RepairEdits, value_at
from gateway.prompt.parts import OMITTED
from gateway.tokens.counter import Counter
from gateway.wire import Json

RESPONSE, MEDIA = "response", "parts"
_PUNCTUATION = 2  # tokens around a key


def unwrapped(value: Any, tool: str, counter: Counter) -> tuple[Path, Any, int]:
    """The way to what the tool returned, that value, and the tokens of the wrapping.

    Clients wrap a tool's text, as in `{"output": …}` or `{"name": TOOL, "content": [{"text": …}]}`. Unwrapped, it is
    cut and searched for hits like any other API's result.
    """
    path: Path = ()
    tokens = 0
    while True:
        key: str | int
        if type(value) is list and len(value) == 1:
            key = 0
        elif type(value) is dict and len(value) == 1:
            [key] = value
            tokens += counter.count(str(key))
        elif type(value) is dict and len(value) == 2 and value.get("name") == tool:
            [key] = value.keys() - {"name"}
            tokens += counter.count(str(key)) + counter.count(tool) + 2 * _PUNCTUATION
        else:
            return path, value, tokens
        path, value, tokens = (*path, key), value[key], tokens + _PUNCTUATION


def as_value(text: str, is_whole_response: bool) -> Any:
    """What to send for a value that was read as JSON text, once a trim has changed that text."""
    value = wire.parsed(text)
    if not isinstance(value, dict | list | str):
        value = text
    return {"output": value} if is_whole_response and not isinstance(value, dict) else value


def value_tokens(counter: Counter, tool: str, is_whole_response: bool, texts: Sequence[str], other_tokens: int) -> int:
    """What `as_value` of the text will cost when it is read again."""
    return counter.derived(_value_tokens, tool, is_whole_response, "".join(texts)) + other_tokens


def remove_references(body: Json, edits: Sequence[Edit], room: int) -> RepairEdits:
    """A response may point to its media with `{"$ref": NAME}`, which is refused once that has gone."""
    written = {edit.path: edit.value for edit in edits if type(edit) is Put}
    repairs: list[Edit] = []
    for edit in edits:
        if type(edit) is Remove and edit.path[-1] == MEDIA and RESPONSE in (holder := value_at(body, edit.path[:-1])):
            path = (*edit.path[:-1], RESPONSE)
            response = written.get(path, holder[RESPONSE])
            if (without := _without_references(response)) != response:
                repairs.append(Put(path, without if isinstance(without, dict) else {"output": without}))
    return {"media_reference_removed": repairs}


def _value_tokens(counter: Counter, tool: str, is_whole_response: bool, text: str) -> int:
    _, value, tokens = unwrapped(as_value(text, is_whole_response), tool, counter)
    return tokens + counter.count(value if type(value) is str else wire.compact(value))


def _without_references(value: Any) -> Any:
    if isinstance(value, dict):
        is_reference = value.keys() == {"$ref"}
        return OMITTED if is_reference else {key: _without_references(member) for key, member in value.items()}
    return [_without_references(each) for each in value] if isinstance(value, list) else value

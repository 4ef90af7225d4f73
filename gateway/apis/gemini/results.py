"""A function's `response`, which must stay an object whatever a trim makes of it."""

from collections.abc import Callable, Sequence
from typing import Any

from gateway import wire
from gateway.apis.base.edits import Edit, Path, Put, Remove, RepairEdits, value_at
from gateway.prompt.parts import OMITTED
from gateway.tokens.counter import Counter
from gateway.wire import Json

RESPONSE, MEDIA = "response", "parts"
_PUNCTUATION = 2  # tokens around a key


def unwrapped(value: Any, path: Path, tool: str, count: Callable[[str], int]) -> tuple[Path, Any, int]:
    """The path of what the tool returned, that value, and the tokens of the wrapping.

    Clients wrap a tool's text, as in `{"output": …}` or `{"name": TOOL, "content": [{"text": …}]}`. Unwrapped, it is
    cut and searched for hits like any other API's result.
    """
    tokens = 0
    while type(value) is not str:
        key: Any
        if type(value) is dict and len(value) == 1:
            [key] = value
            tokens += count(key)
        elif type(value) is dict and len(value) == 2 and value.get("name") == tool:
            [key] = value.keys() - {"name"}
            tokens += count(key) + count(tool) + 2 * _PUNCTUATION
        elif type(value) is list and len(value) == 1 and _may_wrap(value[0]):
            key = 0
        else:
            break
        path, value, tokens = (*path, key), value[key], tokens + _PUNCTUATION
    return path, value, tokens


def as_value(text: str, is_whole_response: bool) -> Any:
    """What to send for a value that was read as JSON text, once a trim has changed that text."""
    value = wire.parsed(text)
    if not isinstance(value, dict | list | str):
        value = text
    return {"output": value} if is_whole_response and not isinstance(value, dict) else value


def rewritten(body: Json, path: Path, text: str) -> Put:
    """The edit that gives a result its new text."""
    if RESPONSE not in path[:-1]:
        return Put(path, as_value(text, True))
    turn = body["contents"][path[1]] if type(path[1]) is int else {}
    if type(parts := turn.get("parts")) is list and len(parts) == 1:  # no other edit can lie in it, and one is quicker
        return Put(path[:2], _with_text(turn, path[2:], text))
    return Put(path, text if type(value_at(body, path)) is str else as_value(text, False))


def value_tokens(counter: Counter, tool: str, is_whole_response: bool, texts: Sequence[str], other_tokens: int) -> int:
    """What `as_value` of the text will cost when it is read again."""
    price = _response_tokens if is_whole_response else _inner_tokens
    return counter.derived(price, tool, "".join(texts)) + other_tokens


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


def _with_text(holder: Any, path: Path, text: str) -> Any:
    top = holder = holder.copy()
    for key in path[:-1]:
        holder[key] = inner = holder[key].copy()
        holder = inner
    holder[path[-1]] = text if type(holder[path[-1]]) is str else as_value(text, False)
    return top


def _may_wrap(element: Any) -> bool:
    """A search that found one record is still a list of hits."""
    return type(element) is str or (type(element) is dict and len(element) == 1)


def _response_tokens(counter: Counter, tool: str, text: str) -> int:
    return _tokens(counter, tool, as_value(text, True))


def _inner_tokens(counter: Counter, tool: str, text: str) -> int:
    return _tokens(counter, tool, as_value(text, False))


def _tokens(counter: Counter, tool: str, value: Any) -> int:
    _, value, tokens = unwrapped(value, (), tool, counter.count)
    return tokens + counter.count(value if type(value) is str else wire.compact(value))


def _without_references(value: Any) -> Any:
    if isinstance(value, dict):
        is_reference = value.keys() == {"$ref"}
        return OMITTED if is_reference else {key: _without_references(member) for key, member in value.items()}
    return [_without_references(each) for each in value] if isinstance(value, list) else value

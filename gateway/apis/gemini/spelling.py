"""Gemini takes each key in camelCase or in snake_case, even mixed in one request."""

import re
from itertools import product
from typing import Any

from gateway.apis.base.edits import Path
from gateway.errors import BadRequest
from gateway.wire import Json

_BEFORE_LETTER = re.compile("_([a-z])")
_COMMON = {
    "function_call": "functionCall",
    "function_response": "functionResponse",
    "thought_signature": "thoughtSignature",
}


def spellings(*keys: str) -> tuple[Path, ...]:
    """Every way to write a path that is given in camelCase, with that one first."""
    return tuple(product(*[dict.fromkeys((key, re.sub("[A-Z]", r"_\g<0>", key).lower())) for key in keys]))


def keys_of(members: Json) -> dict[str, str]:
    """Each key as it is written, by its name in camelCase. Raises BadRequest, as either of two might be obeyed."""
    keys = {(_COMMON.get(key) or _camel(key)) if "_" in key else key: key for key in members}
    if len(keys) < len(members):
        first = next(key for key in members if keys[_camel(key)] != key)
        raise BadRequest(f"`{first[:80]}` and `{keys[_camel(first)][:80]}` are the same key; send only one")
    return keys


def in_camel_case(value: Any) -> Json:
    """An object's members under their names in camelCase. Any other value has none. Raises BadRequest."""
    if type(value) is not dict:
        return {}
    return {name: value[key] for name, key in keys_of(value).items()} if "_" in "".join(value) else value


def _camel(key: str) -> str:
    return _BEFORE_LETTER.sub(lambda found: found[1].upper(), key)

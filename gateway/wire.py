"""Reads and writes JSON so that it comes out as it went in: big integers, `1.10`, key order and lone surrogates."""

import codecs
import json
import re
from typing import Any

import jiter
import msgspec

from gateway.errors import BadRequest

Json = dict[str, Any]

_HUGE = 1 << 1000  # still a float
MAX_DEPTH = 200  # jiter's own limit
TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} levels deep"


def read_request(data: bytes) -> Json:
    """Reads a request's body. A repeated key is refused, as the upstream might obey the other value."""
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        body = read(data, strict=True)
    except ValueError as error:
        if "recursion limit" in str(error):
            raise BadRequest(TOO_DEEP) from None
        raise BadRequest(f"the request is not valid JSON in UTF-8: {str(error)[:200]}{_found(data, error)}") from None
    if not isinstance(body, dict):
        raise BadRequest("the request must be a JSON object")
    return body


def read(data: bytes, *, strict: bool = False) -> Any:
    """Raises ValueError. Only `strict` refuses repeated keys and NaN."""
    try:
        return jiter.from_json(
            data, allow_inf_nan=not strict, catch_duplicate_keys=strict, float_mode="lossless-float", cache_mode="keys"
        )
    except ValueError as error:
        # JavaScript clients send half an emoji, which is valid JSON that jiter refuses.
        if "surrogate" not in str(error) and "hex escape" not in str(error):
            raise
    value = _read_with_surrogates(data, strict)
    _check_depth(value)
    return value


def parsed(text: str | bytes) -> Any:
    """The value of a JSON text, or None when it is not one."""
    try:
        return read(_escaped(text) if isinstance(text, str) else text)
    except ValueError:
        return None


def is_json(text: str) -> bool:
    """Builds no value, so it needs no memory beyond a copy of the text."""
    try:
        msgspec.json.decode(_escaped(text), type=msgspec.Raw)
    except msgspec.DecodeError, RecursionError:
        return False
    return True


def write(value: Any) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _write_with_surrogates(value)


def compact(value: Any) -> str:
    """JSON without spaces, with non-ASCII text left as it is."""
    return write(value).decode()


def number(value: Any) -> float | None:
    """The value of a JSON number, or None when it is not one."""
    if type(value) is int:
        return value if -_HUGE < value < _HUGE else _HUGE if value > 0 else -_HUGE
    return float(value) if isinstance(value, (float, jiter.LosslessFloat)) else None


def dig(value: Any, *keys: str | int) -> Any:
    """The value under these keys of nested objects. A peer chose the shape, so any other gives None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def amount(value: Any, *keys: str | int) -> int:
    """A count that a peer reported. Anything but a plausible one is 0."""
    for key in keys:
        if not isinstance(value, dict) or (value := value.get(key)) is None:
            return 0
    count = number(value)
    return int(count) if count is not None and 0 < count < 1e12 else 0


def listed(value: Any) -> list[Any]:
    """A list as it is, nothing as an empty list, and any other value as its only element."""
    return value if isinstance(value, list) else [] if value is None else [value]


def text_or_none(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _found(data: bytes, error: ValueError) -> str:
    """What stands where the error points, such as NaN or a comment."""
    if not (place := re.search(r"^(?:expected|key must).* at line (\d{1,4}) column (\d+)$", str(error))):
        return ""
    line, column = map(int, place.groups())
    text = data.split(b"\n", line)[line - 1][max(column - 1, 0) : column + 7]
    return f", where it has {text.decode('latin-1')!a}"


def _raw_number(value: object) -> msgspec.Raw:
    if not isinstance(value, jiter.LosslessFloat):
        raise BadRequest(f"the request holds a {type(value).__name__}, which is not a JSON value")
    return msgspec.Raw(bytes(value))


_encode = msgspec.json.Encoder(enc_hook=_raw_number).encode


def _escaped(text: str) -> bytes:
    # The escape that Python gives a lone surrogate is also its escape in JSON.
    return text.encode(errors="backslashreplace")


def _read_with_surrogates(data: bytes, strict: bool) -> Any:
    def lossless(text: str) -> jiter.LosslessFloat:
        return jiter.LosslessFloat(text.encode())

    def constant(text: str) -> jiter.LosslessFloat:
        if strict:
            raise ValueError(f"{text} is not a JSON number")
        return lossless(text)

    def unique(pairs: list[tuple[str, Any]]) -> Json:
        members: Json = {}
        for key, value in pairs:
            if strict and key in members:
                raise ValueError(f"Detected duplicate key {json.dumps(key)}")
            members[key] = value
        return members

    try:
        return json.loads(data.decode(), parse_float=lossless, parse_constant=constant, object_pairs_hook=unique)
    except RecursionError:
        raise ValueError("recursion limit exceeded") from None


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        level = [child for children in nested for child in children]
    if level:
        raise ValueError("recursion limit exceeded")


def _write_with_surrogates(value: Any) -> bytes:
    if isinstance(value, dict):
        return b"{%b}" % b",".join([write(key) + b":" + write(item) for key, item in value.items()])
    if isinstance(value, list):
        return b"[%b]" % b",".join([write(item) for item in value])
    return _escaped(json.dumps(value, ensure_ascii=False))

"""A result as lines, and the names in them: ids, identifiers and file names, which a later call may have to copy."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import count
from typing import Any

from gateway import wire
from gateway.prompt.json_cut import json_in, with_note

Line = tuple[int, int, int]  # its number, and the offsets of its start and end

_NOTE = "(result omitted, but for these lines)"
_LONGEST_LINE = 200  # characters
_PIECE = re.compile(rf".{{1,{_LONGEST_LINE}}}(?!\S)|.{{1,{_LONGEST_LINE}}}")
_SHORT_FIELD = 80  # characters
_EXTENSIONS = (
    "py|pyi|[jt]sx?|json|java|go|rs|rb|php|[ch]|[ch]pp|cs|sh|sql|md|rst|txt|csv|pdf|html|css|xml|ya?ml|toml|cfg"
)
_PLAIN = r"(?:[A-Za-z][a-z-]*+|-++|[a-z_-]{1,7}+|[\w-]{1,5}+)"  # words, and what is too short to be a name
_FILE_ENDING = rf"\.(?:{_EXTENSIONS})\b"
# Passes over plain words in one go, and then takes a file's name, a word with a digit, an underscore or inner capitals,
# or a line's end.
_NAME_OR_LINE_END = re.compile(
    rf"(?:[^\w\n-]++|{_PLAIN}(?![\w-]|{_FILE_ENDING}))*+(?:([\w-]++(?:{_FILE_ENDING})?)|\n|\Z)", re.ASCII
)
_GONE = object()


def named_lines(texts: Sequence[str]) -> tuple[dict[Line, list[str]], int]:
    """The lines that hold words which a model could not guess, with those words, and the number of all its lines.

    In JSON, a line is the short fields of one record, or a line of a long string.
    """
    value = _json_of(texts)
    text = "\n".join(texts if value is None else _json_lines(value))
    lines = _text_lines(text) if value is None else text.split("\n")
    found: dict[int, list[str]] = {}
    number = 0
    for name in _NAME_OR_LINE_END.findall("\n".join(lines)):
        if name:
            found.setdefault(number, []).append(name)
        else:
            number += 1
    named, start = {}, 0
    for number, names in found.items():
        start = text.find(lines[number], start)
        named[number, start, start + len(lines[number])] = names
    return named, len(lines)


def with_lines(texts: Sequence[str], lines: Sequence[Line]) -> str:
    """Only these of its lines. JSON stays JSON, and each line stays under its keys."""
    if (value := _json_of(texts)) is None:
        text = "\n".join(texts)
        return "\n".join([_NOTE, *[text[start:end] for _, start, end in lines]])
    kept = _json_with(value, {number for number, _, _ in lines}, count())
    return wire.compact(_NOTE if kept is _GONE else with_note(kept, _NOTE))


def _json_of(texts: Sequence[str]) -> Any:
    return json_in(texts[0]) if len(texts) == 1 else None


def _text_lines(text: str) -> list[str]:
    lines = text.split("\n")
    if len(text) <= _LONGEST_LINE or max(map(len, lines)) <= _LONGEST_LINE:
        return lines
    return [piece for line in lines for piece in _PIECE.findall(line)]


def _is_short(value: Any) -> bool:
    return len(value) <= _SHORT_FIELD if isinstance(value, str) else not isinstance(value, dict | list)


def _json_lines(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield wire.compact({key: member for key, member in value.items() if _is_short(member)})
        for member in value.values():
            if not _is_short(member):
                yield from _json_lines(member)
    elif isinstance(value, list):
        for element in value:
            yield from _json_lines(element)
    else:
        yield from _text_lines(value) if isinstance(value, str) else [wire.compact(value)]


def _json_with(value: Any, numbers: Container[int], counter: Iterator[int]) -> Any:
    """Walks as `_json_lines` does, so that `counter` gives each line its number."""
    kept: Any
    if isinstance(value, dict):
        with_fields = next(counter) in numbers
        members = {
            key: (member if with_fields else _GONE) if _is_short(member) else _json_with(member, numbers, counter)
            for key, member in value.items()
        }
        kept = {key: member for key, member in members.items() if member is not _GONE}
    elif isinstance(value, list):
        kept = [each for element in value if (each := _json_with(element, numbers, counter)) is not _GONE]
    elif isinstance(value, str):
        kept = "\n".join([line for line in _text_lines(value) if next(counter) in numbers])
    else:
        return value if next(counter) in numbers else _GONE
    return kept or _GONE

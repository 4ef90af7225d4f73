"""Markdown code fences, inside which nothing is a hit."""

import re

from gateway.layouts.patterns import INDENT, LINE_END

# Backticks that close on their own line are inline code.
OPENER = r"(?:`{3,}+(?![^`\n]*+`)|~{3,}+)"

_OPENER = re.compile(rf"{INDENT}({OPENER})")
_CLOSER = re.compile(rf"\n{INDENT}(`{{3,}}+|~{{3,}}+){LINE_END}")
_ANY = re.compile(rf"\n{INDENT}{OPENER}")


def opens(text: str, line: int) -> bool:
    return _OPENER.match(text, line) is not None


def skip(text: str, line: int) -> int:
    """The end of the fence that opens at `line`, or `line` if none does. An unclosed fence runs to the end."""
    opener = _OPENER.match(text, line)
    if opener is None:
        return line
    closers = _CLOSER.finditer(text, opener.end())
    return next((closer.end() for closer in closers if closer[1].startswith(opener[1])), len(text))


def left_open(text: str, start: int, end: int) -> bool:
    return len(_ANY.findall(text, start, end)) % 2 == 1


def last_closer(text: str, start: int, end: int) -> int:
    """Where the last line that could close a fence begins, or -1."""
    return max((closer.start() for closer in _CLOSER.finditer(text, start, end)), default=-1)

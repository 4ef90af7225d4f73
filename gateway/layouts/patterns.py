"""Turns a rule's markers into regular expressions that bear CRLF and indentation."""

import re

INDENT = r"[ \t]*+"
LINE_END = r"(?=[ \t\r]*+(?:\n|\Z))"
# The rest of a line that holds nothing more, and the blank lines after it.
LINE_BREAKS = r"[ \t\r]*+\n(?>(?:\s*\n)?)"

_VALUE = r"""(?:"[^"\n]*+"|'[^'\n]*+'|[^\s<>]++)"""
_ATTRIBUTE = rf"[ \t]++(?:id=(?P<id>{_VALUE})|score=(?P<score>{_VALUE})|[\w-]++={_VALUE})"
# Applications do not escape file names, so whatever is left of the tag is passed over.
_ATTRIBUTES = rf"(?=[ \t>])(?>(?:{_ATTRIBUTE}){{0,32}})[^<>\n]*+(?<!/)"

_LINE_BREAK = rf"(?:\r?\n{INDENT})"
_SHORTHANDS = {r"\n": _LINE_BREAK, "\n": _LINE_BREAK, "$": LINE_END, "{attributes}": _ATTRIBUTES}
# Character classes and escapes are tokens, so that nothing inside them is taken for a shorthand or a group.
_TOKEN = re.compile(r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|\n|\$|\{attributes\}|\(\?P<\w+>|\(\?P=")


def expand(marker: str) -> str:
    return "(?:" + _TOKEN.sub(lambda token: _SHORTHANDS.get(token[0], token[0]), marker) + ")"


def whole_line(marker: str) -> str:
    return INDENT + expand(marker) + LINE_END


def unnamed(pattern: str) -> str:
    """The pattern without its named groups, so that it can be joined to others."""
    return _TOKEN.sub(lambda token: "(?:" if token[0].startswith("(?P<") else token[0], pattern)


def takes_any_ending(marker: str) -> bool:
    return marker.endswith((".*", ".+", ".*+", ".++", ".*$", ".+$"))


def refers_back(marker: str) -> bool:
    return any(re.fullmatch(r"\\[1-9]|\(\?P=", token) for token in _TOKEN.findall(marker))

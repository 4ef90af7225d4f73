"""Splits a passage into sentences, and joins a choice of them with its gaps marked."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

GAP = "…"
LONGEST = 400  # characters; more is a table, a dump, or a script with no full stop

_CLOSERS = "\"'”’»)\\]」』）"
_END = re.compile(
    rf"""[\n.!?。！？।॥؟۔։።။។](?:
        (?<=\n)\s*
      | (?<=[.!?])[{_CLOSERS}]*\s+
      | (?<![.!?])[。！？{_CLOSERS}]*\s*
    )""",
    re.VERBOSE,
)
# An initial or abbreviation, the number of a list item, or an operator in code.
_NO_END = re.compile(r"(?:\b(?:[A-Za-z]|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|No|Fig|Inc|Co|vs)\.|^ *\d\d?\.| [?!])\Z", re.M)
_FENCE = re.compile(r"[ \t]*(`{3,}+(?!.*`)|~{3,}+)")
_PAUSES = [re.compile(rf"(?s:.*){pause}") for pause in (r"(?:[;,:،]\s|[；，、])", r"\s")]


def sentences(passage: str) -> list[str]:
    """They add up to the passage. A line never shares one with another, and it keeps its indentation."""
    found: list[str] = []
    start = 0
    for end in (*_ends(passage), len(passage)):
        while end - start > LONGEST:
            found.append(passage[start : (start := _pause(passage, start))])
        if end > start:
            found.append(passage[start:end])
        start = end
    return found


def fences(split: list[str]) -> dict[int, list[int]]:
    """For each sentence of a fenced block, the lines that open and close the block."""
    found: dict[int, list[int]] = {}
    opener, lines = "", list[int]()
    for position, sentence in enumerate(split):
        fence = _FENCE.match(sentence.lstrip("\r\n")) if not position or split[position - 1].endswith("\n") else None
        if opener:
            found[position] = lines
            if fence and fence[1].startswith(opener):
                opener = ""
                lines.append(position)
        elif fence:
            opener, lines = fence[1], [position]
            found[position] = lines
    return found


def excerpt(split: list[str], chosen: Iterable[int]) -> str:
    """No text newly starts or ends a line, where it might pass for markup."""
    text, expected = "", 0
    for position in sorted(chosen):
        if position > expected:
            text += GAP + ("\n" if split[position - 1].endswith("\n") else " ")
        text += split[position]
        expected = position + 1
    if expected < len(split):
        text += GAP + ("\n" if split[-1].endswith("\n") else "")
    return text


def _ends(passage: str) -> Iterator[int]:
    for match in _END.finditer(passage, len(passage) - len(passage.lstrip())):
        start, end = match.span()
        if (newline := passage.rfind("\n", start, end)) >= 0:
            yield newline + 1
        elif passage[start] not in ".!?" or not (
            passage[end : end + 1].islower() or _NO_END.search(passage, max(start - 4, 0), start + 1)
        ):
            yield end


def _pause(passage: str, start: int) -> int:
    """Where to break a sentence that is too long: after a clause, or a word, or a whole character."""
    least, end = start + LONGEST // 4, start + LONGEST * 3 // 4
    for pause in _PAUSES:
        if match := pause.match(passage, least, end):
            return match.end()
    while end > least and unicodedata.category(passage[end]).startswith("M"):
        end -= 1
    return end

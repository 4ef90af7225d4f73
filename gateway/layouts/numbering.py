"""Tells the numbers of passages from those of the footnotes and lists inside them."""

import re
from collections.abc import Sequence

from msgspec import Struct

from gateway.layouts.span import is_blank

_BARE_NUMBER = re.compile(r"\W*+(\d++)\W*+")
_MOST_DIGITS = 9
_LONGEST_GAP = 100  # that dropped hits leave in the numbers; a year at the start of a line is further off
_TELLING_RUN = 2
_LIST_ITEM = 80  # characters; few passages are shorter
_LENGTH_RATIO = 4  # one retriever's passages seldom differ by more


class _Line(Struct, gc=False):
    heading: re.Match[str]
    number: int
    is_set_off: bool  # by a blank line
    follows_on: bool  # its number is one more than that of the line before
    width: int  # of the line alone
    length: int  # up to the next such line
    recurs: bool = False  # a later line with its number follows on from none, so it is not the middle of a list


def is_numbered(heading: re.Match[str]) -> bool:
    return _number(heading) is not None


def outermost(text: str, headings: Sequence[re.Match[str]], end: int) -> Sequence[re.Match[str]]:
    """Those that begin a passage, as the first does. In doubt a line does not, so that no passage is split."""
    if len(headings) < 2 or (lines := _lines(text, headings, end)) is None:
        return headings
    passages = _passages(lines)
    # Unnumbered passages, of which the first begins with a list.
    before_last = passages[-1].heading.start() - passages[0].heading.start()
    is_list = before_last < _LIST_ITEM * (len(passages) - 1) and not passages[-1].is_set_off
    if is_list and end - passages[-1].heading.start() > _LENGTH_RATIO**2 * max(before_last, _LIST_ITEM):
        return headings[:1]
    return [line.heading for line in passages]


def _passages(lines: list[_Line]) -> list[_Line]:
    _find_recurrences(lines)
    last = {line.number: at for at, line in enumerate(lines)}
    last_set_off = {line.number: at for at, line in enumerate(lines) if line.is_set_off and not line.follows_on}
    counts_up = lines[0].number <= 1  # else the numbers may be any ids

    passages = [lines[0]]
    inner: list[_Line] = []  # the list that the line before belongs to
    all_set_off = True
    for at, line in enumerate(lines[1:], 1):
        expected, so_far = passages[-1].number + 1, line.heading.start() - passages[-1].heading.start()
        is_slight = line.length < _LIST_ITEM < so_far // _LENGTH_RATIO
        if all_set_off and not line.is_set_off and (len(passages) > 2 or last_set_off.get(line.number, 0) > at):
            is_passage = False
        elif inner and line.follows_on:
            # Both the list and the passages may have reached this number. Its spacing or its length tells which.
            is_spaced_apart = len(inner) > 1 and line.is_set_off != inner[-1].is_set_off
            is_long = line.length**2 > so_far * inner[0].width
            is_passage = line.number == expected and (is_spaced_apart or (is_long and not line.recurs))
        elif not counts_up:
            is_passage = not (line.number == 1 and at + 1 < len(lines) and lines[at + 1].follows_on)
        elif line.number == expected:
            is_passage = not (is_slight and line.recurs)
        else:
            is_passage = 0 < line.number - expected < _LONGEST_GAP and last.get(expected, 0) < at and not is_slight
        if is_passage:
            passages.append(line)
            inner, all_set_off = [], all_set_off and line.is_set_off
        elif line.follows_on:
            inner.append(line)
        else:
            inner = [line]
    return passages


def _find_recurrences(lines: list[_Line]) -> None:
    """A recurrence counts only if the numbers go on from it about as well."""
    runs: dict[int, int] = {}  # how many numbers follow in order after a later line with this one
    free_runs: dict[int, int] = {}
    for line in reversed(lines):
        run = runs[line.number] = min(runs.get(line.number + 1, -1) + 1, _TELLING_RUN)
        line.recurs = free_runs.get(line.number, -1) >= run
        if not line.follows_on:
            free_runs[line.number] = run


def _lines(text: str, headings: Sequence[re.Match[str]], end: int) -> list[_Line] | None:
    """Those that are written as the first one is, or None unless all have a number."""
    lines: list[_Line] = []
    style = None
    for heading in headings:
        if (digits := _number(heading)) is None:
            return None
        before, after = text[heading.start() : digits[0]], text[digits[1] : digits[1] + 1]
        its_style = bool(before.rpartition("\n")[2].strip()), after if after in ("]", ")", ".") else ""
        if its_style != (style := style or its_style):
            continue
        number, start = int(text[digits[0] : digits[1]]), heading.start()
        is_set_off = is_blank(text, text.rfind("\n", 0, start) + 1, start)
        if lines:
            lines[-1].length = start - lines[-1].heading.start()
        follows_on = bool(lines) and number == lines[-1].number + 1
        line_end = text.find("\n", digits[1], end)
        lines.append(_Line(heading, number, is_set_off, follows_on, max(line_end - start, 0), end - start))
    return lines


def _number(heading: re.Match[str]) -> tuple[int, int] | None:
    """Where its id stands if that is a number, or else the number that is all that it says."""
    if "id" in heading.re.groupindex:
        start, end = heading.span("id")
    elif bare := _BARE_NUMBER.fullmatch(heading.string, *heading.span()):
        start, end = bare.span(1)
    else:
        return None
    return (start, end) if end - start <= _MOST_DIGITS and heading.string[start:end].isdecimal() else None

"""Reads hits that have no end marker: first the region that holds them, then its parts."""

import re
from itertools import pairwise

from gateway.layouts import fences
from gateway.layouts.markers import INDENT, expand
from gateway.layouts.rule import Rule
from gateway.layouts.scanner import NEVER, Found, Scanner, Unreadable
from gateway.layouts.span import Span, is_blank, labelled, stripped

_INDENT = re.compile(INDENT)


class RegionScanner(Scanner):
    def __init__(self, rule: Rule) -> None:
        super().__init__(rule)
        # Where one line serves as several markers, nothing shows that a second block has begun.
        ambiguous = rule.open in (rule.close, rule.separator)
        self.once = self.once or ambiguous
        self._next_opener = None if ambiguous else re.compile(rf"\n{self.opener.pattern}")
        self._next_close = re.compile(rf"\n{self.close}")
        self._next_resume = re.compile(rf"\n{INDENT}{expand(rule.resume or NEVER)}")
        heading = (self.separator if rule.separator else "") + (self.start if rule.start else "")
        self._next_heading = re.compile(rf"\n{heading}") if heading else None

    def scan(self, text: str, opener: re.Match[str]) -> Found | None:
        start = opener.end()
        if self.rule.close is None:
            return self._split(text, start, len(text)), len(text)
        close = self._find_close(text, opener)
        return close and (self._split(text, start, close.start() + 1), close.end())

    def _find_close(self, text: str, opener: re.Match[str]) -> re.Match[str] | None:
        """Passages may hold the close line too, so it is the last one that cannot be part of the question."""
        start = opener.end() - 1
        reopened = self._next_opener and self._next_opener.search(text, start)
        limit = reopened.start() if reopened else len(text)
        closes = list(self._next_close.finditer(text, start, limit))
        if not closes:
            if reopened:
                return None
            raise Unreadable
        if is_blank(text, start + 1, closes[0].start()):
            return closes[0]

        # A template indents its own lines alike, and not the lines of a passage.
        if indent := _indent(text, opener.start()):
            closes = [close for close in closes if _indent(text, close.start() + 1) == indent] or closes
        resumes = self._next_resume.finditer(text, start, limit)
        if resume := next((found for found in resumes if found.end() > closes[0].start() + 1), None):
            closes = [close for close in closes if close.start() + 1 < resume.end()]
        elif self.rule.require_resume:
            raise Unreadable
        elif self.rule.resume and "user" in self.rule.roles:
            return closes[0]  # nothing shows where the question begins
        for close, later in pairwise(closes):
            if fences.encloses(text, close.end(), later.start(), limit):
                return close
        return closes[-1]

    def _split(self, text: str, start: int, end: int) -> list[Span]:
        # Each part is where it starts, where its passage starts, and its labels.
        parts: list[tuple[int, int, dict[str, str | None]]] = []
        if self.rule.start is None:
            parts.append((start, start, {}))
        elif first := self.item.match(text, start, end):
            parts.append((start, first.end(), first.groupdict()))
        if self._next_heading and parts:
            position = parts[0][1]
            # One step back, since the line break before a heading may be the last character of the one before.
            while heading := self._next_heading.search(text, max(position - 1, start - 1, 0), end):
                parts.append((heading.start() + 1, heading.end(), heading.groupdict()))
                position = max(heading.end(), heading.start() + 2)

        spans = []
        ends = [part[0] for part in parts[1:]] + [end]
        for (part_start, passage, labels), part_end in zip(parts, ends, strict=False):
            text_start, text_end = stripped(text, passage, part_end)
            if text_start == text_end:
                continue
            if self.rule.inline and part_start == start:
                # The line break stays, or the next line would join the line of `open`.
                part_end = text_end
            if self._next_heading:
                spans.append(labelled(part_start, part_end, text_start, text_end, labels))
            else:
                spans.append(Span(part_start, part_end, text_start, text_end, weak=True))
        return spans


def _indent(text: str, line: int) -> str:
    indent = _INDENT.match(text, line)
    return indent[0] if indent else ""

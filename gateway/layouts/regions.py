"""Reads hits that have no end marker: first the region that holds them, then its parts."""

import re
from collections.abc import Sequence
from itertools import chain, pairwise

from gateway.layouts import fences, numbering, questions
from gateway.layouts.patterns import INDENT, expand, takes_any_ending
from gateway.layouts.questions import NEAR
from gateway.layouts.rule import Rule
from gateway.layouts.scanner import NEVER, Found, Scanner, Unreadable
from gateway.layouts.span import Span, is_blank, labelled, stripped

_INDENT = re.compile(INDENT)
_INSTRUCTIONS_REACH = 4000  # characters at the end of a weak region
_REMARK = 200  # characters; with so little under a label, the passages are yet to come
_MOST_OPENERS_PASSED = 16  # after a close, or each of many blocks would be read to the end of the text
_LAST_PARAGRAPH = re.compile(r"\n[ \t\r]*+\n(?:[^\S\n]*+\S.*+\n?)++\s*+\Z")
_LAST_QUESTIONS = re.compile(r"(?:\n\s*+.*[?？][ \t\r]*+(?=\n|\Z))++\s*+\Z")
# A line that only sets the passages off.
_LAST_RULING = re.compile(rf"""\n{INDENT}(?:[-=_*#"']{{3,}}+|(?P<fence>```)|</[\w-]++>)\s*+\Z""")


class RegionScanner(Scanner):
    def __init__(self, rule: Rule) -> None:
        super().__init__(rule)
        # Where one line serves as several markers, nothing shows that a second block has begun.
        ambiguous = rule.open in (rule.close, rule.separator)
        self.once = self.once or ambiguous
        self._next_opener = None if ambiguous else re.compile(rf"\n{self.opener.pattern}")
        self._next_close = re.compile(rf"\n{self.close}")
        self._next_resume = re.compile(rf"\n{INDENT}{expand(rule.resume or NEVER)}")
        self._next_instructions = re.compile(rf"\n{INDENT}{expand(rule.instructions or NEVER)}")
        self._after = re.compile(INDENT + expand(rule.after or NEVER))
        self._next_after = re.compile(rf"\n{self._after.pattern}")
        heading = (self.separator if rule.separator else "") + (self.start if rule.start else "")
        self._next_heading = re.compile(rf"\n{heading}") if heading else None
        # Such markers are ordinary words, unlike tags and rows of hyphens, so ordinary passages hold them too.
        self._closes_with_question = not rule.require_close or (
            "user" in rule.roles and takes_any_ending(rule.close or "")
        )

    def earliest(self, text: str) -> int:
        """After the first question that has no answer before the passages."""
        lines = chain(filter(None, [self._after.match(text)]), self._next_after.finditer(text), [None])
        for line, following in pairwise(lines):
            assert line is not None
            end = min(following.start() if following else len(text), line.end() + questions.ANSWER_REACH)
            opener = self.next_open.search(text, line.end(), end)
            if not questions.is_answered(text, line.end(), opener.start() if opener else end):
                return line.end()
        return len(text)

    def scan(self, text: str, opener: re.Match[str]) -> Found | None:
        if self.rule.close is None:
            return self._split(text, opener, len(text), is_unclosed=bool(self.rule.after)), len(text)
        if self._closes_with_question and self.rule.start and not self.item.match(text, opener.end()):
            return None  # an unnumbered passage may begin with a question
        limit = self._limit(text, opener)
        closes = list(self._next_close.finditer(text, opener.end() - 1, limit))
        # A template indents its own lines alike, and not the lines of a passage.
        if len(closes) > 1 and (indent := _indent(text, opener.start())):
            closes = [close for close in closes if _indent(text, close.start() + 1) == indent] or closes
        if self._closes_with_question and len(closes) > self.rule.require_close:
            closes = self._own_questions(text, opener.end(), closes, limit)
        if closes:
            close = self._last_before_question(text, opener.end() - 1, closes, limit)
            return self._split(text, opener, close.start() + 1), close.end()
        if not self.rule.require_close:
            return self._split(text, opener, limit, is_unclosed=True), limit
        if limit < len(text):
            return None
        raise Unreadable

    def _limit(self, text: str, opener: re.Match[str]) -> int:
        """Where the next block begins, or the end of the text."""
        start = opener.end() - 1
        if not (self._next_opener and (reopened := self._next_opener.search(text, start))):
            return len(text)
        if not self._closes_with_question or (not self.rule.start and reopened.start() - start < _REMARK):
            return reopened.start()
        if close := self._next_close.search(text, start):
            for passed, later in enumerate(self._next_opener.finditer(text, close.start())):
                if later[0].strip() == opener[0].strip() or passed == _MOST_OPENERS_PASSED:
                    return later.start()
        return len(text)

    def _own_questions(self, text: str, start: int, closes: list[re.Match[str]], limit: int) -> list[re.Match[str]]:
        """Without the lines that show themselves to be part of a passage."""
        last = closes[-1]
        may_go_on = not self.rule.require_close and limit - last.end() > questions.ANSWER_REACH
        headings = self._headings(text, start, limit if may_go_on else last.start())
        closes = questions.unanswered(text, closes, limit)
        if is_counted := bool(headings) and self.rule.numbered and numbering.is_numbered(headings[0]):
            closes = [close for close in closes if close.start() > headings[-1].start()]
        if not closes:
            return [last] if self.rule.require_close or limit - last.end() < NEAR else []
        if is_counted:
            return closes
        # Nothing shows where the last passage begins. So it is the last question, with any just before it.
        outside = questions.outside_fences(text, closes, limit)
        resumes = {found.end() for found in self._next_resume.finditer(text, start - 1, limit)}
        resuming = [close for close in outside if not resumes.isdisjoint(range(close.start() + 1, close.end() + 1))]
        question = (resuming or outside)[-1]
        return [close for close in closes if question.start() - close.start() < NEAR]

    def _last_before_question(self, text: str, start: int, closes: list[re.Match[str]], limit: int) -> re.Match[str]:
        """Passages may hold the close line too, so it is the last one that cannot be part of the question."""
        if is_blank(text, start + 1, closes[0].start()):
            return closes[0]
        resumes = self._next_resume.finditer(text, start, limit)
        if resume := next((found for found in resumes if found.end() > closes[0].start() + 1), None):
            closes = [close for close in closes if close.start() + 1 < resume.end()]
        elif self.rule.require_resume:
            raise Unreadable
        elif self._closes_with_question or (self.rule.resume and "user" in self.rule.roles):
            return closes[0]  # nothing else shows where the question begins
        if len(closes) > 1:
            last_closer = fences.last_closer(text, closes[0].end(), limit)
            for close, later in pairwise(closes):
                if later.start() <= last_closer and fences.left_open(text, close.end(), later.start()):
                    return close
        return closes[-1]

    def _headings(self, text: str, start: int, end: int) -> Sequence[re.Match[str]]:
        """With `start`, that of the first hit leads them."""
        first = self.item.match(text, start, end)
        if not self._next_heading or (self.rule.start and not first):
            return ()
        headings = [first] if first else []
        position = first.end() if first else start
        # One step back, since the line break before a heading may be the last character of the one before.
        while heading := self._next_heading.search(text, max(position - 1, start - 1, 0), end):
            headings.append(heading)
            position = max(heading.end(), heading.start() + 2)
        return numbering.outermost(text, headings, end) if first and self.rule.numbered else headings

    def _split(self, text: str, opener: re.Match[str], end: int, is_unclosed: bool = False) -> list[Span]:
        """`is_unclosed` if nothing says that the passages go on up to `end`."""
        start = opener.end()
        # Each part is where it starts, where its passage starts, and its labels.
        parts: list[tuple[int, int, dict[str, str | None]]] = [] if self.rule.start else [(start, start, {})]
        for heading in self._headings(text, start, end):
            parts.append((heading.start() + 1 if parts else start, heading.end(), heading.groupdict()))
        if parts and (self.rule.instructions or is_unclosed):
            end = self._before_instructions(text, opener, parts[-1][1], end, is_unclosed)

        spans = []
        ends = [part[0] for part in parts[1:]] + [end]
        for (part_start, passage, labels), part_end in zip(parts, ends, strict=False):
            text_start, text_end = stripped(text, passage, part_end)
            if text_start == text_end:
                continue
            if part_start == start > 0 and text[start - 1] != "\n":
                # The line break stays, or the next line would join the line of `open`.
                part_end = text_end
            if self._next_heading:
                spans.append(labelled(part_start, part_end, text_start, text_end, labels))
            else:
                spans.append(Span(part_start, part_end, text_start, text_end, weak=True))
        return spans

    def _before_instructions(self, text: str, opener: re.Match[str], passage: int, end: int, is_unclosed: bool) -> int:
        """Where the last passage, which begins at `passage`, gives way to the template's own words."""
        reach = passage - 1 if self._next_heading else max(passage - 1, end - _INSTRUCTIONS_REACH)
        own_words = self._next_instructions.search(text, reach, end)
        if is_unclosed and not own_words:
            own_words = _LAST_PARAGRAPH.search(text, max(passage - 1, end - NEAR), end)
        if own_words:
            end = own_words.start() + 1
        # What came first may have been a mere "Can you help?".
        if self.rule.after and (asked := _LAST_QUESTIONS.search(text, max(passage - 1, end - NEAR), end)):
            end = asked.start() + 1
        ruling = _LAST_RULING.search(text, max(passage - 1, end - NEAR), end)
        return ruling.start() + 1 if ruling and (not ruling["fence"] or "```" in opener[0]) else end


def _indent(text: str, line: int) -> str:
    indent = _INDENT.match(text, line)
    return indent[0] if indent else ""

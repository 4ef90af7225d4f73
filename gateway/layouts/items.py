"""Reads hits that each have an end marker of their own."""

import re

from gateway.layouts import fences
from gateway.layouts.patterns import INDENT, LINE_BREAKS, expand, unnamed
from gateway.layouts.rule import Rule
from gateway.layouts.scanner import Found, Scanner, Unreadable
from gateway.layouts.span import Span, is_blank, labelled, stripped

_REST_OF_LINE = re.compile(r"[ \t\r]*+(?:\n|\Z)")
# A marker's leading line break, unless it has a quantifier.
_OWN_LINE = re.compile(r"(?:\\n|\n)(?![?*+]|\{[\d,]+\})")
# After a word and a space, or after an opening quote.
_IN_A_SENTENCE = re.compile(r"""(?<=\S )|(?<=\s[`'"(])|(?<=[“「])""")
# Both markers surely begin with "<": it is not optional, and no alternative stands beside it.
_TAG = re.compile(r"<[\w/](?:[^|()]|\([^()]*\))*")


class ItemScanner(Scanner):
    """Only what lies between a `start` and its `end` is ever a hit: text between items stays."""

    def __init__(self, rule: Rule, start: str, end: str) -> None:
        super().__init__(rule)
        own_line = _OWN_LINE.match(end)
        # A literal first character makes the search many times faster.
        ending = rf"\n{INDENT}{expand(end[own_line.end() :])}" if own_line else expand(end)
        # Ends where the next item would begin. Only inside a wrapper may that be on the same line.
        self._end = re.compile(f"{ending}(?P<gap>{LINE_BREAKS})?")
        self._close = re.compile(self.close)
        self._next_close = re.compile(rf"\n{self.close}")
        self._next_start = re.compile(rf"\n{unnamed(self.start)}")
        self._next_landmark = re.compile(rf"\n(?={unnamed(self.item.pattern)}|{self.close}|{INDENT}{fences.OPENER})")
        self._wrapped = rule.open is not None
        # Nothing but its own two markers tells such a hit from the question around it.
        self._bare = not self._wrapped and not own_line
        self._tagged = bool(_TAG.fullmatch(start) and _TAG.fullmatch(end))
        self._inner_start = re.compile(expand(start))
        self._end_labels = len(self._end.groupindex) > 1

    def scan(self, text: str, opener: re.Match[str]) -> Found | None:
        spans: list[Span] = []
        read_to = position = opener.end()
        limit = -1  # the next line that starts an item; no passage runs past it
        item = self.item.match(text, position)
        while item:
            body = item.end()
            # The usual case, without a search: the first "<" in the passage is its end, and what follows confirms it.
            end = self._end.match(text, tag) if self._tagged and (tag := text.find("<", body)) >= 0 else None
            following = end and self._item_after(text, end)
            if not following and not (end and self._ends_block(text, end)):
                if limit < body:
                    beyond = self._next_start.search(text, body)
                    limit = beyond.start() if beyond else len(text)
                end, following = self._find_end(text, body, limit)

            if end:
                gap = end.start("gap")
                read_to, position = end.end() if gap < 0 else gap, end.end()
                if span := self._span(text, item, end, position if following else _line_end(text, item, read_to)):
                    spans.append(span)
            else:
                position = body
            item = following
            # Text between items is passed over only where a wrapper vouches for the items after it.
            if not item and (self.rule.close or (self._wrapped and not end)):
                position = self._landmark(text, position)
                item = None if self._close.match(text, position) else self.item.match(text, position)

        if self.rule.close:
            close = self._close.match(text, position)
            if close is None:
                raise Unreadable
            return spans, close.end()
        if read_to > opener.end():
            return spans, read_to
        if self._wrapped:
            raise Unreadable
        return None

    def _item_after(self, text: str, end: re.Match[str]) -> re.Match[str] | None:
        return self.item.match(text, end.end()) if self._wrapped or end.lastgroup == "gap" else None

    def _ends_block(self, text: str, end: re.Match[str]) -> bool:
        return end.lastgroup == "gap" if self._bare else self._close.match(text, end.end()) is not None

    def _find_end(self, text: str, body: int, limit: int) -> tuple[re.Match[str] | None, re.Match[str] | None]:
        """The end of the passage at `body`, and the item directly after it.

        Passages are not escaped, so an end marker is believed when the next item or the wrapper's close follows it.
        Failing that the first is taken: a later one may stand in the question. So may a whole element, whose end
        marker is its own.
        """
        first = None
        first_line_end = text.find("\n", body, limit)
        position = body
        while (found := self._end.search(text, position, limit)) is not None:
            # The search could not see the line breaks beyond its limit.
            end = self._end.match(text, found.start()) or found
            ends_inner_element = self._tagged and self._inner_start.search(text, position, end.start())
            position = max(end.start("gap") if end.lastgroup == "gap" else end.end(), position + 1)
            if ends_inner_element:
                continue
            if (following := self._item_after(text, end)) or self._close.match(text, end.end()):
                # With no wrapper, the question may stand here, and this marker be part of its code block.
                if first and not self._wrapped and fences.left_open(text, first.end() - 1, end.start()):
                    break
                return end, following
            ends_line = end.lastgroup == "gap" or end.end() == len(text)
            mentioned = not ends_line and 0 <= first_line_end < end.start() and _IN_A_SENTENCE.match(text, end.start())
            if first is None and not mentioned:
                first = end
            if self._bare and ends_line:
                break
        if first and self.rule.close and self._next_close.search(text, body, first.start()):
            return None, None
        return first, None

    def _landmark(self, text: str, position: int) -> int:
        """The next item or close from `position` on that is outside code fences, or the end of the text."""
        if self._close.match(text, position):
            return position
        position -= 1
        while landmark := self._next_landmark.search(text, position):
            line = landmark.end()
            if self.item.match(text, line) or self._close.match(text, line):
                return line
            position = fences.skip(text, line)
        return len(text)

    def _span(self, text: str, item: re.Match[str], end: re.Match[str], span_end: int) -> Span | None:
        start, text_start = item.span()
        text_end = end.start()
        if is_blank(text, text_start, text_end):
            return None
        if not self._bare:
            text_start, text_end = stripped(text, text_start, text_end)
        elif text[span_end - 1] != "\n" and (self.item.match(text, span_end) or fences.opens(text, span_end)):
            # Dropping this hit would move a marker to the start of the line, where it would begin to count.
            return None
        labels = item.groupdict()
        if self._end_labels:
            labels |= {name: value for name, value in end.groupdict().items() if value}
        return labelled(start, span_end, text_start, text_end, labels)


def _line_end(text: str, item: re.Match[str], position: int) -> int:
    """An item that ends at `position` takes its line ending along, unless it shares its line."""
    starts_line = item.start() == 0 or text[item.start() - 1] == "\n"
    rest = starts_line and _REST_OF_LINE.match(text, position)
    return rest.end() if rest else position

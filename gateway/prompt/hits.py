"""Retrieved passages, inside a string or as blocks of their own."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

from gateway.layouts import Span
from gateway.prompt.parts import ELLIPSIS, OMITTED, SHORTEST_STUB, Change, Form, Part, PartId, Prose, first_fitting
from gateway.tokens.counter import Counter


class Hit(Part, gc=False):
    """A retrieved passage with its markup."""

    kind: ClassVar[Literal["hit"]] = "hit"
    cleared_tokens: ClassVar[int] = 0  # unlike a result, it needs no placeholder

    counter: Counter
    name: str | None  # that the application gave it
    score: float | None
    weak: bool  # several passages with no sure border between them, so only the token limit applies
    cited_by_position: bool  # and by offsets, so it may only lose its end

    def passage(self) -> str:
        raise NotImplementedError

    def markup_tokens(self) -> int:
        raise NotImplementedError

    def rewritten(self, passage: str) -> Form:
        raise NotImplementedError

    def removed(self) -> Form:
        return Form(self, 0, (Change(self, None),))

    def beginning(self, room: int) -> Form | None:
        """None when only a stub too short to keep would fit."""
        if room <= SHORTEST_STUB:
            return None
        passage, counter = self.passage(), self.counter

        def attempt(tokens: int) -> Form:
            return self.rewritten(counter.beginning(passage, tokens, self.tokens) + ELLIPSIS)

        return first_fitting(room, room - self.markup_tokens() - counter.count(ELLIPSIS), attempt, SHORTEST_STUB)


class InlineHit(Hit, gc=False):
    """A hit inside a string. To an API, a change to it is a change to that string: see `to_whole_strings`."""

    within: Prose

    def string_after(self, changes: Sequence[Change]) -> str:
        """The string that it lies in, after these changes to it and to the other hits there."""
        raise NotImplementedError


class TextHit(InlineHit, gc=False):
    """Found by a layout."""

    span: Span

    def passage(self) -> str:
        return self.within.whole[self.span.text_start : self.span.text_end]

    def markup_tokens(self) -> int:
        return sum(map(self.counter.count, self._markup()))

    def rewritten(self, passage: str) -> Form:
        opening, closing = self._markup()
        marked = opening + passage + closing
        return Form(self, self.counter.count(marked), (Change(self, marked),))

    def string_after(self, changes: Sequence[Change]) -> str:
        whole, position = self.within.whole, 0
        stretches: list[str] = []
        hits = [(hit.span, change.text) for change in changes if isinstance(hit := change.part, TextHit)]
        for span, marked in sorted(hits, key=lambda hit: hit[0].start):
            stretches += (whole[position : span.start], marked or "")
            position = span.end
        text = "".join([*stretches, whole[position:]])
        return OMITTED if not text or text.isspace() else text  # providers refuse empty text

    def _markup(self) -> tuple[str, str]:
        span, whole = self.span, self.within.whole
        return whole[span.start : span.text_start], whole[span.text_end : span.end]


class BlockHit(Hit, gc=False):
    """An element of a list. Its passage is one string, or one for each block inside it."""

    passages: Sequence[Prose]
    leaves_note: bool = False  # in a list that may not be left empty

    def passage(self) -> str:
        return "\n".join([passage.text for passage in self.passages])

    def markup_tokens(self) -> int:
        return self.tokens - sum([passage.tokens for passage in self.passages])

    def rewritten(self, passage: str) -> Form:
        # Leading blocks that survive whole stay apart, as citations count them.
        whole = start = 0
        for block in self.passages[:-1]:
            if not passage.startswith(block.text + "\n", start):
                break
            whole, start = whole + 1, start + len(block.text) + 1
        changes = [Change(self.passages[whole], passage[start:])]
        changes += [Change(block, None) for block in self.passages[whole + 1 :]]
        return Form(self, self.tokens_with({change.part.id: change.text for change in changes}), changes)

    def removed(self) -> Form:
        return Form(self, 0, (Change(self, OMITTED if self.leaves_note else None),))

    def tokens_with(self, texts: Mapping[PartId, str | None]) -> int:
        """Its price, once those of its passages that `texts` names read so."""
        changed = [passage for passage in self.passages if passage.id in texts]
        return self.tokens + sum([self.counter.count(texts[each.id] or "") - each.tokens for each in changed])


def split_hits(text: str, spans: Sequence[Span], at: PartId, counter: Counter) -> tuple[Prose, list[Hit], list[str]]:
    """A string's own words, its hits, and the stretches of both in order, whose counts are now remembered."""
    prose = Prose(at, 0, "", text, counter)
    hits: list[Hit] = []
    own: list[str] = []
    stretches: list[str] = []
    position, count = 0, counter.count
    for span in spans:
        start = span.start
        if start > position:
            own.append(text[position:start])
            stretches.append(own[-1])
        position = span.end
        stretches.append(marked := text[start:position])
        hits.append(TextHit((*at, start), count(marked), counter, span.id, span.score, span.weak, False, prose, span))
    if rest := text[position:]:
        own.append(rest)
        stretches.append(rest)
    prose.text, prose.tokens = "".join(own), counter.joined(own)
    return prose, hits, stretches


def to_whole_strings(changes: Sequence[Change]) -> list[Change]:
    """Joins the changes to the hits of each string into one change to that string, unless it has one already."""
    joined: list[Change] = []
    inline: dict[PartId, tuple[InlineHit, list[Change]]] = {}
    for change in changes:
        if isinstance(part := change.part, InlineHit):
            inline.setdefault(part.within.id, (part, []))[1].append(change)
        else:
            joined.append(change)
    if inline:
        for change in joined:
            inline.pop(change.part.id, None)
        joined += [Change(hit.within, hit.string_after(in_string)) for hit, in_string in inline.values()]
    return joined


def as_name(value: Any) -> str | None:
    return str(value) if type(value) in (str, int) else None

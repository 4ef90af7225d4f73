"""A tool's result: one string, or a list of blocks."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

from gateway import wire
from gateway.layouts import Finder
from gateway.prompt.hits import BlockHit, Hit, split_hits, to_whole_strings
from gateway.prompt.json_cut import json_in, omitted, pruned
from gateway.prompt.lines import Line, with_lines
from gateway.prompt.parts import (
    ELLIPSIS,
    OMITTED,
    SHORTEST_STUB,
    Attachment,
    Change,
    Form,
    Part,
    Prose,
    changes_in,
    first_fitting,
    shares_at_both_ends,
)
from gateway.prompt.records import split_records
from gateway.tokens.counter import Counter

PLACEHOLDER = "(result omitted)"
_NOTE_TOKENS = 9  # about what it takes to say how much was left out
RESULT_STUB = SHORTEST_STUB + 12  # with that note
# A search gives its best first, and a log's verdict is short, so a long cut gives only a sixth to the end.
_END_SHARE = 6
_VERDICT_TOKENS = 200

# What a result costs, given its texts and the tokens of its other blocks.
Billing = Callable[[Sequence[str], int], int]


class Result(Part, gc=False):
    """Most results are kept or cleared whole, so they are searched for hits only on demand."""

    kind: ClassVar[Literal["tool_result"]] = "tool_result"

    name: str | None  # the id of its call
    cleared_tokens: int  # as a placeholder, and never more than `tokens`
    content: str | Sequence[Part] | None  # None for any other value, which can only be cleared
    counter: Counter
    finder: Finder
    call: tuple[str, str] | None = None  # the tool's name and its arguments
    _billing: Billing | None = None
    _searched: tuple[list[Part], list[Hit]] | None = None

    def texts(self) -> list[str]:
        if isinstance(self.content, str):
            return [self.content]
        return [block.whole for block in self.content or () if isinstance(block, Prose)]

    def bill_by(self, billing: Billing) -> None:
        """For a result that its provider does not bill as plain text."""
        texts = self.texts()
        other_tokens = 0 if isinstance(self.content, str) else self.tokens - self.counter.joined(texts)
        self._billing, self.tokens = billing, billing(texts, other_tokens)
        self.cleared_tokens = min(billing([PLACEHOLDER], 0), self.tokens)

    def hits(self) -> Sequence[Hit]:
        return self._search()[1]

    def removed(self) -> Form:
        """A call must keep its result, so a placeholder stays."""
        return Form(self, self.cleared_tokens, (Change(self, PLACEHOLDER),))

    def with_hits(self, hits: Sequence[Form]) -> Form:
        return self._form(changes_in(hits))

    def with_lines(self, lines: Sequence[Line], tokens: int | None = None) -> Form:
        """Only these of its lines, from `named_lines`. `tokens` is its price, where that is known."""
        text = with_lines(self.texts(), lines)
        return Form(self, tokens or self._price([text], 0), (Change(self, text),))

    def both_ends(self, room: int) -> Form | None:
        """Without its hits, and cut to the room. None when nothing of it fits."""
        blocks, hits = self._search()
        without_hits = changes_in([hit.removed() for hit in hits])
        rest = [self._removable(block) for block in blocks if not isinstance(block, Hit)]
        values = [json_in(block.text) if isinstance(block, Prose) else None for block in rest]

        def attempt(tokens: int) -> Form:
            return self._form(_cut_blocks(rest, values, tokens) + without_hits)

        return first_fitting(room, room - _NOTE_TOKENS, attempt) if blocks else None

    def _removable(self, block: Part) -> Prose | Attachment:
        """A block of an unknown type gives way to a note as an image does, or it would take the text along."""
        if isinstance(block, Prose | Attachment):
            return block
        return Attachment(block.id, self._price([], block.tokens), self._price([OMITTED], 0))

    def _form(self, changes: list[Change]) -> Form:
        changes = to_whole_strings(changes)
        new_texts = {change.part.id: change.text for change in changes}
        texts, other_tokens = [], 0
        for block in self._search()[0]:
            if block.id in new_texts:
                if (text := new_texts[block.id]) is not None:
                    texts.append(text)
            elif isinstance(block, Prose):
                texts.append(block.whole)
            else:
                other_tokens += block.tokens_with(new_texts) if isinstance(block, BlockHit) else block.tokens
        return Form(self, self._price(texts, other_tokens), changes)

    def _price(self, texts: Sequence[str], other_tokens: int) -> int:
        return self._billing(texts, other_tokens) if self._billing else self.counter.joined(texts) + other_tokens

    def _search(self) -> tuple[list[Part], list[Hit]]:
        """Its blocks, with the hits taken out of each string, and all its hits."""
        if self._searched is None:
            content, counter = self.content, self.counter
            if isinstance(content, str):
                content = [Prose(self.id, counter.count(content), content, content, counter)]
            blocks: list[Part] = []
            hits: list[Hit] = []
            records: list[Hit] = []
            for block in content or ():
                if isinstance(block, Hit):
                    hits.append(block)
                elif isinstance(block, Prose) and (spans := self.finder.find(block.whole, "tool")):
                    block, found, _ = split_hits(block.whole, spans, block.id, counter)
                    hits += found
                elif isinstance(block, Prose):
                    block, found = split_records(block)
                    records += found
                blocks.append(block)
            self._searched = blocks, hits + records
        return self._searched


def _cut_blocks(blocks: list[Prose | Attachment], values: list[Any], room: int) -> list[Change]:
    """Keeps the first and the last blocks. Media that does not fit gives way to its note, and so costs no text."""
    most_media = room - min(sum([block.tokens for block in blocks if isinstance(block, Prose)]), room // 2)

    def size(block: Prose | Attachment) -> int:
        return block.note_tokens if isinstance(block, Attachment) and block.tokens > most_media else block.tokens

    shares = shares_at_both_ends(blocks, size, room, 0)
    changes: list[Change] = []
    for number, block in enumerate(blocks):
        share = shares.get(number)
        if number not in shares:  # the first of these stands for them all
            changes.append(Change(block, OMITTED if number == (len(shares) + 1) // 2 else None))
        elif isinstance(block, Attachment):
            if share is not None or block.tokens > most_media:
                changes += block.removed().changes
        elif share is not None and block.tokens > _NOTE_TOKENS:  # else the note on the cut would be no shorter
            changes.append(Change(block, _cut_text(block, values[number], share)))
    return changes


def _cut_text(prose: Prose, value: Any, room: int) -> str:
    """`value` is the JSON that the text spells, if any."""
    if value is not None:  # measured as it will be written, without its spaces and escapes
        return wire.compact(pruned(value, len(prose.counter.beginning(wire.compact(value), room))))
    at_end = max(room // _END_SHARE, min(room // 2, _VERDICT_TOKENS))
    beginning, end = prose.counter.both_ends(prose.text, room, at_end, prose.tokens)
    return f"{beginning}{ELLIPSIS} {omitted(prose.tokens - room, 'tokens')} {ELLIPSIS}{end}"

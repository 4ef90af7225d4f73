"""A tool's result: one string, or a list of parts."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from gateway import wire
from gateway.allocate.plan import Decision, Rewrite
from gateway.edits import OMITTED, Edit, Path, Put, Remove, Splice, edited
from gateway.prompt.cutting import ELLIPSIS, shrunk
from gateway.prompt.hits import BlockHit
from gateway.prompt.json_cut import omitted, pruned
from gateway.prompt.parts import Attachment, Counter, Hit, Prose, Result, Turn
from gateway.prompt.records import is_retrieved, record_hit

PLACEHOLDER = "(result omitted)"


class Source(Protocol):
    """The reader that found the result."""

    @property
    def counter(self) -> Counter: ...

    def result_parts(self, content: Any, path: Path) -> Turn: ...

    def text_part(self, text: str) -> wire.Json: ...


class ToolResult(Result, gc=False):
    """Most results are kept or cleared whole, so their parts are read only on demand."""

    path: Path
    content: Any
    source: Source
    price: Callable[[Any], int]  # of any content in this place
    _parts: Turn | None = None
    _records: dict[int, list[Any]] | None = None  # the texts that are arrays of search results, by their number

    def hits(self) -> Sequence[Hit]:
        return self._read().hits

    def clearing(self) -> Sequence[Edit]:
        return (Put(self.path, PLACEHOLDER),)

    def with_hits(self, decisions: Sequence[Decision]) -> Rewrite:
        edits, _ = self._placed([edit for decision in decisions for edit in decision.edits])
        return self._priced(edits)

    def shortened(self, room: int) -> Rewrite | None:
        parts = self._read()
        removals, texts = self._placed([edit for hit in parts.hits for edit in hit.removal()])
        pieces: list[Prose | Attachment] = [*texts, *parts.attachments, *self._strangers()]
        pieces.sort(key=lambda piece: piece.path[len(self.path) :][:1])
        values = [_json_in(piece.text) if isinstance(piece, Prose) else None for piece in pieces]

        def attempt(tokens: int) -> Rewrite:
            return self._priced(_beginning(pieces, values, tokens) + removals)

        # The margin is for the note on what was left out.
        return shrunk(room, room - 8, attempt)

    def _strangers(self) -> Iterator[Attachment]:
        """Parts of unknown types give way to a note as images do, or one of them would take the text along."""
        if not isinstance(self.content, list):
            return
        parts = self._read()
        paths = [piece.path for piece in parts.prose] + [piece.path for piece in parts.attachments]
        paths += [hit.path for hit in parts.hits if isinstance(hit, BlockHit)]
        known = {path[: len(self.path) + 1] for path in paths}
        note = self.source.text_part(OMITTED)
        for number, part in enumerate(self.content):
            if (path := (*self.path, number)) not in known:
                yield Attachment(self.price([part]), path, Rewrite(self.price([note]), [Put(path, note)]))

    def _placed(self, edits: list[Edit]) -> tuple[list[Edit], list[Prose]]:
        """Turns edits of records into edits of the texts that spell them. Also gives the texts as they then read."""
        texts = list(self._read().prose)
        if not self._records:
            return edits, texts
        # A record's path starts with the number of its text, and any other with a key of the request.
        placed = [edit for edit in edits if type(edit.path[0]) is str]
        for number, records in edited(self._records, [edit for edit in edits if type(edit.path[0]) is int]).items():
            if records is not self._records[number]:
                dropped, old = len(self._records[number]) - len(records), texts[number]
                text = wire.compact([*records, omitted(dropped, "results")] if dropped else records)
                texts[number] = Prose(old.counter.count(text), old.path, text, old.counter, len(old.text))
                placed.append(Splice(old.path, 0, len(old.text), text))
        return placed, texts

    def _priced(self, edits: list[Edit]) -> Rewrite:
        return Rewrite(self.price(edited(self.content, edits, self.path)), edits)

    def _read(self) -> Turn:
        if self._parts is None:
            self._parts = parts = self.source.result_parts(self.content, self.path)
            self._records = {number: found for number, text in enumerate(parts.prose) if (found := _records_in(text))}
            for number, records in self._records.items():
                hits = [record_hit(record, (number, i), self.source.counter) for i, record in enumerate(records)]
                parts.hits = [*parts.hits, *filter(None, hits)]
        return self._parts


def _records_in(prose: Prose) -> list[Any] | None:
    records = _json_in(prose.text) if not prose.length and prose.text[:64].lstrip().startswith("[") else None
    return records if records and all(map(is_retrieved, records)) else None


def _beginning(pieces: list[Prose | Attachment], values: list[Any], room: int) -> list[Edit]:
    """Keeps parts while they fit. The first text that does not is cut, and what follows it goes."""
    edits: list[Edit] = []
    for position, piece in enumerate(pieces):
        if piece.tokens <= room:
            room -= piece.tokens
        elif isinstance(piece, Attachment):
            edits += piece.removal.edits
            room = max(room - piece.removal.tokens, 0)
        else:
            later = pieces[position + 1 :]
            text = _cut(piece, values[position], room, sum(rest.tokens for rest in later))
            edits.append(Splice(piece.path, 0, piece.length or len(piece.text), text))
            # A text lies in a part of its own, one level up.
            return edits + [Remove(rest.path[:-1] if isinstance(rest, Prose) else rest.path) for rest in later]
    return edits


def _cut(prose: Prose, value: Any, room: int, later_tokens: int) -> str:
    if value is not None:  # measured as it will be written, without its spaces and escapes
        return wire.compact(pruned(value, len(prose.counter.beginning(wire.compact(value), room))))
    beginning = prose.counter.beginning(prose.text, room, prose.tokens)
    return f"{beginning}{ELLIPSIS} {omitted(prose.tokens + later_tokens - room, 'tokens')}"


def _json_in(text: str) -> Any:
    """The array, object or string that the text spells, or None."""
    return wire.parsed(text) if text.lstrip()[:1] in ("[", "{", '"') else None

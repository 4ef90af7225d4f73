"""`context_selection: relevance`: packs the sentences that match the question."""

from collections.abc import Sequence

from gateway.allocate.hits import CHUNKS, drop, ranked
from gateway.allocate.plan import Decision, Rewrite, cut, keep, spent
from gateway.allocate.relevance.sentence_order import Passages, Place, best_first
from gateway.allocate.relevance.sentences import GAP, excerpt, fences, sentences
from gateway.prompt.cutting import SHORTEST_STUB, shrunk
from gateway.prompt.parts import Hit

MISFITS = 16  # after so many sentences that were too long, only scraps would fit


def pack(hits: Sequence[Hit], question: str, room: int, key: str, chunks: int) -> list[Decision] | None:
    """A decision for every hit, or None when the question gives nothing to go by or no sentence fits."""
    if not chunks:
        return None
    hits = ranked(hits)
    passages = [sentences(hit.passage()) for hit in hits]
    order = best_first(passages, question)
    decisions: list[Decision] = []

    def attempt(tokens: int) -> Rewrite | None:
        drafts = _fill(hits, passages, order, tokens, chunks)
        if not drafts:
            return None
        full = sum([not draft.hit.weak for draft in drafts.values()]) == chunks
        decisions[:] = [
            drafts[rank].decision(key) if rank in drafts else drop(hit, CHUNKS if full and not hit.weak else key)
            for rank, hit in enumerate(hits)
        ]
        return Rewrite(spent(decisions), ())

    return decisions if shrunk(room, room, attempt) else None


class _Draft:
    """The sentences chosen from one hit. Its price is a sum of parts, as a recount for each would be quadratic."""

    def __init__(self, hit: Hit, parts: list[str]) -> None:
        self.hit = hit
        self.tokens = 0
        self._parts = parts
        self._fences = fences(parts)
        self._chosen: set[int] = set()
        self._gap_tokens = hit.counter.count(GAP)
        self._sum = hit.markup_tokens() + self._gap_tokens

    def add(self, position: int, room: int) -> bool:
        """Takes the sentence, with the fence around it, if that costs no more than the room."""
        total, added = self._sum, list[int]()
        for needed in (position, *self._fences.get(position, ())):
            if needed not in self._chosen:
                total += self._price(needed)
                self._chosen.add(needed)
                added.append(needed)
        tokens = min(total, self.hit.tokens)
        if tokens - self.tokens > room:
            self._chosen.difference_update(added)
            return False
        self._sum, self.tokens = total, tokens
        return True

    def decision(self, key: str) -> Decision:
        if len(self._chosen) < len(self._parts) and self.tokens < self.hit.tokens:
            rewrite = self.hit.rewritten(excerpt(self._parts, self._chosen))
            if rewrite.tokens < self.hit.tokens:
                return cut(self.hit, rewrite, key)
        return keep(self.hit)

    def _price(self, position: int) -> int:
        """A sentence splits a gap in two, shortens it or closes it."""
        gaps = sum([0 <= side < len(self._parts) and side not in self._chosen for side in (position - 1, position + 1)])
        # A space is billed with the word after it.
        return self.hit.counter.count(self._parts[position].rstrip(" ")) + (gaps - 1) * self._gap_tokens


def _fill(hits: Sequence[Hit], passages: Passages, order: list[Place], room: int, chunks: int) -> dict[int, _Draft]:
    """The drafts of the hits that survive, by rank."""
    drafts: dict[int, _Draft] = {}
    misfits = 0
    for rank, position in order:
        hit, new = hits[rank], rank not in drafts
        if new and ((not chunks and not hit.weak) or room < min(hit.tokens, SHORTEST_STUB)):
            continue
        draft = drafts.get(rank) or _Draft(hit, passages[rank])
        before = draft.tokens
        if draft.add(position, room):
            room -= draft.tokens - before
            drafts[rank] = draft
            chunks -= new and not hit.weak
        elif (misfits := misfits + 1) == MISFITS:
            break
    return drafts

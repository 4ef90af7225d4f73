"""`context_selection: relevance`: packs the sentences that match the question."""

from collections.abc import Sequence

from msgspec import Struct

from gateway.allocate.hits import HITS_KEY, ranked
from gateway.allocate.plan import Decision, cut, drop, keep, tokens_of
from gateway.allocate.relevance.sentence_order import Passages, Sentence, best_first
from gateway.allocate.relevance.sentences import GAP, excerpt, fences, sentences
from gateway.prompt.hits import Hit
from gateway.prompt.parts import SHORTEST_STUB, first_fitting

_MOST_MISFITS = 16  # after so many sentences were too long for the room, only scraps would fit


class _Packing(Struct, frozen=True):
    tokens: int
    decisions: list[Decision]


def pack(hits: Sequence[Hit], question: str, room: int, key: str, most: int) -> list[Decision] | None:
    """A decision for every hit, of which `most` may stay.

    None when the question gives nothing to go by, or no sentence fits.
    """
    if not most:
        return None
    hits = ranked(hits)
    passages = [sentences(hit.passage()) for hit in hits]
    order = best_first(passages, question)

    def attempt(tokens: int) -> _Packing | None:
        excerpts = _fill(hits, passages, order, tokens, most)
        if not excerpts:
            return None
        full = sum([not chosen.hit.weak for chosen in excerpts.values()]) == most
        decisions = [
            excerpts[rank].decision(key) if rank in excerpts else drop(hit, HITS_KEY if full and not hit.weak else key)
            for rank, hit in enumerate(hits)
        ]
        return _Packing(tokens_of(decisions), decisions)

    packing = first_fitting(room, room, attempt)
    return packing.decisions if packing else None


class _Excerpt:
    """The sentences chosen from one hit. Their prices are added up, as a recount for each would be quadratic."""

    def __init__(self, hit: Hit, split: list[str]) -> None:
        self.hit = hit
        self.tokens = 0
        self._sentences = split
        self._fences = fences(split)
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
        if len(self._chosen) < len(self._sentences) and self.tokens < self.hit.tokens:
            form = self.hit.rewritten(excerpt(self._sentences, self._chosen))
            if form.tokens < self.hit.tokens:
                return cut(self.hit, form, key)
        return keep(self.hit)

    def _price(self, position: int) -> int:
        """A sentence splits a gap in two, shortens it or closes it."""
        gaps = sum(
            [0 <= side < len(self._sentences) and side not in self._chosen for side in (position - 1, position + 1)]
        )
        # A space is billed with the word after it.
        return self.hit.counter.count(self._sentences[position].rstrip(" ")) + (gaps - 1) * self._gap_tokens


def _fill(hits: Sequence[Hit], passages: Passages, order: list[Sentence], room: int, most: int) -> dict[int, _Excerpt]:
    """The excerpts of the hits that survive, by rank."""
    excerpts: dict[int, _Excerpt] = {}
    misfits = 0
    for rank, position in order:
        hit, new = hits[rank], rank not in excerpts
        if new and ((not most and not hit.weak) or room < min(hit.tokens, SHORTEST_STUB)):
            continue
        chosen = excerpts.get(rank) or _Excerpt(hit, passages[rank])
        before = chosen.tokens
        if chosen.add(position, room):
            room -= chosen.tokens - before
            excerpts[rank] = chosen
            most -= new and not hit.weak
        elif (misfits := misfits + 1) == _MOST_MISFITS:
            break
    return excerpts

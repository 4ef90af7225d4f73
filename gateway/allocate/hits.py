"""Hits by rank: the best are taken whole, the first misfit is cut, and the rest are dropped."""

from collections.abc import Sequence

from gateway.allocate.plan import Decision, cut, keep
from gateway.prompt.cutting import cut_hit
from gateway.prompt.parts import Hit

CHUNKS = "context_max_chunks"


def ranked(hits: Sequence[Hit]) -> list[Hit]:
    """By score, unscored ones last, ties in their layout's order."""
    scored = [hit for hit in hits if hit.score is not None]
    scored.sort(key=lambda hit: hit.score or 0, reverse=True)
    return scored + [hit for hit in hits if hit.score is None]


def best(hits: Sequence[Hit], chunks: int) -> tuple[list[Hit], list[Hit]]:
    """The ranked hits within the limit on their number, and those beyond it."""
    within: list[Hit] = []
    beyond: list[Hit] = []
    slots = chunks
    for hit in ranked(hits):
        if not hit.weak:
            slots -= 1
        (within if (chunks if hit.weak else slots >= 0) else beyond).append(hit)
    return within, beyond


def drop(hit: Hit, reason: str) -> Decision:
    return Decision(hit, "dropped", 0, reason, hit.removal())


def place_by_rank(hits: Sequence[Hit], room: int, key: str, chunks: int) -> list[Decision]:
    within, beyond = best(hits, chunks)
    decisions = []
    for hit in within:
        if hit.tokens <= room:
            decisions.append(keep(hit))
            room -= hit.tokens
        else:
            rewrite = cut_hit(hit, room)
            decisions.append(cut(hit, rewrite, key) if rewrite else drop(hit, key))
            room = 0
    return decisions + [drop(hit, CHUNKS) for hit in beyond]

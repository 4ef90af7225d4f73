"""Hits by rank: the best are taken whole, the first that does not fit is cut, and the rest are dropped."""

from collections.abc import Sequence

from gateway.allocate.plan import Decision, cut, drop, keep
from gateway.prompt.hits import Hit

HITS_KEY = "context_max_chunks"


def ranked(hits: Sequence[Hit]) -> list[Hit]:
    """By score, unscored ones last, ties in their layout's order."""
    scored = [hit for hit in hits if hit.score is not None]
    scored.sort(key=lambda hit: hit.score or 0, reverse=True)
    return scored + [hit for hit in hits if hit.score is None]


def best(hits: Sequence[Hit], most: int) -> tuple[list[Hit], list[Hit]]:
    """The ranked hits within the limit on their number, and those beyond it."""
    within: list[Hit] = []
    beyond: list[Hit] = []
    slots = most
    for hit in ranked(hits):
        if not hit.weak:
            slots -= 1
        (within if (most if hit.weak else slots >= 0) else beyond).append(hit)
    return within, beyond


def place_by_rank(hits: Sequence[Hit], room: int, key: str, most: int) -> list[Decision]:
    within, beyond = best(hits, most)
    decisions = []
    for hit in within:
        if hit.tokens <= room:
            decisions.append(keep(hit))
            room -= hit.tokens
        else:
            form = hit.beginning(room)
            decisions.append(cut(hit, form, key) if form else drop(hit, key))
            room = 0
    return decisions + [drop(hit, HITS_KEY) for hit in beyond]

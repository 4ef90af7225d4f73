"""Cutting text to a room. Counts do not add up across a cut, so every cut is priced again."""

from collections.abc import Callable

from gateway.allocate.plan import Rewrite
from gateway.edits import Splice
from gateway.prompt.parts import Hit, Prose

SHORTEST_STUB = 32  # tokens of text; less says nothing
ELLIPSIS = "..."


def shrunk(room: int, target: int, attempt: Callable[[int], Rewrite | None], least: int = 0) -> Rewrite | None:
    """The first attempt that fits the room, with ever lower targets down to `least`."""
    step = 0
    while target >= least and (rewrite := attempt(target)) is not None:
        if rewrite.tokens <= room:
            return rewrite
        step = max(2 * step, 1, (rewrite.tokens - room) * target // rewrite.tokens)
        target = max(target - step, least) if target > least else least - 1
    return None


def cut_hit(hit: Hit, room: int) -> Rewrite | None:
    """The hit's beginning, or None when only a stub too short to keep would fit."""
    if room <= SHORTEST_STUB:
        return None
    passage, counter = hit.passage(), hit.counter

    def attempt(tokens: int) -> Rewrite:
        return hit.rewritten(counter.beginning(passage, tokens, hit.tokens) + ELLIPSIS)

    return shrunk(room, room - hit.markup_tokens() - counter.count(ELLIPSIS), attempt, SHORTEST_STUB)


def cut_prose(prose: Prose, room: int) -> Rewrite | None:
    def attempt(tokens: int) -> Rewrite:
        text = prose.counter.beginning(prose.text, tokens, prose.tokens) + ELLIPSIS
        return Rewrite(prose.counter.count(text), [Splice(prose.path, 0, prose.length or len(prose.text), text)])

    return shrunk(room, room - 1, attempt, 1)


def even_share(sizes: list[int], room: int) -> int:
    """The most that each may take, when those that need less leave the rest to the others."""
    waiting = len(sizes)
    for size in sorted(sizes):
        if size * waiting > room:
            return room // waiting
        room, waiting = room - size, waiting - 1
    return max(sizes, default=0)

"""When even the newest exchange is too long, it is cut: one long answer must not erase the conversation."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from gateway.allocate.eviction import clear, drop_group
from gateway.allocate.limits import Room, first_kept
from gateway.allocate.plan import Decision, Rewrite
from gateway.edits import Remove
from gateway.prompt.arrange import Group, grouped, steps_of
from gateway.prompt.cutting import SHORTEST_STUB, cut_prose, even_share
from gateway.prompt.parts import Prose, Role, Turn

_STUB = SHORTEST_STUB + 1  # with its ellipsis


def cut_exchange(exchange: Group, room: Room) -> tuple[list[Decision], int]:
    """Its tool steps go first, then the end of the answer, then the end of the user's message."""
    decisions, rest = _without_old_steps(exchange, room)
    excess = rest.bare - room.tokens
    cuts: dict[int, list[tuple[int, Rewrite]]] = {}  # by turn, each with the tokens that it replaces

    spare = sum(_spare(turn.prose) for turn in rest.turns)
    for turn in reversed(rest.turns):
        for attachment in turn.attachments:
            if excess > spare and attachment.removal.tokens < attachment.tokens:
                cuts.setdefault(turn.index, []).append((attachment.tokens, attachment.removal))
                excess -= attachment.tokens - attachment.removal.tokens
    for turn in reversed(rest.turns):
        texts = turn.prose
        # A message may not come to end in its reasoning.
        if excess > 0 and (turn.index in cuts or not turn.attachments):
            texts = _first_parts(texts, excess)
        for prose in turn.prose[len(texts) :]:
            cuts.setdefault(turn.index, []).append((prose.tokens, Rewrite(0, [Remove(prose.path[:-1])])))
            excess -= prose.tokens
        sizes = [prose.tokens for prose in texts]
        share = max(even_share(sizes, sum(sizes) - excess), _STUB)
        for prose in texts:
            if excess > 0 and prose.tokens > share and (rewrite := cut_prose(prose, share)):
                cuts.setdefault(turn.index, []).append((prose.tokens, rewrite))
                excess -= prose.tokens - rewrite.tokens
    if excess > 0:
        return drop_group(exchange, room.key), 0

    decisions += clear(rest.clearable, room.key)
    decisions += [_combined(turn, cuts[turn.index], room.key) for turn in rest.turns if turn.index in cuts]
    return decisions, room.tokens + excess


def _without_old_steps(exchange: Group, room: Room) -> tuple[list[Decision], Group]:
    """The last step always stays, so that no new sequence of roles arises."""
    opening = [turn for turn in exchange.turns if turn.role is Role.USER]
    # There is no opening where the user's message is pinned as the first turn.
    steps = steps_of(exchange.turns[len(opening) :]) if not opening or exchange.turns[0] is opening[-1] else []
    if len(steps) < 2:
        return [], exchange
    left = room.tokens - grouped(opening).bare - steps[-1].bare
    first = first_kept([step.bare for step in steps[:-1]], max(left, 0), room.stride)
    decisions = [decision for step in steps[:first] for decision in drop_group(step, room.key)]
    return decisions, grouped(opening + [turn for step in steps[first:] for turn in step.turns])


def _first_parts(texts: Sequence[Prose], excess: int) -> Sequence[Prose]:
    """Those whose stubs fit, and at least one with text. An answer with citations comes in dozens of short parts."""
    room = sum(prose.tokens for prose in texts) - excess
    stubs = list(accumulate(min(prose.tokens, _STUB) for prose in texts))
    return texts[: bisect_right(stubs, max(room, next(filter(None, stubs), 0)))]


def _spare(texts: Sequence[Prose]) -> int:
    return sum(max(prose.tokens - _STUB, 0) for prose in texts)


def _combined(turn: Turn, cuts: list[tuple[int, Rewrite]], reason: str) -> Decision:
    tokens = grouped([turn]).bare - sum(before - rewrite.tokens for before, rewrite in cuts)
    edits = [edit for _, rewrite in cuts for edit in rewrite.edits]
    return Decision(turn, "cut" if tokens else "dropped", tokens, reason, edits)

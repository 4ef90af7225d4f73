"""When even the newest exchange is too long, it is cut: one long answer must not erase the conversation."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from gateway.allocate.limits import Room, first_kept
from gateway.allocate.plan import Decision, clear_all, drop_groups
from gateway.prompt.parts import SHORTEST_STUB, Form, Prose, changes_in, even_share
from gateway.prompt.turns import USER, Group, Turn, grouped, steps_of

_STUB = SHORTEST_STUB + 1  # with its ellipsis


def cut_exchange(exchange: Group, room: Room) -> tuple[list[Decision], int]:
    """Its tool steps go first, then the end of the answer, then the end of the user's message."""
    decisions, rest = _without_old_steps(exchange, room)
    excess = rest.cleared_tokens - room.size
    forms: dict[int, list[Form]] = {turn.index: [] for turn in rest.turns}

    # Attachments go only as far as cutting the text to stubs would not do.
    cuttable = sum(max(prose.tokens - _STUB, 0) for turn in rest.turns for prose in turn.prose)
    for turn in reversed(rest.turns):
        for attachment in turn.attachments:
            if excess > cuttable and attachment.note_tokens < attachment.tokens:
                forms[turn.index].append(attachment.removed())
                excess -= attachment.tokens - attachment.note_tokens
    for turn in reversed(rest.turns):
        if excess > 0:
            # A message may not come to end in its reasoning, so beside attachments it keeps a stub of every block.
            cuts = _cut_texts(turn.prose, excess, may_drop=bool(forms[turn.index]) or not turn.attachments)
            forms[turn.index] += cuts
            excess -= _saving(cuts)
    if excess > 0:
        return drop_groups([exchange], room.key), 0

    decisions += clear_all(rest.clearable, room.key)
    decisions += [_cut_turn(turn, forms[turn.index], room.key) for turn in rest.turns if forms[turn.index]]
    return decisions, room.size + excess


def _without_old_steps(exchange: Group, room: Room) -> tuple[list[Decision], Group]:
    """The last step always stays, so that no new sequence of roles arises."""
    opening = [turn for turn in exchange.turns if turn.role is USER]
    # There is no opening where the user's message is pinned as the first turn.
    steps = steps_of(exchange.turns[len(opening) :]) if not opening or exchange.turns[0] is opening[-1] else []
    if len(steps) < 2:
        return [], exchange
    left = room.size - grouped(opening).cleared_tokens - steps[-1].cleared_tokens
    first = first_kept([step.cleared_tokens for step in steps[:-1]], max(left, 0), room.stride)
    kept = opening + [turn for step in steps[first:] for turn in step.turns]
    return drop_groups(steps[:first], room.key), grouped(kept)


def _cut_texts(texts: Sequence[Prose], excess: int, may_drop: bool) -> list[Form]:
    """Saves `excess` tokens, if stubs allow. The texts that stay share evenly."""
    kept = _first_with_room_for_stubs(texts, excess) if may_drop else texts
    forms = [prose.removed() for prose in texts[len(kept) :]]
    excess -= _saving(forms)
    sizes = [prose.tokens for prose in kept]
    share = max(even_share(sizes, sum(sizes) - excess), _STUB)
    for prose in kept:
        if excess > 0 and prose.tokens > share and (form := prose.beginning(share)):
            forms.append(form)
            excess -= prose.tokens - form.tokens
    return forms


def _first_with_room_for_stubs(texts: Sequence[Prose], excess: int) -> Sequence[Prose]:
    """At least one with text. An answer with citations comes in dozens of short blocks."""
    room = sum(prose.tokens for prose in texts) - excess
    stubs = list(accumulate(min(prose.tokens, _STUB) for prose in texts))
    return texts[: bisect_right(stubs, max(room, next(filter(None, stubs), 0)))]


def _saving(forms: list[Form]) -> int:
    return sum(form.part.tokens - form.tokens for form in forms)


def _cut_turn(turn: Turn, forms: list[Form], reason: str) -> Decision:
    tokens = grouped([turn]).cleared_tokens - _saving(forms)
    return Decision(turn, tokens, changes_in(forms), "cut" if tokens else "dropped", reason)

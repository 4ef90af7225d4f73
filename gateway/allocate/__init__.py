"""The pure core: it decides what stays, gives each decision's reason, and knows no API or socket."""

from itertools import accumulate

from gateway.allocate.context import Context
from gateway.allocate.history import barred_history
from gateway.allocate.limits import UNLIMITED, Limits
from gateway.allocate.plan import Action, Decision, Plan
from gateway.allocate.rows import Row
from gateway.prompt.arrange import Prompt
from gateway.prompt.groups import Group

__all__ = ["UNLIMITED", "Action", "Decision", "Limits", "Plan", "allocate"]


def allocate(prompt: Prompt, limits: Limits) -> Plan:
    """Pinned text first, then the newest results and the hits, then the older steps and the history.

    Where not even the pinned text and the newest results' stubs fit, the plan keeps just those.
    """
    left = max(limits.prompt - prompt.pinned_tokens, 0)
    steady = limits.prompt - prompt.steady_tokens
    history, loop = range(prompt.loop_start), range(prompt.loop_start, len(prompt.groups) - 1)
    room = limits.context_room(left, steady)
    context = Context(prompt, room, limits)
    row = Row(prompt, range(loop.stop) if limits.is_one_room else loop, limits, context)
    used = context.fill(row.demand())

    if limits.is_one_room:
        barred = barred_history(prompt, room, limits)
        overhangs = [group.offset - limits.prompt for group in prompt.groups]
        filled = row.fill(max(room.size - used, 0), room, overhangs, barred)
        return Plan(
            context.decisions + filled.decisions, used + filled.loop_tokens, filled.history_tokens, filled.border
        )

    in_loop = row.fill(max(room.size - used, 0), room, _overhangs([*row.groups, *prompt.groups[-1:]], room.steady), {})
    used += in_loop.loop_tokens
    room = limits.history_room(max(left - used, 0), steady)
    row = Row(prompt, history, limits, context)
    earlier = row.fill(room.size, room, _overhangs(row.groups, room.steady), barred_history(prompt, room, limits))
    decisions = context.decisions + in_loop.decisions + earlier.decisions
    return Plan(decisions, used, earlier.history_tokens, earlier.border or in_loop.border)


def _overhangs(groups: list[Group], room: int) -> list[int]:
    """How far beyond the room each group ends."""
    return list(accumulate([group.tokens - group.pinned_tokens for group in groups], initial=-room))[1:]

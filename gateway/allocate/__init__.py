"""The pure core: it decides what stays, gives each decision's reason, and knows no API or socket."""

from gateway.allocate.context import Context
from gateway.allocate.history import fill_history
from gateway.allocate.limits import UNLIMITED, Limits
from gateway.allocate.plan import Action, Decision, Plan
from gateway.allocate.rows import Filled, Row
from gateway.prompt.arrange import Prompt

__all__ = ["UNLIMITED", "Action", "Decision", "Limits", "Plan", "allocate"]

_NOTHING = Filled([], 0, 0)


def allocate(prompt: Prompt, limits: Limits) -> Plan:
    """Pinned text first, then the newest results and the hits, then the older steps and the history.

    Where not even the pinned text and the newest results' stubs fit, the plan keeps just those.
    """
    left = max(limits.prompt - prompt.pinned_tokens, 0)
    steady = limits.prompt - prompt.steady_tokens
    room = limits.context_room(left, steady)
    context = Context(prompt, room, limits)
    older = len(prompt.groups) - 1  # all but the question, or the newest step

    if limits.is_one_room:
        row = Row(prompt, range(older), limits, context)
        used = context.fill(row.demand)
        both = fill_history(row, max(room.size - used, 0), room, prompt, limits)
        return Plan(context.decisions + both.decisions, used + both.loop_tokens, both.history_tokens, both.border)

    loop = _NOTHING
    if prompt.loop_start < older:
        row = Row(prompt, range(prompt.loop_start, older), limits, context)
        used = context.fill(row.demand)
        loop = row.fill(max(room.size - used, 0), room, {})
    else:
        used = context.fill(lambda: 0)
    used += loop.loop_tokens
    room = limits.history_room(max(left - used, 0), steady)
    row = Row(prompt, range(prompt.loop_start), limits, context)
    history = fill_history(row, room.size, room, prompt, limits)
    decisions = context.decisions + loop.decisions + history.decisions
    return Plan(decisions, used, history.history_tokens, history.border or loop.border)

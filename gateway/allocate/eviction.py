"""The two ways in which old material goes: cleared from its turn, or dropped with its whole group."""

from collections.abc import Iterable

from gateway.allocate.plan import Decision
from gateway.prompt.arrange import Group
from gateway.prompt.parts import Hit, Result


def spare_tokens(part: Result | Hit) -> int:
    """What clearing it saves."""
    return part.tokens - part.cleared_tokens if isinstance(part, Result) else part.tokens


def clear(parts: Iterable[Result | Hit], reason: str) -> list[Decision]:
    decisions = []
    for part in parts:
        if not isinstance(part, Result):
            decisions.append(Decision(part, "cleared", 0, reason, part.removal()))
        elif part.cleared_tokens < part.tokens:
            decisions.append(Decision(part, "cleared", part.cleared_tokens, reason, part.clearing()))
    return decisions


def drop_group(group: Group, reason: str) -> list[Decision]:
    """Only a dialect knows where its turns are, so these decisions carry no edits."""
    return [Decision(subject, "dropped", 0, reason) for subject in (*group.turns, *group.clearable)]

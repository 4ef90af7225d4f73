"""What the core answers with: decisions, each with its reason."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from gateway.prompt.groups import Group
from gateway.prompt.hits import Hit
from gateway.prompt.parts import Change, Form, changes_in
from gateway.prompt.results import Result
from gateway.prompt.turns import Turn

Action = Literal["kept", "cut", "cleared", "dropped"]


class Decision(Form, frozen=True, gc=False):
    """The form in which a part is sent, and why."""

    part: Hit | Result | Turn
    action: Action
    reason: str | None = None  # the config key to raise
    on_hits: Sequence[Decision] = ()  # those inside a tool result


class Plan(Struct, frozen=True):
    """A part without a decision is kept."""

    decisions: Sequence[Decision]
    context_tokens: int  # that the hits and the agent's loop take
    history_tokens: int
    border: Turn | None = None  # the last turn that the next trims are to leave as it is now


def keep(part: Hit | Result, on_hits: Sequence[Decision] = ()) -> Decision:
    return Decision(part, part.tokens, (), "kept", None, on_hits)


def cut(part: Hit | Result, form: Form, reason: str, on_hits: Sequence[Decision] = ()) -> Decision:
    return Decision(part, form.tokens, form.changes, "cut", reason, on_hits)


def drop(hit: Hit, reason: str) -> Decision:
    return Decision(hit, 0, hit.removed().changes, "dropped", reason)


def clear(part: Hit | Result, reason: str, on_hits: Sequence[Decision] = ()) -> Decision:
    """Takes it out of a turn that stays."""
    return Decision(part, part.cleared_tokens, part.removed().changes, "cleared", reason, on_hits)


def drop_group(group: Group, reason: str) -> list[Decision]:
    """Its results and hits go with their turns, and are listed for the report."""
    decisions = []
    for turn in group.turns:
        decisions.append(Decision(turn, 0, (Change(turn, None),), "dropped", reason))
    for result in group.results:
        decisions.append(Decision(result, 0, (), "dropped", reason))
    for hit in group.hits:
        decisions.append(Decision(hit, 0, (), "dropped", reason))
    return decisions


def shorten_turns(
    group: Group, forms: Sequence[tuple[Turn, Form]], on_parts: Sequence[Decision], reason: str
) -> list[Decision]:
    """A decision on each turn that `forms` change. `on_parts` are those on the group's results and hits."""
    decisions = []
    for turn in group.turns:
        if its_forms := [form for owner, form in forms if owner is turn]:
            inside = {part.id for part in (*turn.results, *turn.hits)}
            smaller = [*its_forms, *(decision for decision in on_parts if decision.part.id in inside)]
            tokens = turn.tokens - sum([form.part.tokens - form.tokens for form in smaller])
            decisions.append(Decision(turn, tokens, changes_in(its_forms), "cut" if tokens else "dropped", reason))
    return decisions


def tokens_of(forms: Sequence[Form]) -> int:
    return sum([form.tokens for form in forms])

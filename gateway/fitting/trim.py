"""Has a plan made and written, and makes sure that the request costs what the plan meant."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from gateway.allocate import Decision, Limits, Plan, allocate
from gateway.apis.base.api import Api
from gateway.apis.base.cache_marks import MARK_ADDED
from gateway.apis.base.edits import Draft
from gateway.apis.base.reader import Reading
from gateway.fitting.model_budget import ModelBudget
from gateway.prompt.arrange import Prompt, arrange
from gateway.prompt.parts import Form, changes_in
from gateway.prompt.turns import Turn

# Each retry lowers a limit that was passed by this many times the excess. The first nearly always does.
_MARGINS = (1, 2, 4, 16)
_REPAIRS_SHARE = 4  # they may take a quarter of the context


class Trim(Struct, frozen=True):
    plan: Plan
    draft: Draft  # of the original request itself when nothing changed
    tokens: int
    recounted: Prompt | None = None  # the draft as read anew, where the plan's prices might not add up


def arranged(reading: Reading, budget: ModelBudget, cuts: Sequence[tuple[Turn, Form]] = ()) -> Prompt:
    return arrange(reading.turns, sum(reading.fixed.values()), budget.limits.prompt, budget.keys.keep_first_turn, cuts)


def trim(reading: Reading, prompt: Prompt, api: Api, budget: ModelBudget) -> Trim:
    """The result is over the prompt's limit only when nothing more can go."""
    limits = budget.limits
    for margin in _MARGINS:
        trimmed = _trim_to(limits, reading, prompt, api, budget)
        if (lower := _lowered(limits, budget.limits, prompt, trimmed, margin)) is limits:
            return trimmed
        limits = lower
    trimmed = _trim_to(limits, reading, prompt, api, budget)
    if _lowered(limits, budget.limits, prompt, trimmed, 1) is limits:
        return trimmed
    # With no room at all only pinned text stays, so there is nothing left to try.
    return _trim_to(replace(limits, prompt=prompt.pinned_tokens), reading, prompt, api, budget)


def _trim_to(limits: Limits, reading: Reading, prompt: Prompt, api: Api, budget: ModelBudget) -> Trim:
    plan = allocate(prompt, limits)
    if not (changes := changes_in(plan.decisions)):
        return Trim(plan, Draft(reading.body), prompt.tokens)
    draft = api.write(reading, changes, min(budget.limits.context, budget.limits.prompt) // _REPAIRS_SHARE, plan.border)
    cuts = [decision for decision in plan.decisions if decision.action == "cut"]
    if (
        reading.additive
        and all([repair.name == MARK_ADDED for repair in draft.repairs])
        and all(map(_is_priced_exactly, cuts))
    ):
        return Trim(plan, draft, prompt.pinned_tokens + plan.context_tokens + plan.history_tokens)
    # Tokens merge where text was taken out, and a repair costs some, so count what will really be sent.
    sent = arranged(api.read(draft.request, budget.meter), budget)
    return Trim(plan, draft, sent.tokens, sent)


def _is_priced_exactly(cut: Decision) -> bool:
    """The texts of one turn are priced apart but billed as one."""
    turn = cut.part
    if not isinstance(turn, Turn):
        return True
    notes = [each for each in turn.attachments if each.note_tokens]
    return len(turn.prose) + len(turn.hits) + len(notes) <= 1


def _lowered(limits: Limits, wanted: Limits, prompt: Prompt, trimmed: Trim, margin: int) -> Limits:
    """`limits` itself when the recount is within what is `wanted`, or when nothing more can go."""
    if (sent := trimmed.recounted) is None:
        return limits

    def lowered(limit: int, planned: int, excess: int, least: int = 0) -> int:
        return max(min(limit, planned) - excess * margin, least) if excess > 0 and limit > least else limit

    plan, pinned = trimmed.plan, prompt.pinned_tokens
    context, history = sent.context_tokens(), sent.history_tokens()
    planned = pinned + plan.context_tokens + plan.history_tokens
    lower = replace(
        limits,
        prompt=lowered(limits.prompt, planned, sent.tokens - wanted.prompt, pinned),
        context=lowered(limits.context, plan.context_tokens, context - max(wanted.context, sent.stub_tokens())),
        history=lowered(limits.history, plan.history_tokens, history - wanted.history),
    )
    return limits if lower == limits else lower

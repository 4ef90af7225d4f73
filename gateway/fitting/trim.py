"""Has a plan made and written, and makes sure that the request costs what the plan meant."""

from msgspec import Struct
from msgspec.structs import replace

from gateway.allocate import Decision, Limits, Plan, allocate, stub_tokens
from gateway.apis.base.api import Api
from gateway.apis.base.edits import Draft
from gateway.apis.base.reader import Reading
from gateway.fitting.model_budget import ModelBudget
from gateway.prompt.arrange import Prompt, arrange
from gateway.prompt.parts import changes_in
from gateway.prompt.turns import Turn
from gateway.wire import Json

# Each retry lowers a limit that was passed by this many times the excess. The first nearly always does.
_MARGINS = (1, 2, 4, 16)
_REPAIRS_SHARE = 4  # they may take a quarter of the context


class Trim(Struct, frozen=True):
    plan: Plan
    draft: Draft  # of the original request itself when nothing changed
    tokens: int
    recounted: Prompt | None = None  # the draft as read anew, where the plan's prices might not add up


def read(body: Json, api: Api, budget: ModelBudget) -> tuple[Reading, Prompt]:
    reading = api.read(body, budget.meter)
    return reading, arrange(reading.turns, sum(reading.fixed.values()), budget.keep_first_turn)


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
    draft = api.write(reading, changes, min(budget.limits.context, budget.limits.prompt) // _REPAIRS_SHARE)
    cuts = [decision for decision in plan.decisions if decision.action == "cut"]
    if reading.additive and not draft.repairs and all(map(_is_priced_exactly, cuts)):
        return Trim(plan, draft, prompt.pinned_tokens + plan.context_tokens + plan.history_tokens)
    # Tokens merge where text was taken out, and a repair costs some, so count what will really be sent.
    _, sent = read(draft.request, api, budget)
    return Trim(plan, draft, sent.tokens, sent)


def _is_priced_exactly(cut: Decision) -> bool:
    """A turn's texts are priced apart but billed as one. A result is planned at no less than its placeholder."""
    return not isinstance(cut.part, Turn) and cut.tokens >= cut.part.cleared_tokens


def _lowered(limits: Limits, wanted: Limits, prompt: Prompt, trimmed: Trim, margin: int) -> Limits:
    """`limits` itself when the recount is within what is `wanted`, or when nothing more can go."""
    if (sent := trimmed.recounted) is None:
        return limits

    def lowered(limit: int, planned: int, excess: int, least: int = 0) -> int:
        return max(min(limit, planned) - excess * margin, least) if excess > 0 and limit > least else limit

    plan, pinned = trimmed.plan, prompt.pinned_tokens
    context = sum([part.tokens for part in (*sent.hits, *sent.newest_results)])
    context += sum([step.tokens for step in sent.older_steps])
    history = sum([exchange.tokens for exchange in sent.history])
    planned = pinned + plan.context_tokens + plan.history_tokens
    lower = replace(
        limits,
        prompt=lowered(limits.prompt, planned, sent.tokens - wanted.prompt, pinned),
        context=lowered(limits.context, plan.context_tokens, context - max(wanted.context, stub_tokens(sent))),
        history=lowered(limits.history, plan.history_tokens, history - wanted.history),
    )
    return limits if lower == limits else lower

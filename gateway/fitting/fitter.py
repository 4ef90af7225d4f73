"""Fits one request to one budget."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct

from gateway.allocate import Limits
from gateway.apis import APIS, DEFAULT_API
from gateway.apis.base.api import Api
from gateway.config.budget import Budget
from gateway.errors import BadRequest, PromptTooLong
from gateway.fitting.ceiling import ceiling_for
from gateway.fitting.last_resort import last_resort, serving_settings
from gateway.fitting.mends import NO_MENDS, NOTHING_ADDED, Added, Mends
from gateway.fitting.model_budget import model_budget
from gateway.fitting.recovery import Window
from gateway.fitting.report import Outcome, Report, Tokens
from gateway.fitting.server_window import with_servers_cap_field, within_server_window
from gateway.fitting.trim import arranged, trim
from gateway.prompt.arrange import Prompt
from gateway.tokens.families import family_of
from gateway.wire import Json

_COUNTING_KEYS = ("tokenizer", "token_scale", "runes_per_token")


class Fitted(Struct):
    request: Json
    """What to send. It shares every untouched part with the original, and is the original when nothing changed."""
    report: Report
    headers: Mapping[str, str] = {}
    """Values to add to the request's headers."""
    added: Added = NOTHING_ADDED
    """What the gateway put in, and would mend if the upstream refused it."""


def fit(body: Json, budget: Budget, api: str = DEFAULT_API.name, model: str | None = None) -> Fitted:
    """Fits `body`, a request of the API `api`, to the budget, and leaves `body` alone.

    `model` is for an API that names it in the path, such as Gemini. It outranks one in `body`.
    Raises `PromptTooLong` when the pinned text alone does not fit, and `BadRequest` when `body` cannot be read.
    """
    if api not in APIS:
        raise ValueError(f"api must be one of {', '.join(APIS)}, not {api!r}")
    if not isinstance(body, dict):
        raise BadRequest("the request must be a dict")
    fitted = fit_or_refuse(body, budget, APIS[api], model or APIS[api].model(body))
    if fitted.report.outcome == "refused":
        raise PromptTooLong(fitted.report.refusal)
    return fitted


def fit_or_refuse(
    body: Json,
    budget: Budget,
    api: Api,
    model: str | None,
    overflow_window: Window | None = None,
    mends: Mends = NO_MENDS,
    server_window: int | None = None,
) -> Fitted:
    """As `fit`, but a refusal is an outcome.

    `overflow_window` narrows the budget after an overflow. `server_window` is where the upstream cuts in silence,
    unless the request sets a window of its own.
    """
    if budget.mode == "off":
        budget = Budget.model_construct(**{key: getattr(budget, key) for key in _COUNTING_KEYS})
    elif silent_window := api.window(body) or server_window:
        budget = within_server_window(with_servers_cap_field(budget), silent_window)
    family = family_of(model or "")
    for_model = model_budget(budget, family)
    reading = api.read(body, for_model.meter)
    if reading.asks_for_summary:
        for_model = model_budget(budget, family, for_summary=True)
    if overflow_window:
        for_model = for_model.within_window(overflow_window.prompt_limit)

    prompt = arranged(reading, for_model)
    trimmed = trim(reading, prompt, api, for_model)
    resort, guessed = None, 0
    if trimmed.tokens > for_model.limits.prompt:
        resort = last_resort(api, for_model, reading, prompt, trimmed)
        for_model, prompt, trimmed = resort.budget, resort.prompt, resort.trimmed
        guessed = for_model.billed(resort.doubted_tokens(after_overflow=overflow_window is not None))
    draft, billed = trimmed.draft, for_model.billed
    tokens = Tokens(billed(prompt.tokens), billed(trimmed.tokens), for_model.prompt_limit, reading.exact)
    outcome: Outcome = "recovered" if overflow_window else "unchanged" if draft.request is body else "trimmed"
    added = NOTHING_ADDED
    report = Report(outcome, tokens, body, for_model, prompt, trimmed)
    report.estimated_tokens = reading.estimated

    if resort and resort.excess > 0 and not (overflow_window and tokens.after <= overflow_window.worth_trying):
        opening = api.overflow_message(tokens.after, max(tokens.limit or 0, 0))
        report.refuse(opening, reading.fixed, serving_settings(resort))
    else:
        ceiling = ceiling_for(body, api, budget, model or "", tokens.after - guessed, overflow_window, mends)
        if (thoughtless := api.cap.without_thinking(draft, ceiling)) is not draft:
            # Such a request is billed less, and may no longer get `reasoning_max_tokens`.
            draft, report.recounted = thoughtless, arranged(api.read(thoughtless.request, for_model.meter), for_model)
            tokens.after = billed(report.recounted.tokens)
            ceiling = ceiling_for(
                draft.request, api, budget, model or "", tokens.after - guessed, overflow_window, mends
            )
        draft, capping = api.cap.capped(draft, ceiling)
        if api.is_bound_to_prompt(draft.request, family) and (
            outcome != "unchanged" or _was_trimmed_before(prompt, for_model.limits)
        ):
            by_setting = not any(map(mends.refuses, api.unbinding_names))
            turns, draft = draft.request[api.turns_key], api.unbound(draft, by_setting)
            if draft.request[api.turns_key] is not turns:
                report.recounted = arranged(api.read(draft.request, for_model.meter), for_model)
                tokens.after = billed(report.recounted.tokens)
        report.request, report.repairs, report.cap = draft.request, list(draft.repairs), capping.tokens
        fields = api.unbinding_names if draft.headers else ()
        added = Added(fields, capping.added, capping.field, capping.has_other_field)
    if budget.mode == "shadow":
        report.outcome = "shadow"
        return Fitted(body, report)
    return Fitted(report.request, report, draft.headers, added)


def _was_trimmed_before(prompt: Prompt, limits: Limits) -> bool:
    """Whether an exchange that now fits as history may have been over the context's limits when it was the newest."""
    hits: Counter[int] = Counter()
    tokens: Counter[int] = Counter()
    for group in prompt.groups[: prompt.loop_start]:
        hits[group.exchange.start] += len(group.hits) + sum([len(result.hits()) for result in group.results])
        # A user's message and its answer are never context.
        tokens[group.exchange.start] += group.tokens if group.results else group.tokens - group.cleared_tokens
    return max(hits.values(), default=0) > limits.hits or max(tokens.values(), default=0) > limits.context

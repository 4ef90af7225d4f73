"""Fits one request to one budget."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from gateway.allocate.limits import UNLIMITED, Limits
from gateway.apis import DEFAULT, DIALECTS
from gateway.apis.base.api import Dialect
from gateway.config.budget import Budget
from gateway.edits import edited
from gateway.errors import BadRequest, PromptTooLong
from gateway.fitting.model_budget import terms_of
from gateway.fitting.refusal import explain_refusal
from gateway.fitting.reply_cap import cap_reply
from gateway.fitting.report import Outcome, Report, Tokens
from gateway.fitting.trim import read, trim
from gateway.fitting.window import Window
from gateway.prompt.arrange import Prompt
from gateway.prompt.parts import Result
from gateway.tokens.families import family_of
from gateway.wire import Json

_COUNT_ONLY = ("tokenizer", "token_scale", "runes_per_token")


class Fitted(Struct):
    request: Json
    """What to send. It shares every untouched part with the original, and is the original when nothing changed."""
    report: Report
    headers: Mapping[str, str] = {}
    """Values to add to the request's headers."""


def fit(body: Json, budget: Budget, api: str = DEFAULT.name) -> Fitted:
    """Fits `body`, a request of the API `api`, to the budget, and leaves `body` alone.

    Raises `PromptTooLong` when the pinned text alone does not fit, and `BadRequest` when `body` cannot be read.
    """
    if api not in DIALECTS:
        raise ValueError(f"api must be one of {', '.join(DIALECTS)}, not {api!r}")
    if not isinstance(body, dict):
        raise BadRequest("the request must be a dict")
    fitted = attempt(body, budget, DIALECTS[api])
    if fitted.report.outcome == "refused":
        raise PromptTooLong(fitted.report.refusal)
    return fitted


def attempt(body: Json, budget: Budget, dialect: Dialect, window: Window | None = None) -> Fitted:
    """As `fit`, but a refusal is an outcome. `window` narrows the budget after an overflow."""
    _refuse_other_spellings(body, dialect)
    if budget.mode == "off":
        budget = Budget.model_construct(**{key: getattr(budget, key) for key in _COUNT_ONLY})
    model = body.get("model")
    family = family_of(model if isinstance(model, str) else "")
    terms = terms_of(budget, family)
    if window and (terms.prompt_limit is None or window.prompt_limit < terms.prompt_limit):
        limits = replace(terms.limits, prompt=terms.unscaled(window.prompt_limit), prompt_key="context_window")
        terms = replace(terms, limits=limits, prompt_limit=window.prompt_limit)

    reader, prompt = read(body, dialect, terms.meter, budget.keep_first_turn)
    trimmed = trim(reader, prompt, dialect, terms.limits, budget.keep_first_turn)
    tokens = Tokens(terms.billed(prompt.tokens), terms.billed(trimmed.tokens), terms.prompt_limit, reader.exact)
    request, headers = trimmed.request, None
    outcome: Outcome = "recovered" if window else "unchanged" if request is body else "trimmed"
    report = Report(outcome, tokens, body, terms, prompt, trimmed.plan)

    if trimmed.tokens > terms.limits.prompt and not (window and tokens.after <= window.worth_trying):
        report.outcome = "refused"
        report.refusal = " ".join(
            (
                dialect.overflow_message(tokens.after, max(tokens.limit or 0, 0)),
                explain_refusal(prompt, reader.fixed, terms, report.presets),
            )
        )
    else:
        cap = cap_reply(body, dialect, budget, family, _window_left(budget, window, tokens.after))
        if cap.ends_thinking:  # without it the request is billed less, and may get no allowance for reasoning
            request = edited(request, cap.ends_thinking)
            tokens.after = terms.billed(read(request, dialect, terms.meter, budget.keep_first_turn)[1].tokens)
            cap = cap_reply(request, dialect, budget, family, _window_left(budget, window, tokens.after))
        if cap.edits:
            request = edited(request, cap.edits)
        if dialect.binds_prefix(request, family) and (outcome != "unchanged" or _was_trimmed(prompt, terms.limits)):
            edits, headers = dialect.unbinding(request)
            request = edited(request, edits) if edits else request
        report.request, report.cap = request, cap.tokens
    if budget.mode == "shadow":
        report.outcome = "shadow"
        return Fitted(body, report)
    return Fitted(report.request, report, headers or {})


def _window_left(budget: Budget, window: Window | None, prompt: int) -> int | None:
    left = window.left_beside(prompt) if window else None
    if budget.context_window is None:
        return left
    # Without a reserve the prompt may fill the window, and then the reply gets the safety margin.
    safety = budget.prompt_safety_tokens or 0
    configured = max(budget.context_window - prompt - safety, budget.response_max_tokens or safety)
    return configured if left is None else min(configured, left)


def _was_trimmed(prompt: Prompt, limits: Limits) -> bool:
    """Whether an exchange that now passes as history may have lost context when it was the question."""
    for exchange in prompt.history:
        found = sum([len(part.hits()) if isinstance(part, Result) else 1 for part in exchange.clearable])
        if found > limits.chunks or (limits.context < UNLIMITED and exchange.tokens > limits.context):
            return True
    return False


def _refuse_other_spellings(body: Json, dialect: Dialect) -> None:
    """Servers written in Go match keys in any letter case, so they would obey a key that the gateway passed over."""
    for key in body:
        if not key.islower() or not key.isascii():
            usual = key.casefold()
            if usual in dialect.prompt_keys or usual in (*dialect.cap_fields, "model"):
                raise BadRequest(f"write the key `{key}` as `{usual}`")

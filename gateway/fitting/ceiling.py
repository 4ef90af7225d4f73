"""How long a request's reply may be: by the budget, by the model, and by what its upstream has refused."""

from gateway.apis.base.api import Api
from gateway.apis.base.cap import Ceiling
from gateway.config.budget import Budget
from gateway.fitting.mends import Mends
from gateway.fitting.recovery import Window
from gateway.prices import known_window
from gateway.tokens.families import family_of
from gateway.wire import Json

_SMALLEST_WINDOW = 4000  # of any listed chat model; below it the list need not be loaded


def ceiling_for(
    body: Json, api: Api, budget: Budget, model: str, prompt: int, overflow_window: Window | None, mends: Mends
) -> Ceiling:
    """For a request whose prompt is billed `prompt` tokens."""
    family = family_of(model)
    reply = budget.response_max_tokens
    if reply is not None and api.reasons(body, family):
        reply = None if budget.reasoning_max_tokens is None else reply + budget.reasoning_max_tokens
    limits = [reply, overflow_window.left_beside(prompt) if overflow_window else None, _left_in_window(budget, prompt)]
    tokens = min([limit for limit in limits if limit is not None], default=None)
    if tokens is not None:
        tokens = max(tokens, api.cap.least, 1)
    default = None
    # A window alone adds no cap: one above the model's longest reply would break a working request.
    if tokens and reply is not None:
        default = min(tokens, family.max_output or tokens)
        taken = prompt + (budget.prompt_safety_tokens or 0)
        is_stated = overflow_window or budget.context_window  # which outranks the list
        listed = None if is_stated or taken + default <= _SMALLEST_WINDOW else _listed_window(model, prompt)
        default = mends.cap_beside(default, taken, listed)
    return Ceiling(tokens, default, budget.response_max_tokens or 1, budget.response_field, family, mends.refused)


def _left_in_window(budget: Budget, prompt: int) -> int | None:
    if budget.context_window is None:
        return None
    # Without a reserve the prompt may fill the window, and then the reply gets the safety margin.
    safety = budget.prompt_safety_tokens or 0
    return max(budget.context_window - prompt - safety, budget.response_max_tokens or safety)


def _listed_window(model: str, prompt: int) -> int | None:
    """A prompt beyond it shows that the list is out of date, or else is refused with any cap."""
    window = known_window(model)
    return window if window and prompt < window else None

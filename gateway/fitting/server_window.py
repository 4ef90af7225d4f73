"""The window of a server that cuts longer prompts in silence, as Ollama does."""

import functools

from gateway.config.budget import AUTO, LIMIT_KEYS, Budget

_SAFETY_SHARE = 4  # the margin takes at most a quarter of the window


class ServersBudget(Budget):
    """One whose `context_window` is the server's, which no key of the gateway's can raise."""


def sets_limits(budget: Budget) -> bool:
    return budget.mode != "off" and any([getattr(budget, key) is not None for key in LIMIT_KEYS])


@functools.lru_cache(maxsize=256)
def within_server_window(budget: Budget, window: int) -> Budget:
    """The budget with this as its `context_window`. The reserve shrinks until it leaves the prompt half the room."""
    if not sets_limits(budget) or window >= (budget.context_window or window + 1):
        return budget
    keys: dict[str, int] = {"context_window": window}
    if window < (budget.input_max_tokens or window + 1):
        keys["prompt_safety_tokens"] = safety = min(budget.prompt_safety_tokens or 0, window // _SAFETY_SHARE)
        if budget.response_max_tokens:
            keys["response_max_tokens"] = min(budget.response_max_tokens, max((window - safety) // 2, 1))
    return ServersBudget.model_construct(budget.model_fields_set | keys.keys(), **dict(budget) | keys)


@functools.lru_cache(maxsize=256)
def with_servers_cap_field(budget: Budget) -> Budget:
    """Only Ollama tells its window, and it ignores `max_completion_tokens`."""
    is_open = budget.response_field == AUTO and sets_limits(budget)
    return budget.model_copy(update={"response_field": "max_tokens"}) if is_open else budget

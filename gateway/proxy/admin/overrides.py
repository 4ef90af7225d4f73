"""The budget keys that the explain page may move. A tokenizer's path or a rule's regex is never among them."""

from pydantic import ValidationError

from gateway import wire
from gateway.config.budget import Budget, BudgetKeys, layered
from gateway.config.loading import describe
from gateway.config.values import as_list
from gateway.errors import ConfigError
from gateway.wire import Json

_KEYS = (
    "input_max_tokens",
    "response_max_tokens",
    "prompt_safety_tokens",
    "context_max_tokens",
    "memory_max_tokens",
    "context_max_chunks",
    "history_window_turns",
    "context_selection",
    "history_selection",
    "layouts",
)


class Overrides:
    def __init__(self, text: str) -> None:
        """`text` is a JSON object. Raises ConfigError."""
        keys = wire.parsed(text)
        if not isinstance(keys, dict) or not keys.keys() <= set(_KEYS):
            raise ConfigError(f"overrides must be a JSON object with keys among {', '.join(_KEYS)}")
        if not all(isinstance(layout, str) for layout in as_list(keys.get("layouts"))):
            raise ConfigError("layouts: only the names of presets can be tried here; put rules in the config")
        try:
            self._layer = BudgetKeys.model_validate(keys)
        except ValidationError as error:
            raise ConfigError(describe(error.errors()[0])) from None

    def onto(self, budget: Budget) -> Budget:
        """The tenant's own rules stay, as the page cannot name them. Raises ConfigError."""
        moved = layered([budget, self._layer])
        if "layouts" in self._layer.model_fields_set:
            rules = [layout for layout in budget.layouts if not isinstance(layout, str)]
            moved = moved.model_copy(update={"layouts": (*rules, *dict.fromkeys(moved.layouts))})
        if problem := moved.crowding():
            raise ConfigError(problem)
        return moved


def settings_of(budget: Budget) -> Json:
    presets = [layout for layout in budget.layouts if isinstance(layout, str)]
    return {key: getattr(budget, key) for key in _KEYS} | {"layouts": presets}

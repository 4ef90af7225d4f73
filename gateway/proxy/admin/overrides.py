"""The budget keys that the page may move. A tokenizer's path or a rule's regex is never among them."""

from typing import Any

from pydantic import ValidationError

from gateway import wire
from gateway.config.budget import Budget, BudgetKeys, layered
from gateway.config.loading import describe
from gateway.config.values import as_list
from gateway.errors import ConfigError
from gateway.layouts import PRESETS
from gateway.wire import Json

# A number has its slider's least value and usual end. A larger setting moves the end.
_CONTROLS: dict[str, Json] = {
    "input_max_tokens": {"range": (1, 8000)},
    "response_max_tokens": {"range": (1, 2000)},
    "prompt_safety_tokens": {"range": (0, 1000)},
    "context_max_tokens": {"range": (0, 6000)},
    "memory_max_tokens": {"range": (0, 2000)},
    "context_max_chunks": {"range": (0, 12)},
    "history_window_turns": {"range": (0, 20)},
    "context_selection": {"choices": ("rank", "relevance")},
    "history_selection": {"choices": ("recent", "relevance")},
    "long_question": {"choices": ("refuse", "cut"), "rare": True},
    "keep_first_turn": {"choices": (False, True), "rare": True},
    "keep_instructions": {"choices": (None, False, True), "rare": True},
    "history_step": {"range": (0, 1), "step": 0.01, "unset": "auto", "rare": True},
    "summary_max_tokens": {"range": (1, 8000), "unset": "auto", "rare": True},
    "layouts": {"some": tuple(PRESETS), "rare": True},
}
KEYS = tuple(_CONTROLS)


def controls() -> list[Json]:
    about = {key: " ".join((BudgetKeys.model_fields[key].description or "").split()) for key in KEYS}
    return [{"key": key, "about": about[key], **control} for key, control in _CONTROLS.items()]


def shown_value(budget: Budget, key: str) -> Any:
    """Of the layouts, only the presets."""
    value = getattr(budget, key)
    return [layout for layout in value if isinstance(layout, str)] if key == "layouts" else value


def overridden(budget: Budget, overrides: str) -> Budget:
    """`overrides` is a JSON object. The tenant's own rules stay, as the page cannot name them. Raises ConfigError."""
    keys = wire.parsed(overrides)
    if not isinstance(keys, dict) or not keys.keys() <= set(KEYS):
        raise ConfigError(f"overrides must be a JSON object with keys among {', '.join(KEYS)}")
    if not all(isinstance(layout, str) for layout in as_list(keys.get("layouts"))):
        raise ConfigError("layouts: only the names of presets can be tried here; put rules in the config")
    try:
        moved = layered([budget, BudgetKeys.model_validate_json(wire.write(keys))])
    except ValidationError as error:
        raise ConfigError(describe(error.errors()[0])) from None
    if "layouts" in keys:
        # Layouts are tried in their order, so those that stay keep theirs.
        kept = [layout for layout in budget.layouts if not isinstance(layout, str) or layout in moved.layouts]
        moved = moved.model_copy(update={"layouts": tuple(dict.fromkeys([*kept, *moved.layouts]))})
    if problem := moved.crowding():
        raise ConfigError(problem)
    return moved

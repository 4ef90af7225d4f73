"""The keys of a budget, and how its layers combine."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from gateway.config.values import AnyCase, Count, Listed, Positive, Section, as_list, existing_file
from gateway.layouts import PRESETS, PinRule, Rule
from gateway.tokens.tokenizers import ENCODINGS, ESTIMATE

AUTO = "auto"
PART_LIMIT_KEYS = ("context_max_tokens", "memory_max_tokens", "context_max_chunks", "history_window_turns")
LIMIT_KEYS = ("input_max_tokens", "response_max_tokens", "context_window", *PART_LIMIT_KEYS)
_CACHED_ROOM = 2000  # tokens; providers cache no prompt of less than about half this


class BudgetKeys(Section):
    """One layer of a budget. A limit that is omitted in every layer, or null, is no limit."""

    input_max_tokens: Positive | None = None
    """The whole budget: prompt, reply reserve and safety margin."""
    response_max_tokens: Positive | None = None
    """Reserved for the reply, which is capped to it."""
    prompt_safety_tokens: Count | None = 200
    """Margin for counting error."""
    context_max_tokens: Count | None = None
    """For hits and the current agent loop, markup included."""
    memory_max_tokens: Count | None = None
    """For the earlier conversation."""
    context_max_chunks: Count | None = None
    """The number of hits."""
    history_window_turns: Count | None = None
    """The number of earlier user and assistant messages. Tool traffic is not counted."""
    runes_per_token: float = Field(default=2, gt=0, allow_inf_nan=False)
    """Characters per token, for `tokenizer: estimate`."""
    mode: Annotated[Literal["enforce", "shadow", "off"], AnyCase] = "enforce"
    """`shadow` reports what would be cut or refused and forwards the original. `off` neither trims nor caps,
    but a request is still read where its spending is recorded."""
    context_window: Positive | None = None
    """The model's own limit on prompt plus cap. Set it under `models`; no later layer can raise it."""
    overflow_recovery: bool | None = None
    """Refit and send once more when the upstream says that a request is too long. On when `input_max_tokens` is set."""
    tokenizer: str = AUTO
    """`auto` (by model name), `o200k_base`, `cl100k_base`, `estimate`, or the path of a `tokenizer.json`."""
    token_scale: float | None = Field(default=None, ge=0.01, le=100)
    """Factor on counts, for a model whose tokenizer is not at hand. By model, or 1 with a named tokenizer."""
    response_field: Annotated[Literal["auto", "max_tokens", "max_completion_tokens"], AnyCase] = "auto"
    """The only cap field that the upstream obeys. The client's value moves to it."""
    reasoning_max_tokens: Count | None = 8192
    """Raises the reply cap, outside the budget, for a request that reasons."""
    layouts: tuple[str | Rule, ...] = ()
    """Preset names, or rules of your own, on top of the default layouts."""
    context_selection: Annotated[Literal["rank", "relevance"], AnyCase] = "rank"
    """`relevance` packs the sentences that match the question."""
    history_selection: Annotated[Literal["recent", "relevance"], AnyCase] = "recent"
    """`relevance` gives part of the room to older exchanges that match the question."""
    history_step: float | None = Field(default=None, ge=0, le=1)
    """Evicts in strides of this share of the room, so that prompt caches keep hitting. 0.32 with one room and else
    0.25, if `memory_max_tokens` (without one, the prompt's limit) is 2,000 or more. Otherwise 0."""
    keep_first_turn: bool = False
    """Pins the user messages before the first answer, where some agents keep their task, and a stub of that answer."""
    keep_instructions: bool | None = None
    """Shrinks an old exchange to its user message and a stub of its answer before dropping it. On, unless
    `history_window_turns` is set or `history_selection` is `relevance`."""
    pin: Annotated[tuple[PinRule, ...], Listed] = ()
    """Rules for results and user messages that outlive their exchange, within a quarter of the room."""
    long_question: Annotated[Literal["refuse", "cut"], AnyCase] = "refuse"
    """Where the pinned text does not fit, `cut` tries every preset, and then cuts the longest user text to both its
    ends and the lines that match them."""
    summary_max_tokens: Positive | None = None
    """The only limit on the prompt of a client's request to summarise its conversation. By default, the prompt's."""

    @field_validator("mode", mode="before")
    @classmethod
    def _yaml_reads_off_as_false(cls, mode: Any) -> Any:
        return "off" if mode is False else mode

    @field_validator("tokenizer", mode="before")
    @classmethod
    def _name_or_path(cls, tokenizer: Any, info: ValidationInfo) -> Any:
        if not isinstance(tokenizer, str | Path):
            return tokenizer
        names = (AUTO, ESTIMATE, *ENCODINGS)
        if (name := str(tokenizer).strip().lower()) in names:
            return name
        return existing_file(tokenizer, info, f"{', '.join(names)} or the path of a tokenizer.json")

    @field_validator("layouts", mode="before")
    @classmethod
    def _known_presets(cls, layouts: Any) -> Any:
        return [
            _preset(layout) if isinstance(layout, str) else Rule.model_validate(layout) for layout in as_list(layouts)
        ]


class Budget(BudgetKeys):
    """A whole budget, as `gateway.fit` takes it."""

    @property
    def reserved(self) -> int:
        """The reply's reserve and the safety margin."""
        return (self.response_max_tokens or 0) + (self.prompt_safety_tokens or 0)

    @property
    def prompt_limit(self) -> int | None:
        totals = [total for total in (self.input_max_tokens, self.context_window) if total]
        return min(totals) - self.reserved if totals else None

    @property
    def prompt_key(self) -> str:
        """The key that sets `prompt_limit`."""
        by_window = self.context_window and self.context_window < (self.input_max_tokens or self.context_window + 1)
        return "context_window" if by_window else "input_max_tokens"

    def stride_share(self, prompt_limit: int | None) -> float:
        if self.history_selection == "relevance":
            return 0
        if self.history_step is not None:
            return self.history_step
        room = prompt_limit if self.memory_max_tokens is None else self.memory_max_tokens
        one_room = self.memory_max_tokens is None and self.context_max_tokens is None
        return (0.32 if one_room else 0.25) if (room or 0) >= _CACHED_ROOM else 0

    @property
    def keeps_instructions(self) -> bool:
        if self.keep_instructions is not None:
            return self.keep_instructions
        return self.history_window_turns is None and self.history_selection != "relevance"

    def for_summary(self) -> Budget:
        """For a request to summarise a conversation, since what that loses is lost for good."""
        if not self.summary_max_tokens and self.prompt_limit is None:  # any caller could else escape the budget
            return self
        keys: dict[str, Any] = dict.fromkeys(PART_LIMIT_KEYS)
        keys |= {"history_step": 0, "history_selection": "recent", "keep_instructions": True}
        if self.summary_max_tokens:
            keys["input_max_tokens"] = self.summary_max_tokens + self.reserved
        return self.model_copy(update=keys)

    @property
    def recovers(self) -> bool:
        wanted = self.input_max_tokens is not None if self.overflow_recovery is None else self.overflow_recovery
        return wanted and self.mode == "enforce"

    @model_validator(mode="after")
    def leaves_room(self) -> Self:
        if (problem := self.crowding()) is not None:
            raise ValueError(problem)
        return self

    def crowding(self) -> str | None:
        if self.prompt_limit is None or self.prompt_limit > 0:
            return None
        return (
            f"{self.prompt_key} ({getattr(self, self.prompt_key)}) leaves no room for a prompt after"
            f" response_max_tokens ({self.response_max_tokens or 0}) and prompt_safety_tokens"
            f" ({self.prompt_safety_tokens or 0}); raise the first or lower the others"
        )


def layered(layers: Iterable[BudgetKeys]) -> Budget:
    """Later layers win, key by key."""
    keys: dict[str, Any] = {}
    windows = []
    for layer in layers:
        keys |= {key: getattr(layer, key) for key in layer.model_fields_set}
        if layer.context_window:
            windows.append(layer.context_window)
    return _NO_BUDGET.model_copy(update=keys | {"context_window": min(windows, default=None)})


def _preset(name: str) -> str:
    if (preset := name.strip().lower()) in PRESETS:
        return preset
    close = difflib.get_close_matches(preset, PRESETS, 1)
    raise ValueError(f"there is no preset {name!r}; write {close[0] if close else 'one of ' + ', '.join(PRESETS)}")


_NO_BUDGET = Budget()

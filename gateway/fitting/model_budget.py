"""What a budget means for one family of models: how to count, and the limits in those counts."""

import functools
import math

from msgspec import Struct
from msgspec.structs import replace

from gateway.allocate import UNLIMITED, Limits
from gateway.apis.base.reader import Meter
from gateway.config.budget import AUTO, Budget
from gateway.config.models import Config
from gateway.layouts import UNNAMED_PRESETS, finder_for, markers_for, presets_finding_more
from gateway.tokens.counter import counter_for
from gateway.tokens.families import UNKNOWN, Family
from gateway.tokens.tokenizers import ENCODINGS, ESTIMATE

_ROUNDING = 1e-9  # 1.15 * 20 is a hair over 23 in floating point


class ModelBudget(Struct, frozen=True):
    meter: Meter
    limits: Limits
    keys: Budget
    prompt_limit: int | None  # in billed tokens
    tokenizer: str  # one of a fixed set, for the metrics

    def billed(self, tokens: int) -> int:
        return math.ceil(tokens * self.meter.scale - _ROUNDING)

    def within_window(self, prompt_limit: int) -> ModelBudget:
        """`prompt_limit` is what the model's window leaves for a prompt, in billed tokens."""
        if self.prompt_limit is not None and self.prompt_limit <= prompt_limit:
            return self
        limits = replace(
            self.limits,
            prompt=_unscaled(prompt_limit, self.meter.scale),
            prompt_key="context_window",
            stride_share=self.keys.stride_share(prompt_limit),
        )
        return replace(self, limits=limits, prompt_limit=prompt_limit)


@functools.lru_cache(maxsize=4096)
def model_budget(budget: Budget, family: Family, for_summary: bool = False) -> ModelBudget:
    if for_summary:
        budget = budget.for_summary()
    by_summary_limit = for_summary and budget.summary_max_tokens and budget.prompt_key == "input_max_tokens"
    automatic = budget.tokenizer == AUTO
    tokenizer = family.encoding if automatic else budget.tokenizer
    scale = budget.token_scale or (family.scale if automatic else 1)
    if tokenizer in ENCODINGS:
        # A name that tells nothing, such as an Azure deployment's, is believed to use the tokenizer set for it.
        exact = tokenizer == family.encoding if family.billing != "bound" else family is UNKNOWN and not automatic
    else:
        exact = tokenizer != ESTIMATE
    counter = counter_for(tokenizer, budget.runes_per_token)
    markers = markers_for(budget.pin)
    meter = Meter(counter, finder_for(budget.layouts), markers, family, scale, automatic, exact and scale == 1)
    limits = Limits(
        prompt=_unscaled(budget.prompt_limit, scale),
        context=_unscaled(budget.context_max_tokens, scale),
        history=_unscaled(budget.memory_max_tokens, scale),
        hits=_unscaled(budget.context_max_chunks, 1),
        turns=_unscaled(budget.history_window_turns, 1),
        stride_share=budget.stride_share(budget.prompt_limit),
        pack_context=budget.context_selection == "relevance",
        recall_history=budget.history_selection == "relevance",
        keep_instructions=budget.keeps_instructions,
        markers=markers,
        prompt_key="summary_max_tokens" if by_summary_limit else budget.prompt_key,
    )
    label = family.name if automatic and family.billing == "bound" else tokenizer
    label = label if automatic or label in (*ENCODINGS, ESTIMATE) else "file"
    return ModelBudget(meter, limits, budget, budget.prompt_limit, label)


def load_tokenizers(config: Config) -> None:
    """So that no request waits for one, and a bad file fails now. Raises ConfigError."""
    layers = [config.chat, *config.models.values()]
    layers += [layer for tenant in config.tenants.values() for layer in (tenant.chat, *tenant.models.values())]
    for layer in layers:
        # Compiling these patterns would take a request longer than its fit may. A refusal searches with the presets.
        presets_finding_more((), layer.layouts)
        if layer.long_question == "cut":
            presets_finding_more((), layer.layouts, UNNAMED_PRESETS)
        if layer is config.chat or "tokenizer" in layer.model_fields_set:
            counter_for(UNKNOWN.encoding if layer.tokenizer == AUTO else layer.tokenizer, layer.runes_per_token)


def _unscaled(limit: int | None, scale: float) -> int:
    return UNLIMITED if limit is None or limit >= UNLIMITED else math.floor(limit / scale + _ROUNDING / 100)

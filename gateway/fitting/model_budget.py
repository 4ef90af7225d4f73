"""What a budget means for one family of models: how to count, and the limits in those counts."""

import functools
import math

from msgspec import Struct

from gateway.allocate.limits import UNLIMITED, Limits
from gateway.apis.base.reader import Meter
from gateway.config.budget import AUTO, Budget
from gateway.config.models import Config
from gateway.layouts import finder_for
from gateway.tokens.counter import counter_for
from gateway.tokens.families import UNKNOWN, Family
from gateway.tokens.tokenizers import ENCODINGS, ESTIMATE

_ROUNDING = 1e-9  # 1.15 * 20 is a hair over 23 in floating point


class Terms(Struct, frozen=True):
    meter: Meter
    limits: Limits
    prompt_limit: int | None  # in billed tokens
    tokenizer: str  # one of a fixed set, for the metrics

    def billed(self, tokens: int) -> int:
        return math.ceil(tokens * self.meter.scale - _ROUNDING)

    def unscaled(self, billed: int | None) -> int:
        return _unscaled(billed, self.meter.scale)


@functools.lru_cache(maxsize=4096)
def terms_of(budget: Budget, family: Family) -> Terms:
    automatic = budget.tokenizer == AUTO
    tokenizer = family.encoding if automatic else budget.tokenizer
    scale = budget.token_scale or (family.scale if automatic else 1)
    if tokenizer in ENCODINGS:
        # A name that tells nothing, such as an Azure deployment's, is believed to use the tokenizer set for it.
        exact = tokenizer == family.encoding if family.billing != "bound" else family is UNKNOWN and not automatic
    else:
        exact = tokenizer != ESTIMATE
    counter = counter_for(tokenizer, budget.runes_per_token)
    meter = Meter(counter, finder_for(budget.layouts), family, scale, automatic, exact and scale == 1)
    limits = Limits(
        prompt=_unscaled(budget.prompt_limit, scale),
        context=_unscaled(budget.context_max_tokens, scale),
        memory=_unscaled(budget.memory_max_tokens, scale),
        chunks=_unscaled(budget.context_max_chunks, 1),
        window=_unscaled(budget.history_window_turns, 1),
        step=budget.step,
        pack_context=budget.context_selection == "relevance",
        recall_history=budget.history_selection == "relevance",
        prompt_key=budget.prompt_key,
    )
    label = family.name if automatic and family.billing == "bound" else tokenizer
    return Terms(meter, limits, budget.prompt_limit, label if automatic or label in (*ENCODINGS, ESTIMATE) else "file")


def load_tokenizers(config: Config) -> None:
    """So that no request waits for one, and a bad file fails now. Raises ConfigError."""
    layers = [config.chat, *config.models.values()]
    layers += [layer for tenant in config.tenants.values() for layer in (tenant.chat, *tenant.models.values())]
    for layer in layers:
        if layer is config.chat or "tokenizer" in layer.model_fields_set:
            counter_for(UNKNOWN.encoding if layer.tokenizer == AUTO else layer.tokenizer, layer.runes_per_token)


def _unscaled(limit: int | None, scale: float) -> int:
    return UNLIMITED if limit is None or limit >= UNLIMITED else math.floor(limit / scale + _ROUNDING / 100)

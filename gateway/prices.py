"""What a model costs: by the config's `prices`, and else by the list that genai-prices maintains."""

import functools
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct
lazy from genai_prices.data import providers  # a tenth of a second
lazy from genai_prices.types import ModelInfo, ModelPrice, Provider, TieredPrices

from gateway.apis.base.api import Usage
from gateway.config.models import PriceConfig
from gateway.config.values import model_pattern

OTHER = "other"  # the label of every model that has no price

_LONGEST_NAME = 256  # characters that are matched
_REMEMBERED = 2048


class Rates(Struct, frozen=True):
    """US dollars for a million tokens, and for a thousand searches or requests."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    searches: float = 0
    requests: float = 0


class Price(Struct, frozen=True):
    label: str = OTHER  # from a bounded set: a pattern of `prices`, or a name in the list
    tiers: tuple[tuple[int, Rates], ...] = ()  # rates for a prompt of more than so many tokens, the highest first

    @property
    def is_known(self) -> bool:
        return bool(self.tiers)

    def rates(self, prompt_tokens: int) -> Rates:
        """A long prompt moves the whole request into a dearer tier."""
        for above, rates in self.tiers:
            if prompt_tokens > above:
                return rates
        return _FREE

    def cost(self, usage: Usage) -> float:
        """In US dollars."""
        rates = self.rates(usage.prompt)
        return (
            max(usage.prompt - usage.cached - usage.cache_write, 0) * rates.input
            + usage.cached * rates.cache_read
            + max(usage.cache_write - usage.cache_write_1h, 0) * rates.cache_write
            + usage.cache_write_1h * rates.cache_write_1h
            + usage.completion * rates.output
            + (usage.searches * rates.searches + rates.requests) * 1000
        ) / 1e6


_FREE = Rates(0, 0, 0, 0, 0)
UNPRICED = Price()


class Prices:
    def __init__(self, configured: Mapping[str, PriceConfig]) -> None:
        self._configured = [
            (model_pattern(pattern), Price(pattern, ((-1, _configured_rates(price)),)))
            for pattern, price in configured.items()
        ]
        self._remembered = functools.lru_cache(_REMEMBERED)(self._look_up)

    def of(self, model: str | None, url: str = "", service_tier: str = "", when: float | None = None) -> Price:
        """`url` is the upstream's, since hosts sell one model at different prices. `when` is now by default."""
        if not model:
            return UNPRICED
        # Some prices change with the date or the time of day.
        minute = int(time.time() if when is None else when) // 60
        return self._remembered(model[:_LONGEST_NAME], url, service_tier[:_LONGEST_NAME], minute)

    def _look_up(self, model: str, url: str, service_tier: str, minute: int) -> Price:
        for pattern, price in self._configured:
            if pattern.match(model):
                return price
        if not (listed := _listed(model, url)):
            return UNPRICED
        context = {"service_tier": service_tier, "speed": service_tier}  # Anthropic's word for it
        tiers = _listed_tiers(listed.get_prices(datetime.fromtimestamp(minute * 60, UTC), context))
        return Price(listed.id, tiers) if tiers else UNPRICED


def dearest(prices: Sequence[Price], usage: Usage) -> Price:
    return prices[0] if len(prices) == 1 else max(prices, key=lambda price: price.cost(usage))


def known_window(model: str | None) -> int | None:
    """The context window that the list gives for the model as its maker serves it."""
    listed = _listed(model[:_LONGEST_NAME], "") if model else None
    return listed.context_window if listed else None


def load_list() -> None:
    """Before a server is ready. Inside a request, the import would use up the time that its fit may take."""
    len(providers)


@functools.lru_cache(_REMEMBERED)
def _listed(model: str, url: str) -> ModelInfo | None:
    """The package's own look-up would remember every name that a client makes up."""
    found = (seller.find_model(name, all_providers=providers) for seller, name in _sellers(model.lower(), url))
    return next(filter(None, found), None)


def _sellers(model: str, url: str) -> Iterator[tuple[Provider, str]]:
    """Who may have listed the model, and under what name: the upstream, a router's prefix, or the model's maker."""
    prefix, _, bare = model.partition("/")
    yield from ((seller, model) for seller in providers if url and re.match(seller.api_pattern, url))
    if bare:
        yield from ((seller, bare) for seller in providers if seller.id == prefix)
    for name in dict.fromkeys((model, model.rpartition("/")[2])):
        yield from ((seller, name) for seller in providers if seller.model_match and seller.model_match.is_match(name))


def _listed_tiers(price: ModelPrice) -> tuple[tuple[int, Rates], ...]:
    """Empty for a model that is not sold by the token. One that is listed with no price at all is free."""
    listed = {key: value for key, value in vars(price).items() if value is not None}
    if listed and "input_mtok" not in listed:
        return ()
    starts = {tier.start for value in listed.values() if isinstance(value, TieredPrices) for tier in value.tiers}
    return tuple((above, _listed_rates(listed, above)) for above in sorted({-1, *starts}, reverse=True))


def _listed_rates(listed: Mapping[str, Any], above: int) -> Rates:
    def rate(key: str, default: float = 0) -> float:
        value = listed.get(key, default)
        if isinstance(value, TieredPrices):
            value = [value.base, *(tier.price for tier in value.tiers if tier.start <= above)][-1]
        return float(value)

    fresh = rate("input_mtok")
    written = rate("cache_write_mtok", fresh)
    cache = rate("cache_read_mtok", fresh), written, rate("cache_write_1h_mtok", written)
    return Rates(fresh, rate("output_mtok"), *cache, rate("web_searches_kcount"), rate("requests_kcount"))


def _configured_rates(price: PriceConfig) -> Rates:
    read, written = (price.input if rate is None else rate for rate in (price.cache_read, price.cache_write))
    return Rates(
        price.input, price.output, read, written, written if price.cache_write_1h is None else price.cache_write_1h
    )

"""Chooses, for each tenant, a budget that refuses none of its logged requests and trims about a twentieth."""

import bisect
import functools
import math
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from gateway.cli.replay.replayer import Replay, Source, replay
from gateway.cli.replay.totals import Totals
from gateway.config.budget import PART_LIMIT_KEYS, Budget, BudgetKeys
from gateway.config.layers import Budgets
from gateway.config.models import DEFAULT, Config, TenantConfig

type Keys = dict[str, float | None]

_TRIMMED_SHARE = 0.05
_ROUNDING_KEEPS = 0.8  # a round number must still trim this much of that share
_HEADROOM = 1.1  # over the most that could not be cut, as the next such request may be a little longer
_ATTEMPTS = 4
_LONGER_STRIDES = (0.5, 0.65)
_ROOMS = ("context_max_tokens", "memory_max_tokens")
_LIMITS = ("input_max_tokens", *PART_LIMIT_KEYS)
_RESERVES = ("response_max_tokens", "prompt_safety_tokens")


class Suggestion(Struct, frozen=True):
    keys: dict[str, Keys]  # by tenant
    replay: Replay  # under them
    suits_top_level: bool  # whether the top-level `chat` would have the same effect as the tenant's


def suggest(source: Source, config: Config) -> Suggestion:
    """The config's other keys, such as its layouts and its reply reserve, stay as they are."""
    measured = replay(source, config, _unlimited, priced=False).tenants
    uncuttable = {name: max(totals.sizes["pinned"]) for name, totals in measured.items()}
    for _ in range(_ATTEMPTS):
        keys = {
            name: _keys(totals, uncuttable[name], Budgets(config, name if name in config.tenants else DEFAULT))
            for name, totals in measured.items()
        }
        # Only a real fit shows all that cannot be cut, such as the stubs of the newest results.
        tried = replay(source, _with_keys(config, keys), _enforced, quiet=True)
        needed = {name: max(totals.largest_refused, uncuttable[name]) for name, totals in tried.tenants.items()}
        if needed == uncuttable or not tried.totals.outcomes["refused"]:
            break
        uncuttable = needed
    for stride in _LONGER_STRIDES:
        # A trim breaks the prompt cache, so a longer stride, with fewer trims, may make it pay.
        if not (dearer := [name for name, totals in tried.tenants.items() if totals.costs_more]):
            break
        longer = keys | {name: keys[name] | {"history_step": stride} for name in dearer}
        retried = replay(source, _with_keys(config, longer), _enforced, quiet=True)
        if retried.totals.bills[1].usd >= tried.totals.bills[1].usd:
            break
        keys, tried = longer, retried
    own = config.tenants.get(DEFAULT) or TenantConfig()
    return Suggestion(keys, tried, list(keys) == [DEFAULT] and not (config.models or own.chat.model_fields_set))


def _keys(totals: Totals, uncuttable: int, budgets: Budgets) -> Keys:
    sizes, base = totals.sizes, budgets.base
    wanted = round(totals.requests * _TRIMMED_SHARE)
    reserved = max(budget.reserved for budget in (base, *(each for _, each in budgets.by_pattern())))
    usual = _limit_above([size + reserved for size in sizes["before"]], wanted)
    least = _rounded_up(math.ceil(uncuttable * _HEADROOM) + reserved, digits=2)
    keys: Keys = {"input_max_tokens": max(usual, least)}
    trimmed = sum([size + reserved > max(usual, least) for size in sizes["before"]])
    if trimmed < wanted / 2 and least > usual:
        # A rare long question holds the total up, so the context and the history get a limit of their own.
        larger = [size for size in map(max, sizes["context"], sizes["history"]) if size]
        if wanted := min(wanted, len(larger) // 2):
            keys |= dict.fromkeys(_ROOMS, _limit_above(larger, wanted))
    keys |= {key: getattr(base, key) for key in _RESERVES if key in base.model_fields_set}
    return keys | {key: None for key in _LIMITS if key not in keys and getattr(base, key) is not None}


def _limit_above(sizes: Iterable[int], wanted: int) -> int:
    """The roundest number that about `wanted` of the sizes are over."""
    ordered = sorted(sizes)
    exact = ordered[-wanted - 1]

    def over(limit: int) -> int:
        return len(ordered) - bisect.bisect_right(ordered, limit)

    rounded = (_rounded_up(exact, digits) for digits in range(2, len(str(exact))))
    return next((limit for limit in rounded if over(limit) >= over(exact) * _ROUNDING_KEEPS), exact)


def _rounded_up(number: int, digits: int) -> int:
    unit: int = 10 ** max(len(str(number)) - digits, 0)
    return -(-number // unit) * unit


def _with_keys(config: Config, keys: dict[str, Keys]) -> Config:
    """The config with these keys in each tenant's `chat`."""
    tenants = dict(config.tenants)
    for name, its_keys in keys.items():
        tenant = tenants.get(name) or tenants.get(DEFAULT) or TenantConfig()
        chat: BudgetKeys = tenant.chat.model_copy(update=its_keys)
        tenants[name] = tenant.model_copy(update={"chat": chat})
    return config.model_copy(update={"tenants": tenants})


@functools.lru_cache(maxsize=1024)
def _unlimited(budget: Budget) -> Budget:
    lifted: dict[str, Any] = dict.fromkeys((*_LIMITS, "summary_max_tokens", "context_window"))
    return budget.model_copy(update=lifted | {"mode": "enforce"})


@functools.lru_cache(maxsize=1024)
def _enforced(budget: Budget) -> Budget:
    return budget.model_copy(update={"mode": "enforce"})

"""`gateway check`"""

import argparse
import os
from collections.abc import Iterator
from typing import Any

from gateway.cli import printable
from gateway.config.budget import LIMIT_KEYS, Budget
from gateway.config.layers import Budgets, all_budgets
from gateway.config.loading import load_config
from gateway.config.models import DEFAULT, Config, TenantConfig
from gateway.fitting.model_budget import load_tokenizers

_UNLIMITED_IF_NULL = {*LIMIT_KEYS, "reasoning_max_tokens", "prompt limit"}


def run(options: argparse.Namespace) -> None:
    config = load_config(options.file)
    load_tokenizers(config)
    print(f"{printable(options.file)} is valid.")
    by_tenant = all_budgets(config)
    for name, budgets in by_tenant.items():
        tenant = config.tenants.get(name) or TenantConfig()
        print(f"\ntenant {printable(name)}, upstream {printable(_upstreams(tenant))}")
        base = _settings(budgets.base)
        allowed = tenant.model_dump(mode="json", include={"allowed_models"}, exclude_none=True)
        _show(base | tenant.quota.model_dump(exclude_none=True) | allowed, "  ")
        for pattern, budget in budgets.by_pattern():
            print(f"  models {printable(pattern)}")
            own = _settings(budget)
            _show(
                {key: own.get(key, getattr(budget, key, None)) for key in base | own if own.get(key) != base.get(key)},
                "    ",
            )
    if not config.serves_unknown_callers:
        print("\nAn unknown caller gets 401.")
    if config.usage_file:
        print(f"\nSpending is kept in {printable(str(config.usage_file))}.")
    for note in (*_crowded_pairs(by_tenant), *_notes(config)):
        print(f"\nnote: {note}")


def _upstreams(tenant: TenantConfig) -> str:
    by_api = tenant.upstreams
    return ", ".join([by_api.pop(DEFAULT), *(f"{name} for {api}" for api, name in by_api.items())])


def _settings(budget: Budget) -> dict[str, Any]:
    """The keys that are set, and what follows from them."""
    derived = {
        "history_step": budget.stride_share(budget.prompt_limit),
        "overflow_recovery": budget.recovers,
        "prompt limit": budget.prompt_limit,
    }
    always = {"input_max_tokens", "prompt_safety_tokens"}
    shown = {key for key in budget.model_fields_set if getattr(budget, key) is not None} | always
    return budget.model_dump(mode="json", include=shown, exclude_unset=False) | derived


def _show(settings: dict[str, Any], indent: str) -> None:
    for key, value in settings.items():
        if isinstance(value, list):
            value = ", ".join(layout if isinstance(layout, str) else "(a rule)" for layout in value) or "none"
        elif value is None:
            value = "no limit" if key in _UNLIMITED_IF_NULL else "not set"
        text = str(value).lower() if isinstance(value, bool) else str(value)
        print(f"{indent + key:<26} {printable(text)}")


def _crowded_pairs(by_tenant: dict[str, Budgets]) -> Iterator[str]:
    """No error, since there may be no model that matches both patterns."""
    for name, budgets in by_tenant.items():
        for shared, own, budget in budgets.by_pair():
            if problem := budget.crowding():
                yield printable(
                    f"for a model that matches both `{shared}` and `{own}` of the tenant {name}, {problem}."
                )


def _notes(config: Config) -> list[str]:
    """What would stop `serve` here, though it may be right where the file is deployed."""
    variables = {f"upstreams.{name}.api_key_env": each.api_key_env for name, each in config.upstreams.items()}
    variables["server.quota_store_password_env"] = config.server.quota_store_password_env
    unset = [key for key, name in variables.items() if name and not os.environ.get(name)]  # a name may be a secret
    notes = [f"`serve` needs the environment variable that {printable(key)} names." for key in unset]
    if config.server.quota_store and config.server.usage_file:
        notes.append("spending is kept in server.quota_store, so server.usage_file is not used.")
    return notes if config.upstreams else [*notes, "the file names no upstream, so `serve` needs --upstream."]

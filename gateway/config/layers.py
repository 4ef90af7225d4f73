"""Finds a request's budget: `chat`, then `models`, then the tenant's `chat`, then the tenant's `models`."""

import re
from collections.abc import Iterator
from itertools import product

from msgspec import Struct

from gateway.config.budget import Budget, BudgetKeys, layered
from gateway.config.models import DEFAULT, ByModel, Config, TenantConfig
from gateway.config.values import model_pattern
from gateway.errors import ConfigError

_LONGEST_MODEL = 512  # characters that are matched


class Layer(Struct, frozen=True):
    path: tuple[str, ...]  # of its section in the config file
    keys: BudgetKeys


class Budgets:
    """One tenant's budget for each model."""

    def __init__(self, config: Config, name: str) -> None:
        if name != DEFAULT and name not in config.tenants:
            known = ", ".join(tenant_names(config)[:20])
            raise ConfigError(f"there is no tenant `{name}`; the config has {known}")
        tenant = config.tenants.get(name) or TenantConfig()
        # Only its own layers, as it is sent to a worker process with each large request.
        self._paths = (), ("tenants", name)
        self._chats = config.chat, tenant.chat
        self._models = config.models, tenant.models
        self._patterns = _compiled(config.models), _compiled(tenant.models)
        self._resolved: dict[tuple[str | None, ...], Budget] = {}
        self.base = self._resolve(None, None)
        self.vary = bool(config.models or tenant.models)

    def __getstate__(self) -> dict[str, object]:
        """It is pickled in a thread, while the event loop may add to what is resolved."""
        return self.__dict__ | {"_resolved": {}}

    def for_model(self, model: str | None) -> Budget:
        if not self.vary or model is None:
            return self.base
        return self._resolve(*self._matching(model))

    def layers(self, model: str | None) -> list[Layer]:
        """Those that make the model's budget, of which later ones win."""
        return self._layers(None, None) if model is None else self._layers(*self._matching(model))

    def by_pattern(self) -> Iterator[tuple[str, Budget]]:
        """The budget of a model that is named like each pattern."""
        for pattern in {**self._models[0], **self._models[1]}:
            yield pattern, self.for_model(pattern)

    def by_pair(self) -> Iterator[tuple[str, str, Budget]]:
        """The budget of a model that matches both a top-level pattern and one of the tenant's."""
        for shared, own in product(*self._models):
            if _may_overlap(shared, own):
                yield shared, own, self._resolve(shared, own)

    def _resolve(self, *patterns: str | None) -> Budget:
        if (budget := self._resolved.get(patterns)) is None:
            budget = self._resolved[patterns] = layered(layer.keys for layer in self._layers(*patterns))
        return budget

    def _matching(self, model: str) -> list[str | None]:
        model = model[:_LONGEST_MODEL]
        return [next((text for text, p in some if p.match(model)), None) for some in self._patterns]

    def _layers(self, *patterns: str | None) -> list[Layer]:
        layers = []
        for path, chat, models, pattern in zip(self._paths, self._chats, self._models, patterns, strict=True):
            layers.append(Layer((*path, "chat"), chat))
            if pattern is not None:
                layers.append(Layer((*path, "models", pattern), models[pattern]))
        return layers


def tenant_names(config: Config) -> list[str]:
    return list({DEFAULT: None, **config.tenants})


def all_budgets(config: Config) -> dict[str, Budgets]:
    """Raises ConfigError for a budget that leaves no room for a prompt."""
    budgets = {name: Budgets(config, name) for name in tenant_names(config)}
    for name, own in budgets.items():
        for pattern, budget in [(None, own.base), *own.by_pattern()]:
            if problem := budget.crowding():
                where = "chat" if pattern is None else f"models.{pattern}"
                raise ConfigError(f"{where}{f' of the tenant {name}' * (name in config.tenants)}: {problem}")
    return budgets


def _compiled(overrides: ByModel) -> list[tuple[str, re.Pattern[str]]]:
    return [(pattern, model_pattern(pattern)) for pattern in overrides]


def _may_overlap(*patterns: str) -> bool:
    """False where their literal beginnings or endings show that no name matches both."""
    one, other = (re.split(r"[*?]|\[.*\]", pattern.lower()) for pattern in patterns)
    ends = (one[0], other[0]), (one[-1][::-1], other[-1][::-1])
    return all(first.startswith(second) or second.startswith(first) for first, second in ends)

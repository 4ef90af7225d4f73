"""Tries a tenant's budget on a request that came from a file or a form."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from gateway.apis import APIS, api_resembling
from gateway.apis.base.api import Api
from gateway.config.budget import Budget
from gateway.config.layers import Budgets
from gateway.errors import ConfigError
from gateway.fitting.fitter import fit_or_refuse
from gateway.fitting.report import Report
from gateway.wire import Json


class Trial(Struct, frozen=True):
    body: Json
    api: Api
    api_is_guess: bool
    model: str | None
    likely_model: str | None  # which tells the family
    budget: Budget
    report: Report

    def under(self, budget: Budget) -> Trial:
        return replace(self, budget=budget, report=fit_or_refuse(self.body, budget, self.api, self.likely_model).report)


def try_budget(
    body: Json,
    budgets: Budgets,
    api: Api | None,
    path: str = "",
    adjust: Callable[[Budget], Budget] | None = None,
    model: str | None = None,
) -> Trial:
    """Without an API, the request's shape tells it. `model` outranks the request's own. Raises BadRequest."""
    read_as = api or api_resembling(body)
    is_guess = api is None and not read_as.resembles(body)
    likely_model = model or read_as.likely_model(body, read_as.model(body, path))
    model = model or read_as.model(body, path)
    budget = adjust(budgets.for_model(model)) if adjust else budgets.for_model(model)
    report = fit_or_refuse(body, budget, read_as, likely_model).report
    return Trial(body, read_as, is_guess, model, likely_model, budget, report)


def api_named(name: str | None) -> Api | None:
    if name and name not in APIS:
        raise ConfigError(f"there is no API `{name}`; write one of {', '.join(APIS)}")
    return APIS[name] if name else None

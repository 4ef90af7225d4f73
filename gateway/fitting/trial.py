"""Tries a tenant's budget on a request that came from a file or a form."""

from collections.abc import Callable

from msgspec import Struct

from gateway.apis import APIS, api_resembling
from gateway.apis.base.api import Api
from gateway.config.budget import Budget
from gateway.config.layers import Budgets
from gateway.errors import ConfigError
from gateway.fitting.fitter import fit_or_refuse
from gateway.fitting.report import Report
from gateway.wire import Json


class Trial(Struct, frozen=True):
    api: Api
    budget: Budget
    report: Report


def try_budget(
    body: Json, budgets: Budgets, api: Api | None, path: str = "", adjust: Callable[[Budget], Budget] | None = None
) -> Trial:
    """Without an API, the request's shape tells it. Raises BadRequest."""
    api = api or api_resembling(body)
    model = api.model(body, path)
    budget = adjust(budgets.for_model(model)) if adjust else budgets.for_model(model)
    return Trial(api, budget, fit_or_refuse(body, budget, api, model).report)


def api_named(name: str | None) -> Api | None:
    if name and name not in APIS:
        raise ConfigError(f"there is no API `{name}`; write one of {', '.join(APIS)}")
    return APIS[name] if name else None

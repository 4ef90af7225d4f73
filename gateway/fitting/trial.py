"""Tries a tenant's budget on a request that came from a file or a form, and so has no route to tell its API."""

from collections.abc import Callable

from msgspec import Struct

from gateway.apis import DEFAULT, DIALECTS
from gateway.apis.base.api import Dialect
from gateway.config.budget import Budget
from gateway.config.layers import Budgets
from gateway.errors import ConfigError
from gateway.fitting.fitter import attempt
from gateway.fitting.report import Report
from gateway.wire import Json


class Trial(Struct):
    dialect: Dialect
    budget: Budget
    report: Report


def try_budget(
    body: Json, budgets: Budgets, dialect: Dialect | None, adjust: Callable[[Budget], Budget] = lambda budget: budget
) -> Trial:
    """Without a dialect, the request's shape tells it. Raises BadRequest."""
    dialect = dialect or next((each for each in DIALECTS.values() if each.resembles(body)), DEFAULT)
    budget = adjust(budgets.for_model(body.get("model")))
    return Trial(dialect, budget, attempt(body, budget, dialect).report)


def dialect_named(api: str | None) -> Dialect | None:
    if api and api not in DIALECTS:
        raise ConfigError(f"there is no API `{api}`; write one of {', '.join(DIALECTS)}")
    return DIALECTS[api] if api else None

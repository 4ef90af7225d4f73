"""Reads logs of requests: `files` splits a file into records, and `records` finds the request in each."""

from collections.abc import Callable

from gateway.apis import api_resembling
from gateway.apis.base.api import Api
from gateway.cli.logs.files import records_of
from gateway.cli.logs.records import request_in
from gateway.cli.logs.request import LoggedRequest
from gateway.config.budget import Budget
from gateway.config.layers import Budgets
from gateway.config.models import DEFAULT, Config
from gateway.errors import BadRequest, ConfigError
from gateway.fitting.trial import Trial, try_budget

__all__ = ["LoggedRequest", "budget_owner", "find_request", "records_of", "request_in", "try_logged"]


def budget_owner(request: LoggedRequest, config: Config, named: str | None) -> str:
    """The tenant whose budget applies: the one that a flag named, or else the request's own if the config has it."""
    return named or (request.tenant if request.tenant in config.tenants else DEFAULT)


def try_logged(
    request: LoggedRequest,
    budgets: Budgets,
    api: Api | None,
    model: str | None,
    adjust: Callable[[Budget], Budget] | None = None,
) -> Trial:
    """`api` and `model` come from flags, and outrank what the log says. Raises BadRequest."""
    api = api or request.api
    if request.model and not (model or (api or api_resembling(request.body)).model(request.body, request.path)):
        model = request.model
    return try_budget(request.body, budgets, api, request.path, adjust, model)


def find_request(name: str, request_id: str, max_bytes: int) -> LoggedRequest:
    """The request of a capture that has this id. Raises ConfigError or BadRequest."""
    request_id = request_id.strip().lower()
    sign = f'"{request_id}"'.encode(errors="replace")
    for place, record in records_of(name, max_bytes):
        if record and sign in record:
            try:
                request = request_in(record)
            except BadRequest as error:
                raise BadRequest(f"{place}: {error}") from None
            if request and request.id == request_id:
                return request
    raise ConfigError(
        f"{name} holds no request with the id {request_id}; it may be in another tenant's or replica's capture,"
        " or have been left out by `share` or `max_bytes`"
    )

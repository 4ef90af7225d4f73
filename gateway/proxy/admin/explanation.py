"""All that the explain page shows of one request. It may run in a worker process, so it touches nothing else."""

import contextlib
import functools
import re

import msgspec
from msgspec import Struct

from gateway import wire
from gateway.config.layers import Budgets
from gateway.errors import ConfigError, GatewayError, Rejection
from gateway.explaining.conversation import conversation
from gateway.explaining.folding import folded
from gateway.explaining.remedies import remedies
from gateway.explaining.settings import as_yaml, deciding
from gateway.explaining.wording import Note, notes
from gateway.fitting.trial import api_named, try_budget
from gateway.proxy.accounts.order import order_of
from gateway.proxy.admin.overrides import KEYS, overridden, shown_value
from gateway.wire import Json, text_or_none

_NOT_ALLOWED = Note(
    "refusal", "This model or a fallback is not among the tenant's `allowed_models`, so the request would get 403."
)


class PageRequest(Struct, frozen=True):
    tenant: str
    budgets: Budgets
    has_section: bool  # under `tenants`, which the default tenant need not have
    allowed_models: tuple[re.Pattern[str], ...] | None
    api: str | None
    model: str | None  # in place of the request's own
    overrides: str


def explanation(question: PageRequest, data: bytes) -> tuple[int, bytes]:
    """The status and the answer, which has the fields of a dry run and more."""
    model = question.model
    try:
        body = wire.read_request(data)
        model = model or text_or_none(body.get("model"))
        adjust = functools.partial(overridden, overrides=question.overrides)
        trial = try_budget(body, question.budgets, api_named(question.api), adjust=adjust, model=question.model)
    except GatewayError as error:
        return failure(question, model, error)
    found = remedies(trial)
    allowed = question.allowed_models
    is_allowed = allowed is None or order_of(body, trial.api, trial.model).is_among(allowed)
    told = {
        "model_is_allowed": is_allowed,
        "api": trial.api.name,
        "api_is_guess": trial.api_is_guess,
        "model": trial.model,
        "mode": trial.budget.mode,
        "asked_cap": trial.api.cap.clients_cap(body),
        "notes": [*([] if is_allowed else [_NOT_ALLOWED]), *notes(trial, found)],
        "to_keep_all": found.to_keep_all,
        "conversation": folded(conversation(trial, found.keys)),
    }
    report = trial.report.as_dict(question.tenant)
    report["request"] = indented(report["request"])
    return 200, wire.write(report | msgspec.to_builtins(told) | _budget(question, trial.model))


def failure(question: PageRequest, model: str | None, error: GatewayError | Rejection) -> tuple[int, bytes]:
    """With the budget, so that the controls follow the tenant whatever is wrong with the request."""
    status = error.status if isinstance(error, Rejection) else 400
    return status, wire.write({"error": str(error), **_budget(question, model)})


def indented(request: Json) -> str:
    # msgspec refuses a lone surrogate's escape, so that passes in disguise, behind a byte that UTF-8 never has.
    escape, disguise = b"\\ud", b"\\n\xff"
    return msgspec.json.format(wire.write(request).replace(escape, disguise)).replace(disguise, escape).decode()


def _budget(question: PageRequest, model: str | None) -> Json:
    layers = question.budgets.layers(model)
    tried = configured = question.budgets.for_model(model)
    with contextlib.suppress(ConfigError):
        tried = overridden(configured, question.overrides)
    changed = [key for key in KEYS if getattr(tried, key) != getattr(configured, key)]
    in_place = as_yaml(tried, changed, layers)
    for_tenant = as_yaml(tried, changed, [layer for layer in layers if layer.path[0] == "tenants"])
    return {
        "settings": {key: shown_value(tried, key) for key in KEYS},
        "configured": {key: shown_value(configured, key) for key in KEYS},
        "layers": {key: layer.path if (layer := deciding(layers, key)) else None for key in KEYS},
        "yaml": in_place,
        "tenant_yaml": for_tenant if question.has_section and for_tenant != in_place else None,
    }

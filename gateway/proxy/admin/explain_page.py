"""The explain page's files and its two endpoints. It sees only what is pasted into it, and keeps none of that."""

import functools
from importlib import resources

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from gateway import wire
from gateway.apis import APIS
from gateway.apis.base.api import Api
from gateway.config.budget import Budget, BudgetKeys, layered
from gateway.config.layers import Budgets
from gateway.config.loading import describe
from gateway.config.values import as_list
from gateway.errors import ConfigError, GatewayError, Rejection
from gateway.fitting.trial import api_named, try_budget
from gateway.layouts import PRESETS
from gateway.proxy.http.body import BodyLease, read_body
from gateway.proxy.service import Service
from gateway.samples import SAMPLES
from gateway.wire import Json

# The budget keys that the page may move. A tokenizer's path or a rule's regex is never among them.
_KEYS = (
    "input_max_tokens",
    "response_max_tokens",
    "prompt_safety_tokens",
    "context_max_tokens",
    "memory_max_tokens",
    "context_max_chunks",
    "history_window_turns",
    "context_selection",
    "history_selection",
    "layouts",
)

_PAGE = "/explain"  # shares memory and workers as a tenant does, under a name that none can have
_FILES = {
    "/": ("index.html", "text/html"),
    "/explain/page.css": ("page.css", "text/css"),
    "/explain/page.js": ("page.js", "text/javascript"),
    "/explain/controls.js": ("controls.js", "text/javascript"),
    "/explain/result.js": ("result.js", "text/javascript"),
    "/explain/dom.js": ("dom.js", "text/javascript"),
    "/explain/icon.svg": ("icon.svg", "image/svg+xml"),
}
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class _Overrides:
    def __init__(self, text: str) -> None:
        """`text` is a JSON object. Raises ConfigError."""
        keys = wire.parsed(text)
        if not isinstance(keys, dict) or not keys.keys() <= set(_KEYS):
            raise ConfigError(f"overrides must be a JSON object with keys among {', '.join(_KEYS)}")
        if not all(isinstance(layout, str) for layout in as_list(keys.get("layouts"))):
            raise ConfigError("layouts: only the names of presets can be tried here; put rules in the config")
        try:
            self._layer = BudgetKeys.model_validate(keys)
        except ValidationError as error:
            raise ConfigError(describe(error.errors()[0])) from None

    def onto(self, budget: Budget) -> Budget:
        """The tenant's own rules stay, as the page cannot name them. Raises ConfigError."""
        moved = layered([budget, self._layer])
        if "layouts" in self._layer.model_fields_set:
            rules = [layout for layout in budget.layouts if not isinstance(layout, str)]
            moved = moved.model_copy(update={"layouts": (*rules, *dict.fromkeys(moved.layouts))})
        if problem := moved.crowding():
            raise ConfigError(problem)
        return moved


def _settings_of(budget: Budget) -> Json:
    presets = [layout for layout in budget.layouts if isinstance(layout, str)]
    return {key: getattr(budget, key) for key in _KEYS} | {"layouts": presets}


def page_routes(service: Service) -> list[web.AbstractRouteDef]:
    async def choices(request: web.Request) -> web.Response:
        samples = [{"title": each.title, "text": _indented(each.request)} for each in SAMPLES.values()]
        tenants = list(service.snapshot.tenants)
        offered = {"tenants": tenants, "apis": list(APIS), "presets": list(PRESETS), "samples": samples}
        return _response(wire.write(offered))

    async def explain(request: web.Request) -> web.Response:
        try:
            return _response(await _explain(service, request))
        except (GatewayError, Rejection) as error:
            status = error.status if isinstance(error, Rejection) else 400
            return _response(wire.write({"error": str(error)}), status=status)

    files = [web.get(path, _file(*file)) for path, file in _FILES.items()]
    return [*files, web.get("/explain/choices", choices), web.post("/explain", explain)]


async def _explain(service: Service, request: web.Request) -> bytes:
    """The body is the pasted text itself, so that no browser rounds its numbers. The settings are in the query."""
    snapshot, query = service.snapshot, request.query
    if request.content_type != "application/json":  # which a page from another site cannot send
        raise Rejection(415, "unsupported_type", "Content-Type must be application/json.")
    if not (tenant := snapshot.tenants.get(query.get("tenant", ""))):
        raise Rejection(400, "unknown_tenant", "The config has no such tenant; reload the page.")
    api, overrides = api_named(query.get("api")), _Overrides(query.get("overrides", "{}"))
    with BodyLease(service.capacity.bodies, _PAGE) as lease:
        body = await read_body(request, lease, snapshot.server.max_body_bytes)
        arguments = body.plain, tenant.name, tenant.budgets, api, overrides
        return await service.workers.run(_PAGE, len(body.plain), functools.partial(_explanation, *arguments))


def _explanation(data: bytes, tenant: str, budgets: Budgets, api: Api | None, overrides: _Overrides) -> bytes:
    trial = try_budget(wire.read_request(data), budgets, api, adjust=overrides.onto)
    report = trial.report.as_dict(tenant)
    report["request"] = _indented(report["request"])
    about = {"api": trial.api.name, "mode": trial.budget.mode, "settings": _settings_of(trial.budget)}
    return wire.write(report | about)


def _indented(request: Json) -> str:
    # msgspec refuses a lone surrogate's escape, so that passes in disguise, behind a byte that UTF-8 never has.
    escape, disguise = b"\\ud", b"\\n\xff"
    return msgspec.json.format(wire.write(request).replace(escape, disguise)).replace(disguise, escape).decode()


def _file(name: str, content_type: str) -> Handler:
    data = (resources.files("gateway.proxy.admin") / "page" / name).read_bytes()

    async def send(request: web.Request) -> web.Response:
        return _response(data, content_type)

    return send


def _response(data: bytes, content_type: str = "application/json", status: int = 200) -> web.Response:
    return web.Response(body=data, status=status, content_type=content_type, charset="utf-8", headers=_HEADERS)

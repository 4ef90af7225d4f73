"""The explain page's files and its two endpoints. It sees only what is pasted into it, and keeps none of that."""

import asyncio
from importlib import resources

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from gateway import wire
from gateway.apis import DIALECTS
from gateway.apis.base.api import Dialect
from gateway.config.layers import Budgets
from gateway.errors import GatewayError
from gateway.fitting.trial import dialect_named, try_budget
from gateway.layouts import PRESETS
from gateway.proxy.admin.overrides import Overrides, settings_of
from gateway.proxy.http.body import Body
from gateway.proxy.http.rejection import Rejection
from gateway.proxy.service import Service
from gateway.samples import SAMPLES
from gateway.wire import Json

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


def page_routes(service: Service) -> list[web.AbstractRouteDef]:
    async def choices(request: web.Request) -> web.Response:
        samples = [{"title": each.title, "text": _indented(each.request)} for each in SAMPLES.values()]
        tenants = list(service.snapshot.tenants)
        offered = {"tenants": tenants, "apis": list(DIALECTS), "presets": list(PRESETS), "samples": samples}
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
    dialect, overrides = dialect_named(query.get("api")), Overrides(query.get("overrides", "{}"))
    with Body(service.allowance, snapshot.server.max_body_bytes) as body:
        await body.read(request)
        arguments = body.plain, tenant.name, tenant.budgets, dialect, overrides
        return await asyncio.get_running_loop().run_in_executor(service.workers.threads, _explanation, *arguments)


def _explanation(data: bytes, tenant: str, budgets: Budgets, dialect: Dialect | None, overrides: Overrides) -> bytes:
    trial = try_budget(wire.read_request(data), budgets, dialect, overrides.onto)
    report = trial.report.as_dict(tenant)
    report["request"] = _indented(report["request"])
    about = {"api": trial.dialect.name, "mode": trial.budget.mode, "settings": settings_of(trial.budget)}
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

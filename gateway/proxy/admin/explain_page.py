"""The explain page's files and its two endpoints. It sees only what is pasted into it, and keeps none of that."""

import functools
from importlib import resources
from pathlib import PurePath

from aiohttp import web
from aiohttp.typedefs import Handler

from gateway import wire
from gateway.apis import APIS
from gateway.errors import GatewayError, Rejection
from gateway.proxy.admin.explanation import PageRequest, explanation, failure, indented
from gateway.proxy.admin.overrides import controls
from gateway.proxy.http.body import BodyLease, read_body
from gateway.proxy.service import Service
from gateway.samples import SAMPLES

_PAGE = "/explain"  # shares memory and workers as a tenant does, under a name that none can have
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def page_routes(service: Service) -> list[web.AbstractRouteDef]:
    async def choices(request: web.Request) -> web.Response:
        samples = [{"title": each.title, "text": indented(each.request)} for each in SAMPLES.values()]
        tenants = list(service.snapshot.tenants)
        return _response(wire.write({"tenants": tenants, "apis": [*APIS], "controls": controls(), "samples": samples}))

    async def explain(request: web.Request) -> web.Response:
        status, data = await _explain(service, request)
        return _response(data, status=status)

    files = [
        web.get("/" if file.name == "index.html" else f"/explain/{file.name}", _sending(file.read_bytes(), kind))
        for file in (resources.files("gateway.proxy.admin") / "page").iterdir()
        if (kind := _TYPES.get(PurePath(file.name).suffix))
    ]
    return [*files, web.get("/explain/choices", choices), web.post("/explain", explain)]


async def _explain(service: Service, request: web.Request) -> tuple[int, bytes]:
    """The body is the pasted text itself, so that no browser rounds its numbers. The settings are in the query."""
    snapshot, query = service.snapshot, request.query
    if request.content_type != "application/json":  # which a page from another site cannot send
        return 415, wire.write({"error": "Content-Type must be application/json."})
    if not (tenant := snapshot.tenants.get(query.get("tenant", ""))):
        return 400, wire.write({"error": "The config has no such tenant; reload the page."})
    question = PageRequest(
        tenant=tenant.name,
        budgets=tenant.budgets,
        has_section=tenant.name in snapshot.config.tenants,
        allowed_models=None if tenant.allowed_models is None else tuple(tenant.allowed_models.values()),
        api=query.get("api"),
        model=query.get("model", "").strip() or None,
        overrides=query.get("overrides", "{}"),
    )
    try:
        with BodyLease(service.capacity.bodies, _PAGE) as lease:
            data = (await read_body(request, lease, snapshot.server.max_body_bytes)).plain
            return await service.workers.run(_PAGE, len(data), functools.partial(explanation, question, data))
    except (GatewayError, Rejection) as error:
        return failure(question, question.model, error)


def _sending(data: bytes, content_type: str) -> Handler:
    async def send(request: web.Request) -> web.Response:
        return _response(data, content_type)

    return send


def _response(data: bytes, content_type: str = "application/json", status: int = 200) -> web.Response:
    return web.Response(body=data, status=status, content_type=content_type, charset="utf-8", headers=_HEADERS)

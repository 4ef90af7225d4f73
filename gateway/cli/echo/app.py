"""The echo model's routes. It also hands out the samples, so that a curl line needs no file."""

import functools

from aiohttp import web

from gateway import wire
from gateway.apis import DIALECTS
from gateway.apis.base.api import Dialect
from gateway.cli.echo.model import reply_to
from gateway.cli.echo.shapes import SHAPES
from gateway.config.models import Server
from gateway.errors import BadRequest
from gateway.samples import SAMPLES
from gateway.wire import Json


def create_echo_app() -> web.Application:
    app = web.Application(client_max_size=Server().max_body_bytes, handler_args={"access_log": None})
    for dialect in DIALECTS.values():
        app.router.add_post("/{prefix:.*}" + dialect.route.lstrip("/"), functools.partial(_answer, dialect))
    app.router.add_get("/samples/{name}", _sample)
    return app


async def _answer(dialect: Dialect, request: web.Request) -> web.StreamResponse:
    try:
        body = wire.read_request(await request.read())
        reply = reply_to(body, dialect)
    except BadRequest as error:
        return _json(dialect.error(400, "invalid_request", str(error)), 400)
    shape = SHAPES[dialect.name]
    if not body.get("stream"):
        return _json(shape.whole(reply))
    return web.Response(body=b"".join(shape.events(reply, body)), content_type="text/event-stream")


async def _sample(request: web.Request) -> web.Response:
    if sample := SAMPLES.get(request.match_info["name"]):
        return _json(sample.request)
    raise web.HTTPNotFound(text=f"The samples are {', '.join(SAMPLES)}.\n")


def _json(value: Json, status: int = 200) -> web.Response:
    # The newline keeps a shell's prompt off the end of curl's output.
    return web.Response(body=wire.write(value) + b"\n", status=status, content_type="application/json")

"""The aiohttp applications of the proxy port and of the admin port."""

import os
from collections.abc import AsyncIterator, Mapping
from typing import Any, TextIO

from aiohttp import web

from gateway.config.loading import load_config, validated
from gateway.config.models import Config
from gateway.proxy.accounts.log import standard_output
from gateway.proxy.admin.routes import admin_routes
from gateway.proxy.handler import handle
from gateway.proxy.http.headers import MAX_HEADER_BYTES
from gateway.proxy.service import Service
from gateway.proxy.tenants.snapshot import Snapshot

SERVICE = web.AppKey("service", Service)


def create_app(
    config: Config | Mapping[str, Any] | str | os.PathLike[str], log: TextIO | None = None
) -> web.Application:
    """The proxy, to run or to mount with `add_subapp`. It takes a config, its keys, or its file's path.

    The log's lines go to `log`, or else to standard output. Raises ConfigError.
    """
    if not isinstance(config, Config):
        config = validated(config) if isinstance(config, Mapping) else load_config(config)
    service = Service(Snapshot(config), log or standard_output())

    async def proxy(request: web.Request) -> web.StreamResponse:
        return await handle(service, request, mount=resource.canonical.removesuffix("/{path}"))

    async def lifetime(app: web.Application) -> AsyncIterator[None]:
        async with service.running():
            yield

    app = web.Application(handler_args=server_options(service))
    app[SERVICE] = service
    resource = app.router.add_resource(r"/{path:[\s\S]*}")
    resource.add_route("*", proxy, expect_handler=_left_to_the_handler)
    app.cleanup_ctx.append(lifetime)
    return app


def create_admin_app(app: web.Application) -> web.Application:
    """Metrics, health and the explain page of an application from `create_app`. Serve it on a private port."""
    service = app[SERVICE]
    admin = web.Application(handler_args={"logger": service.log.logger(), "access_log": None})
    admin.add_routes(admin_routes(service))
    return admin


def server_options(service: Service) -> dict[str, Any]:
    return {
        "handler_cancellation": True,  # or the upstream would go on generating for a client that left
        "auto_decompress": False,
        "max_line_size": MAX_HEADER_BYTES,
        "max_field_size": MAX_HEADER_BYTES,
        "logger": service.log.logger(),
        "access_log": None,
    }


async def _left_to_the_handler(request: web.Request) -> None:
    """It asks for the body only once it knows the caller."""

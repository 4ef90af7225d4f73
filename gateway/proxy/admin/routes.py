"""The admin port's routes."""

import asyncio

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from gateway.proxy.admin.explain_page import page_routes
from gateway.proxy.service import Service


def admin_routes(service: Service) -> list[web.AbstractRouteDef]:
    async def metrics(request: web.Request) -> web.Response:
        service.settlement.flush()
        # With a thousand tenants this takes long enough to stall a stream.
        text = await asyncio.to_thread(generate_latest, service.metrics.registry)
        return web.Response(body=text, headers={"content-type": CONTENT_TYPE_PLAIN_0_0_4})

    async def healthy(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(request: web.Request) -> web.Response:
        serving = service.started and not service.draining
        return web.Response(text="ready\n") if serving else web.Response(status=503, text="not ready\n")

    return [
        web.get("/metrics", metrics),
        web.get("/healthz", healthy),
        web.get("/readyz", ready),
        *page_routes(service),
    ]

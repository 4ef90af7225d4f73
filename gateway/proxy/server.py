"""Runs the gateway as a process: two ports, reloads, signals and draining."""

import asyncio
import contextlib
import gc
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

import prometheus_client
from aiohttp import web
from msgspec import Struct

from gateway.config.models import host_and_port
from gateway.errors import ConfigError
from gateway.proxy.app import SERVICE, create_admin_app, server_options
from gateway.proxy.connections import Connections
from gateway.proxy.reload import ConfigFile

_BACKLOG = 4096
_CUT_OFF_SECONDS = 0.5  # after draining, for the last bytes to go out
_OPEN_FILES = 65536
_SWITCH_SECONDS = 0.0005  # how soon the event loop gets the GIL back from a thread, such as one that reloads the config


class Ports(Struct):
    url: str
    admin_url: str


def run[T](main: Coroutine[Any, Any, T]) -> T:
    """Tunes the process for serving, and runs `main` on uvloop where there is one."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    # Requests leave no cycles behind, and a parsed one has thousands of objects that would each trigger a collection.
    gc.freeze()
    gc.set_threshold(20_000)
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):
            wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    try:
        import uvloop
    except ImportError:
        return asyncio.run(main)
    return uvloop.run(main)


@contextlib.asynccontextmanager
async def serving(app: web.Application, file: ConfigFile | None = None) -> AsyncIterator[Ports]:
    """Serves `app` on its config's addresses, and drains it on the way out."""
    service = app[SERVICE]
    server = service.snapshot.server
    async with contextlib.AsyncExitStack() as stack:
        await stack.enter_async_context(service.running())
        admin = web.AppRunner(create_admin_app(app), shutdown_timeout=_CUT_OFF_SECONDS)
        connections = Connections(service, server_options(service))
        stack.callback(asyncio.create_task(connections.close_idle_when_short()).cancel)
        proxy = web.ServerRunner(connections.server, shutdown_timeout=_CUT_OFF_SECONDS)
        for runner in (admin, proxy):
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
        site = await listen(proxy, server.listen, "listen")
        await listen(admin, server.admin_listen, "admin_listen")
        if file:
            stack.callback(asyncio.create_task(file.follow(service)).cancel)
        ports = Ports(url_of(proxy), url_of(admin))
        service.log.write({"event": "ready", "url": ports.url, "admin_url": ports.admin_url})
        yield ports
        service.draining = True
        service.log.write({"event": "draining", "in_flight": service.in_flight})
        await site.stop()
        loop = asyncio.get_running_loop()
        deadline = loop.time() + service.snapshot.server.shutdown_seconds
        while service.in_flight and loop.time() < deadline:  # noqa: ASYNC110 (an event would cost every request)
            await asyncio.sleep(0.05)


def stop_signal(on_hangup: Callable[[], None] = lambda: None) -> asyncio.Event:
    """Set by SIGTERM or SIGINT. A second one ends the process at once."""
    stopped, loop = asyncio.Event(), asyncio.get_running_loop()

    def stop(number: int) -> None:
        if stopped.is_set():
            os._exit(128 + number)
        stopped.set()

    with contextlib.suppress(NotImplementedError):  # on Windows, Ctrl-C raises KeyboardInterrupt
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, stop, number)
        loop.add_signal_handler(signal.SIGHUP, on_hangup)
    return stopped


async def listen(runner: web.BaseRunner, address: str, key: str) -> web.TCPSite:
    site = web.TCPSite(runner, *host_and_port(address), backlog=_BACKLOG)
    try:
        await site.start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise ConfigError(f"cannot listen on {address}: {cause}; pass another --{key.replace('_', '-')}") from None
    return site


def url_of(runner: web.BaseRunner) -> str:
    host, port, *_ = runner.addresses[0]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

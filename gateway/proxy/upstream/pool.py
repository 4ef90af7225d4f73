"""Opens connections to upstreams, and keeps the idle ones."""

import asyncio
import base64
import contextlib
import functools
import socket
import ssl
from collections import defaultdict
from time import monotonic
from typing import Self

import aiohappyeyeballs
from msgspec import Struct
from yarl import URL

from gateway.proxy.http.headers import Headers
from gateway.proxy.upstream.client import Connection

_SWEEP_SECONDS = 0.25
_ADDRESS_SECONDS = 10  # for which a name's addresses are remembered
_NEXT_ADDRESS_SECONDS = 0.25  # before the next one is tried too

Addresses = list[aiohappyeyeballs.AddrInfoType]


class Destination(Struct, frozen=True, eq=False):
    """Where a connection leads. Each has connections of its own, so a reload starts with new ones."""

    origin: URL
    proxy: URL | None
    trust: ssl.SSLContext | None  # where either of them speaks TLS
    connect_seconds: float

    def proxy_login(self) -> dict[str, str]:
        if not self.proxy or not (self.proxy.user or self.proxy.password):
            return {}
        login = f"{self.proxy.user or ''}:{self.proxy.password or ''}"
        return {"Proxy-Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}


class Failure(Struct, frozen=True):
    """What is kept of an error. Its text would name the upstream, and its traceback may be part of a cycle."""

    kind: str
    errno: int | None


class Pool:
    def __init__(self) -> None:
        self._idle: defaultdict[Destination, list[Connection]] = defaultdict(list)
        self._sweep_timer: asyncio.TimerHandle | None = None
        self._addresses: dict[tuple[str, int], asyncio.Task[Addresses]] = {}
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._closed = True
        self._sweep()
        for lookup in self._addresses.values():
            lookup.cancel()

    def idle_connection(self, destination: Destination) -> Connection | None:
        idle = self._idle.get(destination)
        while idle:
            connection = idle.pop()
            if connection.is_open and monotonic() < connection.usable_until:
                return connection
            connection.abort()
        return None

    async def new_connection(self, destination: Destination) -> Connection | Failure:
        # In a task of its own, or a traceback that a library leaves in a cycle would hold the caller's request.
        opening = asyncio.create_task(self._open(destination))
        try:
            return await opening
        except asyncio.CancelledError:
            if opening.done() and not opening.cancelled() and isinstance(opened := opening.result(), Connection):
                opened.abort()
            raise

    def _keep(self, destination: Destination, connection: Connection) -> None:
        if self._closed:
            connection.abort()
            return
        self._idle[destination].append(connection)
        if self._sweep_timer is None:
            self._sweep_timer = asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep)

    def _sweep(self) -> None:
        if self._sweep_timer:
            self._sweep_timer.cancel()
        idle, now = self._idle, monotonic()
        self._idle, self._sweep_timer = defaultdict(list), None
        for destination, connections in idle.items():
            for connection in connections:
                if connection.is_open and now < connection.usable_until:
                    self._keep(destination, connection)
                else:
                    connection.abort()

    async def _open(self, destination: Destination) -> Connection | Failure:
        origin, proxy = destination.origin, destination.proxy
        connection = Connection(functools.partial(self._keep, destination))
        try:
            async with asyncio.timeout(destination.connect_seconds), contextlib.AsyncExitStack() as on_failure:
                addresses = await self._addresses_of(proxy or origin)
                reached = await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS)
                await asyncio.get_running_loop().create_connection(lambda: connection, sock=reached)
                on_failure.callback(connection.abort)
                await _secure(connection, proxy or origin, destination)
                if proxy and origin.scheme == "https":
                    await _tunnel(connection, destination)
                    await _secure(connection, origin, destination)
                on_failure.pop_all()
        except OSError as error:
            return Failure(type(error).__name__, error.errno)
        return connection

    async def _addresses_of(self, url: URL) -> Addresses:
        """A burst of new connections shares one look-up, and is spread over the addresses."""
        key, loop = (url.raw_host or "", url.port or 0), asyncio.get_running_loop()
        if (lookup := self._addresses.get(key)) is None:
            lookup = self._addresses[key] = asyncio.create_task(_look_up(*key))

            def forget_later(done: asyncio.Task[Addresses]) -> None:
                failed = done.cancelled() or done.exception()
                loop.call_later(0 if failed else _ADDRESS_SECONDS, self._addresses.pop, key)

            lookup.add_done_callback(forget_later)
        addresses = await asyncio.shield(lookup)
        preferred = [address for address in addresses if address[0] == addresses[0][0]]
        addresses[:] = [*preferred[1:], *preferred[:1], *(each for each in addresses if each not in preferred)]
        return addresses.copy()


async def _look_up(host: str, port: int) -> Addresses:
    return list(await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM))


async def _secure(connection: Connection, peer: URL, destination: Destination) -> None:
    if peer.scheme == "https":
        assert destination.trust is not None
        await connection.start_tls(destination.trust, (peer.raw_host or "").rstrip("."))


async def _tunnel(connection: Connection, destination: Destination) -> None:
    address = f"{destination.origin.host_subcomponent}:{destination.origin.port}"
    answer = await connection.send("CONNECT", address, Headers(Host=address, **destination.proxy_login()), None)
    if answer.status >= 300:
        raise TunnelRefused


class TunnelRefused(ConnectionError):
    """By the outbound proxy."""

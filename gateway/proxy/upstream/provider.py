"""A provider, and how a request reaches it."""

import contextlib
import errno
import functools
import ssl
import urllib.request
from collections.abc import AsyncIterator, Callable
from time import perf_counter

import aiohttp
from yarl import URL

from gateway.apis import api_of_client
from gateway.config.environment import secret
from gateway.config.models import UpstreamConfig
from gateway.errors import ConfigError, Rejection
from gateway.proxy.http.headers import AZURE_KEY_HEADER, KEY_HEADERS, MAX_HEADER_BYTES, Headers, drop_own_keys
from gateway.proxy.http.routes import Route, open_routes
from gateway.proxy.http.supply import overloaded
from gateway.proxy.upstream.client import Answer, Data
from gateway.proxy.upstream.pool import Destination, Failure, Pool

_AZURE_HOSTS = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")

OnWrite = Callable[[], None]  # is called once a request has a connection to go out on


class Upstream:
    def __init__(self, name: str, config: UpstreamConfig) -> None:
        self.name = name
        self.base = config.url
        self.idle_seconds = config.idle_timeout_seconds
        self.open_routes = open_routes(config.open_routes)
        self._key = config.api_key_env and secret(config.api_key_env, f"upstreams.{name}.api_key_env")
        self._key_header = config.api_key_header
        self._origin = origin = URL(config.url).origin()
        proxy = _proxy_for(origin)
        needs_trust = config.ca_file or "https" in (origin.scheme, proxy and proxy.scheme)
        trust = _trust(name, config.ca_file) if needs_trust else None
        self._destination = Destination(origin, proxy, trust, config.connect_timeout_seconds)
        self._host = self._origin.host_port_subcomponent or ""

    @property
    def holds_key(self) -> bool:
        return bool(self._key)

    def authorise(self, headers: Headers, route: Route) -> None:
        """Takes out the keys that are the gateway's business, and puts in the provider's."""
        drop_own_keys(headers)
        if self._key:
            for name in KEY_HEADERS:
                headers.popall(name, None)
            name = self._wanted_header(headers, route) if self._key_header == "auto" else self._key_header
            headers[name] = f"Bearer {self._key}" if name == "authorization" else self._key

    async def send(
        self, pool: Pool, method: str, route: Route, headers: Headers, data: Data, on_write: OnWrite | None = None
    ) -> Answer:
        """Raises Rejection."""
        began, destination = perf_counter(), self._destination
        target, sent = route.target, Headers(Host=self._host)
        sent.extend(headers)
        if destination.proxy and self._origin.scheme == "http":  # with TLS the pool makes a tunnel
            target = f"{self._origin}{target}"
            sent.update(destination.proxy_login())
        connection = pool.idle_connection(destination) or await pool.new_connection(destination)
        if isinstance(connection, Failure):
            raise _unreachable(connection.kind, connection.errno)
        if on_write:
            on_write()
        try:
            answer = await connection.send(method, target, sent, data)
        except ConnectionError as error:
            raise _unreachable(str(error)) from None
        answer.first_byte_seconds = perf_counter() - began
        return answer

    @contextlib.asynccontextmanager
    async def websocket(
        self, route: Route, headers: Headers, protocols: list[str], limit: int
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        destination = self._destination
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=destination.trust or True),
            proxy=destination.proxy,
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent"),
            timeout=aiohttp.ClientTimeout(connect=destination.connect_seconds, total=self.idle_seconds),
            middlewares=(_only_upgrades,),
            max_field_size=MAX_HEADER_BYTES,
        ) as session:
            url = URL(f"{self._origin}{route.target}", encoded=True)
            try:
                socket = await session.ws_connect(url, headers=headers, protocols=protocols, max_msg_size=limit)
            except aiohttp.ClientError as error:
                raise _unreachable(type(error).__name__, getattr(error, "errno", None)) from None
            async with socket:
                yield socket

    def _wanted_header(self, headers: Headers, route: Route) -> str:
        api = route.api or api_of_client(headers)
        if api and api.key_header != "authorization":
            return api.key_header
        azure = (self._origin.host or "").endswith(_AZURE_HOSTS) or "/openai/deployments/" in route.target
        return AZURE_KEY_HEADER if azure else "authorization"


def _unreachable(cause: str, number: int | None = None) -> Rejection:
    """Never give it a library's message, which may hold the upstream's address and the request's query."""
    if number in (errno.EMFILE, errno.ENFILE):
        return overloaded("it has no file descriptors left")
    return Rejection(502, "upstream_unreachable", f"The upstream gave no answer ({cause}).")


async def _only_upgrades(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Stops `ws_connect` before it follows a redirect, which would take the key along."""
    answer = await send(request)
    if answer.status != 101:
        answer.close()
        message = f"The upstream answered the upgrade with {answer.status}."
        raise Rejection(answer.status if answer.status >= 400 else 502, "upgrade_refused", message)
    return answer


def _proxy_for(url: URL) -> URL | None:
    """From HTTPS_PROXY, HTTP_PROXY and NO_PROXY."""
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or urllib.request.proxy_bypass(url.host_port_subcomponent or ""):
        return None
    with contextlib.suppress(ValueError):
        address = URL(proxy if "://" in proxy else f"http://{proxy}")
        if address.scheme in ("http", "https"):
            return address
    variable = f"{url.scheme.upper()}_PROXY"
    raise ConfigError(f"{variable}: write an HTTP proxy's URL, such as http://proxy:3128, or add the host to NO_PROXY")


def _trust(name: str, ca_file: str | None) -> ssl.SSLContext:
    try:
        return _context(ca_file) if ca_file else _system_context()
    except OSError:
        raise ConfigError(f"upstreams.{name}.ca_file: {ca_file} holds no PEM certificate") from None


def _context(ca_file: str | None = None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=ca_file)
    context.set_alpn_protocols(["http/1.1"])
    return context


_system_context = functools.cache(_context)  # the system's certificates are slow to load

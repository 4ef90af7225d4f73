"""Where a request goes, and which API the upstream will take it for."""

import fnmatch
import functools
import re
from collections.abc import Callable, Iterable
from urllib.parse import unquote, urlsplit

from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace

from gateway.apis import api_at
from gateway.apis.base.api import Api
from gateway.errors import Rejection
from gateway.keys import holds_own_key
from gateway.proxy.http.headers import is_upgrade

# These serve nothing outside /v1, so it is added when neither the client nor the config wrote it.
_ALWAYS_V1 = ("api.openai.com", "api.anthropic.com")
_VERSION = r"/v\d+(?:(?:alpha|beta)\d*)?"
# Google and DeepInfra put `/openai` after their version.
_BASES_VERSION = re.compile(rf"({_VERSION})(?:/openai|/projects/.*/endpoints/[^/]+)?$")
_MODEL_LIST = re.compile(rf"(get|head) ((/(openai|anthropic|api))?({_VERSION})?/models(/.*)?|/api/(tags|ps|version))")
_KEY_PARAMETER = "key"  # Google's
_DECODINGS = 3  # a chain of proxies may each decode once
_LONGEST_CACHED_TARGET = 256


class Route(Struct, frozen=True):
    target: str  # the path and query to send
    api: Api | None  # that a POST there speaks
    # As the most lenient server would read them:
    client_path: str
    upstream_path: str

    def api_of(self, request: web.BaseRequest) -> Api | None:
        """None for a request that is no chat, such as a GET for stored completions."""
        return self.api if request.method == "POST" or is_upgrade(request.headers) else None

    def without_keys(self) -> Route:
        """For an upstream whose key the gateway holds."""
        return replace(self, target=_without(self.target, lambda name, _: name == _KEY_PARAMETER))


def keys_in_query(target: str) -> list[str]:
    return [value for _, name, value in _parameters(target) if name == _KEY_PARAMETER]


def route_of(request: web.BaseRequest, mount: str, base: str) -> Route:
    """`mount` is the prefix under which the gateway is served. Raises Rejection."""
    target = request.raw_path if request.raw_path.startswith("/") else request.rel_url.raw_path_qs
    return route(base, target.removeprefix(mount))


def route(base: str, target: str) -> Route:
    """`base` is the upstream's URL, if known, and `target` a path and query as they arrived. Raises Rejection."""
    return (_cached_route if len(target) <= _LONGEST_CACHED_TARGET else _route)(base, target)


def open_routes(patterns: Iterable[str]) -> re.Pattern[str]:
    """Matches `method path`, in lower case, where a tenant with a quota or a gateway-held key may go."""
    alternatives = [_MODEL_LIST.pattern]
    for pattern in patterns:
        *method, path = pattern.lower().split()
        path = (path.rstrip("/") or "/").removeprefix("/v1/").lstrip("/")
        alternatives.append(f"{method[0] if method else '[a-z]+'} (/v1)?/{fnmatch.translate(path)}")
    return re.compile("|".join(f"(?:{alternative})" for alternative in alternatives))


def _route(base: str, target: str) -> Route:
    path, mark, query = target.partition("#")[0].partition("?")
    if not path.startswith("/"):
        raise Rejection(400, "invalid_path", "The request's path must start with a slash.")
    # Anthropic's SDKs add /v1 to a base URL that may already end with it.
    while path.startswith("/v1/v1/"):
        path = path[3:]
    parts = urlsplit(base)
    prefix = parts.path.rstrip("/") or "/v1" * (parts.hostname in _ALWAYS_V1)
    full = prefix + path
    if version := _BASES_VERSION.search(prefix):
        first, slash, rest = path[1:].partition("/")
        if f"/{first}" in ("/v1", version[1]):
            full = prefix + slash + rest
    client_path, upstream_path = _normalised(path), _normalised(full)
    sent = _without(f"{full or '/'}{mark}{query}", _is_own_key)
    return Route(sent, api_at(upstream_path) or api_at(client_path), client_path, upstream_path)


_cached_route = functools.lru_cache(maxsize=1024)(_route)


def _parameters(target: str) -> list[tuple[str, str, str]]:
    """Each as it was written, with its decoded name and value."""
    written = target.partition("?")[2].split("&") if "?" in target else []
    return [(each, unquote(each.partition("=")[0]), unquote(each.partition("=")[2]).strip()) for each in written]


def _without(target: str, goes: Callable[[str, str], bool]) -> str:
    """The other parameters stay exactly as they were written."""
    parameters = _parameters(target)
    kept = [written for written, name, value in parameters if not goes(name, value)]
    return target if len(kept) == len(parameters) else target.partition("?")[0] + "?" * bool(kept) + "&".join(kept)


def _is_own_key(name: str, value: str) -> bool:
    return holds_own_key(f"{name}={value}", value if "key" in name.lower() else None)


def _normalised(path: str) -> str:
    """The path as the most lenient server would read it."""
    for _ in range(_DECODINGS):
        path = unquote(path)
    segments = [re.split("[;\0]", segment)[0].strip() for segment in re.split(r"[/\\]", path.casefold())]
    if "." in segments or ".." in segments:
        raise Rejection(400, "invalid_path", "The request's path may not hold a `.` or `..` segment.")
    return "/" + "/".join(filter(None, segments))

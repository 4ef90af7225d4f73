"""Reads a log of requests, one JSON object a line, without holding more than one."""

import codecs
import re
from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

from msgspec import Struct

from gateway import wire
from gateway.apis import APIS
from gateway.apis.base.api import Api
from gateway.errors import BadRequest, ConfigError, Rejection
from gateway.proxy.http.routes import Route, route
from gateway.wire import Json

_TURNS_KEYS = {api.turns_key for api in APIS.values()}
_ARRAY = re.compile(rb"\[\s*($|[{\]])")
_ENDS_IN_CR = re.compile(rb"\}[ \t]*+\r\s*+\{")
_SKIPPED_BYTES = 2**20  # at a time, of a line that is too long


class LoggedRequest(Struct, frozen=True):
    body: Json
    api: Api | None  # None, with an empty path, where the line names no route
    path: str


def lines_of(readline: Callable[[int], bytes], max_bytes: int) -> Iterator[tuple[int, bytes | None]]:
    """The lines that are not blank, with their numbers. One over `max_bytes` is None."""
    begun = False
    for number, line in enumerate(iter(lambda: readline(max_bytes + 1), b""), 1):
        if not (text := line.removeprefix(codecs.BOM_UTF8).strip()):
            continue
        if not begun:
            _refuse_other_formats(text)
            begun = True
        too_long = len(line) > max_bytes and not line.endswith(b"\n")
        while too_long and line and not line.endswith(b"\n"):
            line = readline(_SKIPPED_BYTES)
        yield number, None if too_long else text


def request_in(line: bytes | None) -> LoggedRequest | None:
    """None for a route that is only relayed. Raises BadRequest."""
    if line is None:
        raise BadRequest("the line is longer than max_body_bytes")
    record, api, path = wire.read_request(line), None, ""
    while True:
        if isinstance(target := record.get("path") or record.get("url"), str):
            found = _route_to(target)
            api, path = found.api, found.upstream_path
            if not api:
                return None
        if not _TURNS_KEYS.isdisjoint(record):
            return LoggedRequest(record, api, path)
        inner = record.get("request") or record.get("body")
        if isinstance(inner, str):  # access logs quote the body
            inner = wire.read_request(inner.encode(errors="backslashreplace"))
        if isinstance(inner, dict):
            record = inner
        elif api:
            return LoggedRequest(record, api, path)
        else:
            keys = " or ".join(f"`{key}`" for key in sorted(_TURNS_KEYS))
            raise BadRequest(f"the object has no {keys}, and no request under `request` or `body`")


def _route_to(target: str) -> Route:
    try:
        return route("", "/" + urlsplit(target).path.lstrip("/"))
    except Rejection, ValueError:
        raise BadRequest("the request's path is not valid") from None


def _refuse_other_formats(first_line: bytes) -> None:
    if first_line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ConfigError("the file is UTF-16; save it as UTF-8")
    if _ARRAY.match(first_line):
        raise ConfigError("the file is a JSON array; write one request a line, as `jq -c '.[]'` does")
    if _ENDS_IN_CR.search(first_line):
        raise ConfigError("the file's lines end in CR alone; end them in LF, as `tr '\\r' '\\n'` does")
    if first_line == b"{":
        raise ConfigError(
            "the file is JSON spread over many lines; write one request a line, as `jq -c .` does,"
            " or give a single request to `gateway explain`"
        )

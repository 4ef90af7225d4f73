"""Reads a log of requests, one JSON object a line, without holding more than one."""

import codecs
import re
from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

from gateway import wire
from gateway.apis import DIALECTS
from gateway.apis.base.api import Dialect
from gateway.errors import BadRequest, ConfigError
from gateway.proxy.http.rejection import Rejection
from gateway.proxy.http.routes import route
from gateway.wire import Json

_TURNS_KEYS = {dialect.turns_key for dialect in DIALECTS.values()}
_ARRAY = re.compile(rb"\[\s*($|[{\]])")
_ENDS_IN_CR = re.compile(rb"\}[ \t]*+\r\s*+\{")
_SKIPPED_BYTES = 2**20  # at a time, of a line that is too long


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


def request_in(line: bytes | None) -> tuple[Json, Dialect | None] | None:
    """The body, and its API if the line has a path. None for a route that is only relayed. Raises BadRequest."""
    if line is None:
        raise BadRequest("the line is longer than max_body_bytes")
    record, dialect = wire.read_request(line), None
    while True:
        target = record.get("path") or record.get("url")
        if isinstance(target, str) and not (dialect := _dialect_at(target)):
            return None
        if not _TURNS_KEYS.isdisjoint(record):
            return record, dialect
        inner = record.get("request") or record.get("body")
        if isinstance(inner, str):  # access logs quote the body
            inner = wire.read_request(inner.encode(errors="backslashreplace"))
        if isinstance(inner, dict):
            record = inner
        elif dialect:
            return record, dialect
        else:
            keys = " or ".join(f"`{key}`" for key in sorted(_TURNS_KEYS))
            raise BadRequest(f"the object has no {keys}, and no request under `request` or `body`")


def _dialect_at(target: str) -> Dialect | None:
    try:
        return route("http://upstream", "/" + urlsplit(target).path.lstrip("/")).dialect
    except (Rejection, ValueError):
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

"""Which headers cross the gateway, and those that it reads."""

import re
from collections.abc import Mapping

from multidict import CIMultiDict, CIMultiDictProxy

from gateway.apis import APIS
from gateway.keys import OWN_KEY_PREFIX, holds_own_key

MAX_HEADER_BYTES = 2**16 + 1024  # a value of 64 KiB, and its name
AZURE_KEY_HEADER = "api-key"
KEY_HEADERS = tuple(dict.fromkeys([*(api.key_header for api in APIS.values()), AZURE_KEY_HEADER]))
DRY_RUN = "x-budget-dry-run"

_HOP_BY_HOP = frozenset(
    (
        *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"),
        *("te", "trailer", "transfer-encoding", "upgrade", "host", "expect"),
    )
)
# They describe the bytes that the client sent, so they go when the body changes.
_BODY_HEADERS = ("content-encoding", "content-md5", "digest", "content-digest", "repr-digest")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")  # aiohttp reads these in an answer, but refuses to write them

Headers = CIMultiDict[str]


def end_to_end(headers: CIMultiDictProxy[str]) -> Headers:
    """Repeated headers stay repeated."""
    kept = headers.copy()
    for name, value in headers.items():
        lowered = name.lower()
        if lowered in _HOP_BY_HOP or lowered[:9] == "x-budget-":
            kept.popall(name, None)
        elif not (value.isascii() and value.isprintable()):
            kept.extend([(name, _writable(each)) for each in kept.popall(name)])
    for value in headers.getall("connection", ()):
        for name in value.split(","):
            kept.popall(name.strip(), None)
    return kept


def drop_own_keys(headers: Headers) -> None:
    """A client may also have put one in a header that the gateway does not read, such as a `Referer`."""
    for name in [name for name, value in headers.items() if OWN_KEY_PREFIX in value and _is_own_key(name, value)]:
        headers.popall(name, None)


def for_new_body(headers: Headers, additions: Mapping[str, str]) -> Headers:
    headers = headers.copy()
    for name in _BODY_HEADERS:
        if name in headers:
            del headers[name]
    for name, value in additions.items():
        present = [item.strip() for line in headers.getall(name, ()) for item in line.split(",")]
        headers[name] = ",".join(dict.fromkeys([*present, value]))
    return headers


def key_in(value: str) -> str:
    """The key in one of `KEY_HEADERS`, without its scheme."""
    return value.replace("\t", " ").rpartition(" ")[2]


def is_dry_run(headers: CIMultiDictProxy[str]) -> bool:
    return DRY_RUN in headers and headers[DRY_RUN].lower() not in ("0", "false", "no", "")


def is_upgrade(headers: CIMultiDictProxy[str]) -> bool:
    return "upgrade" in headers and headers["upgrade"].lower() == "websocket"


def _is_own_key(name: str, value: str) -> bool:
    return holds_own_key(value, key_in(value) if name.lower() in KEY_HEADERS else None)


def _writable(value: str) -> str:
    """aiohttp writes only UTF-8, and would drop any other byte. Such bytes are Latin-1, so their text is kept."""
    data = _CONTROL.sub(" ", value).encode(errors="surrogateescape")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")

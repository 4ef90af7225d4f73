"""Which headers cross the gateway, and the ones that it adds."""

import re
from collections.abc import Mapping
from typing import get_args

from multidict import CIMultiDict, CIMultiDictProxy

from gateway.allocate.plan import Action
from gateway.fitting.report import Tally

MAX_HEADER_BYTES = 2**16 + 1024  # a value of 64 KiB, and its name
KEY_HEADERS = ("authorization", "x-api-key", "api-key")
DRY_RUN = "x-budget-dry-run"
OUTCOME = "x-budget-outcome"

_HOP_BY_HOP = frozenset(
    (
        *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"),
        *("te", "trailer", "transfer-encoding", "upgrade", "host", "expect"),
    )
)
# They describe the bytes that the client sent, so they go when the body changes.
_OF_THE_BODY = ("content-encoding", "content-md5", "digest", "content-digest", "repr-digest")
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


def for_new_body(headers: Headers, additions: Mapping[str, str]) -> Headers:
    headers = headers.copy()
    for name in _OF_THE_BODY:
        if name in headers:
            del headers[name]
    for name, value in additions.items():
        present = [item.strip() for line in headers.getall(name, ()) for item in line.split(",")]
        headers[name] = ",".join(dict.fromkeys([*present, value]))
    return headers


def key_in(value: str) -> str:
    """The key in one of `KEY_HEADERS`, without its scheme."""
    return value.replace("\t", " ").rpartition(" ")[2]


def told(outcome: str, before: int, after: int, tally: Tally) -> dict[str, str]:
    count = tally.get
    headers = {
        OUTCOME: outcome,
        "x-budget-tokens-before": str(before),
        "x-budget-tokens-after": str(after),
        "x-budget-hits": f"kept={count(('hit', 'kept'), 0)}, cut={count(('hit', 'cut'), 0)},"
        f" dropped={count(('hit', 'dropped'), 0) + count(('hit', 'cleared'), 0)}",
        "x-budget-turns": f"kept={count(('turn', 'kept'), 0)}, cut={count(('turn', 'cut'), 0)},"
        f" dropped={count(('turn', 'dropped'), 0)}",
    }
    if ("tool_result", "kept") in tally:
        actions = get_args(Action)
        headers["x-budget-tool-results"] = ", ".join([f"{a}={count(('tool_result', a), 0)}" for a in actions])
    return headers


def _writable(value: str) -> str:
    """aiohttp writes only UTF-8, and would drop any other byte. Such bytes are Latin-1, so their text is kept."""
    data = _CONTROL.sub(" ", value).encode(errors="surrogateescape")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")

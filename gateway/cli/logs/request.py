"""A request as a log holds it."""

import contextlib
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from gateway import wire
from gateway.apis import APIS
from gateway.apis.base.api import Api
from gateway.wire import Json

TURNS_KEYS = frozenset(api.turns_key for api in APIS.values())
PROMPT_KEYS = frozenset(key for api in APIS.values() for key in api.prompt_keys)

_TIME_KEYS = ("time", "timestamp", "startTime", "start_time", "startedDateTime", "request_created_at", "created_at")
_LATEST_SECOND = 1e11  # a larger number counts parts of a second


class LoggedRequest(Struct, frozen=True):
    body: Json
    api: Api | None = None  # None where the record does not tell
    path: str = ""
    model: str | None = None  # where the record names it beside the request
    time: float | None = None
    billed: int = 0  # the prompt's tokens, where the request had to be pieced together and may lack a part
    # Only a capture has these:
    id: str | None = None
    tenant: str | None = None
    share: float = 1


def first_of(record: Json, *keys: str) -> Any:
    return next(filter(None, map(record.get, keys)), None)


def unquoted(value: Any) -> Any:
    """Logs and databases often hold JSON as a string."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")) and (inner := wire.parsed(value)) is not None:
        return inner
    return value


def time_of(record: Json) -> float | None:
    """In seconds since 1970. A time without a zone is UTC."""
    value = first_of(record, *_TIME_KEYS)
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            moment = datetime.fromisoformat(value.strip())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if (number := wire.number(value)) is None or not 0 < number < _LATEST_SECOND * 1e9:
        return None
    while number > _LATEST_SECOND:
        number /= 1000
    return number

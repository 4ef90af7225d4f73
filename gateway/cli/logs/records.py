"""Finds the request in one record of a log. It is read whole or not at all, since a part would give wrong totals."""

import re
from urllib.parse import urlsplit

from msgspec.structs import replace

from gateway import wire
from gateway.apis import APIS
from gateway.apis.base.api import Api
from gateway.cli.logs import exports
from gateway.cli.logs.request import PROMPT_KEYS, TURNS_KEYS, LoggedRequest, first_of, time_of, unquoted
from gateway.errors import BadRequest, ConfigError, Rejection
from gateway.proxy.accounts import capture
from gateway.proxy.http.routes import Route, route
from gateway.wire import Json, dig, text_or_none

# The keys under which a record may hold its request, with the API where only one's batch files use the key.
_WRAPPERS: dict[str, Api | None] = {
    "request": None,
    "body": None,
    "request_body": None,  # Helicone
    "modelInput": None,  # Bedrock's batch
    "params": APIS["messages"],
    "standard_logging_object": None,  # LiteLLM's callbacks
}
_PART_OF_A_PROMPT = re.compile(
    r"system(_?(prompt|message|instructions?))?|instructions|tools|functions|tool_?(definitions|schemas)|(chat_?)?history",
    re.IGNORECASE,
)
_CAPTURE_KEYS = {"capture", "tenant", "request"}
_EMBEDDING_KEYS = frozenset(("encoding_format", "dimensions", "input_type"))
_OWN_TOOLS = "tool_choice"  # which may list some of the request's


def request_in(data: bytes | None) -> LoggedRequest | None:
    """None for a record of something other than a chat request. Raises BadRequest, or ConfigError."""
    if data is None:
        raise BadRequest("it is longer than max_body_bytes")
    record = wire.read_request(data)
    request = _captured(record) if record.keys() >= _CAPTURE_KEYS else _unwrapped(record, None, "")
    return replace(request, time=request.time or time_of(record)) if request else None


def _captured(record: Json) -> LoggedRequest:
    # A tool that rewrote the file may have made the number a string or a float.
    if (version := wire.amount(wire.parsed(wire.compact(record["capture"]).strip('"')))) > capture.VERSION:
        raise ConfigError(f"the capture is of version {version}, which a newer gateway wrote; upgrade this one")
    if not isinstance(body := record.get("request"), dict):
        raise BadRequest("what the caller sent was not a JSON object in UTF-8")
    if not (routes := _routes_in(record)):
        raise BadRequest("the captured request has no `path`")
    return LoggedRequest(
        body,
        routes[0].api,
        routes[0].upstream_path,
        id=text_or_none(record.get("id")),
        tenant=text_or_none(record.get("tenant")),
        share=wire.number(record.get("share")) or 1,
    )


def _unwrapped(record: Json, api: Api | None, path: str) -> LoggedRequest | None:
    """`api` and `path` are what the records around this one told."""
    if not path and (read_export := exports.reader_of(record)):
        return read_export(record)
    # A body that came with its route is the request itself, whatever keys it has.
    is_body = bool(path) and not TURNS_KEYS.isdisjoint(record)
    if not is_body and (routes := _routes_in(record)):
        found = next((each for each in routes if each.api), None)
        if not found or str(record.get("method") or "POST").upper() != "POST":
            return None
        api, path = found.api, found.upstream_path
    if not TURNS_KEYS.isdisjoint(record):
        if not api and _is_for_embeddings(record):
            return None
        if not is_body:
            _refuse_a_part(record)
        return LoggedRequest(record, api, path)
    key = next(filter(record.get, _WRAPPERS), None)
    inner = record[key] if key else dig(record, "postData", "text")  # HAR
    if isinstance(inner, str):
        inner = wire.read_request(inner.encode(errors="backslashreplace"))
    if isinstance(inner, dict):
        request = _unwrapped(inner, api or _WRAPPERS.get(key or ""), path)
        model = text_or_none(first_of(record, "request_model", "model"))
        return replace(request, model=request.model or model) if request else None
    if api and not api.prompt_keys.isdisjoint(record):
        return LoggedRequest(record, api, path)
    if api:
        raise BadRequest("the request's body is missing; export the log with its bodies")
    keys = " or ".join(f"`{key}`" for key in sorted(TURNS_KEYS))
    raise BadRequest(f"the object has no {keys}, and no request under `request` or `body`")


def _is_for_embeddings(body: Json) -> bool:
    """Such a request has `model` and `input` too, so without a path only these signs tell."""
    model = text_or_none(body.get("model")) or ""
    return TURNS_KEYS & body.keys() == {"input"} and ("embed" in model.lower() or not _EMBEDDING_KEYS.isdisjoint(body))


def _routes_in(record: Json) -> list[Route]:
    targets = [record.get(key) for key in ("path", "url", "request_path", "target_url")]
    try:
        return [
            route("", "/" + urlsplit(target).path.lstrip("/"))
            for target in targets
            if isinstance(target, str) and target and not target.endswith("nopath")  # Helicone's manual logger
        ]
    except Rejection, ValueError:
        raise BadRequest("the request's path is not valid") from None


def _refuse_a_part(record: Json) -> None:
    """Raises BadRequest for what is a tracing tool's account of a request, and not its body."""
    for key, value in record.items():
        if key in PROMPT_KEYS or key == _OWN_TOOLS:
            continue
        inner = unquoted(value)
        places = [(key, key, value)]
        if isinstance(inner, dict):
            # A request's own metadata is free text.
            nested = [(name, each) for name, each in inner.items() if key != "metadata" or not isinstance(each, str)]
            places += [(f"{key}.{name}", name, each) for name, each in nested]
        for place, name, held in places:
            is_elsewhere = held and isinstance(held, str | list | dict) and (name == key or name not in record)
            if is_elsewhere and _PART_OF_A_PROMPT.fullmatch(name):
                raise BadRequest(f"a part of the prompt is under `{place[:80]}`; log the request's body as it was sent")
    exports.check_turns(record)
    if isinstance(text := record.get("input"), str) and ("model" not in record or exports.holds_turns(unquoted(text))):
        raise BadRequest("`input` does not look like a request's; log the request's body as it was sent")

"""Pieces a request together from the logs of programs that store it in parts: LiteLLM and Langfuse."""

import re
from collections.abc import Callable
from typing import Any

from gateway import wire
from gateway.apis import APIS, api_resembling
from gateway.apis.base.api import Api
from gateway.cli.logs.request import PROMPT_KEYS, TURNS_KEYS, LoggedRequest, first_of, time_of, unquoted
from gateway.errors import BadRequest
from gateway.wire import Json, amount, dig, listed, text_or_none

_MESSAGES, _RESPONSES = APIS["messages"], APIS["responses"]
# The other parameters change no count, and exports rewrite them, as in `"max_tokens": "inf"`.
_PARAMETERS = PROMPT_KEYS | {
    "tool_choice",
    "parallel_tool_calls",
    "thinking",
    "reasoning",
    "reasoning_effort",
    "cache_control",
    "prompt_cache_retention",
}
# Each also with an `a` in front. None leaves the API to the request's shape.
_LITELLM_CALLS: dict[str, Api | None] = {
    "completion": APIS["chat"],
    "responses": _RESPONSES,
    "anthropic_messages": _MESSAGES,
    "generate_content": None,
    "generate_content_stream": None,
    "": None,  # a call that failed early
}
_LANGFUSE_TYPES = "GENERATION SPAN EVENT AGENT TOOL CHAIN RETRIEVER EVALUATOR EMBEDDING GUARDRAIL".split()  # noqa: SIM905
_RESPONSES_BLOCKS = ("input_text", "input_image", "input_file", "output_text")
_SHORTENED = re.compile(
    rb"\(litellm_truncated skipped|redacted-by-litellm|\.\.\.truncated by litellm|<truncated due to size"
)


def reader_of(record: Json) -> Callable[[Json], LoggedRequest | None] | None:
    """A reader gives None for a record of something other than a chat request, and raises BadRequest."""
    if isinstance(record.get("call_type"), str):
        return _litellm
    return _langfuse if record.get("type") in _LANGFUSE_TYPES else None


def holds_turns(value: Any) -> bool:
    if isinstance(value, dict):
        return isinstance(value.get("messages"), list)
    return isinstance(value, list) and any(dig(turn, "role") for turn in value)


def check_turns(body: Json) -> None:
    """Raises BadRequest for messages in a framework's own shape, which would be counted as noise."""
    messages = body.get("messages")
    for number, message in enumerate(messages if isinstance(messages, list) else ()):
        if isinstance(message, dict) and ("role" not in message or "parts" in message):
            raise BadRequest(f"message {number} has no `role` and `content`, so it is not what the provider got")


def _litellm(record: Json) -> LoggedRequest | None:
    """A StandardLoggingPayload, or a row of the spend logs."""
    call = record["call_type"]
    if (call := call if call in _LITELLM_CALLS else call.removeprefix("a")) not in _LITELLM_CALLS:
        return None
    api, model = _LITELLM_CALLS[call], text_or_none(record.get("model")) or None
    sent = unquoted(record.get("proxy_server_request"))
    sent = dig(sent, "body") or sent
    if isinstance(sent, dict) and not TURNS_KEYS.isdisjoint(sent):
        # The client named one of LiteLLM's aliases, which has no price.
        body = sent | {"model": model} if model and "model" in sent else sent
        return LoggedRequest(_unshortened(body), api, model=model, time=time_of(record))
    if not (prompt := unquoted(record.get("messages"))):
        raise BadRequest("LiteLLM stored no prompt; turn on `store_prompts_in_spend_logs`")
    if isinstance(prompt, str) and api is _RESPONSES:
        prompt = {"input": prompt}
    return _pieced(record, prompt, model, api, amount(record, "prompt_tokens"))


def _langfuse(record: Json) -> LoggedRequest | None:
    """An observation, from an export or from the API."""
    model = text_or_none(first_of(record, "provided_model_name", "providedModelName", "model"))
    if record["type"] != "GENERATION" or "embed" in (model or ""):
        return None
    if not (prompt := unquoted(record.get("input"))):
        raise BadRequest("the observation has no `input`; export it with its input and output")
    usage = unquoted(first_of(record, "usage_details", "usageDetails", "usage"))
    # `input` leaves out what kinds of their own hold, such as `input_cached_tokens`.
    billed = sum([amount(usage, kind) for kind in usage if "input" in kind]) if isinstance(usage, dict) else 0
    return _pieced(record, prompt, model, None, billed)


def _pieced(record: Json, prompt: Any, model: str | None, api: Api | None, billed: int) -> LoggedRequest:
    """`prompt` is a list of turns, or an object with them."""
    _unshortened(prompt)
    if isinstance(prompt, list):
        prompt = {"input" if api is _RESPONSES or (not api and _are_items(prompt)) else "messages": prompt}
    if not isinstance(prompt, dict) or TURNS_KEYS.isdisjoint(prompt):
        raise BadRequest("the logged input is not a list of messages, so the prompt cannot be told from it")
    parameters = unquoted(first_of(record, "model_parameters", "modelParameters"))
    beside = {**record, **(parameters if isinstance(parameters, dict) else {})}
    body = {key: unquoted(beside[key]) for key in beside.keys() & _PARAMETERS - TURNS_KEYS if beside[key]}
    body = _unshortened(body) | prompt | ({"model": model} if model else {})
    if isinstance(messages := body.get("messages"), list):
        check_turns(body)
        # Langfuse's handler for LangChain logs each tool's definition as a message.
        if tools := [each["content"] for each in messages if _defines_a_tool(each)]:
            body |= {"messages": [each for each in messages if not _defines_a_tool(each)], "tools": tools}
    api = api or api_resembling(body)
    if api is _MESSAGES and (turns := listed(body.get("messages"))) and dig(turns[0], "role") == "system":
        body |= {"system": turns[0].get("content"), "messages": turns[1:]}
    return LoggedRequest(body, api, model=model, time=time_of(record), billed=billed)


def _are_items(turns: list[Any]) -> bool:
    """Whether they are those of a Responses request."""
    return any(
        dig(turn, "call_id")
        or dig(turn, "type") in ("message", "reasoning")
        or any(dig(block, "type") in _RESPONSES_BLOCKS for block in listed(dig(turn, "content")))
        for turn in turns
    )


def _defines_a_tool(message: Any) -> bool:
    return dig(message, "role") == "tool" and "tool_call_id" not in message and isinstance(message.get("content"), dict)


def _unshortened[T](value: T) -> T:
    if found := _SHORTENED.search(wire.write(value)):
        raise BadRequest(f"the program that logged the prompt shortened or hid it: `{found[0].decode().strip('(.<')}`")
    return value

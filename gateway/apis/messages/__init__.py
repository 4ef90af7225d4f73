"""Anthropic Messages."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec.structs import astuple, replace

from gateway.apis.base.api import Api, Usage
from gateway.apis.base.cap import CapFields
from gateway.apis.base.edits import Draft, Edit, Path, Put, RepairEdits
from gateway.apis.messages.echo import MessagesEcho
from gateway.apis.messages.reader import MessagesReader
from gateway.apis.messages.repairs import THINKING, blocks_of, mark_border, remove_bound_thinking
from gateway.prompt.turns import Turn
from gateway.tokens.families import Family, family_of
from gateway.wire import Json, amount, dig, listed

_VERTEX_ROUTE = re.compile(r"/publishers/anthropic/models/(?!count-tokens:)([^/]+):(?:stream)?rawpredict$")
_OWN_BLOCKS = ("tool_use", "tool_result", "image", "document", "search_result", "redacted_thinking")
_OWN_BLOCK_ENDINGS = ("_tool_use", "_tool_result")
_DATED_TOOL = re.compile(r"[a-z_]+_20\d{6}")  # the type of a tool that Anthropic defines
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 413: "request_too_large", 429: "rate_limit_error"}


class MessagesCap(CapFields):
    paths = (("max_tokens",),)
    least = 0  # only warms the cache
    thinking_budgets = (("thinking", "budget_tokens"),)

    def attempts(self, body: Json) -> list[tuple[Path, Json]]:
        if not isinstance(fallbacks := body.get("fallbacks"), list):  # "default" takes the request's cap
            return []
        return [(("fallbacks", n), entry) for n, entry in enumerate(fallbacks) if isinstance(entry, dict)]

    def needs_thinking(self, body: Json) -> list[Path]:
        path = ("context_management", "edits")
        if not isinstance(edits := dig(body, *path), list):
            return []
        return [(*path, n) for n, edit in enumerate(edits) if str(dig(edit, "type")).startswith("clear_thinking")]


class MessagesApi(Api):
    name = "messages"
    path = "/v1/messages"
    turns_key = "messages"
    prompt_keys = frozenset(("messages", "system", "tools", "output_config", "output_format"))
    reader = MessagesReader
    cap = MessagesCap()
    echo = MessagesEcho()
    unbinding_names = ("block_binding", _BINDING_BETA)
    key_header = "x-api-key"
    client_header = "anthropic-version"
    reply_keys = ("text", "thinking", "name", "partial_json")

    def at(self, path: str) -> Api | None:
        """With its version, as OpenAI's threads have `messages` too."""
        return self if path.endswith(self.path) else _ON_VERTEX if _VERTEX_ROUTE.search(path) else None

    def resembles(self, body: Json) -> bool:
        tools, kinds = listed(body.get("tools")), (str(block.get("type")) for _, block in blocks_of(body))
        return (
            "system" in body
            or "anthropic_version" in body
            or "stop_sequences" in body
            or any(dig(tool, "input_schema") or _DATED_TOOL.fullmatch(str(dig(tool, "type"))) for tool in tools)
            or any(kind in _OWN_BLOCKS or kind.endswith(_OWN_BLOCK_ENDINGS) for kind in kinds)
        )

    def is_usual_for(self, body: Json) -> bool:
        """Claude under its own name, in a request that Anthropic would take. Routers put a prefix before the name."""
        first = next(iter(listed(body.get("messages"))), None)
        return (
            str(body.get("model")).lower().startswith("claude")
            and "max_tokens" in body
            and dig(first, "role") != "system"
            and not any(dig(tool, "function") for tool in listed(body.get("tools")))
        )

    def reasons(self, body: Json, family: Family) -> bool:
        """A fallback shares the ceiling, and may think where the request's own model does not."""
        attempts = [(body | entry, family_of(self.model(entry) or "")) for _, entry in self.cap.attempts(body)]
        return any([Api.reasons(self, *attempt) for attempt in ((body, family), *attempts)])

    def cache_up_to(self, border: Turn, body: Json, edits: Sequence[Edit]) -> RepairEdits:
        return mark_border(body, edits, border.index)

    def is_bound_to_prompt(self, body: Json, family: Family) -> bool:
        return family.binds_thinking and any(block.get("type") in THINKING for _, block in blocks_of(body))

    def unbound(self, draft: Draft, by_setting: bool) -> Draft:
        """The provider drops the thinking that no longer matches, so the gateway never edits a signed block."""
        asked = draft.request.get("thinking")
        thinking = asked if isinstance(asked, dict) else {"type": "adaptive"}
        if thinking.get("type") == "disabled":
            return draft
        if thinking.get("type") == "between_tools" or not by_setting:
            return draft.edited((), remove_bound_thinking(draft.request, (), 0))
        unbound = thinking | {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        if unbound != asked:
            draft = draft.edited((), {"thinking_unbound": [Put(("thinking",), unbound)]})
        return replace(draft, headers={**draft.headers, "anthropic-beta": _BINDING_BETA})

    def error(self, status: int, code: str, message: str) -> Json:
        kind = _ERROR_TYPES.get(status) or ("api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message, "code": code}}

    def overflow_message(self, tokens: int, limit: int) -> str:
        return f"prompt is too long: {tokens} tokens > {limit} maximum."

    def usage_in(self, event: Json) -> Any:
        return event.get("usage") or dig(event, "message", "usage")

    def usage(self, reported: Json) -> Usage:
        usage = _usage_of_a_pass(reported)
        if passes := [astuple(_usage_of_a_pass(each)) for each in listed(reported.get("iterations"))]:
            # The figures at the top leave out a compaction, and those of a pass may leave out a detail.
            return Usage(*map(max, astuple(usage), map(sum, zip(*passes, strict=True))))
        return usage

    def ends_reply(self, event: Json) -> bool:
        return "delta" in event

    def model_in(self, event: Json) -> Any:
        last_pass = listed(dig(event, "usage", "iterations"))[-1:]  # a fallback may take over in mid-stream
        return dig(last_pass and last_pass[0], "model") or dig(event.get("message", event), "model")

    def stopped_at_cap(self, event: Json) -> bool:
        return bool(dig(event.get("delta", event), "stop_reason") == "max_tokens")


class MessagesOnVertex(MessagesApi):
    key_header = "authorization"

    def model(self, body: Json, path: str = "") -> str | None:
        found = _VERTEX_ROUTE.search(path)
        return found[1] if found else super().model(body, path)


_ON_VERTEX = MessagesOnVertex()


def _usage_of_a_pass(reported: Any) -> Usage:
    cached, written = amount(reported, "cache_read_input_tokens"), amount(reported, "cache_creation_input_tokens")
    for_an_hour = min(amount(reported, "cache_creation", "ephemeral_1h_input_tokens"), written)
    prompt = amount(reported, "input_tokens") + cached + written
    searches = amount(reported, "server_tool_use", "web_search_requests")
    return Usage(prompt, cached, amount(reported, "output_tokens"), written, for_an_hour, searches)

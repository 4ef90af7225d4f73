"""Anthropic Messages."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gateway.apis.base.api import Dialect, amount, dig
from gateway.apis.base.estimates import text_or_none
from gateway.apis.base.reader import (
    ANSWER,
    CALL,
    FRAMING,
    RESULT,
    SPEAKERS,
    STRANGER,
    Parts,
    Reader,
    detachable,
    listed,
)
from gateway.apis.messages.repairs import (
    blocks_of,
    citation_repairs,
    mixing_note_removals,
    stale_citation_removals,
    stranded_system_moves,
)
from gateway.edits import OMITTED, Edit, Path, Put
from gateway.prompt.hits import BlockHit, Passages, label
from gateway.prompt.parts import Role, Turn
from gateway.tokens.families import Family
from gateway.wire import Json

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_THINKING = ("thinking", "redacted_thinking")
_SIGNATURE_ENVELOPE = 400  # characters of a signature that hold no thinking
# Anthropic writes the definitions of its own tools. In billed tokens, by the tool's type without its date.
_OWN_TOOLS = {
    "bash": 250,
    "code_execution": 4100,
    "computer": 1250,
    "memory": 1050,
    "text_editor": 700,
    "web_fetch": 500,
    "web_search": 1700,
}
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 413: "request_too_large", 429: "rate_limit_error"}


class MessagesReader(Reader):
    def read(self) -> None:
        body, family = self.body, self.family
        self._calls: dict[str, int] = {}
        self._call_framing = self.allowance(family.hidden_call) or FRAMING
        self._stored = bool(dig(body, "thread", "previous_message_id"))
        self.exact = self.exact and family.billing == "bound" and not self._stored  # OpenAI's rules do not hold here
        self._deferred: dict[str, int] = {}
        self._cites = False
        self._has_server_results = False
        if tools := listed(body.get("tools")):
            self.fixed["tools"] = self._tools(tools)
        if system := body.get("system"):
            self.turns.append(self.turn(-1, Role.SYSTEM, system, ("system",), "system", FRAMING))
        for index, message in enumerate(self.messages("messages")):
            self._read_message(index, message)
        self.read_framing()
        if self._cites:
            self.additive = False  # the instructions go with the last source that can be cited
            self.fixed["citation instructions"] = self.allowance(family.hidden_citations)
        if schema := dig(body, "output_config", "format") or body.get("output_format"):
            self.fixed["schema"] = self.bounded_schema(schema)
        compactions = [body.get("compaction"), *listed(dig(body, "context_management", "edits"))]
        if tokens := sum([self.unknown(text) for edit in compactions if (text := dig(edit, "instructions"))]):
            self.fixed["compaction instructions"] = tokens

    def repairs(self, edits: Sequence[Edit], room: int) -> list[Edit]:
        repairs = super().repairs(edits, room) + stranded_system_moves(self.body, edits)
        if self._cites:
            repairs += citation_repairs(self.body, edits, room)
        if self._cites or self._has_server_results:
            repairs += stale_citation_removals(self.body, edits)
        return repairs + mixing_note_removals(self.body, edits)

    def read_part(self, part: Json, path: Path, parts: Parts) -> None:
        kind = part.get("type")
        if kind == "tool_result" or kind == "mcp_tool_result":
            result = self.result(part.get("content"), (*path, "content"), part.get("tool_use_id"))
            parts.results.append(result)
            parts.tokens += result.tokens
        elif kind in _CALLS:
            name = text_or_none(part.get("name")) or ""
            parts.tokens += self.count(name) + self.json(part.get("input")) + self._call_framing
        elif kind == "thinking":  # the text may be a summary, or empty, and the signature then holds the rest
            sealed = self.encrypted(part.get("signature"), _SIGNATURE_ENVELOPE)
            parts.tokens += max(self.unknown(part.get("thinking")), sealed)
        elif kind in ("document", "search_result"):
            self._read_source(part, path, parts)
        else:
            super().read_part(part, path, parts)

    def unknown(self, value: Any) -> int:
        """A reference, wherever it stands, loads the deferred tool that it names."""
        if dig(value, "type") != "tool_reference":
            return super().unknown(value)
        name = text_or_none(value.get("tool_name") or value.get("name")) or ""
        return super().unknown(value) + self._deferred.get(name, 0)

    def _tools(self, tools: list[Any]) -> int:
        if not self.family.defers_tools:
            return self.bounded_tools(tools)
        loaded = []
        for tool in tools:
            if dig(tool, "defer_loading") is True and isinstance(tool.get("name"), str):
                self._deferred[tool["name"]] = self.json(tool)
            else:
                loaded.append(tool)
        own = [_OWN_TOOLS.get(str(dig(tool, "type")).rpartition("_")[0], 0) for tool in loaded]
        return self.bounded_tools(loaded) + self.allowance(sum(own))

    def _read_message(self, index: int, message: Json) -> None:
        name, content, path = message.get("role"), message.get("content"), ("messages", index, "content")
        role, place = SPEAKERS.get(name, STRANGER) if type(name) is str else STRANGER
        blocks = content if isinstance(content, list) else ()
        needs, anchored, workings = index, False, []
        for number, block in enumerate(blocks):
            kind = block.get("type") if isinstance(block, dict) else None
            if kind == "text" or type(kind) is not str:
                continue
            if kind.endswith("tool_result"):
                if name == "user":
                    role, place = RESULT, None
                else:
                    self._has_server_results = True
                    workings.append(number)
                call = self._calls.get(text_or_none(block.get("tool_use_id")) or "")
                if call is None:
                    anchored = self._stored
                elif call < needs:
                    needs = call
            elif kind.endswith("tool_use"):
                self._calls[text_or_none(block.get("id")) or ""] = index
                if kind != "tool_use":
                    workings.append(number)
                elif role is ANSWER:
                    role = CALL
            elif kind in _THINKING:
                workings.append(number)
        turn = self.turn(index, role, content, path, place, FRAMING)
        turn.anchored = anchored
        # A result straight after its call stays with it anyway.
        if needs < index - (role is RESULT):
            turn.needs = needs
        if place is None:
            turn.hits = ()
        if role is ANSWER and 0 < len(workings) < len(blocks):
            self._loosen_workings(turn, {(*path, number): blocks[number] for number in workings})
        self.turns.append(turn)

    def _loosen_workings(self, answer: Turn, workings: dict[Path, Json]) -> None:
        """An answer can do without its thinking and its use of server tools, which go all at once or not at all."""
        # The results of MCP calls are cleared one by one.
        if answer.results or not _are_paired(workings.values()):
            workings = {path: block for path, block in workings.items() if block["type"] in _THINKING}
        if workings:
            answer.attachments = [*answer.attachments, detachable(self.price(list(workings.values())), *workings)]

    def _read_source(self, block: Json, path: Path, parts: Parts) -> None:
        """A document or search result is a hit when it is all text."""
        cited = bool(dig(block, "citations", "enabled"))
        self._cites = self._cites or cited
        holder, inner = (block, path) if block["type"] == "search_result" else (block.get("source"), (*path, "source"))
        labels = [block.get("title"), block.get("context"), text_or_none(block.get("source"))]
        markup = FRAMING + sum([self.unknown(text) for text in labels if text])
        content = dig(holder, "content")
        passages: Passages = []
        if dig(holder, "type") == "text" and isinstance(data := dig(holder, "data"), str):
            passages = [((*inner, "data"), data)]
        elif isinstance(content, str):
            passages = [((*inner, "content"), content)]
        elif isinstance(content, list) and all(isinstance(dig(part, "text"), str) for part in content):
            passages = [((*inner, "content", number, "text"), part["text"]) for number, part in enumerate(content)]
        else:
            self.attach(markup + (self.price(content) if content else self.file(dig(holder, "data"))), path, parts)
            return
        tokens = markup + sum([self.count(text) for _, text in passages])
        parts.tokens += tokens
        if _is_hollow(passages):
            return
        name = label(block.get("title")) or label(block.get("source"))
        parts.hits.append(BlockHit(tokens, self.counter, name, None, False, cited, path, passages))


def _are_paired(blocks: Iterable[Json]) -> bool:
    """A server tool's result may come a message later than its call."""
    unpaired: set[str | None] = set()
    for block in blocks:
        if block["type"] not in _THINKING:
            unpaired ^= {text_or_none(block.get("tool_use_id") or block.get("id"))}
    return not unpaired


def _is_hollow(passages: Passages) -> bool:
    return all(not text.strip() or text == OMITTED for _, text in passages)


class Messages(Dialect):
    name = "messages"
    route = "/v1/messages"
    reader = MessagesReader
    turns_key = "messages"
    prompt_keys = frozenset(("messages", "system", "tools", "output_config", "output_format"))
    cap_fields = ("max_tokens",)
    least_cap = 0  # only warms the cache
    thinking_budgets = (("thinking", "budget_tokens"),)
    key_header = "x-api-key"
    client_header = "anthropic-version"

    def resembles(self, body: Json) -> bool:
        own_blocks = ("tool_use", "tool_result", "image", "document", "search_result", "redacted_thinking")
        return (
            "system" in body
            or any(dig(tool, "input_schema") for tool in listed(body.get("tools")))
            or any(block.get("type") in own_blocks for _, block in blocks_of(body))
        )

    def thinking_dependents(self, body: Json) -> list[Path]:
        path = ("context_management", "edits")
        if not isinstance(edits := dig(body, *path), list):
            return []
        return [(*path, n) for n, edit in enumerate(edits) if str(dig(edit, "type")).startswith("clear_thinking")]

    def binds_prefix(self, body: Json, family: Family) -> bool:
        return family.binds_thinking and any(block.get("type") in _THINKING for _, block in blocks_of(body))

    def unbinding(self, body: Json) -> tuple[list[Edit], Mapping[str, str]]:
        """The provider drops the thinking that no longer matches, so the gateway never edits a signed block."""
        thinking = body["thinking"] if isinstance(body.get("thinking"), dict) else {"type": "adaptive"}
        if thinking.get("type") == "disabled":
            return [], {}
        binding = {"prefix_mismatch_behavior": "drop_block"}
        unbound = thinking | {"block_binding": binding}
        return [Put(("thinking",), unbound)] * (unbound != body.get("thinking")), {"anthropic-beta": _BINDING_BETA}

    def error(self, status: int, code: str, message: str) -> Json:
        kind = _ERROR_TYPES.get(status) or ("api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message, "code": code}}

    def overflow_message(self, tokens: int, limit: int) -> str:
        return f"prompt is too long: {tokens} tokens > {limit} maximum."

    def usage_in(self, event: Json) -> Any:
        return event.get("usage") or dig(event, "message", "usage")

    def ends_reply(self, event: Json) -> bool:
        return "delta" in event

    def stopped_at_cap(self, event: Json) -> bool:
        return bool(dig(event.get("delta", event), "stop_reason") == "max_tokens")

    def billed(self, usage: Json) -> tuple[int, int, int]:
        cached = amount(usage, "cache_read_input_tokens")
        prompt = amount(usage, "input_tokens") + amount(usage, "cache_creation_input_tokens") + cached
        return prompt, cached, amount(usage, "output_tokens")

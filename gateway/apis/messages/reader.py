"""Reads and prices a Messages request."""

from collections.abc import Iterable
from typing import Any

from gateway import wire
from gateway.apis.base.edits import Path
from gateway.apis.base.reader import FRAMING, SPEAKERS, UNKNOWN_SPEAKER, Reader
from gateway.apis.messages import repairs
from gateway.apis.messages.repairs import THINKING
from gateway.prompt.hits import BlockHit, as_name
from gateway.prompt.parts import OMITTED, Attachment, Part, Prose
from gateway.prompt.turns import ANSWER, CALL, RESULT, SYSTEM, USER, Pin, Turn
from gateway.wire import Json, dig, listed, text_or_none

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_SIGNATURE_ENVELOPE = 400  # characters of a signature that hold no thinking
# Anthropic writes the definitions of its own tools. In billed tokens, by the tool's type without its date.
_OWN_TOOLS = {
    "bash": 250,
    "browser_toolset": 6400,
    "code_execution": 4100,
    "computer": 1250,
    "computer_toolset": 4300,
    "memory": 1050,
    "text_editor": 700,
    "web_fetch": 500,
    "web_search": 1700,
}
_OPTIONAL_MEMBER = 220  # billed tokens, for a toolset's member that `configs` switches on
_MOST_OPTIONAL_MEMBERS = 4


class MessagesReader(Reader):
    def read(self) -> None:
        body, family = self.body, self.family
        self._call_indexes: dict[str, int] = {}
        self._references = 0  # to deferred tools, so far
        self._thinking = dig(body, "thinking", "type")
        self.asks_for_summary = bool(body.get("compaction"))
        self._call_framing = self.allowance(family.hidden_call) or FRAMING
        self._stored = bool(dig(body, "thread", "previous_message_id"))
        self.exact = self.exact and family.billing == "bound" and not self._stored  # OpenAI's rules do not hold here
        self._deferred: dict[str, int] = {}
        self._cites = False
        self._has_server_results = False
        if tools := listed(body.get("tools")):
            self.fixed["tools"] = self._tools(tools)
        if system := body.get("system"):
            self.turns.append(self.turn(-1, SYSTEM, system, ("system",), "system", FRAMING))
        self._read_messages(self.messages("messages"))
        self.read_framing()
        if self._cites:
            self.additive = False  # the instructions go with the last source that can be cited
            self.fixed["citation instructions"] = self.allowance(family.hidden_citations)
        schemas = [dig(each, "output_config", "format") for each in (body, *listed(body.get("fallbacks")))]
        if schemas := [schema for schema in (*schemas, body.get("output_format")) if schema]:
            self.fixed["schema"] = max(map(self.bounded_schema, schemas))  # each attempt has one of them
        compactions = [body.get("compaction"), *listed(dig(body, "context_management", "edits"))]
        if tokens := sum([self.unknown(text) for edit in compactions if (text := dig(edit, "instructions"))]):
            self.fixed["compaction instructions"] = tokens
        self.repair_rules += (repairs.move_system_messages, repairs.leave_out_notes)
        if self._thinking == "between_tools" and family.binds_thinking:
            self.repair_rules.append(repairs.remove_bound_thinking)
        if self._cites:
            self.repair_rules.append(repairs.keep_source_numbers)
        if self._cites or self._has_server_results:
            self.repair_rules.append(repairs.remove_stale_citations)

    def read_block(self, block: Json, path: Path) -> Part:
        kind = block.get("type")
        if kind == "tool_result" or kind == "mcp_tool_result":
            return self.result(block.get("content"), (*path, "content"), block.get("tool_use_id"))
        if kind in _CALLS:
            name, arguments = text_or_none(block.get("name")) or "", wire.compact(block.get("input"))
            self.calls[text_or_none(block.get("id")) or ""] = name, arguments
            return Part(path, self.count(name) + self.count(arguments) + self._call_framing)
        if kind == "thinking":  # the text may be a summary, or empty, and the signature then holds the rest
            encrypted = self.encrypted(block.get("signature"), _SIGNATURE_ENVELOPE)
            return Part(path, max(self.unknown(block.get("thinking")), encrypted))
        if kind in ("document", "search_result"):
            return self._read_source(block, path)
        return super().read_block(block, path)

    def unknown(self, value: Any) -> int:
        """A reference, wherever it stands, loads the deferred tool that it names."""
        kind = dig(value, "type")
        if kind == "tool_definition" and self.family.anthropic:  # given in mid-conversation
            return super().unknown(value) + self.allowance(_hidden_definition(value.get("definition")))
        if kind != "tool_reference":
            return super().unknown(value)
        self._references += 1
        name = text_or_none(value.get("tool_name") or value.get("name")) or ""
        return super().unknown(value) + self._deferred.get(name, 0)

    def _tools(self, tools: list[Any]) -> int:
        if not self.family.anthropic:
            return self.bounded_tools(tools)
        loaded = []
        for tool in tools:
            if dig(tool, "defer_loading") is True and isinstance(tool.get("name"), str):
                self._deferred[tool["name"]] = self.json(tool) + self.allowance(_hidden_definition(tool))
            else:
                loaded.append(tool)
        return self.bounded_tools(loaded) + self.allowance(sum(map(_hidden_definition, loaded)))

    def _read_messages(self, messages: list[Json]) -> None:
        last_user = next((at for at in reversed(range(len(messages))) if messages[at].get("role") == "user"), -1)
        for index, message in enumerate(messages):
            # Such a message is no longer shown, so it costs nothing and is no part of the prompt.
            if not (index < last_user and "clear_at" in message and self.family.anthropic and repairs.expires(message)):
                self._read_message(index, message)

    def _read_message(self, index: int, message: Json) -> None:
        name, content, path = message.get("role"), message.get("content"), ("messages", index, "content")
        role, place = SPEAKERS.get(name, UNKNOWN_SPEAKER) if type(name) is str else UNKNOWN_SPEAKER
        blocks = content if isinstance(content, list) else ()
        call_index, from_user = index, role is USER
        pin: Pin | None = None
        hidden_work = []  # the numbers of the blocks with thinking, or with calls that the provider ran by itself
        for number, block in enumerate(blocks):
            kind = block.get("type") if isinstance(block, dict) else None
            if kind == "text" or type(kind) is not str:
                continue
            if kind.endswith("tool_result"):
                if name == "user":
                    role, place = RESULT, None
                else:
                    self._has_server_results = True
                    hidden_work.append(number)
                call = self._call_indexes.get(text_or_none(block.get("tool_use_id")) or "")
                if call is None and self._stored:
                    pin = Pin.NEEDED
                elif call is not None and call < call_index:
                    call_index = call
            elif kind.endswith("tool_use"):
                self._call_indexes[text_or_none(block.get("id")) or ""] = index
                if kind != "tool_use":
                    hidden_work.append(number)
                elif role is ANSWER:
                    role = CALL
            elif kind in THINKING:
                hidden_work.append(number)
            elif kind == "compaction" and block.get("content"):  # without any it failed, and is passed over
                pin = Pin.SUMMARY
                if self.family.anthropic:  # which ignores all before it
                    self.turns = [turn for turn in self.turns if turn.index < 0]
        references = self._references
        turn = self.turn(index, role, content, path, place, FRAMING)
        if place is None:
            turn.hits = ()
        if from_user and (turn.prose or role is USER):
            turn = self.from_user(turn, content, path)
        if self._references > references:  # a deferred tool exists only while a reference names it
            pin, hidden_work = pin or Pin.LOADS_TOOLS, []
        elif hidden_work and hidden_work[0] == 0 and role is CALL and self._opens_manual_thinking():
            pin = pin or Pin.OPENS_LOOP
        if pin:
            turn.pin = pin
        if call_index < index:
            turn.call_index = call_index
        if 0 < len(hidden_work) < len(blocks):
            self._let_answer_outlast(turn, {(*path, number): blocks[number] for number in hidden_work})
        self.turns.append(turn)

    def _opens_manual_thinking(self) -> bool:
        """With a thinking budget, the first step after a user's message must be sent, and begin with its thinking."""
        before = next((turn for turn in reversed(self.turns) if turn.role is not SYSTEM), None)
        return self._thinking == "enabled" and before is not None and (before.role is USER or before.instructs)

    def _let_answer_outlast(self, answer: Turn, hidden_work: dict[Path, Json]) -> None:
        """Makes thinking, and an answer's use of server tools, an attachment, so that a trim can keep the rest."""
        # The results of MCP calls are cleared one by one.
        if answer.role is not ANSWER or answer.results or not _are_paired(hidden_work.values()):
            hidden_work = {path: block for path, block in hidden_work.items() if block["type"] in THINKING}
        if hidden_work:
            first, *further = hidden_work
            tokens = self.price(list(hidden_work.values()))
            answer.attachments = [*answer.attachments, Attachment(first, tokens, further_ids=further)]

    def _read_source(self, block: Json, path: Path) -> Part:
        """A document or search result is a hit when it is all text."""
        cited = bool(dig(block, "citations", "enabled"))
        self._cites = self._cites or cited
        holder, at = (block, path) if block["type"] == "search_result" else (block.get("source"), (*path, "source"))
        labels = [block.get("title"), block.get("context"), text_or_none(block.get("source"))]
        markup = FRAMING + sum([self.unknown(text) for text in labels if text])
        content = dig(holder, "content")
        texts: dict[Path, str]
        if dig(holder, "type") == "text" and isinstance(data := dig(holder, "data"), str):
            texts = {(*at, "data"): data}
        elif isinstance(content, str):
            texts = {(*at, "content"): content}
        elif isinstance(content, list) and all(isinstance(dig(inner, "text"), str) for inner in content):
            texts = {(*at, "content", number, "text"): inner["text"] for number, inner in enumerate(content)}
        else:
            return self.attachment(markup + (self.price(content) if content else self.file(dig(holder, "data"))), path)
        passages = [Prose(place, self.count(text), text, text, self.counter) for place, text in texts.items()]
        tokens = markup + sum([passage.tokens for passage in passages])
        if all(not text.strip() or text == OMITTED for text in texts.values()):  # empty, or an earlier trim's stand-in
            return Part(path, tokens)
        name = as_name(block.get("title")) or as_name(block.get("source"))
        return BlockHit(path, tokens, self.counter, name, None, False, cited, passages)


def _hidden_definition(tool: Any) -> int:
    """The billed tokens that one of Anthropic's own tools stands for."""
    if not (kind := dig(tool, "type")) or not (tokens := _OWN_TOOLS.get(str(kind).rpartition("_")[0])):
        return 0
    members = configs.values() if isinstance(configs := tool.get("configs"), dict) else ()
    switched_on = [dig(member, "enabled") for member in members].count(True)
    return tokens + _OPTIONAL_MEMBER * min(switched_on, _MOST_OPTIONAL_MEMBERS)


def _are_paired(blocks: Iterable[Json]) -> bool:
    """A server tool's result may come a message later than its call."""
    unpaired: set[str | None] = set()
    for block in blocks:
        if block["type"] not in THINKING:
            unpaired ^= {text_or_none(block.get("tool_use_id") or block.get("id"))}
    return not unpaired

"""OpenAI Chat Completions, and the many servers that copy it."""

import functools
import json
import re
from typing import Any

from gateway import wire
from gateway.apis.base.api import Dialect, amount, dig
from gateway.apis.base.estimates import text_or_none
from gateway.apis.base.reader import ANSWER, CALL, FRAMING, RESULT, SPEAKERS, STRANGER, Reader, detachable, listed
from gateway.apis.openai_billing import (
    RULES,
    call_tokens,
    format_block_tokens,
    named_choice_tokens,
    normalised,
    tool_block_tokens,
)
from gateway.prompt.parts import Role, Turn
from gateway.prompt.records import record_hit
from gateway.prompt.results import PLACEHOLDER, ToolResult
from gateway.tokens.counter import Counter
from gateway.tokens.families import Family
from gateway.wire import Json

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking", "thinking_blocks")
_OTHER_FIELDS = ("refusal", "audio", "images", "tools")
_USUAL_FIELDS = frozenset(("role", "content", "tool_calls"))
_BUNDLE_FRAMING = 12  # beyond one call's


class ChatReader(Reader):
    def read(self) -> None:
        self._rules = RULES[self.family.billing]
        self._call_framing = self._rules.chat_call + self.allowance(self.family.hidden_call)
        schema = dig(self.body, "response_format", "json_schema")
        self._read_messages(self._rules.answer + self._address(schema))
        self.read_framing()
        tools = listed(self.body.get("tools")) + listed(self.body.get("functions"))
        if tools:
            self.fixed["tools"] = self._tools(tools)
        if schema:
            self.fixed["schema"] = self._schema(schema, after_tools=bool(tools))
        self._read_documents()

    def _read_messages(self, answer_framing: int) -> None:
        turns = self.turns
        bundle = bundled = 0  # parallel results that are billed as one list, and how many of them were seen
        for index, message in enumerate(self.messages("messages")):
            name, path = message.get("role"), ("messages", index, "content")
            if name == "tool" or name == "function":
                result = self.result(message.get("content"), path, message.get("tool_call_id"))
                framing = FRAMING
                if bundled < bundle:
                    bundled, framing = bundled + 1, 0
                    self._bundle(result, first=bundled == 1, last=bundled == bundle)
                turns.append(Turn(framing + result.tokens, index, RESULT, (), (result,)))
                continue
            role, place = SPEAKERS.get(name, STRANGER) if type(name) is str else STRANGER
            turn = self.turn(index, role, message.get("content"), path, place, FRAMING)
            bundle = bundled = 0
            calls, usual = message.get("tool_calls"), _USUAL_FIELDS.issuperset(message)
            if not usual or (calls and type(calls) is not list):
                calls = listed(calls or None) + listed(message.get("function_call") or None)
            if calls:
                bundle = self._read_calls(turn, calls)
            elif role is ANSWER:
                turn.tokens += answer_framing
            if not usual:
                self._read_other_fields(turn, message)
            turns.append(turn)

    def _read_calls(self, turn: Turn, calls: list[Any]) -> int:
        """Gives the number of results that are billed together."""
        if turn.role is ANSWER:
            turn.role = CALL
        if turn.tokens > FRAMING:
            turn.tokens += FRAMING  # text beside calls is a message of its own
        functions: list[tuple[str, str]] = []
        for call in calls:
            function = call.get("function", call) if type(call) is dict else None
            if (
                type(function) is dict
                and type(name := function.get("name")) is str
                and type(arguments := function.get("arguments")) is str
            ):
                functions.append((name, arguments))
            else:
                turn.tokens += self.unknown(call) + self._call_framing
        if len(functions) > 1 and self.family.billing != "bound":
            turn.tokens += self.counter.derived(_bundle_tokens, *functions) + self._call_framing + _BUNDLE_FRAMING
            return len(functions)
        for function in functions:
            turn.tokens += self.counter.derived(_call_tokens, function) + self._call_framing
        return 0

    def _bundle(self, result: ToolResult, *, first: bool, last: bool) -> None:
        result.price = functools.partial(self._bundled_price, "[" if first else " ", "]" if last else ",")
        result.tokens = result.price(result.content)
        result.cleared_tokens = min(result.price(PLACEHOLDER), result.tokens)

    def _bundled_price(self, before: str, after: str, content: Any) -> int:
        """The list splits before each space that follows a comma, so its elements' prices add up."""
        if isinstance(content, list) and all(type(dig(part, "text")) is str for part in content):
            content = "".join([part["text"] for part in content])
        if not isinstance(content, str):
            return self.price(content) + FRAMING
        return self.counter.derived(_element_tokens, before, content, after)

    def _read_other_fields(self, turn: Turn, message: Json) -> None:
        if name := text_or_none(message.get("name")):
            turn.tokens += self.count(f":{name}")
        for field in _OTHER_FIELDS:
            if message.get(field):
                turn.tokens += self.unknown(message[field])
        for field in _REASONING_FIELDS:
            if message.get(field):
                tokens = self.unknown(message[field])
                turn.tokens += tokens
                if turn.role is ANSWER:  # beside calls, DeepSeek requires it
                    turn.attachments = [*turn.attachments, detachable(tokens, ("messages", turn.index, field))]

    def _read_documents(self) -> None:
        """vLLM and Cohere take passages beside the messages."""
        documents = self.body.get("documents")
        if not documents:
            return
        self.exact = False
        tokens, hits = 0, []
        for index, document in enumerate(documents if isinstance(documents, list) else [documents]):
            hit = record_hit(document, ("documents", index), self.counter) if isinstance(documents, list) else None
            tokens += hit.tokens if hit else self.unknown(document)
            if hit:
                # Without an id, the provider numbers them.
                hit.positional = not (isinstance(document, dict) and "id" in document)
                hits.append(hit)
        self.turns.insert(0, Turn(tokens, -1, Role.SYSTEM, hits=hits))

    def _tools(self, tools: list[Any]) -> int:
        if self.family.billing == "bound":
            return self.bounded_tools(tools)
        functions = [_function_of(tool) for tool in tools]
        choice = self.body.get("tool_choice") or self.body.get("function_call")
        return (
            tool_block_tokens(self.counter, self._rules, [function for function in functions if function])
            + sum([self.unknown(tool) for tool, function in zip(tools, functions, strict=True) if not function])
            + (FRAMING if self._rules.chat_tools_apart else self._joint())
            + self.family.tools_constant
            + named_choice_tokens(self.counter, self._rules, choice)
        )

    def _schema(self, schema: Any, *, after_tools: bool) -> int:
        if self.family.billing == "bound":
            return self.bounded_schema(schema)
        block = format_block_tokens(self.counter, schema)
        if after_tools:  # the reply may be a call, so it is not addressed in advance
            return block + 1
        return block + self._joint() + (self._rules.chat_schema or self._address(schema))

    def _address(self, schema: Any) -> int:
        """Older models address every answer to the response schema, by its name."""
        if not schema or self.family.billing != "classic":
            return 0
        return 2 + self.count(text_or_none(dig(schema, "name")) or "")

    def _joint(self) -> int:
        """A block follows the first message's text after a blank line, if that is system text, or else stands alone."""
        if not self.turns or self.turns[0].role is not Role.SYSTEM:
            if Role.SYSTEM in [turn.role for turn in self.turns]:  # which may become the first
                self.additive = False
            return FRAMING
        content = listed(self.body["messages"][0].get("content"))
        end = (text_or_none(dig(content[-1], "text") or content[-1]) or "")[-64:] if content else ""
        return self.count(end + "\n\n") - self.count(end)


def _function_of(tool: Any) -> Any:
    """The older `functions` lists them bare."""
    function = dig(tool, "function") if dig(tool, "type") or dig(tool, "function") else tool
    return function if dig(function, "name") else None


def _call_tokens(counter: Counter, function: tuple[str, str]) -> int:
    name, arguments = function
    return call_tokens(counter, f"functions.{name}", name, arguments)


def _bundle_tokens(counter: Counter, *functions: tuple[str, str]) -> int:
    uses = [{"recipient_name": f"functions.{name}", "parameters": normalised(text)} for name, text in functions]
    return counter.count(wire.compact({"tool_uses": uses}))


def _element_tokens(counter: Counter, before: str, content: str, after: str) -> int:
    try:
        written = json.dumps(json.loads(content))
    except (ValueError, RecursionError):
        written = json.dumps(content)
    return counter.count(before + written + after)


class Chat(Dialect):
    name = "chat"
    route = "/chat/completions"
    reader = ChatReader
    turns_key = "messages"
    prompt_keys = frozenset(("messages", "tools", "functions", "response_format", "documents"))
    cap_fields = ("max_tokens", "max_completion_tokens")
    extra_cap_fields = ("n_predict", "max_new_tokens")
    thinking_budgets = (("thinking", "budget_tokens"), ("reasoning", "max_tokens"))
    usage_mark = re.compile(rb'"(?:usage"\s*:\s*\{|length")')

    def default_cap_field(self, family: Family) -> str:
        return "max_completion_tokens" if family.modern_cap else "max_tokens"

    def replies(self, body: Json) -> int:
        return amount(body, "n") or 1

    def usage_in(self, event: Json) -> Any:
        return event.get("usage") or dig(event, "x_groq", "usage")

    def ends_reply(self, event: Json) -> bool:
        return all(dig(choice, "finish_reason") for choice in listed(event.get("choices")))

    def stopped_at_cap(self, event: Json) -> bool:
        return "length" in [dig(choice, "finish_reason") for choice in listed(event.get("choices"))]

    def billed(self, usage: Json) -> tuple[int, int, int]:
        cached = amount(usage, "prompt_tokens_details", "cached_tokens") or amount(usage, "prompt_cache_hit_tokens")
        return amount(usage, "prompt_tokens"), cached, amount(usage, "completion_tokens")

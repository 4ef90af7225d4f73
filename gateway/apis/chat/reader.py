"""Reads and prices a Chat Completions request."""

import functools
import json
from collections.abc import Sequence
from itertools import batched, chain, pairwise
from typing import Any

from gateway import wire
from gateway.apis.base.reader import FRAMING, SPEAKERS, UNKNOWN_SPEAKER, Reader
from gateway.apis.openai_billing import (
    SURCHARGES,
    call_tokens,
    format_block_tokens,
    named_choice_tokens,
    normalised,
    tool_block_tokens,
)
from gateway.prompt.parts import Attachment
from gateway.prompt.records import record_hit
from gateway.prompt.turns import ANSWER, CALL, RESULT, SYSTEM, USER, Turn
from gateway.tokens.counter import Counter
from gateway.wire import Json, dig, listed, text_or_none

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking", "thinking_blocks")
_OTHER_FIELDS = ("refusal", "audio", "images", "tools")
_USUAL_FIELDS = frozenset(("role", "content", "tool_calls"))
_PARALLEL_FRAMING = 12  # of parallel calls, beyond one call's


class ChatReader(Reader):
    def read(self) -> None:
        self._surcharges = SURCHARGES[self.family.billing]
        self._call_framing = self._surcharges.chat_call + self.allowance(self.family.hidden_call)
        schema = dig(self.body, "response_format", "json_schema")
        self._read_messages(self._surcharges.answer + self._schema_name_tokens(schema))
        self.read_framing()
        tools = listed(self.body.get("tools")) + listed(self.body.get("functions"))
        if tools:
            self.fixed["tools"] = self._tools(tools)
        if schema:
            self.fixed["schema"] = self._schema(schema, after_tools=bool(tools))
        self._read_documents()
        self._read_server_fields()
        if self.family.signature_characters:
            self._price_signatures()

    def _read_messages(self, answer_framing: int) -> None:
        turns = self.turns
        parallel = seen = 0  # the results that are billed as one list, and how many of them have come
        for index, message in enumerate(self.messages("messages")):
            name, path = message.get("role"), ("messages", index, "content")
            if name == "tool" or name == "function":
                result = self.result(message.get("content"), path, message.get("tool_call_id"))
                framing = FRAMING
                if seen < parallel:
                    seen, framing = seen + 1, 0
                    before, after = "[" if seen == 1 else " ", "]" if seen == parallel else ","
                    result.bill_by(functools.partial(_parallel_result_tokens, self.counter, before, after))
                turns.append(Turn(path[:2], framing + result.tokens, index, RESULT, (), (result,)))
                continue
            role, place = SPEAKERS.get(name, UNKNOWN_SPEAKER) if type(name) is str else UNKNOWN_SPEAKER
            turn = self.turn(index, role, message.get("content"), path, place, FRAMING)
            if role is USER:
                turn = self.from_user(turn, message.get("content"), path)
            parallel = seen = 0
            calls, usual = message.get("tool_calls"), _USUAL_FIELDS.issuperset(message)
            if not usual or (calls and type(calls) is not list):
                calls = listed(calls or None) + listed(message.get("function_call") or None)
            if calls:
                parallel = self._read_calls(turn, calls)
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
                if type(call_id := call.get("id")) is str:
                    self.calls[call_id] = functions[-1]
            else:
                turn.tokens += self.unknown(call) + self._call_framing
        if len(functions) > 1 and self.family.billing != "bound":
            tokens = self.counter.derived(_parallel_call_tokens, *chain(*functions))
            turn.tokens += tokens + self._call_framing + _PARALLEL_FRAMING
            return len(functions)
        for name, arguments in functions:
            turn.tokens += self.counter.derived(_call_tokens, name, arguments) + self._call_framing
        return 0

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
                # Beside calls providers demand it, and some do for every answer of a request with tools.
                if turn.role is ANSWER and not (self.family.demands_reasoning and self.body.get("tools")):
                    turn.attachments = [*turn.attachments, Attachment((*turn.id, field), tokens)]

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
                hit.cited_by_position = not (isinstance(document, dict) and "id" in document)
                hits.append(hit)
        self.turns.insert(0, Turn(("documents",), tokens, -1, SYSTEM, hits=hits))

    def _read_server_fields(self) -> None:
        """Prompt that a self-hosted server takes beside the messages. None of it can be cut."""
        if ids := self.body.get("input_ids"):  # SGLang reads these in place of the messages, and others ignore them
            self.exact = False
            self.fixed["input_ids"] = self._unscaled(sum([len(listed(each)) for each in listed(ids)]))
        if isinstance(variables := self.body.get("chat_template_kwargs"), dict):
            texts = [value for value in variables.values() if value and isinstance(value, str | list | dict)]
            if texts:
                self.fixed["chat_template_kwargs"] = self.unknown(texts)

    def _price_signatures(self) -> None:
        """Gemini bills the thoughts that a signature stands for, as long as their exchange lasts."""
        for turn, before in pairwise(reversed(self.turns)):
            if turn.role is USER and before.role is ANSWER:
                break
            message = self.body["messages"][turn.index]
            for signed in (message, *listed(message.get("tool_calls"))):
                if signature := text_or_none(dig(signed, "extra_content", "google", "thought_signature")):
                    turn.tokens += self._unscaled(int(len(signature) / self.family.signature_characters))

    def _tools(self, tools: list[Any]) -> int:
        if self.family.billing == "bound":
            return self.bounded_tools(tools)
        functions = [_function_of(tool) for tool in tools]
        choice = self.body.get("tool_choice") or self.body.get("function_call")
        return (
            tool_block_tokens(self.counter, self._surcharges, [function for function in functions if function])
            + sum([self.unknown(tool) for tool, function in zip(tools, functions, strict=True) if not function])
            + (FRAMING if self._surcharges.chat_tools_apart else self._block_framing())
            + self.family.tools_constant
            + named_choice_tokens(self.counter, self._surcharges, choice)
        )

    def _schema(self, schema: Any, *, after_tools: bool) -> int:
        if self.family.billing == "bound":
            return self.bounded_schema(schema)
        block = format_block_tokens(self.counter, schema)
        if after_tools:  # the reply may be a call, so it is not addressed in advance
            return block + 1
        return block + self._block_framing() + (self._surcharges.chat_schema or self._schema_name_tokens(schema))

    def _schema_name_tokens(self, schema: Any) -> int:
        """Older models address every answer to the response schema, by its name."""
        if not schema or self.family.billing != "classic":
            return 0
        return 2 + self.count(text_or_none(dig(schema, "name")) or "")

    def _block_framing(self) -> int:
        """Tools or a schema follow a leading system message after a blank line, or else are a message of their own."""
        if not self.turns or self.turns[0].role is not SYSTEM:
            if SYSTEM in [turn.role for turn in self.turns]:  # a trim may make that the leading one
                self.additive = False
            return FRAMING
        content = listed(self.body["messages"][0].get("content"))
        end = (text_or_none(dig(content[-1], "text") or content[-1]) or "")[-64:] if content else ""
        return self.count(end + "\n\n") - self.count(end)


def _function_of(tool: Any) -> Any:
    """The older `functions` lists them bare."""
    function = dig(tool, "function") if dig(tool, "type") or dig(tool, "function") else tool
    return function if dig(function, "name") else None


def _call_tokens(counter: Counter, name: str, arguments: str) -> int:
    return call_tokens(counter, f"functions.{name}", name, arguments)


def _parallel_call_tokens(counter: Counter, *names_and_arguments: str) -> int:
    functions = batched(names_and_arguments, 2, strict=True)
    uses = [{"recipient_name": f"functions.{name}", "parameters": normalised(text)} for name, text in functions]
    return counter.count(wire.compact({"tool_uses": uses}))


def _parallel_result_tokens(counter: Counter, before: str, after: str, texts: Sequence[str], other_tokens: int) -> int:
    """The list splits into tokens before each space that follows a comma, so its elements' prices add up."""
    if other_tokens or not texts:
        return counter.joined(texts) + other_tokens + FRAMING
    return counter.derived(_element_tokens, before, "".join(texts), after)


def _element_tokens(counter: Counter, before: str, content: str, after: str) -> int:
    try:
        written = json.dumps(json.loads(content))
    except ValueError, RecursionError:
        written = json.dumps(content)
    return counter.count(before + written + after)

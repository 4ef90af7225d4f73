"""OpenAI Responses."""

from typing import Any

from gateway.apis.base.api import Dialect, amount, dig
from gateway.apis.base.estimates import text_or_none
from gateway.apis.base.reader import ANSWER, CALL, FRAMING, RESULT, SPEAKERS, STRANGER, Reader, detachable, listed
from gateway.apis.openai_billing import (
    RULES,
    call_tokens,
    format_block_tokens,
    named_choice_tokens,
    tool_block_tokens,
)
from gateway.edits import Path
from gateway.prompt.parts import Role, Turn
from gateway.prompt.results import ToolResult
from gateway.tokens.counter import Counter
from gateway.wire import Json

_REASONING_ENVELOPE = 800  # characters of `encrypted_content` that hold no reasoning
_TEXT_OUTPUTS = frozenset(
    ("function_call_output", "custom_tool_call_output", "local_shell_call_output", "apply_patch_call_output")
)


class ResponsesReader(Reader):
    text_types = ("input_text", "output_text", "text")

    def read(self) -> None:
        body, family = self.body, self.family
        self._rules = RULES[family.billing]
        self._call_framing = self._rules.responses_call + self.allowance(family.hidden_call)
        if instructions := body.get("instructions"):
            self.turns.append(self.turn(-1, Role.SYSTEM, instructions, ("instructions",), "system", FRAMING))
        if isinstance(body.get("input"), str):
            self.turns.append(self.turn(-1, Role.USER, body["input"], ("input",), "user", FRAMING))
        elif body.get("input") is not None:
            self._read_items(self.messages("input"))
        self.read_framing()
        if tools := listed(body.get("tools")):
            self.fixed["tools"] = self._tools(tools)
        if dig(schema := dig(body, "text", "format"), "type") == "json_schema":
            self.fixed["schema"] = self._schema(schema)
        if body.get("prompt"):
            self.fixed["prompt variables"] = self.unknown(body["prompt"])

    def _read_items(self, items: list[Json]) -> None:
        stored = bool(self.body.get("previous_response_id") or self.body.get("conversation"))
        self.exact = self.exact and not stored
        calls: dict[str, int] = {}
        answers: list[Turn] = []  # that no call has followed yet
        workings: list[Turn] = []  # the reasoning and the provider's own calls in this exchange
        for index, item in enumerate(items):
            kind = item.get("type")
            if type(kind) is not str or not kind:
                kind = "message" if "role" in item else ""
            turn = self._read_item(index, kind, item)
            if turn.role is RESULT:
                call_id = item.get("call_id") or item.get("approval_request_id") or item.get("id")
                turn.needs = calls.get(call_id) if type(call_id) is str else None
                turn.anchored = stored and turn.needs is None
            elif turn.role is ANSWER:
                answers.append(turn)
            elif kind == "message":
                if turn.role is Role.USER:
                    if workings and len(answers) == 1 and workings[-1].index == answers[0].index - 1:
                        _loosen(workings, answers[0].index, items)
                    answers.clear()
                    workings.clear()
            elif type(call_id := item.get("call_id")) is str:
                calls[call_id] = index
                while answers:  # text that leads up to a call is tool traffic
                    answers.pop().role = CALL
            elif kind == "mcp_approval_request":
                calls[text_or_none(item.get("id")) or ""] = index
            else:
                workings.append(turn)
            self.turns.append(turn)

    def _read_item(self, index: int, kind: str, item: Json) -> Turn:
        if kind in _TEXT_OUTPUTS:
            result = self.result(item.get("output"), ("input", index, "output"), item.get("call_id"))
            return Turn(FRAMING + result.tokens, index, RESULT, (), (result,))
        if kind == "function_call":
            name, arguments, namespace = item.get("name"), item.get("arguments"), item.get("namespace") or "functions"
            if type(name) is type(arguments) is type(namespace) is str:
                tokens = self.counter.derived(_call_tokens, namespace, name, arguments) + self._call_framing
                return Turn(tokens if item.get("id") else tokens - self.family.unstored_call_saving, index, CALL)
        if kind == "message":
            role, place = SPEAKERS.get(text_or_none(item.get("role")) or "", STRANGER)
            framing = FRAMING + self._rules.answer if role is ANSWER else FRAMING
            return self.turn(index, role, item.get("content"), ("input", index, "content"), place, framing)
        return self._read_rarer_item(index, kind, item)

    def _read_rarer_item(self, index: int, kind: str, item: Json) -> Turn:
        path = ("input", index)
        self.exact = False
        if kind == "reasoning":  # the summary retells what is encrypted
            sealed = self.encrypted(item.get("encrypted_content"), _REASONING_ENVELOPE)
            return Turn(FRAMING + max(sealed, self.unknown(item | {"encrypted_content": None})), index, CALL)
        if kind == "shell_call_output" and (results := self._shell_results(item, path)):
            return Turn(FRAMING + sum([FRAMING + result.tokens for result in results]), index, RESULT, (), results)
        if kind == "mcp_call" and isinstance(item.get("output"), str):
            result = self.result(item["output"], (*path, "output"), item.get("id"))
            tokens = self._call_framing + self.unknown(item | {"output": None}) + result.tokens
            return Turn(tokens, index, CALL, (), (result,))
        # Later turns rely on the tools and settings that these two bring, so they are pinned.
        if kind == "additional_tools":
            tokens = self._rules.responses_added_tools + self._definitions(listed(item.get("tools")))
            return Turn(tokens, index, Role.SYSTEM)
        if kind == "configuration_update":
            return Turn(FRAMING + self.unknown(item), index, Role.SYSTEM)
        if kind.endswith("_output") or kind == "mcp_approval_response":
            return Turn(FRAMING + self.unknown(item), index, RESULT)
        return Turn(self._call_framing + self.unknown(item), index, CALL)

    def _shell_results(self, item: Json, path: Path) -> list[ToolResult]:
        return [
            self.result(output[stream], (*path, "output", number, stream), item.get("call_id"))
            for number, output in enumerate(item["output"] if isinstance(item.get("output"), list) else [])
            for stream in ("stdout", "stderr")
            if isinstance(dig(output, stream), str)
        ]

    def _tools(self, tools: list[Any]) -> int:
        if self.family.billing == "bound":
            return self.bounded_tools(tools)
        rules, serial = self._rules, self.body.get("parallel_tool_calls") is False
        return (
            self._definitions(tools)
            + (rules.responses_serial_tools if serial else rules.responses_tools)
            + named_choice_tokens(self.counter, rules, self.body.get("tool_choice"))
        )

    def _definitions(self, tools: list[Any]) -> int:
        if self.family.billing == "bound":
            return self.json(tools)
        functions, tokens = [], 0
        for tool in tools:
            kind = dig(tool, "type")
            if kind == "namespace":
                tokens += self.unknown(tool | {"tools": None}) + self._definitions(listed(tool.get("tools")))
            elif kind != "function":
                tokens += self.unknown(tool)
            elif tool.get("defer_loading") is True:  # its parameters arrive with the search result that finds it
                tokens += self.unknown([tool.get("name"), tool.get("description")])
            else:
                functions.append(tool)
                tokens += self.unknown(tool["output_schema"]) if tool.get("output_schema") else 0
        return tokens + tool_block_tokens(self.counter, self._rules, functions)

    def _schema(self, schema: Json) -> int:
        if self.family.billing == "bound":
            return self.bounded_schema(schema)
        return format_block_tokens(self.counter, schema) + self._rules.responses_schema


def _loosen(workings: list[Turn], answer: int, items: list[Json]) -> None:
    """A finished answer can do without its reasoning, once it has lost the id that ties the two.

    A call that the provider ran by itself ends a step, unless the answer may need the reasoning before that call.
    """
    kinds = {turn.index: str(items[turn.index].get("type")) for turn in workings[-2:]}
    reasoned = kinds.get(answer - 1) == "reasoning"
    kind = kinds.get(answer - 1 - reasoned, "")  # of what precedes the answer and its reasoning
    if reasoned and kind != "reasoning":
        tie = [("input", answer, "id")] if "id" in items[answer] else []
        workings[-1].attachments = [detachable(workings[-1].tokens, ("input", answer - 1), *tie)]
    if kind.endswith("_call") and (reasoned or all(items[turn.index].get("type") != "reasoning" for turn in workings)):
        workings[-1 - reasoned].role = RESULT


def _call_tokens(counter: Counter, namespace: str, name: str, arguments: str) -> int:
    return call_tokens(counter, f"{namespace}.{name}", f"{namespace}.{name}", arguments)


class Responses(Dialect):
    name = "responses"
    route = "/responses"
    reader = ResponsesReader
    turns_key = "input"
    prompt_keys = frozenset(("input", "instructions", "tools", "text", "prompt"))
    cap_fields = ("max_output_tokens",)
    least_cap = 16

    def resembles(self, body: Json) -> bool:
        return "input" in body and "messages" not in body

    def overflow_message(self, tokens: int, limit: int) -> str:
        return "Your input exceeds the context window of this model. " + super().overflow_message(tokens, limit)

    def usage_in(self, event: Json) -> Any:
        return dig(event.get("response", event), "usage")

    def stopped_at_cap(self, event: Json) -> bool:
        return bool(dig(event.get("response", event), "incomplete_details", "reason") == "max_output_tokens")

    def billed(self, usage: Json) -> tuple[int, int, int]:
        cached = amount(usage, "input_tokens_details", "cached_tokens")
        return amount(usage, "input_tokens"), cached, amount(usage, "output_tokens")

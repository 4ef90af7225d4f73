"""Reads and prices a Responses request."""

from typing import Any

from gateway.apis.base.edits import Path
from gateway.apis.base.reader import FRAMING, SPEAKERS, UNKNOWN_SPEAKER, Reader
from gateway.apis.openai_billing import (
    SURCHARGES,
    call_tokens,
    format_block_tokens,
    named_choice_tokens,
    tool_block_tokens,
)
from gateway.apis.responses.repairs import remove_answer_ids
from gateway.prompt.parts import Attachment
from gateway.prompt.results import Result
from gateway.prompt.turns import ANSWER, CALL, RESULT, SYSTEM, USER, Pin, Turn
from gateway.tokens.counter import Counter
from gateway.wire import Json, dig, listed, text_or_none

_REASONING_ENVELOPE = 800  # characters of `encrypted_content` that hold no reasoning
_TEXT_OUTPUTS = frozenset(
    ("function_call_output", "custom_tool_call_output", "local_shell_call_output", "apply_patch_call_output")
)


class ResponsesReader(Reader):
    text_types = ("input_text", "output_text", "text")

    def read(self) -> None:
        body, family = self.body, self.family
        self._surcharges = SURCHARGES[family.billing]
        self._call_framing = self._surcharges.responses_call + self.allowance(family.hidden_call)
        if instructions := body.get("instructions"):
            self.turns.append(self.turn(-1, SYSTEM, instructions, ("instructions",), "system", FRAMING))
        if isinstance(body.get("input"), str):
            turn = self.turn(-1, USER, body["input"], ("input",), "user", FRAMING)
            self.turns.append(self.from_user(turn, body["input"], ("input",)))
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
        hidden_work: list[Turn] = []  # of this exchange: reasoning, and calls that the provider ran by itself
        for index, item in enumerate(items):
            kind = item.get("type")
            if type(kind) is not str or not kind:
                kind = "message" if "role" in item else ""
            turn = self._read_item(index, kind, item)
            if turn.role is RESULT and kind != "message":
                call_id = item.get("call_id") or item.get("approval_request_id") or item.get("id")
                turn.call_index = calls.get(call_id) if type(call_id) is str else None
                if stored and turn.call_index is None:
                    turn.pin = Pin.NEEDED
                elif kind == "tool_search_output":
                    turn.pin = Pin.LOADS_TOOLS
            elif turn.role is ANSWER:
                answers.append(turn)
            elif kind == "message" or turn.role is USER or turn.role is SYSTEM:
                if turn.role is RESULT:
                    answers.clear()
                elif turn.role is USER:
                    if hidden_work and len(answers) == 1 and hidden_work[-1].index == answers[0].index - 1:
                        self._let_answer_outlast(hidden_work, answers[0].index, items)
                    answers.clear()
                    hidden_work.clear()
            elif type(call_id := item.get("call_id")) is str:
                calls[call_id] = index
                name, arguments = item.get("name"), item.get("arguments") or item.get("input")
                if type(name) is type(arguments) is str:
                    self.calls[call_id] = name, arguments
                while answers:  # text that leads up to a call is tool traffic
                    answers.pop().role = CALL
            elif kind == "mcp_approval_request":
                calls[text_or_none(item.get("id")) or ""] = index
            elif kind != "compaction":
                hidden_work.append(turn)
            self.turns.append(turn)

    def _let_answer_outlast(self, hidden_work: list[Turn], answer: int, items: list[Json]) -> None:
        """Lets a trim keep a finished answer, at the index `answer`, without the work that led to it.

        Its reasoning becomes an attachment. A call that the provider ran by itself ends a step, as a result does,
        unless the answer may need the reasoning before that call.
        """
        kinds = {turn.index: str(items[turn.index].get("type")) for turn in hidden_work[-2:]}
        has_reasoning = kinds.get(answer - 1) == "reasoning"
        kind_before = kinds.get(answer - 1 - has_reasoning, "")  # of what precedes the answer and its reasoning
        if has_reasoning and kind_before != "reasoning":
            reasoning = hidden_work[-1]
            reasoning.attachments = [Attachment(reasoning.id, reasoning.tokens)]
            self.repair_rules = [remove_answer_ids]
        if kind_before.endswith("_call") and (
            has_reasoning or all(items[turn.index].get("type") != "reasoning" for turn in hidden_work)
        ):
            hidden_work[-1 - has_reasoning].role = RESULT

    def _read_item(self, index: int, kind: str, item: Json) -> Turn:
        path = ("input", index)
        if kind in _TEXT_OUTPUTS:
            result = self.result(item.get("output"), (*path, "output"), item.get("call_id"))
            return Turn(path, FRAMING + result.tokens, index, RESULT, (), (result,))
        if kind == "function_call":
            name, arguments, namespace = item.get("name"), item.get("arguments"), item.get("namespace") or "functions"
            if type(name) is type(arguments) is type(namespace) is str:
                tokens = self.counter.derived(_call_tokens, namespace, name, arguments) + self._call_framing
                return Turn(path, tokens if item.get("id") else tokens - self.family.unstored_call_saving, index, CALL)
        if kind == "message":
            role, place = SPEAKERS.get(text_or_none(item.get("role")) or "", UNKNOWN_SPEAKER)
            framing = FRAMING + self._surcharges.answer if role is ANSWER else FRAMING
            turn = self.turn(index, role, item.get("content"), (*path, "content"), place, framing)
            return self.from_user(turn, item.get("content"), (*path, "content")) if role is USER else turn
        return self._read_rarer_item(index, kind, item)

    def _read_rarer_item(self, index: int, kind: str, item: Json) -> Turn:
        path = ("input", index)
        self.exact = False
        if kind == "reasoning":  # the summary retells what is encrypted
            sealed = self.encrypted(item.get("encrypted_content"), _REASONING_ENVELOPE)
            return Turn(path, FRAMING + max(sealed, self.unknown(item | {"encrypted_content": None})), index, CALL)
        if kind == "shell_call_output" and (results := self._shell_results(item, path)):
            return Turn(
                path, FRAMING + sum([FRAMING + result.tokens for result in results]), index, RESULT, (), results
            )
        if kind == "mcp_call" and isinstance(item.get("output"), str):
            result = self.result(item["output"], (*path, "output"), item.get("id"))
            tokens = self._call_framing + self.unknown(item | {"output": None}) + result.tokens
            return Turn(path, tokens, index, CALL, (), (result,))
        # Later turns rely on the tools and settings that these two bring, so they are pinned.
        if kind == "additional_tools":
            tokens = self._surcharges.responses_added_tools + self._definitions(listed(item.get("tools")))
            return Turn(path, tokens, index, SYSTEM, pin=Pin.NEEDED)
        if kind == "configuration_update":
            return Turn(path, FRAMING + self.unknown(item), index, SYSTEM, pin=Pin.NEEDED)
        if kind == "compaction":
            return Turn(path, self._call_framing + self.unknown(item), index, CALL, pin=Pin.SUMMARY)
        if kind == "compaction_trigger":
            self.asks_for_summary = index == len(self.body["input"]) - 1
            return Turn(path, self._call_framing + self.unknown(item), index, SYSTEM, pin=Pin.NEEDED)
        if kind == "agent_message":  # a delegated task, or a subagent's report
            framing = self._call_framing + self.unknown(item | {"content": None})
            turn = self.turn(index, USER, item.get("content"), (*path, "content"), None, framing)
            turn = self.from_user(turn, item.get("content"), (*path, "content"))
            turn.standing = turn.standing or (bool(self.turns) and self.turns[-1].role is RESULT)  # a report
            return turn
        if kind.endswith("_output") or kind == "mcp_approval_response":
            return Turn(path, FRAMING + self.unknown(item), index, RESULT)
        return Turn(path, self._call_framing + self.unknown(item), index, CALL)

    def _shell_results(self, item: Json, path: Path) -> list[Result]:
        return [
            self.result(output[stream], (*path, "output", number, stream), item.get("call_id"))
            for number, output in enumerate(item["output"] if isinstance(item.get("output"), list) else [])
            for stream in ("stdout", "stderr")
            if isinstance(dig(output, stream), str)
        ]

    def _tools(self, tools: list[Any]) -> int:
        if self.family.billing == "bound":
            return self.bounded_tools(tools)
        surcharges, serial = self._surcharges, self.body.get("parallel_tool_calls") is False
        return (
            self._definitions(tools)
            + (surcharges.responses_serial_tools if serial else surcharges.responses_tools)
            + named_choice_tokens(self.counter, surcharges, self.body.get("tool_choice"))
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
        return tokens + tool_block_tokens(self.counter, self._surcharges, functions)

    def _schema(self, schema: Json) -> int:
        if self.family.billing == "bound":
            return self.bounded_schema(schema)
        return format_block_tokens(self.counter, schema) + self._surcharges.responses_schema


def _call_tokens(counter: Counter, namespace: str, name: str, arguments: str) -> int:
    return call_tokens(counter, f"{namespace}.{name}", f"{namespace}.{name}", arguments)

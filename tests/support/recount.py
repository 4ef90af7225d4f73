"""The billing rules stated a second time, with none of the product's code.

It prices whole texts where the product adds up remembered parts. What it has no rule for, it counts low.
"""

import json
import math
from dataclasses import dataclass

from tests.support import vocabularies
from tests.support.anatomy import PLACEHOLDER, SOURCES, parsed, parts_of, source_texts, text_of, texts_in

_FRAMING = 4  # of a message
_STUB = 34  # of a text; one of several blocks has two
_ENVELOPE = 800  # characters of encrypted reasoning that hide none
_LABELS = ("type", "id", "call_id", "tool_use_id", "status", "cache_control")


@dataclass
class Model:
    image: int  # behind a URL, and at low detail where the API has that
    encoding: str = "o200k_base"
    priming: int = 3
    # Of a model whose tokenizer is not public: its scale, and allowances in billed tokens.
    scale: float = 1
    tools: int = 0
    call: int = 0
    thinking: int = 0
    citations: int = 0


_MODELS = {
    "gpt-4": Model(image=85, encoding="cl100k_base"),
    "gpt-4o": Model(image=85),
    "gpt-5": Model(image=70, priming=2),
    "deepseek-chat": Model(image=1602, scale=1.15, tools=240, call=45),
    "claude-sonnet-4-5": Model(image=1602, scale=1.3, tools=510, call=50, thinking=30, citations=560),
    "claude-opus-5-1": Model(image=4786, scale=1.7, tools=380, call=50, citations=560),
}


class Recount:
    """`prompt`, `context` and `memory` are in billed tokens. Each is exact, or at most `doubt` too low.

    The two shares may be lower by `pinned_in_part` more, and `later_system` is in neither.
    """

    def __init__(self, anatomy, budget=None):
        budget, name = budget or {}, anatomy.body["model"]
        self._api, self._body, self._model = anatomy.api, anatomy.body, _MODELS[name]
        self._is_openai, self._is_gpt_5 = name.startswith("gpt"), name == "gpt-5"
        self._by_model = "tokenizer" not in budget
        self._tokenizer = budget.get("tokenizer", self._model.encoding)
        self._runes = budget.get("runes_per_token", 2)
        self._scale = budget.get("token_scale", self._model.scale if self._by_model else 1)
        self._doubt = 0
        self.image = self._model.image

        documents = sum(map(self._document, self._body.get("documents", ())))
        shown = [message for message in anatomy.messages if not message.expired]
        self.prompt = self.billed(self._preamble(anatomy) + documents + self._messages(shown))
        self.doubt = self.billed(self._doubt)
        hits = sum(self._hit(hit) for message in anatomy.pinned for hit in message.hits.values())
        older = [message for message in anatomy.loop if message not in anatomy.pinned]
        newest_results = sum(map(self._results, _steps(anatomy.newest_step)))
        loop = self._messages(older) + self._beyond_placeholders(anatomy.pinned_steps) + newest_results
        self.context = self.billed(documents + hits + loop)
        unpinned = [message for message in anatomy.history if message not in anatomy.first_answer]
        self.memory = self.billed(self._messages(unpinned) + self._beyond_stubs(anatomy.first_answer))
        self.later_system = self.billed(self._messages(anatomy.later_system))
        in_part = self._messages(anatomy.first_answer) - self._beyond_stubs(anatomy.first_answer)
        self.pinned_in_part = self.billed(in_part + self._placeholders(anatomy.pinned_steps))

    def _placeholders(self, messages):
        """At most: in a list of parallel results each has quotes and a comma."""
        return sum(len(message.results) for message in messages) * self._count(f'["{PLACEHOLDER}",', " ")

    def _beyond_placeholders(self, messages):
        return max(sum(map(self._results, _steps(messages))) - self._placeholders(messages), 0)

    def _beyond_stubs(self, messages):
        stubs = [_STUB * min(len(texts_in(message.raw.get("content"))), 2) for message in messages]
        texts = [0 if message.hits else self._count(message.text) for message in messages]
        beyond = [max(text - stub, 0) for text, stub in zip(texts, stubs, strict=True)]
        return sum(beyond) + self._beyond_placeholders(messages)

    def billed(self, tokens):
        return math.ceil(round(tokens * self._scale, 6))

    def _unscaled(self, billed):
        return math.ceil(billed / self._scale)

    def _allowance(self, billed):
        return self._unscaled(billed) if self._by_model else 0

    def _count(self, *texts):
        if self._tokenizer == "estimate":
            return sum(math.ceil(len(text) / self._runes) for text in texts)
        return sum(vocabularies.count(text, self._tokenizer) for text in texts)

    def _floor(self, value):
        """The keys and text of something that there is no rule for. Each value may cost a token more."""
        self._doubt += 1
        if isinstance(value, list):
            return sum(map(self._floor, value))
        if not isinstance(value, dict):
            return self._count(str(value))
        members = {key: member for key, member in value.items() if key not in _LABELS and member is not None}
        sealed = self._encrypted(members.pop("encrypted_content", ""))
        return sealed + self._count(*members) + self._floor(list(members.values()))

    def _encrypted(self, text):
        return self._unscaled(len(text) // 5)

    # What stands outside the messages.

    def _preamble(self, anatomy):
        model, tokens = self._model, self._model.priming
        if "thinking" in self._body:
            tokens += self._allowance(model.thinking)
        if any(source.get("citations", {}).get("enabled") for source in anatomy.sources):
            tokens += self._allowance(model.citations)
        return tokens + (self._tools(self._body["tools"], anatomy.messages[0]) if self._body.get("tools") else 0)

    def _tools(self, tools, first):
        if not self._is_openai:
            shown = [tool for tool in tools if not tool.get("defer_loading")]
            return self._count(_compact(shown)) + self._allowance(self._model.tools)
        declarations = [self._declaration(tool.get("function", tool)) for tool in tools]
        if self._is_gpt_5:
            block = "### Tool definitions\n\n" + "\n".join(declarations)
            return self._count(block) + (11 if self._api == "responses" else _FRAMING + 89)
        block = "\n\n".join(
            ("# Tools", "## functions", "namespace functions {", *declarations, "} // namespace functions")
        )
        if self._api == "responses":
            return self._count(block) - 3
        if first.kind != "system":
            return _FRAMING + self._count(block) - 1
        return self._count(f"{first.text}\n\n{block}") - self._count(first.text) - 1 - self._seams(2)

    def _declaration(self, function):
        """Exact for parameters that are strings with a description."""
        schema, lines = function["parameters"], [f"type {function['name']} = (_: {{"]
        for name, field in schema["properties"].items():
            if field.keys() == {"type", "description"} and field["type"] == "string":
                lines += [
                    f"// {field['description']}",
                    f"{name}{'?' * (name not in schema.get('required', ()))}: string,",
                ]
            else:
                self._doubt += self._count(_compact({name: field}))
        comment = [f"// {function['description']}"] if function.get("description") else []
        lines = [*lines, "}) => any;"] if schema["properties"] else [f"type {function['name']} = () => any;"]
        return "\n".join(comment + lines)

    def _seams(self, count):
        """How much to take off a joined text: the estimate may round each of its pieces on its own."""
        if self._tokenizer != "estimate":
            return 0
        self._doubt += 2 * count
        return count

    def _document(self, document):
        markup = {key: value for key, value in document.items() if key != "text"}
        return self._count(document["text"], _compact([markup, "text", 0]))

    # Messages.

    def _messages(self, messages):
        return sum(map(self._message, messages)) + sum(map(self._results, _steps(messages)))

    def _message(self, message):
        """All but its results."""
        raw = message.raw
        if message.results and self._api != "messages":
            return 0 if message.parallel and self._lists_results else _FRAMING
        if raw.get("type") == "function_call":
            name, saving = f"functions.{raw['name']}", 0 if raw.get("id") else 3
            return self._count(name, name, _rewritten(raw["arguments"])) + (14 if self._is_gpt_5 else 8) - saving
        if raw.get("type") == "reasoning" and len(raw.get("encrypted_content") or "") > _ENVELOPE:
            return _FRAMING + self._encrypted(raw["encrypted_content"][_ENVELOPE:])
        if "role" not in raw:
            self._doubt += 10  # it may be framed as a call
            return _FRAMING + self._floor(raw)
        tokens = _FRAMING + self._content(raw.get("content"))
        if raw.get("reasoning_content"):
            tokens += 1 + self._count(raw["reasoning_content"])
        if raw.get("tool_calls"):
            return tokens + self._chat_calls(raw["tool_calls"]) + _FRAMING * bool(message.text)
        return tokens + (2 if self._is_gpt_5 and raw["role"] == "assistant" else 0)

    @property
    def _lists_results(self):
        """Whether parallel calls are billed as one call, and their results as one list."""
        return self._is_openai and self._api == "chat"

    def _chat_calls(self, calls):
        functions = [(call["function"]["name"], call["function"]["arguments"]) for call in calls]
        framing = (10 if self._is_gpt_5 else 4) + self._allowance(self._model.call)
        if len(calls) > 1 and self._lists_results:
            uses = [{"recipient_name": f"functions.{name}", "parameters": parsed(text)} for name, text in functions]
            return self._count(_compact({"tool_uses": uses})) + framing + 12
        return sum(self._count(f"functions.{name}", name, _rewritten(text)) + framing for name, text in functions)

    def _results(self, contents):
        if len(contents) > 1 and self._lists_results:
            return self._count(json.dumps([parsed(text_of(content)) for content in contents])) - self._seams(
                len(contents)
            )
        return sum(map(self._content, contents))

    def _content(self, content):
        return self._count(text_of(content)) + sum(self._part(part) for part in parts_of(content) if "text" not in part)

    def _part(self, part):
        match part["type"]:
            case "tool_result":
                return 0
            case "tool_use" | "server_tool_use":
                return self._count(part["name"], _compact(part["input"])) + (self._allowance(self._model.call) or 4)
            case "thinking":
                return 1 + self._count(part["thinking"])
            case "redacted_thinking":
                return 1 + self._encrypted(part["data"])
            case "image" | "image_url" | "input_image":
                return self._unscaled(self._model.image)
            case kind if kind in SOURCES:
                labels = [part[key] for key in ("title", "source") if isinstance(part.get(key), str)]
                return _FRAMING + len(labels) + self._count(*labels, *source_texts(part))
        return self._floor(part)

    def _hit(self, hit):
        return self._count(hit.marked) if isinstance(hit.marked, str) else self._part(hit.marked)


def _steps(messages):
    """The contents of the results, in one list for each run of messages that carry some."""
    steps = [[]]
    for message in messages:
        if message.results:
            steps[-1] += message.results.values()
        elif steps[-1]:
            steps.append([])
    return steps


def _compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _rewritten(arguments):
    """The provider parses a call's arguments and writes them anew."""
    return _compact(json.loads(arguments))

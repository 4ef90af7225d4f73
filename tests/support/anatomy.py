"""A request as the contract describes it, read with none of the product's code."""

import json
import re
from dataclasses import dataclass, field
from itertools import pairwise

HIT = re.compile(r'^(?P<tag><hit id="(?P<id>\w+)"[^>\n]*>)(?P<text>.*?)</hit>\n?', re.MULTILINE | re.DOTALL)
TURNS_KEY = {"chat": "messages", "responses": "input", "messages": "messages"}
SOURCES = ("document", "search_result")
OMITTED, PLACEHOLDER = "(omitted)", "(result omitted)"
_KINDS = {"system": "system", "developer": "system", "user": "user", "assistant": "answer"}


@dataclass
class Passage:
    text: str
    marked: str | dict  # with its markup: a stretch of text, a block or a record


@dataclass(eq=False)
class Message:
    kind: str  # system, user, answer, call or result
    raw: dict
    index: int = -1  # outside the list of messages
    text: str = ""
    calls: dict = field(default_factory=dict)  # arguments by id
    results: dict = field(default_factory=dict)  # content by the call's id
    hits: dict = field(default_factory=dict)  # passages by id
    parallel: bool = False  # one of several results in a row


class Anatomy:
    def __init__(self, api, body, keep_first_turn=False):
        self.api, self.body = api, body
        listed = body[TURNS_KEY[api]]
        outside = [body[key] for key in ("system", "instructions") if key in body]
        self.messages = [_message({"role": "system", "content": content}) for content in outside]
        if isinstance(listed, str):
            self.messages.append(_message({"role": "user", "content": listed}))
        else:
            self.messages += [_message(raw, index) for index, raw in enumerate(listed)]
        self.listed = [message for message in self.messages if message.index >= 0]
        self.system = [message for message in self.messages if message.kind == "system"]
        self.documents = {each["title"]: Passage(each["text"], each) for each in body.get("documents", ())}
        self.sources = [
            block for block in blocks_in(message.raw for message in self.listed) if block["type"] in SOURCES
        ]
        self.results = {key: content for message in self.messages for key, content in message.results.items()}
        self.calls = {key: arguments for message in self.messages for key, arguments in message.calls.items()}
        self.stored = self.results.keys() - self.calls.keys() if "previous_response_id" in body else set()
        for one, other in pairwise(self.messages):
            if one.results and other.results:
                one.parallel = other.parallel = True
        if api == "responses":
            self._mark_lead_ins()
        self._divide(keep_first_turn)

    @property
    def pinned(self):
        """The messages whose text is never cut, apart from its hits."""
        return [*self.system, *self.first_turn, *self.question]

    @property
    def hits(self):
        """Those that rank together."""
        return self.documents | {key: hit for message in self.pinned for key, hit in message.hits.items()}

    @property
    def newest_step(self):
        """The last calls with their results, and a prefilled answer after them."""
        start = max((at for at, message in enumerate(self.loop) if message.kind == "result"), default=0)
        while start and self.loop[start - 1].kind == "result":
            start -= 1
        while start and self.loop[start - 1].kind != "result":
            start -= 1
        return self.loop[start:]

    def _mark_lead_ins(self):
        """In Responses, the text that goes with a call is an item of its own."""
        calling = False
        for message in reversed(self.messages):
            calling = bool(message.calls) or (calling and message.kind != "user")
            if calling and message.kind == "answer":
                message.kind = "call"

    def _divide(self, keep_first_turn):
        kinds = [message.kind for message in self.messages]
        start = end = max((at + 1 for at, kind in enumerate(kinds) if kind == "user"), default=0)
        while start and kinds[start - 1] == "user":
            start -= 1
        self.question = self.messages[start:end]
        self.first_turn = [message for message in self.messages[:start] if message.kind == "user"][:keep_first_turn]
        self.history = [message for message in self.messages[:start] if message not in self.pinned]
        self.loop = [message for message in self.messages[end:] if message.kind != "system"]


def parts_of(content):
    return content if isinstance(content, list) else []


def text_of(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in parts_of(content))


def texts_in(content):
    return [content] if isinstance(content, str) else [part["text"] for part in parts_of(content) if "text" in part]


def blocks_in(messages):
    """Every part in order, those inside Anthropic's tool results included."""
    for message in messages:
        for part in parts_of(message.get("content")):
            yield part
            if part["type"] == "tool_result":
                yield from parts_of(part["content"])


def parsed(text):
    """The value that the text spells as JSON, or else the text."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def records_in(text):
    """The search results in a tool's JSON array."""
    value = parsed(text) if text.startswith("[") else None
    return [each for each in parts_of(value) if isinstance(each, dict) and {"id", "score", "text"} <= each.keys()]


def hits_in(content):
    hits = {}
    for text in texts_in(content):
        hits |= {found["id"]: Passage(found["text"], found[0]) for found in HIT.finditer(text)}
        hits |= {record["id"]: Passage(record["text"], record) for record in records_in(text)}
    for part in parts_of(content):
        if part["type"] in SOURCES and not is_stand_in(part):
            hits[part["title"]] = Passage(source_text(part), part)
    return hits


def source_texts(block):
    return [block["source"]["data"]] if block["type"] == "document" else texts_in(block["content"])


def source_text(block):
    return "\n".join(source_texts(block))


def is_stand_in(part):
    """A hollow source, which keeps the numbers of those after it."""
    return part["type"] in SOURCES and source_text(part) == OMITTED


def _message(raw, index=-1):
    message = Message(_KINDS.get(raw.get("role"), "call"), raw, index)
    content = raw.get("content")
    if raw.get("role") == "tool":
        message.results[raw["tool_call_id"]], content = content, None
    elif raw.get("type") == "function_call_output":
        message.results[raw["call_id"]] = raw["output"]
    elif raw.get("type") == "function_call":
        message.calls[raw["call_id"]] = raw["arguments"]
    for call in raw.get("tool_calls") or ():
        message.calls[call["id"]] = call["function"]["arguments"]
    for part in parts_of(content):
        if part["type"] == "tool_use":
            message.calls[part["id"]] = json.dumps(part["input"])
        elif part["type"] == "tool_result":
            message.results[part["tool_use_id"]] = part["content"]
    message.text = text_of(content)
    message.kind = "result" if message.results else "call" if message.calls else message.kind
    if message.kind in ("system", "user"):
        message.hits = hits_in(content)
    return message

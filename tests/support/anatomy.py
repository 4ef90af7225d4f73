"""A request as the contract describes it, read with none of the product's code."""

import json
import re
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

HIT = re.compile(r'^(?P<tag><hit id="(?P<id>\w+)"[^>\n]*>)(?P<text>.*?)</hit>\n?', re.MULTILINE | re.DOTALL)
TURNS_KEY = {"chat": "messages", "responses": "input", "messages": "messages"}
SOURCES = ("document", "search_result")
THINKING = ("thinking", "redacted_thinking")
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
    expired: bool = False  # system text that the provider no longer shows

    @property
    def instructs(self):
        return self.kind == "user" or (self.raw.get("role") == "user" and bool(self.text))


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
        last_user = max((message.index for message in self.listed if message.raw.get("role") == "user"), default=-1)
        for message in self.listed[: max(last_user, 0)]:
            message.expired = message.raw.get("clear_at") == "next_user_message"
        self.system = [message for message in self.messages if message.kind == "system" and not message.expired]
        leading = list(takewhile(lambda message: message.kind == "system", self.messages))
        self.later_system = [message for message in self.system if message not in leading]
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
            self._mark_text_before_calls()
        self._divide(keep_first_turn)

    @property
    def hits(self):
        """Those that rank together."""
        return self.documents | {key: hit for message in self.pinned for key, hit in message.hits.items()}

    def _mark_text_before_calls(self):
        """In Responses, the text that goes with a call is an item of its own."""
        calling = False
        for message in reversed(self.messages):
            calling = bool(message.calls) or (calling and message.kind != "user")
            if calling and message.kind == "answer":
                message.kind = "call"

    def _divide(self, keep_first_turn):
        self.exchanges = _exchanges([message for message in self.messages if message.kind != "system"])
        *earlier, current = self.exchanges or [[[]]]
        self.task = current[0] if _opens(current[0]) else []
        self.loop = _flat(current[bool(self.task) :])
        self.newest_step = current[-1] if self.loop else []
        self.question = [message for message in _flat(current) if message.instructs][-1:]
        unanswered = takewhile(_is_unanswered, reversed(earlier)) if self.task else ()
        self.lead_ins = [exchange[0][0] for exchange in unanswered][::-1]

        opened = [exchange for exchange in self.exchanges if _opens(exchange[0])] if keep_first_turn else []
        first = opened[: len(list(takewhile(_is_unanswered, opened))) + 1]
        self.first_turn = [exchange[0][0] for exchange in first]
        self.first_exchange = _flat(first[-1]) if first and first[-1] is not current else []
        # It is pinned as a stub, so that the first turn is seen to be done.
        self.first_answer = first[-1][-1] if self.first_exchange else []

        needed = [*self.question, *self._first_thoughts(_flat(current))]
        steps = [step for step in current[:-1] if not _opens(step) and any(message in needed for message in step)]
        self.pinned_steps = _flat(steps)  # older ones, whose results may still be cleared
        whole = [*self.system, *self.first_turn, *self.lead_ins, *self.task, *self.pinned_steps, *self.newest_step]
        # The messages whose own text is not cut, apart from its hits, as long as there is room for them all.
        self.pinned = [message for message in self.messages if message in whole]
        self.history = [message for message in _flat(_flat(earlier)) if message not in whole]

    def _first_thoughts(self, messages):
        """With a thinking budget, Anthropic wants the thinking that followed an instruction until the loop ends."""
        if self.body.get("thinking", {}).get("type") != "enabled":
            return []
        after_instructions = [message for before, message in pairwise(messages) if before.instructs and message.calls]
        return [message for message in after_instructions if message.raw["content"][0]["type"] in THINKING]


def _exchanges(messages):
    """Each is a list of steps, of which a user's opening message is the first. One after results joins their step."""
    exchanges, is_unread = [], False
    for message in messages:
        if not exchanges or (message.kind == "user" and not is_unread):
            exchanges.append([[]])
        elif _opens(exchanges[-1][-1]) or (is_unread and message.kind not in ("user", "result")):
            exchanges[-1].append([])
        exchanges[-1][-1].append(message)
        is_unread = message.kind == "result" or (is_unread and message.kind == "user")
    steps = exchanges[-1] if exchanges else []
    if len(steps) > 1 and not is_unread and steps[-2][-1].kind == "result":  # a prefilled answer reads nothing
        steps[-2:] = [steps[-2] + steps[-1]]
    return exchanges


def _opens(step):
    return bool(step) and step[0].kind == "user"


def _is_unanswered(exchange):
    return len(exchange) == 1 and _opens(exchange[0])


def _flat(lists):
    return [each for inner in lists for each in inner]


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

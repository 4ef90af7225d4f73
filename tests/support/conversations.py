"""Strategies for requests that each API's provider would accept.

A conversation is drawn as a list of groups: a message alone, or messages whose ids refer to each other.
"""

import json
from itertools import pairwise

from hypothesis import strategies as st

from tests.support import prose
from tests.support.anatomy import SOURCES, blocks_in, parts_of, source_text
from tests.support.drawing import NUMBER, flat, joined, merged, mostly, numbered, optional, perhaps, shaped, some
from tests.support.requests import say

ODD_NUMBER = 1.1015625  # stands for 1.10, which Python cannot spell
_GROUP = "%%"  # becomes the same number throughout a group
_UNKNOWN = {"z": 2**80, "a": [ODD_NUMBER, None, "\ud83d"], "content": "<hit>no prompt</hit>"}
_SCHEMA = {"type": "object", "properties": {"path": {"type": "string", "description": "Where to look"}}}
_FUNCTION = {"name": "read", "description": "Reads a file.", "parameters": _SCHEMA}
_ARGUMENTS = f'{{"path":  "file{NUMBER}" ,"ratio": 1.5}}'  # spaced so that writing them anew would show
_IMAGES = ("image", "image_url", "input_image")
_IMAGE = "https://example.com/map.png"

_strangers = shaped(type="hologram", frames=st.tuples(prose.texts_of(3, 40), st.just(2**70)).map(list))
_sealed = st.sampled_from(("gAAA" * 250, "gAAA" * 750))
_reasoning = shaped(type="reasoning", id=f"rs_{_GROUP}", summary=[], encrypted_content=_sealed)
_caps = st.sampled_from((20, 400, 50_000))
_cache_marks = optional(3, cache_control=st.just({"type": "ephemeral"}))


def _alone(messages):
    return messages.map(lambda message: [message])


def _call_id(number):
    return f"call_{_GROUP}_{number}"


def _in_a_row(groups):
    return flat(json.loads(json.dumps(group).replace(_GROUP, str(number))) for number, group in enumerate(groups))


def _without_screenshots(body):
    """An image right after a result is a tool's output, which tests/support/agents.py draws."""
    listed = body.get("messages") or parts_of(body["input"])
    for before, message in pairwise(each for each in listed if each.get("role") != "system"):
        is_after_result = "tool_call_id" in before or "output" in before or "tool_use_id" in str(before)
        if is_after_result and message.get("role") == "user" and isinstance(message["content"], list):
            message["content"] = [part for part in message["content"] if part["type"] not in _IMAGES] or "Go on."
    return body


class Chat:
    api = "chat"
    models = ("gpt-4o", "gpt-4", "gpt-5", "deepseek-chat")
    text_type = "text"
    most_exchanges = most_steps = 3

    def requests(self):
        unknown = optional(2, x_first=st.just(_UNKNOWN), temperature=st.just(ODD_NUMBER))
        drawn = merged(unknown, shaped(model=st.sampled_from(self.models)), self.fields())
        return drawn.map(numbered).map(_without_screenshots).map(self.mended)

    def conversation(self):
        history = some(self.exchange(), self.most_exchanges, least=0).map(flat)
        return joined(history, _alone(self.user()), perhaps(self.user(), 6), self.loop(self.most_steps))

    def exchange(self):
        ending = mostly(joined(perhaps(self.aside(), 5), _alone(self.answer())), st.just([]), 10)
        return joined(_alone(self.user()), self.loop(2), ending)

    def loop(self, most):
        step = joined(perhaps(self.aside(), 10), _alone(self.step()), perhaps(self.user(), 10))
        return mostly(st.just([]), some(step, most).map(flat), 3)

    def message(self, role, content):
        return merged(shaped(role=role, content=content), optional(10, x_trace=st.just(_UNKNOWN)))

    def content(self, texts, others=None, text_type=None):
        part = self.marked(shaped(type=text_type or self.text_type, text=texts))
        return mostly(texts, some(part if others is None else mostly(part, self.marked(others), 3), 4), 3)

    def marked(self, parts):
        return parts

    def attachments(self):
        return mostly(st.just({"type": "image_url", "image_url": {"url": _IMAGE, "detail": "low"}}), _strangers, 4)

    def aside(self):
        return _alone(self.message("system", self.content(prose.passages)))

    def user(self):
        return _alone(self.message("user", self.content(prose.passages, self.attachments())))

    def answer(self):
        message = merged(self.message("assistant", self.content(prose.texts)), self.thoughts())
        return joined(_alone(message), perhaps(self.message("critic", prose.texts), 10))

    def thoughts(self):
        return optional(4, reasoning_content=prose.texts)

    def step(self):
        def written(remark, thoughts, results):
            function = {"name": "read", "arguments": _ARGUMENTS}
            calls = [{"id": _call_id(n), "type": "function", "function": function} for n in range(len(results))]
            answers = [say("tool", result) | {"tool_call_id": _call_id(n)} for n, result in enumerate(results)]
            return [say("assistant", remark) | {"tool_calls": calls} | thoughts, *answers]

        remarks = mostly(st.none(), prose.texts, 3)
        return st.builds(written, remarks, self.thoughts(), some(self.content(prose.results), 3))

    def fields(self):
        system = _alone(self.message(st.sampled_from(("system", "developer")), self.content(prose.passages)))
        document = merged(shaped(title=f"d{NUMBER}", text=prose.texts), optional(2, id=st.just(f"d{NUMBER}")))
        return merged(
            shaped(messages=joined(perhaps(system, 2), perhaps(self.answer(), 10), self.conversation()).map(_in_a_row)),
            optional(6, documents=some(document, 4)),
            optional(3, tools=st.just([{"type": "function", "function": _FUNCTION}])),
            optional(2, max_tokens=_caps),
        )

    def mended(self, body):
        """Makes the parts that were drawn apart agree."""
        if body["model"] == "gpt-5" and "max_tokens" in body:
            body["max_completion_tokens"] = body.pop("max_tokens")
        return body


class Responses(Chat):
    api = "responses"
    models = ("gpt-4o", "gpt-4", "gpt-5")
    text_type = "input_text"

    def attachments(self):
        return mostly(st.just({"type": "input_image", "image_url": _IMAGE, "detail": "low"}), _strangers, 4)

    def thoughts(self):
        return perhaps(_reasoning, 2)

    def answer(self):
        def written(thoughts, message):
            return [*thoughts, message | {"id": f"msg_{_GROUP}"}] if thoughts else [message]

        message = self.message("assistant", self.content(prose.texts, text_type="output_text"))
        return joined(perhaps(_strangers, 20), st.builds(written, self.thoughts(), message))

    def outputs(self):
        def written(results):
            kind = {"type": "function_call_output"}
            return [kind | {"call_id": _call_id(n), "output": result} for n, result in enumerate(results)]

        return some(self.content(prose.results, self.attachments()), 3).map(written)

    def step(self):
        def written(thoughts, outputs):
            function = {"name": "read", "arguments": _ARGUMENTS}
            calls = [{"type": "function_call", "call_id": output["call_id"], **function} for output in outputs]
            if thoughts:
                calls[0]["id"] = f"fc_{_GROUP}"
            return thoughts + calls + outputs

        lead_in = perhaps(self.message("assistant", prose.texts), 3)
        return joined(lead_in, st.builds(written, self.thoughts(), self.outputs()))

    def fields(self):
        after_stored_calls = st.just([]) | joined(perhaps(self.answer(), 2), self.conversation())
        stored = joined(_alone(self.outputs()), after_stored_calls).map(_in_a_row)
        whole = mostly(self.conversation().map(_in_a_row), prose.passages, 20)
        return merged(
            optional(2, instructions=prose.passages),
            mostly(shaped(input=whole), shaped(previous_response_id="resp_1", input=stored), 8),
            optional(3, tools=st.just([{"type": "function", **_FUNCTION}])),
            optional(3, max_output_tokens=_caps),
        )

    def mended(self, body):
        return body


class ResponsesThatReason(Responses):
    """Every answer has its reasoning before it, and no tool is called."""

    def conversation(self):
        return joined(_alone(self.user()), _alone(self.answer()), _alone(self.user()))

    def thoughts(self):
        return _alone(_reasoning)


class Messages(Chat):
    api = "messages"
    models = ("claude-sonnet-4-5", "claude-opus-5-1")
    source_texts = prose.texts

    def __init__(self, cited):
        self.citations = {"enabled": cited}  # Anthropic wants the same on every source

    def marked(self, parts):
        return merged(parts, _cache_marks)

    def aside(self):
        message = self.message("system", self.content(prose.passages))
        return _alone(merged(message, optional(3, clear_at=st.just("next_user_message"))))

    def documents(self):
        source = shaped(type="text", media_type="text/plain", data=self.source_texts)
        return shaped(type="document", title=f"d{NUMBER}", source=source, citations=self.citations)

    def search_results(self):
        blocks = some(shaped(type="text", text=self.source_texts), 2)
        return shaped(type="search_result", title=f"s{NUMBER}", source="a", content=blocks, citations=self.citations)

    def media(self):
        return mostly(st.just({"type": "image", "source": {"type": "url", "url": _IMAGE}}), _strangers, 4)

    def attachments(self):
        return self.documents() | self.search_results() | self.media()

    def result(self):
        """Search results may have no text beside them."""
        mixed = self.content(prose.results, self.documents() | self.media())
        return mostly(mixed, some(self.marked(self.search_results()), 3), 4)

    def thoughts(self):
        sealed = st.just({"type": "redacted_thinking", "data": "c2Vj" * 40})
        return perhaps(shaped(type="thinking", thinking=prose.texts, signature="c2ln") | sealed, 3)

    def statement(self):
        """An empty list of citations is filled when the whole request is known."""
        return merged(shaped(type="text", text=prose.texts), optional(2, citations=st.just([])))

    def answer(self):
        key, page = f"srvtoolu_{_GROUP}", {"type": "web_search_result", "url": f"https://example.com/{_GROUP}"}
        search = [
            {"type": "server_tool_use", "id": key, "name": "web_search", "input": {"query": "ferry"}},
            {
                "type": "web_search_tool_result",
                "tool_use_id": key,
                "content": [page | {"encrypted_content": "a" * 900}],
            },
        ]
        blocks = joined(
            self.thoughts(), mostly(st.just([]), st.just(search), 12), some(self.marked(self.statement()), 2)
        )
        return _alone(self.message("assistant", prose.texts | blocks))

    def lead_in(self):
        return perhaps(self.statement(), 3)

    def step(self):
        def written(lead_in, results, remark):
            use = {"type": "tool_use", "name": "read", "input": {"text": f"file{NUMBER}", "n": 2**70}}
            uses = [use | {"id": _call_id(n)} for n in range(len(results))]
            answers = [{"type": "tool_result", "tool_use_id": _call_id(n)} | each for n, each in enumerate(results)]
            return [say("assistant", lead_in + uses), say("user", answers + remark)]

        remarks = perhaps(shaped(type="text", text=prose.texts), 3)
        results = some(self.marked(shaped(content=self.result())), 3)
        return st.builds(written, joined(self.thoughts(), self.lead_in()), results, remarks)

    def fields(self):
        prefill = perhaps(st.just([say("assistant", f"t{NUMBER}")]), 10)
        edits = [{"type": "clear_thinking_20251015"}, {"type": "clear_tool_uses_20250919"}]
        thinking = merged(
            shaped(max_tokens=9000, thinking={"type": "enabled", "budget_tokens": 4000}),
            optional(2, context_management=st.just({"edits": edits})),
        )
        between_tools = st.just({"max_tokens": 400, "thinking": {"type": "between_tools"}})
        return merged(
            optional(2, system=self.content(prose.passages)),
            shaped(messages=joined(self.conversation(), prefill).map(_in_a_row)),
            optional(3, tools=st.just([{"name": "read", "input_schema": _SCHEMA}])),
            mostly(shaped(max_tokens=_caps), mostly(thinking, between_tools, 3), 2),
        )

    def mended(self, body):
        """An answer that was drawn to cite quotes the end of the newest source before it, if there is one."""
        counts, citation = dict.fromkeys(SOURCES, 0), None
        for block in blocks_in(body["messages"]):
            if (kind := block["type"]) in SOURCES and self.citations["enabled"]:
                citation = {f"{kind}_index": counts[kind], "cited_text": source_text(block)[-20:]}
                counts[kind] += 1
            elif kind == "web_search_tool_result":
                citation = {"url": block["content"][0]["url"]}
            elif block.get("citations") == [] and citation:
                block["citations"] = [citation]
            elif block.get("citations") == []:
                del block["citations"]
        return body


class MessagesWithSources(Messages):
    """Little but documents and search results, as most repairs need several of them in the right places."""

    most_exchanges = 2
    source_texts = prose.english_texts

    def user(self):
        sources = some(self.marked(self.documents()), 3, least=0) | some(self.marked(self.search_results()), 3)
        question = shaped(type="text", text=prose.english_texts)
        return _alone(self.message("user", joined(sources, _alone(question)) | some(self.marked(self.documents()), 3)))

    def statement(self):
        return shaped(type="text", text=prose.short_texts, citations=[])

    def lead_in(self):
        return perhaps(self.statement(), 2)

    def loop(self, most):
        return mostly(st.just([]), some(self.step(), most), 2)

    def result(self):
        return some(self.marked(self.search_results()), 4)


class MessagesThatSearch(MessagesWithSources):
    """A question and its searches, where a source is cut or outlives the first of its list."""

    def conversation(self):
        return joined(_alone(_alone(self.message("user", prose.english_texts))), some(self.step(), 2))

    def lead_in(self):
        return _alone(self.statement())

    def result(self):
        return some(self.marked(self.search_results()), 4, least=2)


def _of(writer):
    return st.tuples(st.just(writer.api), writer.requests())


# Pairs of an API's name and a request.
requests = st.one_of(
    _of(Chat()),
    mostly(_of(Responses()), _of(ResponsesThatReason()), 4),
    mostly(_of(Messages(cited=False)), _of(Messages(cited=True)), 2),
)
requests_with_sources = _of(MessagesWithSources(cited=False)) | _of(MessagesWithSources(cited=True))
searches = _of(MessagesThatSearch(cited=False)) | _of(MessagesThatSearch(cited=True))

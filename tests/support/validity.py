"""Why a provider would refuse a request, by its documented rules and with none of the product's code."""

from itertools import pairwise

from tests.support.anatomy import SOURCES, Anatomy, blocks_in, parts_of, source_text


def faults(api, body):
    anatomy = Anatomy(api, body)
    return {*_empty_content(anatomy), *_unpaired(anatomy), *_RULES[api](anatomy)}


def _empty_content(anatomy):
    if not anatomy.messages or not (anatomy.listed or anatomy.question):
        yield "there are no messages"
    contents = [message.raw["content"] for message in anatomy.messages if "role" in message.raw and not message.results]
    contents += [message.raw["content"] for message in anatomy.messages if message.raw.get("role") == "user"]
    if any(content in ("", []) or (isinstance(content, str) and content.isspace()) for content in contents):
        yield "a message is empty"
    parts = [part for content in (*contents, *anatomy.results.values()) for part in parts_of(content)]
    parts += [inner for part in parts if part["type"] in SOURCES for inner in parts_of(part.get("content"))]
    if any("text" in part and not part["text"].strip() for part in parts):
        yield "a text part is empty"
    if [] in anatomy.results.values():
        yield "a result has no parts"


def _unpaired(anatomy):
    waiting = set()
    for message in anatomy.messages:
        yield from (f"result {key} has no call" for key in message.results.keys() - waiting - anatomy.stored)
        # Responses pairs by id alone. The others want the results at once, and Anthropic all in one message.
        waiting -= message.results.keys()
        if anatomy.api == "messages" or (anatomy.api == "chat" and not message.results):
            yield from (f"call {key} has no result" for key in waiting)
            waiting.clear()
        waiting |= message.calls.keys()
    yield from (f"call {key} has no result" for key in waiting)


def _chat(anatomy):
    if "max_tokens" in anatomy.body and anatomy.body["model"].startswith("gpt-5"):
        yield "max_tokens is not supported with this model"


def _responses(anatomy):
    """The ids of a reasoning item and of what it led to end alike."""
    if anatomy.body.get("max_output_tokens", 16) < 16:
        yield "max_output_tokens is below 16"
    items = [{}, *(message.raw for message in anatomy.listed), {}]
    for before, item in pairwise(items):
        thought, led = before.get("id", ""), item.get("id", "")
        if (thought.startswith("rs_") or led.startswith(("fc_", "msg_"))) and thought != "rs_" + led.partition("_")[2]:
            yield f"{thought or led} was parted from the item that it needs"


def _messages(anatomy):
    body = anatomy.body
    if (
        "budget_tokens" in body.get("thinking", {})
        and not 1024 <= body["thinking"]["budget_tokens"] < body["max_tokens"]
    ):
        yield "the thinking budget must be at least 1024, and below max_tokens"
    roles = [message["role"] for message in body["messages"] if message["role"] != "system"]
    if roles[:1] != ["user"]:
        yield "the first message must be the user's"
    if any(pair == ("system", "user") for pair in pairwise(message["role"] for message in body["messages"])):
        yield "a system message must stand before an assistant turn, or last"
    for message in body["messages"]:
        is_result = [part["type"] == "tool_result" for part in parts_of(message["content"])]
        if is_result != sorted(is_result, reverse=True):
            yield "tool results must come first in their message"
    for content in anatomy.results.values():
        if {"search_result", "text"} <= {part["type"] for part in parts_of(content)}:
            yield "a result may hold no text beside search results"
    edits = body.get("context_management", {}).get("edits", ())
    if "thinking" not in body and any(edit["type"].startswith("clear_thinking") for edit in edits):
        yield "clear_thinking needs thinking"
    yield from _citations(anatomy)


def _citations(anatomy):
    if len({source.get("citations", {}).get("enabled", False) for source in anatomy.sources}) > 1:
        yield "citations must be enabled on all sources or on none"
    blocks = list(blocks_in(anatomy.body["messages"]))
    pages = [page["url"] for block in blocks if block["type"] == "web_search_tool_result" for page in block["content"]]
    for citation in (each for block in blocks if block["type"] == "text" for each in block.get("citations") or ()):
        if not (citation["url"] in pages if "url" in citation else _quotes_its_source(citation, anatomy.sources)):
            yield "a citation's source is not in the request"


def _quotes_its_source(citation, sources):
    [(kind, index)] = [(kind, citation[f"{kind}_index"]) for kind in SOURCES if f"{kind}_index" in citation]
    texts = [source_text(source) for source in sources if source["type"] == kind]
    return index < len(texts) and citation["cited_text"] in texts[index]


_RULES = {"chat": _chat, "responses": _responses, "messages": _messages}

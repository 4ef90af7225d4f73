"""Each program's log must give the totals of the requests that it stands for, or name what is missing."""

import gzip
import json

import pytest

from tests.support.logs import log
from tests.support.requests import PATHS, chat, oversized, say, step, words

TOOLS = [{"type": "function", "function": {"name": "find", "description": words(200), "parameters": {}}}]
CHAT = oversized(tools=TOOLS)
CLAUDE = oversized("messages", system=words(100))
RESPONSES = oversized("responses")
RESPONSES["input"] += step("responses", "a", "Found.")
GEMINI = {"contents": [{"role": "user", "parts": [{"text": words(50)}]}]}
GEMINI_PATH = "/v1beta/models/gemini-2.5-flash:generateContent"
HOST = "https://provider.example"


def litellm(call="acompletion", model="gpt-4o", **fields):
    return {"id": "1", "call_type": call, "model": model, "startTime": 1_800_000_000.5, "response": {}, **fields}


def langfuse(prompt, model="gpt-4o", **fields):
    row = {"type": "GENERATION", "start_time": "2027-01-04 10:00:00.963000", "provided_model_name": model}
    return row | {"input": json.dumps(prompt), "model_parameters": '{"max_tokens":"inf"}', **fields}


def helicone(path, body, **fields):
    return {"request_created_at": "2027-01-04T10:00:00Z", "request_path": HOST + path, "request_body": body, **fields}


def entry(path, body=None, method="POST"):
    posted = {"postData": {"text": json.dumps(body)}} if body else {}
    return {"startedDateTime": "2027-01-04T10:00:00Z", "request": {"method": method, "url": HOST + path, **posted}}


SAME = {
    "LiteLLM": (litellm(messages=CHAT["messages"], model_parameters={"tools": TOOLS}), "chat", CHAT),
    "LiteLLM's callback": (
        {"standard_logging_object": litellm(messages=CHAT["messages"], model_parameters={"tools": TOOLS})},
        "chat",
        CHAT,
    ),
    "LiteLLM for Claude": (
        litellm("anthropic_messages", CLAUDE["model"], messages=[say("system", CLAUDE["system"]), *CLAUDE["messages"]]),
        "messages",
        CLAUDE,
    ),
    "LiteLLM for Responses": (litellm("aresponses", messages=RESPONSES["input"]), "responses", RESPONSES),
    "LiteLLM's spend log": (
        litellm(messages="{}", proxy_server_request=json.dumps(CHAT | {"model": "alias"})),
        "chat",
        CHAT,
    ),
    "Langfuse": (langfuse(oversized()["messages"]), "chat", oversized()),
    "Langfuse with tools": (langfuse({"messages": CHAT["messages"], "tools": TOOLS}), "chat", CHAT),
    "Langfuse for LangChain": (langfuse([*CHAT["messages"], say("tool", TOOLS[0])]), "chat", CHAT),
    "Langfuse for Responses": (langfuse(RESPONSES["input"]), "responses", RESPONSES),
    "Langfuse's API": ({"type": "GENERATION", "model": "gpt-4o", "input": CHAT}, "chat", CHAT),
    "Helicone": (helicone(PATHS["messages"], CLAUDE), "messages", CLAUDE),
    "Helicone's manual logger": (helicone("/custom-model-nopath", CHAT), "chat", CHAT),
    "Helicone for Gemini": (helicone(GEMINI_PATH + "?key=a", GEMINI), GEMINI_PATH, GEMINI),
    "Anthropic's batch": ({"custom_id": "1", "params": oversized("messages")}, "messages", oversized("messages")),
    "Bedrock's batch": ({"recordId": "1", "modelInput": CLAUDE}, "messages", CLAUDE),
    "a model beside the request": ({"model": "gemini-2.5-flash", "request": GEMINI}, GEMINI_PATH, GEMINI),
    "a request's own metadata": (CHAT | {"metadata": {"system": "billing"}}, "chat", CHAT),
}


@pytest.mark.parametrize(("record", "path", "body"), SAME.values(), ids=SAME)
def test_a_record_counts_as_the_request_that_it_stands_for(totals, record, path, body):
    assert totals(log(record)) == totals(log({"path": PATHS.get(path, path), "body": body}))


HELLO = [say("user", "Hello")]
NOT_WHOLE = {
    "store_prompts_in_spend_logs": litellm(messages={}, proxy_server_request={}),
    "litellm_truncated": litellm(
        proxy_server_request=chat(say("user", "a... (litellm_truncated skipped 9 chars) ...b"))
    ),
    "redacted-by-litellm": litellm(messages=[say("user", "redacted-by-litellm")]),
    "billed 5,000 tokens": litellm(messages=HELLO, prompt_tokens=5000),
    "billed 4,010 tokens": langfuse(HELLO, usage_details={"input": 10, "input_cached_tokens": 4000, "output": 5}),
    "no `input`": langfuse(None, input=None),
    "not a list of messages": langfuse(None, input=json.dumps(HELLO)[:-9]),
    "message 0 has no `role`": langfuse([{"type": "human", "content": "Hello"}]),
    "with its bodies": helicone(PATHS["chat"], {}),
    "`settings.tools`": chat(*HELLO, settings={"tools": TOOLS}),
    "`system_prompt`": chat(*HELLO, system_prompt="Be brief."),
    "`input` does not look like": {"model": "gpt-4o", "input": json.dumps(HELLO)},
    "look like a request's": {"name": "a trace", "input": "Hello", "output": "Hello"},
}


@pytest.mark.parametrize(("cause", "record"), NOT_WHOLE.items(), ids=NOT_WHOLE)
def test_a_record_that_lacks_a_part_is_not_read(totals, cause, record):
    found = totals(log(record, chat(*HELLO)))
    assert (found["requests"], found["bad_lines"]) == (1, 1)
    assert cause in found["first_bad_lines"][0]["error"]


def test_records_of_other_things_are_passed_over(totals):
    others = [
        litellm("aembedding", messages=HELLO),
        {"type": "SPAN", "input": "a"},
        entry(PATHS["chat"], method="OPTIONS"),
    ]
    found = totals(log(*others, chat(*HELLO)))
    assert (found["requests"], found["other_routes"], found["bad_lines"]) == (1, 3, 0)


ENTRIES = [entry(PATHS["chat"], CHAT), entry(PATHS["messages"], CLAUDE)]
LISTS = {
    "HAR": {"log": {"version": "1.2", "entries": ENTRIES}},
    "array": ENTRIES,
    "page": {"data": ENTRIES, "meta": {}},
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("document", LISTS.values(), ids=LISTS)
def test_a_document_counts_as_its_entries(totals, document, indent):
    text = b"\xef\xbb\xbf" + json.dumps(document, indent=indent).encode().replace(b"\n", b"\r\n")
    server = {"max_body_bytes": len(text) * 3 // 4}  # which limits an entry, and not the file
    assert totals(text, server=server) == totals(gzip.compress(text)) == totals(log(*ENTRIES))


def test_half_an_emoji_is_read_in_a_document(totals):
    body = chat(say("user", "Half \ud83d"))
    assert totals(json.dumps([body]).encode()) == totals(log(body))


@pytest.mark.parametrize(
    "fields", [{"model": "text-embedding-3-small"}, {"model": "bge-m3", "encoding_format": "float"}]
)
def test_a_bare_request_for_embeddings_is_passed_over_like_one_with_a_path(totals, fields):
    body = {"input": words(50), **fields}
    bare, routed = (
        totals(f"{json.dumps(CHAT)}\n{json.dumps(line)}".encode())
        for line in (body, {"path": "/v1/embeddings", "body": body})
    )
    assert bare == routed

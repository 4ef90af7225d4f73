import gzip
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from multidict import CIMultiDict

from gateway.apis import APIS
from gateway.apis.base.api import Usage
from gateway.config.budget import Budget
from gateway.proxy.http.compression import UNPACKERS
from gateway.proxy.upstream.usage import UsageReader
from gateway.tokens.counter import counter_for
from tests.support.gateways import eventually
from tests.support.requests import PATHS, oversized
from tests.support.upstream import answer

CHAT = {"prompt_tokens": 90, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 64}}
RESPONSE = {
    "usage": {"input_tokens": 90, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 64}},
    "incomplete_details": {"reason": "max_output_tokens"},
}
CLAUDE = {"input_tokens": 6, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 64, "output_tokens": 7}
DECOY = 'say "usage": {"prompt_tokens": 1}'
ANSWERS = {
    "chat": {"choices": [{"finish_reason": "length"}], "usage": CHAT},
    "responses": RESPONSE,
    "messages": {"stop_reason": "max_tokens", "usage": CLAUDE},
}
EVENTS = {
    "chat": [
        {"choices": [{"delta": {"content": DECOY}}], "usage": None},
        {"choices": [{"finish_reason": "length"}]},
        {"choices": [], "x_groq": {"usage": CHAT}},
    ],
    "responses": [{"response": {"usage": None}}, {"delta": DECOY}, {"response": RESPONSE}],
    "messages": [
        {"message": {"usage": CLAUDE | {"output_tokens": 1}}},
        {"delta": {"text": DECOY}},
        {"delta": {"stop_reason": "max_tokens"}, "usage": {"output_tokens": 7, "input_tokens": None}},
    ],
}
apis = st.sampled_from(list(ANSWERS))
newlines, indents = st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from([None, 1])
STREAM = CIMultiDict({"content-type": "text/event-stream"})


def sse(event, newline="\n", indent=None):
    lines = ["event: e", *(f"data: {line}" for line in json.dumps(event, indent=indent).splitlines()), "", ""]
    return newline.join(lines)


def read(api, data, size, **headers):
    reader = UsageReader(APIS[api], CIMultiDict({name.replace("_", "-"): v for name, v in headers.items()}))
    for at in range(0, len(data), size):
        reader.feed(data[at : at + size])
    billed = reader.finish()
    return (billed.prompt, billed.cached, billed.completion), reader.capped


@given(apis, st.booleans(), st.booleans(), newlines, indents, st.integers(0, 5000), st.integers(1, 700))
def test_usage_is_read_however_the_chunks_fall(api, streamed, packed, newline, indent, pings, size):
    events = f": ping{newline * 2}" * pings + "".join(sse(event, newline, indent) for event in EVENTS[api])
    data = (events if streamed else json.dumps(ANSWERS[api], indent=1)).encode()
    headers = {"content_type": "text/event-stream" if streamed else "application/json"}
    if packed:
        data, headers["content_encoding"] = gzip.compress(data), "gzip"
    assert read(api, data, size, **headers) == ((90, 64, 7), True)


@pytest.mark.parametrize("api", ANSWERS)
def test_usage_is_final_only_at_the_end(api):
    for seen in (1, 2, 3):
        reader = UsageReader(APIS[api], STREAM)
        reader.feed("".join(map(sse, EVENTS[api][:seen])).encode())
        reader.finish()
        assert reader.final == (seen == 3)


LAST = {"input_tokens": 20, "output_tokens": 5}
HOUR = {"cache_creation_input_tokens": 9, "cache_creation": {"ephemeral_1h_input_tokens": 4}}
SMALL = {"prompt_tokens": 30, "completion_tokens": 10}
REASONED = SMALL | {"completion_tokens_details": {"reasoning_tokens": 50}}


@pytest.mark.parametrize(
    ("api", "body", "billed"),
    [
        ("messages", {"usage": LAST | HOUR}, Usage(29, 0, 5, 9, 4)),
        ("messages", {"usage": LAST | {"iterations": [CLAUDE, LAST]}}, Usage(110, 64, 12, 20)),
        ("messages", {"usage": LAST | {"iterations": [None]}}, Usage(20, 0, 5)),
        ("messages", {"usage": LAST | {"server_tool_use": {"web_search_requests": 2}}}, Usage(20, 0, 5, searches=2)),
        ("chat", {"usage": REASONED}, Usage(30, 0, 60)),
        ("chat", {"usage": SMALL | {"total_tokens": 45}}, Usage(30, 0, 15)),
        ("chat", {"usage": REASONED | {"completion_tokens": 60, "total_tokens": 90}}, Usage(30, 0, 60)),
        ("chat", {"choices": [{"usage": SMALL | {"cached_tokens": 8}}]}, Usage(30, 8, 10)),
        ("chat", {"usage": SMALL | {"prompt_tokens_details": {"cache_write_tokens": 7}}}, Usage(30, 0, 10, 7)),
        ("responses", {"usage": LAST | {"total_tokens": 125}}, Usage(20, 0, 105)),
    ],
)
def test_usage_is_all_that_is_billed(api, body, billed):
    reader = UsageReader(APIS[api], CIMultiDict())
    reader.feed(json.dumps(body).encode())
    assert (reader.finish(), reader.final) == (billed, True)


DELTAS = {
    "chat": lambda text: {"model": "gpt-4o", "choices": [{"delta": {"content": text}}]},
    "responses": lambda text: {"type": "response.output_text.delta", "delta": text},
    "messages": lambda text: {"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}},
}


@pytest.mark.parametrize("api", DELTAS)
@pytest.mark.parametrize("text", [" word", " 世界", ' "so"\n'])
@pytest.mark.parametrize("events", [3, 9000])
def test_a_reply_without_usage_is_counted(api, text, events):
    reader = UsageReader(APIS[api], STREAM)
    for _ in range(events):
        reader.feed(sse(DELTAS[api](text)).encode())
    exact = counter_for("o200k_base", 0).count(text * events)
    assert reader.reply_tokens(Budget(), "gpt-4o") == pytest.approx(exact, rel=0.01)


KEYS = st.sampled_from(["usage", "choices", "response", "delta", "message", "prompt_tokens", "input_tokens"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(
    apis,
    VALUES.map(lambda value: json.dumps(value).encode()) | st.binary(),
    st.sampled_from(["identity", "unheard-of", *UNPACKERS]),
    st.booleans(),
)
def test_any_answer_gives_sound_figures(api, data, encoding, streamed):
    kind = "text/event-stream" if streamed else "text/html"
    billed, _ = read(api, b"data: " * streamed + data, 7, content_type=kind, content_encoding=encoding)
    assert all(type(tokens) is int and tokens >= 0 for tokens in billed)


def test_the_last_of_many_reports_counts():
    events = [{"choices": [{"finish_reason": "length"}]}]
    events += [{"choices": [], "usage": CHAT | {"completion_tokens": tokens}} for tokens in range(500)]
    data = "".join(map(sse, events)).encode()
    assert read("chat", data, 5000, content_type="text/event-stream") == ((90, 64, 499), True)


def test_usage_is_read_after_an_event_too_large_to_hold():
    data = b"data: " + b"x" * 2**24 + b"\n\ndata: " + json.dumps({"usage": CHAT}).encode() + b"\n\n"
    assert read("chat", data, 2**16, content_type="text/event-stream") == ((90, 64, 7), False)


@pytest.mark.parametrize("api", ANSWERS)
async def test_a_request_moves_the_metrics_and_writes_one_line(start, upstream, api):
    upstream.reply, gateway = answer(ANSWERS[api], headers={"x-request-id": "req_1"}), await start()
    told = (await gateway.send(oversized(api), PATHS[api])).headers
    before, after = int(told["x-budget-tokens-before"]), int(told["x-budget-tokens-after"])
    expected = [
        ("requests_total", {"tenant": "default", "api": api, "outcome": "trimmed", "code": "200"}, 1),
        ("prompt_tokens_total", {"stage": "received"}, before),
        ("prompt_tokens_total", {"stage": "forwarded"}, after),
        ("items_total", {"kind": "hit"}, 6),
        ("items_total", {"kind": "turn"}, 20),
        ("limits_bound_total", {"key": "context_max_tokens"}, 1),
        ("upstream_tokens_total", {"type": "prompt"}, 90),
        ("upstream_tokens_total", {"type": "cached"}, 64),
        ("upstream_tokens_total", {"type": "completion"}, 7),
        ("replies_capped_total", {}, 1),
        ("count_ratio_sum", {}, 90 / after),
        ("fit_seconds_count", {"api": api}, 1),
    ]
    for name, labels, value in expected:
        assert await gateway.metric(f"gateway_{name}", **labels) == pytest.approx(value), name
    [line] = await eventually(lambda: gateway.events("request"))
    wanted = {"tenant": "default", "code": 200, "tokens_after": after, "upstream_request_id": "req_1"}
    assert wanted.items() <= line.items()


@pytest.mark.parametrize("api", ANSWERS)
def test_an_answer_too_large_to_hold_is_billed_by_its_end(api):
    data = json.dumps({"image": 'A,"' * 3_000_000} | ANSWERS[api]).encode()
    assert read(api, data, 2**16)[0] == (90, 64, 7)


def test_large_answers_together_hold_a_bounded_memory():
    data = json.dumps({"image": "A" * 4_000_000} | ANSWERS["chat"]).encode()
    readers = [UsageReader(APIS["chat"], CIMultiDict()) for _ in range(40)]
    tracemalloc.start()
    for at in range(0, len(data), 2**18):
        for reader in readers:
            reader.feed(data[at : at + 2**18])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**26
    assert {reader.finish().completion for reader in readers} == {7}

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.apis import APIS
from gateway.keys import digest_of
from gateway.proxy.upstream.withhold import UsageFilter
from tests.proxy.upstream.test_usage import DECOY, SMALL, indents, newlines, sse
from tests.support.upstream import answer, stream

WORD = {"choices": [{"delta": {"content": DECOY}}], "usage": None}
KEPT = [
    WORD,
    {"choices": [], "prompt_filter_results": []},
    {"choices": [{"delta": {}, "finish_reason": "length"}], "usage": SMALL},
    WORD | {"usage": SMALL},
    {"error": {"message": "No."}, "usage": SMALL},
]
ONLY_USAGE = [{"choices": [], "usage": SMALL}, {"choices": [{"delta": {"content": None}}], "usage": SMALL}]
TEXT, USAGE, DONE = sse(WORD).encode(), sse(ONLY_USAGE[0]).encode(), b"data: [DONE]\n\n"
QUESTION = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello."}], "stream": True}
TENANTS = {"acme": {"key_sha256": [digest_of("gw-acme")], "quota": {"tokens_per_day": 10**6}}}
KEY = {"authorization": "Bearer gw-acme"}


@given(st.lists(st.sampled_from(KEPT + ONLY_USAGE), max_size=5), newlines, indents, st.integers(1, 300))
def test_only_usage_is_withheld_however_the_chunks_fall(events, newline, indent, size):
    data, usage_filter = "".join(sse(event, newline, indent) for event in events).encode(), UsageFilter(APIS["chat"])
    passed = b"".join(usage_filter.passed(data[at : at + size]) for at in range(0, len(data), size))
    wanted = "".join(sse(event, newline, indent) for event in events if event in KEPT).encode()
    assert passed + usage_filter.rest() == wanted


@pytest.mark.parametrize("end", ["\n\n", "\r\n\r\n", "\r\r", "\n"])
@pytest.mark.parametrize("line", [": ping", *(f"data: {json.dumps(event)}" for event in KEPT)])
def test_a_whole_event_never_waits(line, end):
    assert UsageFilter(APIS["chat"]).passed((line + end).encode()) == (line + end).encode()


@pytest.mark.parametrize("mode", ["enforce", "shadow", "off"])
@pytest.mark.parametrize("in_one_piece", [False, True])
async def test_a_quota_asks_for_usage_and_the_client_does_not_see_it(start, upstream, mode, in_one_piece):
    whole = answer(TEXT + USAGE + DONE, headers={"content-type": "text/event-stream"})
    upstream.reply = whole if in_one_piece else stream(TEXT, USAGE[:9], USAGE[9:], DONE)
    gateway = await start(tenants=TENANTS, chat={"mode": mode})
    response = await gateway.open(QUESTION | {"stream_options": {"other": 1}}, headers=KEY)
    assert await response.read() == TEXT + DONE
    assert upstream.last.json["stream_options"] == {"other": 1, "include_usage": True}
    assert upstream.last.headers.getall("accept-encoding") == ["identity"]
    assert await gateway.metric("gateway_quota_used_tokens") == 40
    report = await (await gateway.send(QUESTION, headers=KEY | {"x-budget-dry-run": "1"})).json()
    assert {"name": "usage_asked", "paths": ["/stream_options/include_usage"]} in report["repairs"]


async def test_usage_that_the_client_asked_for_is_relayed(start, upstream):
    upstream.reply, gateway = stream(TEXT, USAGE, DONE), await start(tenants=TENANTS)
    response = await gateway.open(QUESTION | {"stream_options": {"include_usage": True}}, headers=KEY)
    assert await response.read() == TEXT + USAGE + DONE


async def test_without_a_quota_nothing_is_asked_for(start, upstream):
    await (await start()).send(QUESTION)
    assert "stream_options" not in upstream.last.json

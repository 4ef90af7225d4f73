"""The gateway's own edits never break a request. The upstreams here judge each request, as real ones do."""

import itertools
import json

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

import gateway
from gateway.fitting.mends import Mends
from gateway.proxy import learned
from gateway.proxy.learned import Learned, MendScope
from tests.support.gateways import eventually
from tests.support.requests import PATHS, bearer, chat, exchanges, request, say, tenant, words
from tests.support.upstream import COMPLETION, answer

OLD, NEW = "max_tokens", "max_completion_tokens"
LONG_REPLIES = {"input_max_tokens": 150_000, "response_max_tokens": 64_000}
QUOTA = {"acme": tenant("gw-acme", quota={"tokens_per_day": 10**9})}
ASKED = say("user", "Why?")
HELLO = chat(ASKED, model="harbour")


def judging(upstream, *rules, status=400):
    """Each rule gives a complaint about a request, or nothing."""

    async def reply(arrival):
        if arrival.method == "GET":  # Ollama is asked for its windows
            return web.json_response({"models": []})
        if complaint := next(filter(None, [rule(upstream.last.json) for rule in rules]), None):
            return web.json_response({"error": {"message": complaint}}, status=status)
        return web.json_response(COMPLETION)

    upstream.reply = reply


def cap_of(body):
    holder = body.get("generationConfig") or body.get("options") or body
    names = (OLD, NEW, "max_output_tokens", "maxOutputTokens", "num_predict")
    return next((holder[name] for name in names if holder.get(name)), 0)


def without(*fields):
    return lambda body: next((f"Unsupported parameter: '{field}'." for field in fields if field in body), None)


def longest(tokens, name=OLD):
    return lambda body: cap_of(body) > tokens and f"{name} is too large. This model supports at most {tokens} tokens."


WINDOW_WORDINGS = [
    "This model's maximum context length is {limit} tokens. However, you requested {total} tokens"
    " ({count} in the messages, {cap} in the completion).",
    "This model's maximum context length is {limit} tokens. However, you requested {total} tokens.",
    "Your prompt and its reply exceed the context window of {limit} tokens.",
    "Please reduce the length of the messages or completion.",
]


def window(limit, wording=WINDOW_WORDINGS[0], factor=1):
    def rule(body):
        count, cap = round(factor * gateway.fit(body, gateway.Budget()).report.tokens.before), cap_of(body)
        return count + cap > limit and wording.format(limit=limit, count=count, cap=cap, total=count + cap)

    return rule


async def sends(served, upstream, body, *arguments, **options):
    """The status, and each request that this one became."""
    upstream.arrivals.clear()
    response = await served.send(body, *arguments, **options)
    return response.status, [arrival.json for arrival in upstream.arrivals if arrival.method == "POST"]


@pytest.mark.parametrize("status", [400, 422])
async def test_the_caps_field_is_mended_and_remembered_for_that_model(start, upstream, status):
    judging(upstream, without(OLD), status=status)
    served = await start()
    assert await sends(served, upstream, HELLO) == (200, [HELLO | {OLD: 512}, HELLO | {NEW: 512}])
    assert await sends(served, upstream, HELLO) == (200, [HELLO | {NEW: 512}])
    assert len((await sends(served, upstream, HELLO | {"model": "quay"}))[1]) == 2
    report = await (await served.send(HELLO, headers={"x-budget-dry-run": "1"})).json()
    assert report["request"] == HELLO | {NEW: 512}


@pytest.mark.parametrize(
    ("path", "body", "name"),
    [
        (PATHS["chat"], HELLO, OLD),
        (PATHS["responses"], request("responses", ASKED, model="harbour"), "max_output_tokens"),
        (PATHS["messages"], HELLO, OLD),
        ("/v1beta/models/harbour:generateContent", {"contents": [{"parts": [{"text": "Why?"}]}]}, "max_output_tokens"),
        ("/api/chat", HELLO, "num_predict"),
    ],
)
async def test_the_caps_size_is_mended_in_every_api(start, upstream, path, body, name):
    judging(upstream, longest(9000, name))
    served = await start(chat=LONG_REPLIES)
    status, (first, second) = await sends(served, upstream, body, path)
    assert (status, cap_of(first)) == (200, 64_000)
    assert 8700 < cap_of(second) <= 9000
    assert await sends(served, upstream, body, path) == (200, [second])


@pytest.mark.parametrize(
    "own", [{OLD: 100}, {NEW: 20_000}, {"stream": True, "stream_options": {"include_usage": True}, NEW: 100}]
)
async def test_what_the_client_sent_is_never_mended(start, upstream, own):
    judging(upstream, without(OLD, "stream_options"), longest(9000))
    served = await start(chat=LONG_REPLIES, tenants=QUOTA)
    assert (await sends(served, upstream, HELLO | {"stream": True}, headers=bearer("gw-acme")))[0] == 200
    assert await sends(served, upstream, HELLO | own, headers=bearer("gw-acme")) == (400, [HELLO | own])


@pytest.mark.parametrize("mode", ["enforce", "shadow", "off"])
async def test_stream_options_is_left_out_where_it_is_refused(start, upstream, mode):
    judging(upstream, without("stream_options"))
    served, body = await start(chat={"mode": mode}, tenants=QUOTA), HELLO | {"stream": True}
    asking = body | {"stream_options": {"include_usage": True}}
    assert await sends(served, upstream, body, headers=bearer("gw-acme")) == (200, [asking, body])
    assert await sends(served, upstream, body, headers=bearer("gw-acme")) == (200, [body])


async def test_a_cap_that_was_moved_goes_back_to_the_clients_field(start, upstream):
    judging(upstream, without(OLD))
    served, body = await start(chat={"response_field": OLD}), HELLO | {NEW: 100}
    assert await sends(served, upstream, body) == (200, [HELLO | {OLD: 100}, body])


async def test_a_request_that_loses_its_cap_lifts_nobody_elses(start, upstream):
    judging(upstream, lambda body: "prediction" in body and without(OLD, NEW)(body))
    served = await start(tenants={"acme": tenant("gw-acme"), "other": tenant("gw-other")})
    body = HELLO | {"prediction": {"type": "content", "content": "Because."}}
    assert (await sends(served, upstream, body, headers=bearer("gw-acme")))[1][-1] == body
    assert await sends(served, upstream, body, headers=bearer("gw-acme")) == (200, [body])
    assert await sends(served, upstream, HELLO, headers=bearer("gw-acme")) == (200, [HELLO | {OLD: 512}])
    assert cap_of((await sends(served, upstream, body, headers=bearer("gw-other")))[1][0]) == 512


@pytest.mark.parametrize(("status", "tries"), [(400, 2), (429, 1), (500, 1)])
async def test_a_mend_that_does_not_help_is_forgotten_and_the_error_relayed(start, upstream, status, tries):
    upstream.reply = answer(error := {"error": "Use max_completion_tokens instead of max_tokens."}, status)
    served = await start()
    response = await served.send(HELLO)
    assert (response.status, await response.json(), len(upstream.arrivals)) == (status, error, tries)
    upstream.reply = answer()
    assert await sends(served, upstream, HELLO) == (200, [HELLO | {OLD: 512}])


async def test_an_added_cap_gives_way_before_the_prompt_and_follows_the_window(start, upstream):
    judging(upstream, window(16_000))
    served = await start(chat=LONG_REPLIES)
    for count, tries in ((50, 2), (10, 1), (60, 1)):
        status, sent = await sends(served, upstream, body := chat(*exchanges(count, 100), ASKED, model="harbour"))
        left = 16_000 - 200 - gateway.fit(body, gateway.Budget()).report.tokens.before
        assert (status, len(sent), sent[-1]) == (200, tries, body | {OLD: left})


async def test_a_prompt_that_is_too_long_by_itself_is_recovered_after_a_mend(start, upstream):
    judging(upstream, without(OLD), window(4000))
    response = await (await start(chat=LONG_REPLIES)).send(chat(*exchanges(30, 100), ASKED, model="harbour"))
    assert (response.status, response.headers["x-budget-outcome"], len(upstream.arrivals)) == (200, "recovered", 3)


async def test_where_the_binding_setting_is_refused_the_stale_thinking_goes(start, upstream):
    judging(upstream, lambda body: "block_binding" in json.dumps(body) and "thinking.block_binding: not permitted")
    said = [{"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}, {"type": "text", "text": "Yes."}]
    body = request("messages", *exchanges(40), ASKED, say("assistant", said), ASKED, model="claude-opus-5-5")
    status, (_, second) = await sends(await start(), upstream, body, PATHS["messages"])
    assert (status, second["messages"][-2]["content"]) == (200, said[1:])
    assert "anthropic-beta" not in upstream.last.headers


@pytest.fixture
async def new_model(start):
    """One gateway, and names of models that it has learned nothing about."""
    models = {"plain-*": {"overflow_recovery": False}}
    served, numbers = await start(chat=LONG_REPLIES, models=models, tenants=QUOTA), itertools.count()
    return lambda recovers: (served, f"{'recovering' if recovers else 'plain'}-{next(numbers)}")


@settings(max_examples=60)
@given(
    refused=st.sampled_from([(), (OLD,), (NEW,), ("stream_options",), (OLD, "stream_options")]),
    longest_reply=st.sampled_from([4000, 8192, 100_000]),
    wording=st.sampled_from(WINDOW_WORDINGS),
    factor=st.sampled_from([0.8, 1, 1.3]),
    sizes=st.lists(st.integers(1, 5200), min_size=1, max_size=3),
    recovers=st.booleans(),
)
async def test_a_request_that_works_without_the_gateway_works_with_it(
    new_model, upstream, refused, longest_reply, wording, factor, sizes, recovers
):
    judging(upstream, without(*refused), longest(longest_reply), window(8192, wording, factor))
    served, model = new_model(recovers)
    for size in sizes:
        body = chat(say("user", words(size)), model=model, stream=True)
        status, sent = await sends(served, upstream, body, headers=bearer("gw-acme"))
        assert (status, sent[-1]["messages"]) == (200, body["messages"])


async def test_a_mend_is_logged_once(start, upstream):
    judging(upstream, longest(9000))
    served = await start(chat=LONG_REPLIES)
    for _ in range(2):
        await served.send(HELLO)
    await eventually(lambda: len(served.events("request")) == 2)
    [event] = served.events("mended")
    assert (event["upstream"], event["model"], event["mends"]) == ("default", "harbour", {"longest_reply": 9000})


def test_mends_are_bounded_expire_and_stay_with_their_upstream(monkeypatch):
    memory, mends = Learned(), Mends(stated_window=9000)
    for number in range(learned.MOST_MENDS + 1):
        memory.remember("here", MendScope("chat", str(number)), mends)
    assert list(memory.known("here")) == [MendScope("chat", str(number + 1)) for number in range(learned.MOST_MENDS)]
    assert not memory.known("there")
    later = learned.monotonic() + learned.KEPT_SECONDS
    monkeypatch.setattr(learned, "monotonic", lambda: later)
    assert not memory.known("here")

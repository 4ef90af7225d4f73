import gzip
import json

import pytest

import gateway
from tests.support.requests import BUDGET, PATHS, chat, exchanges, oversized, request, say, words
from tests.support.upstream import answer

RECOVERING = {"overflow_recovery": True}


def too_long(limit, count):
    return {"error": {"message": f"prompt is too long: {count} tokens > {limit} maximum"}}


def counted(body, api="chat"):
    return gateway.fit(body, gateway.Budget(), api).report.tokens.before


@pytest.mark.parametrize("api", PATHS)
@pytest.mark.parametrize("factor", [0.8, 1, 1.6])
async def test_the_second_request_fits_by_the_upstreams_own_count(start, upstream, api, factor):
    body = request(api, *exchanges(40, 100), say("user", "Why?"))
    upstream.script = [answer(too_long(4000, round(factor * counted(body, api))), 400)]
    response = await (await start(chat=RECOVERING)).send(body, PATHS[api])
    assert (response.status, response.headers["x-budget-outcome"], len(upstream.arrivals)) == (200, "recovered", 2)
    assert 2400 < factor * counted(upstream.last.json, api) <= 3800
    assert response.headers["x-budget-tokens-after"] == str(counted(upstream.last.json, api))


async def test_the_cap_gives_way_before_the_prompt(start, upstream):
    body = chat(*exchanges(3), say("user", "Why?"), max_tokens=8000)
    upstream.script = [answer(too_long(4000, counted(body)), 400)]
    await (await start(chat=RECOVERING)).send(body)
    assert upstream.last.json == body | {"max_tokens": 4000 - 200 - counted(body)}


@pytest.mark.parametrize(("keys", "share"), [({"history_step": 0}, 0.75), ({}, 0.53)])
async def test_an_error_without_figures_gets_three_quarters_less_any_stride(start, upstream, keys, share):
    error = gzip.compress(json.dumps({"error": {"code": "context_length_exceeded"}}).encode())
    upstream.script = [answer(error, 400, {"content-encoding": "gzip"})]
    await (await start(chat=RECOVERING | keys)).send(body := chat(*exchanges(100), say("user", "Why?")))
    assert share - 0.02 < counted(upstream.last.json) / counted(body) <= share


async def test_without_figures_the_smallest_request_is_tried_and_a_high_cap_is_lowered(start, upstream):
    upstream.script = [answer({"error": {"code": "context_length_exceeded"}}, 400)]
    question = say("user", words(3000))
    response = await (await start(chat=RECOVERING)).send(chat(*exchanges(3), question, max_tokens=16_000))
    assert (response.status, upstream.last.json) == (200, chat(question, max_tokens=12_000))


@pytest.mark.parametrize(
    ("budget", "body", "sends"),
    [
        (RECOVERING, oversized(), 2),
        (RECOVERING, chat(say("user", words(3000))), 1),
        (BUDGET | {"overflow_recovery": False}, oversized(), 1),
        (BUDGET | {"mode": "shadow"}, oversized(), 1),
        ({}, oversized(), 1),
    ],
)
async def test_an_overflow_that_stays_is_relayed(start, upstream, budget, body, sends):
    upstream.reply = answer(error := too_long(2000, 3500), 400)
    response = await (await start(chat=budget)).send(body)
    assert (response.status, await response.json(), len(upstream.arrivals)) == (400, error, sends)


async def test_a_long_error_is_relayed_whole(start, upstream):
    upstream.reply = answer(b"e" * 2_000_000, 500)
    assert await (await (await start()).send(oversized())).text() == "e" * 2_000_000

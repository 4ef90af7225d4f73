import asyncio
import json
import socket

import pytest
from aiohttp import web

from gateway.proxy.accounts.ledger.base import Sums
from gateway.proxy.accounts.ledger.file import UsageFile
from tests.proxy.accounts.spending import ACME, THOUSAND, acme, recorded, used
from tests.support.gateways import eventually, free_port
from tests.support.requests import BUDGET, PATHS, chat, oversized, request, say, words
from tests.support.upstream import answer, stream


@pytest.mark.parametrize(
    ("reply", "spent"),
    [
        (answer(), 14),
        (answer({"error": {}}, 404), 0),
        (answer({"error": {}}, 500), 0),
        (answer({"error": {"message": "Provider returned error", "code": 502}}), 0),
        (stream(b': wait\n\ndata: {"error": {"code": 502}, "choices": [{"delta": {"content": ""}}]}\n\n'), 0),
        (stream(b'data: {"choices": [{}], "usage": {"prompt_tokens": 7}}\n\ndata: [DONE]\n\n'), 7),
        (stream(b"data: [DONE]\n\n"), 1000),
        (stream(b'data: {"usage": {"prompt_tokens": 1200, "completion_tokens": 5}}\n\n'), 1205),
    ],
)
async def test_usage_settles_the_reservation(start, upstream, reply, spent):
    upstream.reply, gateway = reply, await start(tenants=acme(tokens_per_day=5000))
    await gateway.send(THOUSAND, headers=ACME)
    assert await used(gateway) == spent


async def test_an_unreachable_upstream_costs_nothing(start):
    gateway = await start(tenants=acme(tokens_per_day=5000), provider={"url": f"http://127.0.0.1:{free_port()}"})
    assert ((await gateway.send(THOUSAND, headers=ACME)).status, await used(gateway)) == (502, 0)


async def test_leaving_a_stream_early_does_not_make_it_cheap(start, upstream):
    opening = b'data: {"message": {"usage": {"input_tokens": 5, "output_tokens": 1}}}\n\n'
    upstream.reply, gateway = stream(opening, asyncio.Event()), await start(tenants=acme(tokens_per_day=5000))
    async with gateway.open(request("messages", say("user", "Hi")), PATHS["messages"], headers=ACME) as response:
        await response.content.readexactly(len(opening))
    await upstream.abandoned.wait()
    assert await used(gateway) == 5 + 100  # the prompt as it was billed, and the cap


@pytest.mark.parametrize(("choices", "spent"), [(b"[]", 14), (b'[{"finish_reason": null}]', 11 + 10)])
async def test_usage_settles_when_a_client_hangs_up_at_the_last_event(start, upstream, choices, spent):
    events = b'data: {"choices": %b, "usage": {"prompt_tokens": 11, "completion_tokens": 3}}\n\n' % choices
    upstream.reply, gateway = stream(events, asyncio.Event()), await start(tenants=acme(tokens_per_day=5000))
    async with gateway.open(THOUSAND, headers=ACME) as response:
        await response.content.readexactly(len(events))
    await upstream.abandoned.wait()
    assert await used(gateway) == spent


async def test_a_silent_upstream_is_charged_as_it_may_have_worked(start, upstream):
    upstream.reply = lambda _: asyncio.Event().wait()
    gateway = await start(tenants=acme(tokens_per_day=5000), provider={"idle_timeout_seconds": 0.2})
    assert ((await gateway.send(THOUSAND, headers=ACME)).status, await used(gateway)) == (504, 1000)


def event(text):
    return b'data: {"choices": [{"delta": {"content": "%b"}}]}\n\n' % text.encode()


@pytest.mark.parametrize(("fields", "spent"), [({}, 990 + 20), ({"reasoning_effort": "high"}, 990 + 500)])
async def test_with_no_usage_the_reply_is_counted_unless_it_was_reasoned(start, upstream, fields, spent):
    upstream.reply, gateway = stream(event(words(20))), await start(tenants=acme(tokens_per_day=5000))
    await gateway.send(THOUSAND | {"stream": True, "max_tokens": 500, **fields}, headers=ACME)
    [line] = await eventually(lambda: gateway.events("request"))
    assert (await used(gateway), line["estimated"]) == (spent, True)


@pytest.mark.parametrize("mode", ["enforce", "shadow", "off"])
async def test_every_mode_is_priced_and_recorded_with_no_quota(start, upstream, tmp_path, mode):
    usage = {"prompt_tokens": 10_000, "completion_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 8000}}
    upstream.reply, path = answer({"usage": usage}), tmp_path / "usage.db"
    gateway = await start(tenants=acme(), chat={"mode": mode}, server={"usage_file": str(path)})
    await gateway.send(THOUSAND, headers=ACME | {"x-budget-dry-run": "1"})
    for model in ("gpt-4o-2024-08-06", "home-made"):
        await gateway.send(THOUSAND | {"model": model}, headers=ACME)
    assert await gateway.metric("gateway_cost_usd_total", tenant="acme", model="gpt-4o") == 0.025
    assert await gateway.metric("gateway_unpriced_requests_total", tenant="acme") == 1
    await eventually(lambda: recorded(UsageFile(path)) == Sums(2, 20_000, 16_000, 2000, 25_000_000, 0))


async def test_the_log_line_is_found_by_the_answers_id_and_tells_what_shadow_mode_held_back(start):
    gateway = await start(chat=BUDGET | {"mode": "shadow"})
    trimmed = await gateway.send(oversized(), headers={"x-request-id": "order-7"})
    refused = await gateway.send(chat(say("user", words(3000)), model="\ud800" * 900))
    await eventually(lambda: len(gateway.events("request")) == 2)
    lines = {line["id"]: line for line in gateway.events("request")}
    first, second = (lines[each.headers["x-budget-id"]] for each in (trimmed, refused))
    assert (first["client_request_id"], first["model"], first["shadow"]) == ("order-7", "gpt-4o", "trimmed")
    assert ", ".join(f"{fate}={count}" for fate, count in first["hits"].items()) == trimmed.headers["x-budget-hits"]
    assert (second["shadow"], len(second["model"]), "usd" in second) == ("refused", 100, False)
    assert await gateway.metric("gateway_shadow_requests_total", outcome="refused") == 1


def events(*values):
    return b"".join(b"data: %b\n\n" % json.dumps(value).encode() for value in values)


OPENING = {"type": "message_start", "message": {"model": "own", "usage": {"input_tokens": 5, "output_tokens": 1}}}
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error"}}


@pytest.mark.parametrize(("deltas", "end"), [(300, [OVERLOADED]), (300, []), (0, [OVERLOADED])])
async def test_a_stream_that_ends_before_its_usage_is_charged_what_was_seen(start, upstream, deltas, end):
    upstream.reply = stream(events(OPENING, *[{"delta": {"text": " one two three four five"}}] * deltas, *end))
    gateway = await start(tenants=acme(tokens_per_day=5000))
    await gateway.send(request("messages", say("user", "Hi")), PATHS["messages"], headers=ACME)
    [line] = await eventually(lambda: gateway.events("request"))
    assert line["estimated"]
    assert 5 + deltas * 5 <= await used(gateway) <= 6 + deltas * 8  # Claude's tokens are smaller


@pytest.mark.parametrize("failure", [{"type": "error", "code": "x"}, {"response": {"error": {"code": "x"}}}])
async def test_a_response_that_fails_before_it_says_anything_costs_nothing(start, upstream, failure):
    upstream.reply = stream(events({"response": {"error": None, "usage": None}}, failure))
    gateway = await start(tenants=acme(tokens_per_day=5000))
    response = await gateway.send(request("responses", say("user", "Hi")), PATHS["responses"], headers=ACME)
    assert (response.status, await used(gateway)) == (200, 0)


async def test_a_fallback_that_takes_over_in_mid_stream_is_charged(start, upstream):
    usage = {"output_tokens": 9, "iterations": [{"model": "own"}, {"model": "dear"}]}
    upstream.reply = stream(events(OPENING, {"delta": {}, "usage": usage}))
    gateway = await start(prices={"own": {"input": 0, "output": 0}, "dear": {"input": 1e3, "output": 1e3}})
    await gateway.send(request("messages", say("user", "Hi"), model="own", fallbacks="default"), PATHS["messages"])
    assert await gateway.metric("gateway_cost_usd_total", model="dear") == 0.014


async def test_a_client_that_leaves_while_the_gateway_connects_is_not_charged(start):
    with socket.create_server(("127.0.0.1", 0)) as mute:  # it never answers the handshake
        provider = {"url": f"https://127.0.0.1:{mute.getsockname()[1]}"}
        gateway = await start(tenants=acme(tokens_per_day=5000), provider=provider)
        sending = asyncio.create_task(gateway.send(THOUSAND, headers=ACME))
        await eventually(lambda: used(gateway))
        sending.cancel()
        [line] = await eventually(lambda: gateway.events("request"))
    assert (line["code"], await used(gateway)) == (499, 0)


@pytest.mark.parametrize("is_sent_again", [False, True])
async def test_a_client_that_leaves_after_a_refusal_is_charged_only_for_a_second_try(start, upstream, is_sent_again):
    waiting = asyncio.Event()

    async def stalling(arrival):
        if not is_sent_again:  # the gateway waits for the complaint
            await web.StreamResponse(status=400).prepare(arrival)
        waiting.set()
        await asyncio.Event().wait()

    upstream.script = [answer({"error": {"message": "Unsupported parameter: 'stream_options'."}}, 400)] * is_sent_again
    upstream.reply, gateway = stalling, await start(tenants=acme(tokens_per_day=5000))
    sending = asyncio.create_task(gateway.send(THOUSAND | {"stream": True}, headers=ACME))
    await waiting.wait()
    assert await used(gateway) == 1000
    sending.cancel()
    await eventually(lambda: gateway.events("request"))
    assert await used(gateway) == 1000 * is_sent_again

import asyncio
import functools
from datetime import UTC, datetime

import pytest

from tests.proxy.accounts.spending import ACME, BILLED, THOUSAND, acme, rush, used
from tests.support.upstream import COMPLETION, answer, stream


async def test_a_quota_is_exact_under_concurrency_and_turns_with_the_minute(start, upstream, clock):
    upstream.reply, gateway = BILLED, await start(tenants=acme(tokens_per_minute=5000))
    assert await rush([gateway], 30) == {200: 5, 429: 25}
    assert (await gateway.send(THOUSAND, headers=ACME)).headers["retry-after"] == "50"
    clock.now += 50
    assert await rush([gateway], 30) == {200: 5, 429: 25}


async def test_shadow_mode_reserves_the_cap_that_goes_out(start, upstream):
    upstream.reply = stream(b"data: [DONE]\n\n")
    gateway = await start(tenants=acme(tokens_per_day=9000), chat={"mode": "shadow", "response_max_tokens": 10})
    await gateway.send(THOUSAND | {"max_tokens": 4010}, headers=ACME)
    assert await used(gateway) == 5000


async def test_each_choice_is_reserved_and_a_request_over_the_whole_quota_is_400(start):
    gateway = await start(tenants=acme(tokens_per_minute=1050))
    response = await gateway.send(THOUSAND | {"n": 7}, headers=ACME)
    assert (response.status, "1060 tokens" in await response.text()) == (400, True)


@pytest.mark.parametrize("mode", ["shadow", "off"])
async def test_no_mode_or_route_escapes_a_quota(start, upstream, mode):
    upstream.reply, gateway = BILLED, await start(tenants=acme(tokens_per_day=2000), chat={"mode": mode})
    assert await rush([gateway], 5) == {200: 2, 429: 3}
    assert (await gateway.send(b"{", headers=ACME)).status == 400
    assert (await gateway.send(THOUSAND, "/v1/completions", headers=ACME)).status == 403
    assert (await gateway.send(THOUSAND)).status == 401


@pytest.fixture
def priced(start, tmp_path):
    """A gateway at whose prices THOUSAND costs a cent."""
    prices = {"gpt-4o": {"input": 10, "output": 10}, "own": {"input": 0, "output": 0}}
    return functools.partial(start, prices=prices, server={"usage_file": str(tmp_path / "usage.db")})


@pytest.mark.parametrize(
    ("quota", "seconds"),
    [({"usd_per_day": "$0.05"}, 3600), ({"usd_per_month": 0.05}, 86400 + 3600), ({"tokens_per_month": 5000}, 90_000)],
)
async def test_a_spent_day_or_month_is_final_until_it_turns(priced, upstream, clock, quota, seconds):
    clock.now = datetime(2099, 12, 30, 23, tzinfo=UTC).timestamp()
    upstream.reply, gateway = BILLED, await priced(tenants=acme(**quota))
    assert await rush([gateway], 20) == {200: 5, 429: 15}
    refused = await gateway.send(THOUSAND, headers=ACME)
    told = [refused.headers[name] for name in ("retry-after", "retry-after-ms", "x-should-retry")]
    assert ((await refused.json())["error"]["code"], told) == ("insufficient_quota", [str(seconds), "0", "false"])
    clock.now += seconds
    assert await rush([gateway], 20) == {200: 5, 429: 15}


async def test_a_quota_that_only_reservations_fill_is_a_short_wait(priced, upstream):
    upstream.reply = stream(b": open\n\n", asyncio.Event())
    gateway = await priced(tenants=acme(usd_per_day=0.015))
    async with gateway.open(THOUSAND, headers=ACME):
        refused = await gateway.send(THOUSAND, headers=ACME)
        assert await gateway.metric("gateway_quota_used_usd", period="day") == 0.01
    assert (refused.status, refused.headers["retry-after"], "x-should-retry" in refused.headers) == (429, "2", False)


@pytest.mark.parametrize(
    ("budget", "own", "quota", "reserved"),
    [
        ({}, None, {}, 4096),
        ({"mode": "shadow", "response_max_tokens": 10}, None, {}, 4096),
        ({"response_max_tokens": 16_000}, None, {}, 5000),
        ({"response_max_tokens": 16_000}, None, {"usd_per_day": 0.04}, 1000),
        ({"response_max_tokens": 16_000}, 9000, {}, 9000),
    ],
)
async def test_what_is_reserved_for_the_reply(priced, upstream, budget, own, quota, reserved):
    upstream.reply = stream(b": open\n\n", asyncio.Event())
    gateway = await priced(tenants=acme(tokens_per_day=20_000, **quota), chat=budget)
    async with gateway.open(THOUSAND | {"max_tokens": own}, headers=ACME):
        assert await used(gateway) == 990 + reserved


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"model": "home-made"}, "model_not_priced"),
        ({"model": "own", "models": ["home-made"]}, "model_not_priced"),
        ({"fallbacks": "default"}, None),
        ({"background": True}, "usage_not_visible"),
        ({"max_tokens": 10**400}, "request_exceeds_quota"),
        ({"model": "own", "background": False}, None),
    ],
)
async def test_what_a_quota_in_dollars_refuses_even_with_no_budget(priced, upstream, fields, code):
    gateway = await priced(tenants=acme(usd_per_day=1), chat={"mode": "off"})
    body = await (await gateway.send(THOUSAND | fields, headers=ACME)).json()
    assert (body.get("error", {}).get("code"), bool(upstream.arrivals)) == (code, not code)


@pytest.mark.parametrize("quota", [{"usd_per_day": 1}, {}])
@pytest.mark.parametrize(("answering", "usd"), [("own", 0), ("gpt-4o", 0.00014), ("home-made", 0.00014)])
async def test_the_fallback_that_answers_is_charged_and_else_the_dearest(priced, upstream, quota, answering, usd):
    upstream.reply, gateway = answer(COMPLETION | {"model": answering}), await priced(tenants=acme(**quota))
    await gateway.send(THOUSAND | {"model": "own", "models": ["gpt-4o"]}, headers=ACME)
    assert await gateway.metric("gateway_cost_usd_total") == pytest.approx(usd)


async def test_the_dearest_fallback_is_reserved(priced):
    gateway = await priced(tenants=acme(usd_per_day=0.005))
    response = await gateway.send(THOUSAND | {"model": "own", "models": ["gpt-4o"]}, headers=ACME)
    assert (await response.json())["error"]["code"] == "request_exceeds_quota"

import asyncio
import signal
import time
import types
from collections import Counter

import pytest
import redis

from gateway import ConfigError
from tests.support.gateways import eventually, free_port
from tests.support.requests import PATHS, bearer, chat, request, say, tenant, words
from tests.support.upstream import COMPLETION, answer, stream

ACME = bearer("gw-acme")
THOUSAND = chat(say("user", words(983)), max_tokens=10)  # 990 tokens of prompt, and the cap
BILLED = answer(COMPLETION | {"usage": {"prompt_tokens": 990, "completion_tokens": 10}})


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Stands ten seconds into the next minute, so that no period ends during a test."""
    frozen = types.SimpleNamespace(now=time.time() // 60 * 60 + 70)
    frozen.time = lambda: frozen.now
    monkeypatch.setattr("gateway.proxy.accounts.periods.time", frozen)
    return frozen


def acme(**quota):
    return {"acme": tenant("gw-acme", quota=quota)}


async def rush(gateways, count):
    sending = [gateways[number % len(gateways)].send(THOUSAND, headers=ACME) for number in range(count)]
    return Counter(response.status for response in await asyncio.gather(*sending))


def used(gateway):
    return gateway.metric("gateway_quota_used_tokens", tenant="acme", period="day")


async def test_a_quota_is_exact_under_concurrency_and_turns_with_the_minute(start, upstream, clock):
    upstream.reply, gateway = BILLED, await start(tenants=acme(tokens_per_minute=5000))
    assert await rush([gateway], 30) == {200: 5, 429: 25}
    assert (await gateway.send(THOUSAND, headers=ACME)).headers["retry-after"] == "50"
    clock.now += 50
    assert await rush([gateway], 30) == {200: 5, 429: 25}


@pytest.mark.parametrize(
    ("reply", "spent"),
    [
        (answer(), 14),
        (answer({"error": {}}, 404), 0),
        (answer({"error": {}}, 500), 0),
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
        reserved = await used(gateway)
    await upstream.abandoned.wait()
    assert await used(gateway) == reserved > 100


@pytest.mark.parametrize(("choices", "spent"), [(b"[]", 14), (b'[{"finish_reason": null}]', 1000)])
async def test_usage_settles_when_a_client_hangs_up_at_the_last_event(start, upstream, choices, spent):
    events = b'data: {"choices": %b, "usage": {"prompt_tokens": 11, "completion_tokens": 3}}\n\n' % choices
    upstream.reply, gateway = stream(events, asyncio.Event()), await start(tenants=acme(tokens_per_day=5000))
    async with gateway.open(THOUSAND, headers=ACME) as response:
        await response.content.readexactly(len(events))
    await upstream.abandoned.wait()
    assert await used(gateway) == spent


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


async def test_replicas_share_a_quota_and_its_refunds(start, start_redis, upstream, monkeypatch):
    monkeypatch.setenv("STORE_PASSWORD", "sesame")
    url, _ = await start_redis("--requirepass", "sesame")
    server = {"quota_store": url, "quota_store_password_env": "STORE_PASSWORD"}
    replicas = [await start(tenants=acme(tokens_per_day=10_000), server=server) for _ in range(2)]
    upstream.reply = answer({}, 404)
    assert await rush(replicas, 10) == {404: 10}
    upstream.reply = BILLED
    with redis.Redis.from_url(url, password="sesame") as store:
        await eventually(lambda: store.mget(store.keys()) == [b"0"])
    assert await rush(replicas, 40) == {200: 10, 429: 30}


@pytest.mark.parametrize("hangs", [False, True])
async def test_a_replica_counts_alone_until_its_store_is_back(start, start_redis, upstream, hangs):
    url, process = await start_redis()
    keys = {"tenants": acme(tokens_per_day=4000), "server": {"quota_store": url}}
    upstream.reply, gateway = BILLED, await start(**keys)
    assert await rush([gateway], 1) == {200: 1}
    process.send_signal(signal.SIGSTOP if hangs else signal.SIGKILL)
    assert await rush([gateway], 6) == {200: 3, 429: 3}
    assert await gateway.metric("gateway_quota_store_up") == 0
    if hangs:
        process.kill()
    await process.wait()
    await start_redis()
    await eventually(lambda: gateway.metric("gateway_quota_store_up"))
    # The new store is empty but for what the replica spent while alone.
    assert await rush([await start(**keys)], 3) == {200: 1, 429: 2}


async def test_a_store_that_takes_no_writes_is_down_and_is_paid_later(start, start_redis, upstream):
    url, _ = await start_redis("--maxmemory", "1")
    upstream.reply, gateway = BILLED, await start(tenants=acme(tokens_per_day=4000), server={"quota_store": url})
    await eventually(lambda: gateway.events("quota_store"))
    assert await rush([gateway], 6) == {200: 4, 429: 2}
    with redis.Redis.from_url(url) as store:
        store.config_set("maxmemory", 0)
        await eventually(lambda: gateway.metric("gateway_quota_store_up"))
        assert store.mget(store.keys()) == [b"4000"]


@pytest.mark.parametrize("option", ["socket_timeout=soon", "unheard_of=1"])
async def test_a_bad_option_of_the_store_stops_the_start(start, option):
    with pytest.raises(ConfigError, match=r"server\.quota_store"):
        await start(server={"quota_store": f"redis://127.0.0.1:{free_port()}?{option}"})

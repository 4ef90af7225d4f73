import signal

import pytest
import redis

from gateway import ConfigError
from tests.proxy.accounts.spending import BILLED, acme, rush, stored
from tests.support.gateways import eventually, free_port
from tests.support.upstream import answer


async def test_replicas_share_a_quota_and_its_refunds(start, start_redis, upstream, monkeypatch):
    monkeypatch.setenv("STORE_PASSWORD", "sesame")
    url, _ = await start_redis("--requirepass", "sesame")
    server = {"quota_store": url, "quota_store_password_env": "STORE_PASSWORD"}
    replicas = [await start(tenants=acme(tokens_per_day=10_000), server=server) for _ in range(2)]
    upstream.reply = answer({}, 404)
    assert await rush(replicas, 10) == {404: 10}
    upstream.reply = BILLED
    with redis.Redis.from_url(url, password="sesame") as store:
        await eventually(lambda: all(held.endswith(b"{}") for held in store.hvals("gateway:quota:{acme}:held")))
    assert await rush(replicas, 40) == {200: 10, 429: 30}


@pytest.mark.parametrize("hangs", [False, True])
async def test_a_replica_counts_alone_until_its_store_is_back(start, start_redis, upstream, hangs):
    url, process = await start_redis()
    keys = {"tenants": acme(tokens_per_day=4000), "server": {"quota_store": url}}
    upstream.reply, gateway = BILLED, await start(**keys)
    assert await rush([gateway], 1) == {200: 1}
    await eventually(lambda: stored(url) == [1000])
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
        assert stored(url) == [4000]


@pytest.mark.parametrize("option", ["socket_timeout=soon", "unheard_of=1"])
async def test_a_bad_option_of_the_store_stops_the_start(start, option):
    with pytest.raises(ConfigError, match=r"server\.quota_store"):
        await start(server={"quota_store": f"redis://127.0.0.1:{free_port()}?{option}"})

import asyncio
import contextlib
import io
import signal
import time

import pytest
import redis

from gateway import ConfigError
from gateway.config.loading import validated
from gateway.config.models import Quota
from gateway.proxy.accounts.books import Books
from gateway.proxy.accounts.ledger.base import Posting, Sums
from gateway.proxy.accounts.ledger.file import UsageFile
from gateway.proxy.accounts.ledger.store import QuotaStore
from gateway.proxy.accounts.log import Log
from gateway.proxy.accounts.periods import Period, day_of, periods_at, this_minute
from tests.deployment.programs import running
from tests.proxy.accounts.spending import ACME, BILLED, THOUSAND, acme, recorded, rush, stored
from tests.support.gateways import eventually, free_port
from tests.support.requests import bearer, tenant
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


async def test_a_count_of_the_first_release_still_binds(start, start_redis, upstream, clock):
    url, _ = await start_redis()
    with redis.Redis.from_url(url) as store:
        store.set(f"gateway:quota:{{acme}}:day:{int(clock.now // 86400 + 1) * 86400}", 3000)
    upstream.reply, gateway = BILLED, await start(tenants=acme(tokens_per_day=4000), server={"quota_store": url})
    assert await rush([gateway], 3) == {200: 1, 429: 2}


async def test_another_replicas_reservation_is_a_short_wait_and_ends_unless_it_is_renewed(start, start_redis, upstream):
    url, _ = await start_redis()
    keys = {"tenants": acme(tokens_per_month=1500), "server": {"quota_store": url}}
    [month] = [period for period, limit in periods_at(this_minute(), Quota(tokens_per_month=1)).items() if limit]
    with contextlib.closing(QuotaStore(url, None)) as killed:
        killed.post([Posting("acme", 1, {}, {}, {month: 1000})])
    upstream.reply, gateway = BILLED, await start(**keys)
    refused = await gateway.send(THOUSAND, headers=ACME)
    assert (refused.headers["retry-after"], (await refused.json())["error"]["code"]) == ("2", "rate_limit_exceeded")
    with redis.Redis.from_url(url) as store:
        for replica, held in store.hgetall("gateway:quota:{acme}:held").items():
            store.hset("gateway:quota:{acme}:held", replica, b"1 " + held.partition(b" ")[2])
    assert await rush([gateway], 1) == {200: 1}


@pytest.mark.parametrize("shared", [False, True])
async def test_a_posting_that_is_sent_again_counts_once(start_redis, tmp_path, shared):
    ledger = QuotaStore((await start_redis())[0], None) if shared else UsageFile(tmp_path / "usage.db")
    period, row = Period("usd", "day", 2**32), (day_of(this_minute()), "m")
    with contextlib.closing(ledger):
        for number in (1, 1, 2, 2):
            [balances] = ledger.post([Posting('{a}*"', number, {period: 7}, {row: Sums(1, nano_usd=7)}, {period: 0})])
        assert (balances[period].spent, recorded(ledger)) == (14, Sums(2, nano_usd=14))


async def test_a_store_that_hangs_and_resumes_counts_each_request_once(start, start_redis, upstream):
    url, process = await start_redis()
    upstream.reply, gateway = BILLED, await start(tenants=acme(tokens_per_day=9000), server={"quota_store": url})
    assert await rush([gateway], 2) == {200: 2}
    process.send_signal(signal.SIGSTOP)
    assert await rush([gateway], 3) == {200: 3}
    process.send_signal(signal.SIGCONT)
    await eventually(lambda: gateway.metric("gateway_quota_store_up"))
    assert stored(url) == [5000]


async def test_a_busy_event_loop_does_not_give_the_store_up(start, start_redis, upstream, monkeypatch):
    def post_while_the_loop_is_blocked(store, postings):
        if any(amount for posting in postings for amount in posting.held.values()):
            loop.call_soon_threadsafe(time.sleep, 2.2)
        return post(store, postings)

    url, _ = await start_redis()
    loop, post = asyncio.get_running_loop(), QuotaStore.post
    upstream.reply, gateway = BILLED, await start(tenants=acme(tokens_per_day=9000), server={"quota_store": url})
    with monkeypatch.context() as patch:
        patch.setattr(QuotaStore, "post", post_while_the_loop_is_blocked)
        upstream.reached.clear()
        sending = asyncio.create_task(rush([gateway], 1))
        await upstream.reached.wait()
    assert (await sending, await gateway.metric("gateway_quota_store_up")) == ({200: 1}, 1)
    assert not gateway.events("quota_store")


@contextlib.asynccontextmanager
async def cluster(folder):
    """Two nodes with half of the slots each. Gives the URL of one."""
    nodes = [(free_port(), free_port()) for _ in range(2)]
    async with contextlib.AsyncExitStack() as stack:
        clients = []
        for half, (port, bus) in enumerate(nodes):
            flags = f"--bind 127.0.0.1 --port {port} --cluster-enabled yes --cluster-port {bus} --logfile {port}.log"
            files = ["--dir", folder, "--cluster-config-file", f"{port}.conf"]
            await stack.enter_async_context(running("redis-server", *files, *flags.split()))
            log = folder / f"{port}.log"
            await eventually(lambda log=log: log.exists() and "Ready to accept" in log.read_text())
            clients.append(client := stack.enter_context(redis.Redis("127.0.0.1", port)))
            client.execute_command("CLUSTER", "ADDSLOTSRANGE", half * 8192, half * 8192 + 8191)
            client.execute_command("CLUSTER", "MEET", "127.0.0.1", *nodes[0])
        await eventually(lambda: all(each.cluster("INFO")["cluster_state"] == "ok" for each in clients))
        yield f"redis://127.0.0.1:{nodes[1][0]}"


async def test_a_cluster_is_reached_through_any_node(start, upstream, tmp_path):
    tenants = {name: tenant(name, quota={"tokens_per_day": 1500, "usd_per_month": 9}) for name in "abcd"}
    async with cluster(tmp_path) as url:
        upstream.reply, replicas = BILLED, [await start(tenants=tenants, server={"quota_store": url}) for _ in range(2)]
        answers = [await replica.send(THOUSAND, headers=bearer(name)) for name in tenants for replica in replicas]
        assert [each.status for each in answers] == [200, 429] * 4
        with contextlib.closing(QuotaStore(url, None)) as store:
            await eventually(lambda: recorded(store).requests == 4)
        assert not any(replica.events("quota_store") for replica in replicas)


@pytest.mark.parametrize("has_file", [True, False])
async def test_each_token_is_brought_to_a_store_once_however_often_it_is_joined(start_redis, tmp_path, has_file):
    url, _ = await start_redis()
    alone, shared = {"usage_file": str(tmp_path / "usage.db")} if has_file else {}, {"quota_store": url}
    books = Books(Log(io.StringIO()))
    for server, tokens in ((alone, 1000), (shared, 200), (alone, 30), (shared, 4), (alone, 0), (shared, 0)):
        await books.adopt(validated({"server": server}))
        account = books.account("acme")
        account.charge(account.now(None), "gpt-4o", Sums(1, tokens))
        books.note(account)
    await books.close()
    assert stored(url) == [1234]


async def test_a_restart_does_not_bring_a_files_spending_to_a_store_again(start_redis, tmp_path):
    url, _ = await start_redis()
    for tokens in (1000, 200, 0):
        books = Books(Log(io.StringIO()))
        await books.adopt(validated({"server": {"usage_file": str(tmp_path / "usage.db")}}))
        account = books.account("acme")
        account.charge(account.now(None), "gpt-4o", Sums(1, tokens))
        books.note(account)
        await books.adopt(validated({"server": {"quota_store": url}}))
        await books.close()
    assert stored(url) == [1200]

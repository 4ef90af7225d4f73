import asyncio
import contextlib
import io
import signal

import yaml

from gateway.proxy.app import SERVICE, create_app
from gateway.proxy.reload import ConfigFile
from tests.proxy.accounts.spending import stored
from tests.support.gateways import eventually
from tests.support.requests import BUDGET, bearer, oversized, tenant

ACME = bearer("gw-acme")


@contextlib.asynccontextmanager
async def under_load(gateway):
    """Gives the statuses of requests that are sent all the while."""
    statuses, stopping = set(), asyncio.Event()

    async def load():
        while not stopping.is_set():
            statuses.add((await gateway.send(oversized(), headers=ACME)).status)

    loading = asyncio.gather(load(), load())
    yield statuses
    stopping.set()
    await loading


async def test_reloads_lose_no_request_and_keep_the_quota(spawn, config_for, upstream, tmp_path):
    def publish(name, cap, extra=""):
        """As Kubernetes does it: the file is a link through a link, which is swapped."""
        tenants = {"acme": tenant("gw-acme", quota={"tokens_per_day": 10**9})}
        (tmp_path / name).mkdir()
        text = yaml.safe_dump(config_for(chat=BUDGET | {"response_max_tokens": cap}, tenants=tenants)) + extra
        (tmp_path / name / "gateway.yaml").write_text(text)
        (tmp_path / "next").symlink_to(name)
        (tmp_path / "next").replace(tmp_path / "data")

    publish("first", 100)
    (tmp_path / "config.yaml").symlink_to("data/gateway.yaml")
    gateway = await spawn(tmp_path / "config.yaml")
    async with under_load(gateway) as statuses:
        publish("second", 200)
        await eventually(lambda: upstream.arrivals and upstream.last.json["max_tokens"] == 200)
        publish("third", 300, "chatt: {}\n")
        gateway.process.send_signal(signal.SIGHUP)
        await eventually(lambda: gateway.metric("gateway_config_reloads_total", result="failure"))
    await gateway.send(oversized(), headers=ACME)
    assert (statuses, upstream.last.json["max_tokens"]) == ({200}, 200)
    assert await gateway.metric("gateway_config_current") == 0
    assert await gateway.metric("gateway_quota_used_tokens") == 14 * len(upstream.arrivals)
    await eventually(lambda: any("did you mean chat?" in line.get("error", "") for line in gateway.events("reload")))


async def test_a_store_that_a_reload_adds_learns_what_was_spent(spawn, config_for, start_redis, tmp_path):
    async def reload(store, result):
        (tmp_path / "next.yaml").write_text(yaml.safe_dump(config | {"server": {"quota_store": store}}))
        (tmp_path / "next.yaml").replace(tmp_path / "gateway.yaml")
        gateway.process.send_signal(signal.SIGHUP)
        await eventually(lambda: gateway.metric("gateway_config_reloads_total", result=result))

    config = config_for(tenants={"acme": tenant("gw-acme", quota={"tokens_per_day": 10**6})})
    gateway, (url, _) = await spawn(config), await start_redis()
    await reload(url + "?unheard_of=1", "failure")
    assert (await gateway.send(oversized(), headers=ACME)).status == 200
    await reload(url, "success")
    assert await eventually(lambda: stored(url)) == [14]


async def test_a_file_that_is_half_written_is_not_loaded(config_for, tmp_path, monkeypatch):
    def written(cap):
        return yaml.safe_dump(config_for(chat={"response_max_tokens": cap}), sort_keys=False).encode()

    path, whole = tmp_path / "gateway.yaml", written(200)
    path.write_bytes(written(100))
    file, adopted = ConfigFile(path), asyncio.Queue()
    service = create_app(file.load(), io.StringIO())[SERVICE]
    # The writer gets one step further before each look. Its first half is a valid config, with no budget.
    steps, look = iter([whole.partition(b"chat:")[0], whole]), file._contents

    def write_and_look():
        path.write_bytes(next(steps, whole))
        return look()

    monkeypatch.setattr("gateway.proxy.reload._POLL_SECONDS", 0)
    monkeypatch.setattr(file, "_contents", write_and_look)
    monkeypatch.setattr(service, "adopt", adopted.put)
    following = asyncio.create_task(file.follow(service))
    try:
        assert (await asyncio.wait_for(adopted.get(), 20)).config.chat.response_max_tokens == 200
    finally:
        following.cancel()

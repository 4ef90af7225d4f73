import asyncio
import contextlib
import gc
import types

from gateway.proxy.app import SERVICE, create_app
from gateway.proxy.server import serving
from tests.support.gateways import eventually, free_port
from tests.support.requests import PATHS, oversized
from tests.support.upstream import stream
from tests.support.wires import connected


async def test_past_max_requests_a_caller_waits_and_is_then_told_of_overload(start, upstream, monkeypatch):
    upstream.reply = stream(b"one", go_on := asyncio.Event(), b"two")
    gateway = await start(server={"max_requests": 4})
    live = [await gateway.open(oversized()) for _ in range(3)]
    waiting = asyncio.create_task(gateway.send(oversized()))
    while await gateway.metric("gateway_requests_in_flight") < 4:
        assert not waiting.done()
    monkeypatch.setattr("gateway.proxy.http.supply._PATIENCE_SECONDS", 0.01)
    refused = await gateway.send(oversized())
    assert (refused.status, (await refused.json())["error"]["code"]) == (503, "overloaded")
    assert (refused.headers["retry-after"], refused.headers["connection"]) == ("2", "close")
    go_on.set()
    assert [await response.read() for response in (*live, await waiting)] == [b"onetwo"] * 4
    assert await gateway.metric("gateway_requests_total", outcome="refused", code="503") == 1
    assert await eventually(lambda: [line for line in gateway.events("request") if line.get("error") == "overloaded"])


async def test_idle_connections_give_way_before_the_descriptors_run_out(config_for, upstream, http, tmp_path):
    upstream.reply = stream(b"one", go_on := asyncio.Event(), b"two")
    with (tmp_path / "log").open("w") as log:
        app = create_app(config_for(server={"listen": "127.0.0.1:0", "admin_listen": "127.0.0.1:0"}), log)
        app[SERVICE].capacity.descriptors = 20
        async with serving(app) as ports, contextlib.AsyncExitStack() as stack:
            live = await http.post(ports.url + PATHS["chat"], json=oversized())
            readers = [(await stack.enter_async_context(connected(ports.url)))[0] for _ in range(20)]
            assert await asyncio.wait_for(readers[0].read(), 20) == b""
            go_on.set()
            assert (await live.read(), readers[-1].at_eof()) == (b"onetwo", False)
    assert "short_of_descriptors" in (tmp_path / "log").read_text()


async def test_an_unreachable_upstream_leaves_no_body_for_the_collector(start):
    gateway = await start(upstreams={"default": {"url": f"http://127.0.0.1:{free_port()}"}})
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        assert (await gateway.send(oversized())).status == 502
        gc.collect()
        frames = [each for each in gc.garbage if isinstance(each, types.FrameType)]
        assert [value for frame in frames for value in frame.f_locals.values() if isinstance(value, bytes)] == []
    finally:
        gc.set_debug(0)
        gc.garbage.clear()

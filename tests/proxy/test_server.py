import asyncio

import aiohttp
import pytest

from tests.support.gateways import eventually
from tests.support.requests import oversized
from tests.support.upstream import stream


@pytest.mark.parametrize("finishes", [True, False])
async def test_sigterm_drains(spawn, config_for, upstream, http, finishes):
    go_on = asyncio.Event()
    upstream.reply = stream(b"one", go_on, b"two")
    gateway = await spawn(config_for(server={"shutdown_seconds": 30 if finishes else 0.5}))
    live = [await gateway.open(oversized()) for _ in range(20)]
    gateway.process.terminate()
    if finishes:
        await eventually(lambda: gateway.events("draining"))
        assert [(await http.get(gateway.admin_url + path)).status for path in ("/readyz", "/healthz")] == [503, 200]
        go_on.set()
        assert [await response.read() for response in live] == [b"onetwo"] * 20
    else:
        with pytest.raises(aiohttp.ClientPayloadError):
            await live[0].read()
    assert await gateway.process.wait() == 0
    assert len(gateway.events("request")) == 20

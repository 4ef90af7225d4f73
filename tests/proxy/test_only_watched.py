"""Where nothing is enforced, the gateway refuses no request because it cannot read or fit it."""

import gzip
import json

import pytest

from gateway.errors import Rejection
from gateway.proxy.workers import Workers
from gateway.proxy.workers.process import WorkerFault
from tests.support.gateways import eventually
from tests.support.requests import bearer, chat, say, tenant, words

ACME = bearer("gw-acme")
LONG = json.dumps(chat(say("user", words(200_000)))).encode()
MODES = pytest.mark.parametrize("mode", ["off", "shadow"])


@pytest.fixture
def recording(start, tmp_path):
    def started(mode, **own):
        server = {"usage_file": str(tmp_path / "usage.db"), "max_body_bytes": 100_000}
        return start(tenants={"acme": tenant("gw-acme", **own)}, chat={"mode": mode}, server=server)

    return started


async def in_pieces(data):
    for start in range(0, len(data), 30_000):
        yield data[start : start + 30_000]


@MODES
async def test_a_body_that_cannot_be_read_is_relayed_whole_and_its_bill_is_recorded(recording, upstream, mode):
    gateway, packed = await recording(mode), gzip.compress(LONG)
    for data, encoding in ((LONG, "identity"), (packed, "gzip"), (b"damaged", "gzip"), (b"unknown", "lzma")):
        for body in (data, in_pieces(data)):
            response = await gateway.send(body, headers=ACME | {"content-encoding": encoding})
            assert (response.status, upstream.last.data) == (200, data)
    assert await gateway.metric("gateway_cost_usd_total", model="gpt-4o") == pytest.approx(8 * 57.5e-6)
    assert (await gateway.send(LONG, headers=ACME | {"x-budget-dry-run": "1"})).status == 413


@MODES
async def test_a_quota_still_needs_the_body_to_be_read(recording, mode):
    gateway = await recording(mode, quota={"tokens_per_day": 10**9})
    assert (await gateway.send(LONG, headers=ACME)).status == 413


@pytest.mark.parametrize("mode", ["off", "shadow", "enforce"])
@pytest.mark.parametrize(("error", "status"), [(Rejection(503, "overloaded", ""), 503), (WorkerFault({}), 500)])
async def test_a_fit_that_fails_refuses_only_what_is_enforced(recording, monkeypatch, mode, error, status):
    async def fail(*arguments):
        raise error

    monkeypatch.setattr(Workers, "run", fail)
    gateway = await recording(mode)
    response = await gateway.send(chat(say("user", "Hi")), headers=ACME)
    await eventually(lambda: gateway.events("request"))
    assert (response.status, len(gateway.events("error"))) == (status if mode == "enforce" else 200, status == 500)

import pytest

from tests.proxy.accounts.spending import ACME, BILLED, THOUSAND, acme, rush, used
from tests.support.upstream import stream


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

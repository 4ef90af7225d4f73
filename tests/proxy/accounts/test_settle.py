import asyncio

import pytest

from tests.proxy.accounts.spending import ACME, THOUSAND, acme, used
from tests.support.gateways import free_port
from tests.support.requests import PATHS, request, say
from tests.support.upstream import answer, stream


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

import asyncio
import json

import pytest

from tests.support.gateways import eventually
from tests.support.requests import PATHS, chat, oversized, say
from tests.support.upstream import answer
from tests.support.wires import connected, head, status_of


def encoded(body):
    return json.dumps(body).encode()


async def test_a_body_may_arrive_a_byte_at_a_time(start, upstream):
    gateway, data = await start(), encoded(chat(say("user", "Hello"), max_tokens=5))
    async with connected(gateway.url) as (reader, writer):
        writer.write(head(PATHS["chat"], len(data)))
        for at in range(len(data)):
            writer.write(data[at : at + 1])
            if at % 20 == 0:
                assert (await gateway.send(oversized())).status == 200
        assert (await status_of(reader), upstream.last.data) == (200, data)


@pytest.mark.parametrize(
    ("limit", "sent"), [("_SILENCE_SECONDS", 1), ("_SILENCE_SECONDS", 600_000), ("_ARRIVAL_SECONDS", 10**6)]
)
async def test_a_body_that_stops_or_takes_too_long_is_408(start, monkeypatch, limit, sent):
    monkeypatch.setattr(f"gateway.proxy.http.body.{limit}", 0.1 if limit == "_SILENCE_SECONDS" else -1)
    async with connected((await start()).url) as (reader, writer):
        writer.write(head(PATHS["chat"], 10**6) + b" " * sent)
        assert await asyncio.wait_for(status_of(reader), 20) == 408


async def test_a_declared_size_over_the_limit_is_refused_before_it_is_sent(start):
    async with connected((await start()).url) as (reader, writer):
        writer.write(head(PATHS["chat"], 2**30))
        assert await status_of(reader) == 413


async def test_large_bodies_wait_for_memory_and_small_ones_do_not(start, upstream, monkeypatch):
    monkeypatch.setattr("gateway.proxy.http.supply._PATIENCE_SECONDS", 120)
    release = asyncio.Event()

    async def held(arrived):
        await release.wait()
        return await answer()(arrived)

    upstream.script = [held, held]
    gateway = await start(server={"max_buffered_bytes": 2_600_000})
    large = encoded(oversized()) + b" " * 900_000
    sending = [asyncio.create_task(gateway.send(large)) for _ in range(6)]
    await eventually(lambda: len(upstream.arrivals) == 2)
    assert (await gateway.send(oversized())).status == 200
    assert len(upstream.arrivals) == 3
    release.set()
    assert [response.status for response in await asyncio.gather(*sending)] == [200] * 6


async def test_a_client_that_leaves_gives_its_memory_back(start, upstream):
    gateway = await start(server={"max_buffered_bytes": 1})
    async with connected(gateway.url) as (_, first), connected(gateway.url) as (_, second):
        for writer in (first, second):
            writer.write(head(PATHS["chat"], 10**6) + b" " * 600_000)
            await writer.drain()
        await gateway.send(oversized())
    assert (await asyncio.wait_for(gateway.send(encoded(oversized()) + b" " * 900_000), 20)).status == 200


async def test_a_client_that_asks_is_told_to_go_on_once_it_is_known(start):
    known, strict = await start(), await start(server={"require_tenant": True})
    assert (await known.send(oversized(), expect100=True)).status == 200
    async with connected(strict.url) as (reader, writer):
        writer.write(head(PATHS["chat"], 100, b"Expect: 100-continue"))
        assert await status_of(reader) == 401

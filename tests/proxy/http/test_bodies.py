import asyncio
import gzip
import json
import zlib

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.proxy.http.compression import UNPACKERS, zstd
from tests.support.gateways import eventually
from tests.support.requests import PATHS, chat, oversized, request, say
from tests.support.upstream import answer
from tests.support.wires import connected, head, status_of

PACKERS = [
    ("gzip", gzip.compress),
    ("GZIP", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", zstd.compress),
    ("zstd", lambda data: zstd.compress(data[:9]) + zstd.compress(data[9:])),
]
every_packer = pytest.mark.parametrize(("encoding", "pack"), PACKERS)
every_api = pytest.mark.parametrize("api", PATHS)


def encoded(body):
    return json.dumps(body).encode()


@every_packer
async def test_a_packed_request_is_fitted(start, upstream, encoding, pack):
    gateway, headers = await start(), {"content-encoding": encoding}
    await gateway.send(oversized())
    await gateway.send(pack(encoded(oversized())), headers=headers)
    assert (upstream.last.data, "content-encoding" in upstream.last.headers) == (upstream.arrivals[0].data, False)
    await gateway.send(small := pack(encoded(chat(say("user", "Hi"), max_tokens=5))), headers=headers)
    assert (upstream.last.data, upstream.last.headers["content-encoding"]) == (small, encoding)


@every_packer
async def test_a_bomb_is_413_and_damage_is_400(start, upstream, encoding, pack):
    gateway, headers = await start(server={"max_body_bytes": 10**6}), {"content-encoding": encoding}
    bodies = pack(encoded(oversized()) + b" " * 10**7), pack(encoded(oversized()))[:-9], b"\xffnot packed" * 9
    assert [(await gateway.send(body, headers=headers)).status for body in bodies] == [413, 400, 400]
    assert upstream.arrivals == []


@every_packer
@settings(max_examples=15)
@given(st.binary(min_size=10, max_size=50), st.integers(1, 30_000), st.integers(1, 5000))
def test_unpacking_gives_all_however_the_chunks_fall(encoding, pack, unit, times, size):
    packed, unpacker = pack(unit * times), UNPACKERS[encoding.lower()]()
    pieces = [piece for at in range(0, len(packed), size) for piece in unpacker.pieces(packed[at : at + size])]
    assert (b"".join(pieces), unpacker.finished) == (unit * times, True)


async def test_an_unknown_encoding_is_415(start):
    assert (await (await start()).send(b"{}", headers={"content-encoding": "gzip, br"})).status == 415


@every_api
async def test_an_unreadable_body_is_refused_with_its_cause(start, upstream, api):
    good, key = encoded(oversized(api)), "input" if api == "responses" else "messages"
    causes = {
        good[:-5]: "not valid JSON",
        b"[" + good + b"]": "must be a JSON object",
        good[:-1] + b',"%b":[]}' % key.encode(): "duplicate key",
        good[:-1] + b',"%b":[], "x": "\\ud800"}' % key.title().encode(): f"as `{key}`",
        good[:-1] + b',"x":' + b"[" * 300 + b"]" * 300 + b"}": "200 levels",
        good[:-1] + b',"y":"\\ud800","x":' + b"[" * 300 + b"]" * 300 + b"}": "200 levels",
        good[:-1] + b',\n "x": NaN}': "where it has 'NaN}'",
        good.decode().encode("utf-16"): "UTF-8",
        encoded(oversized(api) | {key: 7}): "must be a list",
        encoded(request(api, "text")): f"`{key}[0]` must be an object",
        encoded(request(api, *[{}] * 100_001)): "at most 100000",
        encoded(oversized(api, max_tokens="many", max_output_tokens="many")): "must be a number",
    }
    gateway = await start()
    for body, cause in causes.items():
        response = await gateway.send(body, PATHS[api])
        assert (response.status, response.headers["x-budget-outcome"]) == (400, "refused")
        assert cause in (await response.json())["error"]["message"]
    assert upstream.arrivals == []


@every_api
async def test_a_failure_inside_fit_is_a_500_and_forwards_nothing(start, upstream, monkeypatch, api):
    def broken(*arguments):
        raise KeyError("secret words of the prompt")

    monkeypatch.setattr("gateway.fitting.trim.allocate", broken)
    gateway = await start()
    response = await gateway.send(oversized(api), PATHS[api])
    assert (response.status, (await response.json())["error"]["code"], upstream.arrivals) == (500, "gateway_error", [])
    [logged] = await eventually(lambda: gateway.events("error"))
    assert (logged["error"], logged["at"][-1].endswith("broken")) == ("KeyError", True)
    assert "secret" not in gateway.read_log() + await response.text()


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
    ("limit", "sent"), [("_SILENCE_SECONDS", 1), ("_SILENCE_SECONDS", 600_000), ("_LARGE_BODY_SECONDS", 10**6)]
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


async def test_large_bodies_wait_for_memory_and_small_ones_do_not(start, upstream):
    release = asyncio.Event()

    async def held(arrived):
        await release.wait()
        return await answer()(arrived)

    upstream.script = [held, held]
    gateway = await start(server={"max_buffered_bytes": 2_000_000})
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

import gzip
import json
import zlib

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.proxy.http.compression import UNPACKERS, zstd
from tests.support.requests import chat, oversized, say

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

"""A private certificate authority and an outbound proxy."""

import asyncio
import io
import ssl

import pytest
import trustme

from gateway import ConfigError
from tests.support.requests import oversized
from tests.support.upstream import Upstream, answer
from tests.support.wires import connected, raw_server


@pytest.fixture
async def private(aiohttp_server, tmp_path):
    authority, context, upstream = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Upstream()
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    upstream.url = f"https://127.0.0.1:{(await aiohttp_server(upstream.app, ssl=context)).port}"
    upstream.ca_file = str(tmp_path / "ca.pem")
    upstream.context = context
    return upstream


@pytest.fixture
def forward_proxy(monkeypatch):
    """A proxy to one upstream, whatever it is asked for. Gives the first request of each connection."""
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    heads = []

    async def pump(source, sink):
        while data := await source.read(2**16):
            sink.write(data)

    def to(upstream, context=None):
        async def handle(reader, writer):
            heads.append(await reader.readuntil(b"\r\n\r\n"))
            async with connected(upstream.url) as (far_reader, far_writer):
                if heads[-1].startswith(b"CONNECT"):
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    far_writer.write(heads[-1])
                await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

        return raw_server(handle, context)

    return to, heads


async def test_a_private_authority_is_trusted_only_when_named(start, private):
    assert (await (await start(provider={"url": private.url})).send(oversized())).status == 502
    trusting = await start(provider={"url": private.url, "ca_file": private.ca_file})
    assert (await trusting.send(oversized())).status == 200


async def test_ssl_cert_file_is_obeyed(spawn, config_for, private, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", private.ca_file)
    assert (await (await spawn(config_for({"url": private.url}))).send(oversized())).status == 200


async def test_tls_is_tunnelled_through_the_proxy(start, private, forward_proxy, monkeypatch):
    to, heads = forward_proxy
    async with to(private) as url:
        monkeypatch.setenv("https_proxy", url.replace("//", "//user:word@"))
        gateway = await start(provider={"url": private.url, "ca_file": private.ca_file})
        assert [(await gateway.send(oversized())).status for _ in range(2)] == [200, 200]
    [connect] = heads
    assert connect.startswith(b"CONNECT 127.0.0.1:") and b"Basic dXNlcjp3b3Jk" in connect
    assert "proxy-authorization" not in private.last.headers


async def test_plain_http_goes_through_the_proxy_unless_excepted(start, upstream, forward_proxy, monkeypatch):
    to, heads = forward_proxy
    async with to(upstream) as url:
        monkeypatch.setenv("http_proxy", url.replace("//", "//user:word@"))
        assert (await (await start()).send(oversized())).status == 200
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert (await (await start()).send(oversized())).status == 200
    [sent] = heads
    assert sent.startswith(f"POST {upstream.url}/v1/chat/completions ".encode()) and b"Basic dXNlcjp3b3Jk" in sent


@pytest.mark.parametrize("url", ["http://user:secret@127.0.0.1:port", "socks5://user:secret@127.0.0.1:1080"])
async def test_a_proxy_that_cannot_be_used_stops_the_start(start, forward_proxy, monkeypatch, url):
    monkeypatch.setenv("http_proxy", url)
    with pytest.raises(ConfigError, match="HTTP_PROXY") as refused:
        await start()
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/files"])
async def test_a_large_body_crosses_tls_whole(spawn, config_for, private, path):
    data = b'{"messages": [], "max_tokens": 1}' + b" " * 2**22
    private.reply = answer(data)
    gateway = await spawn(config_for({"url": private.url, "ca_file": private.ca_file}))
    assert await (await gateway.open(io.BytesIO(data), path)).read() == private.last.data == data


async def test_an_upstream_is_found_by_its_name(start, upstream):
    gateway = await start(provider={"url": upstream.url.replace("127.0.0.1", "localhost")})
    assert [each.status for each in await asyncio.gather(*(gateway.send(oversized()) for _ in range(3)))] == [200] * 3


async def test_a_certificate_for_another_name_is_refused(start, private):
    gateway = await start(provider={"url": private.url.replace("127.0.0.1", "localhost"), "ca_file": private.ca_file})
    assert ((await gateway.send(oversized())).status, private.arrivals) == (502, [])


async def test_a_refused_tunnel_is_a_502(start, private, forward_proxy, monkeypatch):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 407 Log in\r\nContent-Length: 2\r\n\r\nno")

    async with raw_server(refuse) as url:
        monkeypatch.setenv("https_proxy", url)
        response = await (await start(provider={"url": private.url})).send(oversized())
    assert (response.status, "TunnelRefused" in await response.text()) == (502, True)


async def test_the_proxy_may_itself_speak_tls(spawn, config_for, private, forward_proxy, monkeypatch):
    to, heads = forward_proxy
    async with to(private, private.context) as url:
        monkeypatch.setenv("https_proxy", url.replace("http", "https"))
        gateway = await spawn(config_for({"url": private.url, "ca_file": private.ca_file}))
        assert [(await gateway.send(oversized())).status for _ in range(2)] == [200, 200]
    assert len(heads) == 1

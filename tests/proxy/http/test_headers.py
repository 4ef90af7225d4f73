import json

from tests.support.requests import PATHS, chat, say
from tests.support.upstream import answer
from tests.support.wires import connected, head, raw_server, read_request

HELLO = chat(say("user", "Hello"))


async def test_a_control_character_in_a_header_does_not_lose_the_answer(start):
    async def reply(reader, writer):
        await read_request(reader)
        writer.write(b"HTTP/1.1 200 OK\r\nX-Note: a\x01b\tc\r\nContent-Length: 2\r\n\r\nhi")

    async with raw_server(reply) as url:
        response = await (await start(provider={"url": url})).send(HELLO)
    assert (response.headers["x-note"], await response.text()) == ("a b\tc", "hi")


async def test_end_to_end_headers_pass_and_no_others(start, upstream):
    data = json.dumps(HELLO).encode()
    lines = [b"X-Twice: 1", b"x-twice: 2", "X-Name: Zoë 水".encode(), b"X-Old: Zo\xeb", b"X-Long: " + b"a" * 2**16]
    private = [b"Connection: x-hop", b"X-Hop: 1", b"Proxy-Authorization: Basic eA==", b"X-Budget-Outcome: mine"]
    upstream.reply = answer(headers=[("set-cookie", "a=1"), ("set-cookie", "b=2"), ("x-budget-hits", "forged")])
    gateway = await start()
    async with connected(gateway.url) as (reader, writer):
        writer.write(head(PATHS["chat"], len(data), *lines, *private) + data)
        answered = (await reader.readuntil(b"\r\n\r\n")).lower()
    arrived = upstream.last.headers
    assert {name.lower() for name in arrived} == {"host", "content-length", "x-twice", "x-name", "x-old", "x-long"}
    assert (arrived.getall("x-twice"), arrived["x-name"], arrived["x-old"]) == (["1", "2"], "Zoë 水", "Zoë")
    assert (len(arrived["x-long"]), f"http://{arrived['host']}") == (2**16, upstream.url)
    assert (answered.count(b"set-cookie"), b"forged" in answered) == (2, False)
    await gateway.send(HELLO)
    assert "cookie" not in upstream.last.headers

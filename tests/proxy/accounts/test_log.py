import asyncio
import contextlib
import json
import os

from tests.support.gateways import COMMAND
from tests.support.upstream import answer
from tests.support.wires import connected


async def test_a_log_that_nobody_reads_does_not_keep_the_process_alive(upstream, http, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    upstream.reply = answer(headers={"x-request-id": "r" * 100})
    reading, writing = os.pipe()
    flags = ["--upstream", upstream.url, "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]
    process = await asyncio.create_subprocess_exec(*COMMAND, "serve", *flags, stdout=writing)
    os.close(writing)
    try:
        url = json.loads(await asyncio.to_thread(os.read, reading, 1000))["url"]
        for _ in range(400):  # more lines than a pipe holds
            await (await http.get(url)).read()
        process.terminate()
        assert await asyncio.wait_for(process.wait(), 20) == 0
    finally:
        os.close(reading)
        with contextlib.suppress(ProcessLookupError):
            process.kill()


async def test_a_malformed_header_is_not_logged(spawn, config_for, capfd):
    gateway = await spawn(config_for())
    async with connected(gateway.url) as (reader, writer):
        writer.write(b"GET / HTTP/1.1\r\nHost: g\r\nAuthorization : Bearer sk-secret\r\n\r\n")
        assert b" 400 " in await reader.readline()
    gateway.process.terminate()
    await gateway.process.wait()
    assert "sk-secret" not in gateway.read_log() + capfd.readouterr().err

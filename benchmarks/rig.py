"""The processes that the benchmarks measure, and the upstream behind them. All listen on loopback."""

import asyncio
import contextlib
import itertools
import json
import socket
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
import yaml
from aiohttp import web

from gateway.keys import digest_of

STREAM_EVENTS = 200
_USAGE = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10, "input_tokens": 9, "output_tokens": 1}
_NATIVE_USAGE = {"usageMetadata": {"promptTokenCount": 9}, "done": True, "prompt_eval_count": 9}  # Gemini's, Ollama's
_BROKEN_ANSWER = b"HTTP/1.1 200 OK\r\ncontent-length: 999\r\n\r\n{"
_COMMON = {"id": "chatcmpl-0", "created": 0, "model": "gpt-4o"}


@dataclass
class Server:
    url: str
    pid: int
    headers: dict[str, str] = field(default_factory=dict)
    start_seconds: float = 0

    def cpu_seconds(self) -> float:
        """Its workers' too. Linux's scheduler counts in nanoseconds, where the usual figure moves in 10 ms."""
        if sys.platform == "linux":
            return sum(time.clock_gettime((~each.pid << 3) | 2) for each in self._processes())  # clock_getcpuclockid
        return float(sum(sum(each.cpu_times()[:2]) for each in self._processes()))

    def megabytes(self) -> float:
        return float(sum(each.memory_info().rss for each in self._processes()) / 1e6)

    def _processes(self) -> list[psutil.Process]:
        return [main := psutil.Process(self.pid), *main.children()]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def key_of(tenant: int) -> str:
    return f"sk-tenant-{tenant}"


def _event(*choices: dict[str, Any], **fields: Any) -> bytes:
    chunk = {**_COMMON, "object": "chat.completion.chunk", "choices": choices, **fields}
    return f"data: {json.dumps(chunk)}\n\n".encode()


@contextlib.asynccontextmanager
async def upstream(port: int = 0, hold: asyncio.Event | None = None) -> AsyncIterator[str]:
    """Answers at once, or streams an event every millisecond. With `hold`, a stream waits for it after one event."""
    choice = {"index": 0, "message": {"role": "assistant", "content": "Yes."}, "finish_reason": "stop"}
    completion = {**_COMMON, "object": "chat.completion", "choices": [choice], "usage": _USAGE}
    plain = json.dumps(completion | _NATIVE_USAGE).encode()
    # LiteLLM ends a stream that repeats itself.
    words = [_event({"index": 0, "delta": {"content": f" {n}"}, "finish_reason": None}) for n in range(STREAM_EVENTS)]
    ending = _event({"index": 0, "delta": {}, "finish_reason": "stop"}) + _event(usage=_USAGE) + b"data: [DONE]\n\n"

    async def answer(request: web.Request) -> web.StreamResponse:
        body = await request.read()
        if b'"stream":true' not in body[-200:].replace(b" ", b""):
            return web.Response(body=plain, content_type="application/json")
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for word in words[:1] if hold else words:
            await response.write(word)
            await (hold.wait() if hold else asyncio.sleep(0.001))
        await response.write(ending)
        return response

    app = web.Application(client_max_size=2**28)
    app.router.add_post("/{path:.*}", answer)
    runner, port = web.AppRunner(app, shutdown_timeout=1), port or free_port()
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=4096).start()
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        await runner.cleanup()


@contextlib.asynccontextmanager
async def failing_upstream() -> AsyncIterator[str]:
    """Resets, answers 500 and breaks off in turn, and every other second refuses all connections."""
    answers = itertools.cycle([b"", b"HTTP/1.1 500 No\r\ncontent-length: 0\r\n\r\n", _BROKEN_ANSWER])
    port = free_port()

    async def fail(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.read(2**16)
        writer.write(next(answers))
        writer.close()

    async def flap() -> None:
        while True:
            async with await asyncio.start_server(fail, "127.0.0.1", port):
                await asyncio.sleep(1)
            await asyncio.sleep(1)

    flapping = asyncio.create_task(flap())
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        flapping.cancel()


@contextlib.asynccontextmanager
async def listening(command: Sequence[str], port: int) -> AsyncIterator[Server]:
    began = time.perf_counter()
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.DEVNULL)
    try:
        while True:
            with contextlib.suppress(OSError):
                (await asyncio.open_connection("127.0.0.1", port))[1].close()
                break
            if process.returncode is not None:
                raise RuntimeError(f"{command[0]} did not start")
            await asyncio.sleep(0.005)
        yield Server(f"http://127.0.0.1:{port}", process.pid, start_seconds=time.perf_counter() - began)
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def bare_relay(upstream_url: str) -> contextlib.AbstractAsyncContextManager[Server]:
    port = free_port()
    return listening([sys.executable, str(Path(__file__).with_name("bare_relay.py")), upstream_url, str(port)], port)


@contextlib.asynccontextmanager
async def gateway(
    upstream_url: str, budget: dict[str, Any], tenants: int = 1, quota_store: bool = False
) -> AsyncIterator[Server]:
    """With metrics, the log, and tenants that have a key and a quota."""
    quota = {"tokens_per_minute": 10**12, "tokens_per_day": 10**14}
    config: dict[str, Any] = {
        "chat": budget,
        "tenants": {f"t{n}": {"key_sha256": [digest_of(key_of(n))], "quota": dict(quota)} for n in range(tenants)},
    }
    async with contextlib.AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        if quota_store:
            port = free_port()
            redis = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder]
            await stack.enter_async_context(listening(redis, port))
            config["server"] = {"quota_store": f"redis://127.0.0.1:{port}"}
        file, port = Path(folder, "gateway.yaml"), free_port()
        await asyncio.to_thread(file.write_text, yaml.safe_dump(config))
        flags = ["--upstream", upstream_url, "--listen", f"127.0.0.1:{port}", "--admin-listen", "127.0.0.1:0"]
        command = [sys.executable, "-m", "gateway", "serve", "--config", str(file), *flags]
        yield await stack.enter_async_context(listening(command, port))

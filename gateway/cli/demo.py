"""`gateway demo`"""

import argparse
import contextlib
import os
import socket
import urllib.request
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import TextIO

import aiohttp
from aiohttp import web

from gateway.apis import APIS
from gateway.cli.echo import create_echo_app
from gateway.config.budget import Budget
from gateway.config.loading import validated, with_flags
from gateway.config.models import Server, host_and_port
from gateway.proxy import server
from gateway.proxy.app import create_app
from gateway.samples import SAMPLES, Sample

# The numbers of config/gateway.yaml, which is not installed with the package.
BUDGET = {
    "input_max_tokens": 3000,
    "response_max_tokens": 512,
    "prompt_safety_tokens": 200,
    "context_max_tokens": 1800,
    "memory_max_tokens": 600,
    "context_max_chunks": 4,
    "history_window_turns": 6,
    "runes_per_token": 2,
}
_ANY_PORT = "127.0.0.1:0"


def run(options: argparse.Namespace) -> int:
    curl = "curl --noproxy '*'" if urllib.request.getproxies().keys() & {"http", "all"} else "curl"
    os.environ["no_proxy"] = "*"  # the echo model is on loopback, where no outbound proxy can reach it
    with Path(os.devnull).open("w", encoding="utf-8") as log:
        return server.run(_demo(options, curl, log))


async def _demo(options: argparse.Namespace, curl: str, log: TextIO) -> int:
    stopped = server.stop_signal()
    async with _gateway(options.listen, options.admin_listen, log) as ports, aiohttp.ClientSession() as session:
        url, admin_url = _reachable(ports.url), _reachable(ports.admin_url)
        limit = Budget.model_validate(BUDGET).prompt_limit
        print(f"The budget leaves {limit:,} tokens for a prompt. The model only quotes what reaches it.")
        answered = [await _show(session, url, sample) for sample in SAMPLES.values()]
        if not options.once:
            first = next(iter(SAMPLES.values()))
            print(
                f"\nServing until Ctrl-C. Move the limits at {admin_url}/ or try:\n"
                f"  {curl} -s {url}/samples/{first.name} | {curl} -si {url}{APIS[first.api].path} -d @-",
                flush=True,
            )
            await stopped.wait()
    return 0 if all(answered) else 1


@contextlib.asynccontextmanager
async def _gateway(listen: str | None, admin_listen: str | None, log: TextIO) -> AsyncIterator[server.Ports]:
    async with contextlib.AsyncExitStack() as stack:
        echo = web.AppRunner(create_echo_app())
        await echo.setup()
        stack.push_async_callback(echo.cleanup)
        await web.TCPSite(echo, *host_and_port(_ANY_PORT)).start()
        config = with_flags(
            validated({"chat": BUDGET}),
            f"http://127.0.0.1:{echo.addresses[0][1]}",
            listen or if_free(Server().listen, admin_listen),
            admin_listen or if_free(Server().admin_listen, listen),
        )
        yield await stack.enter_async_context(server.serving(create_app(config, log)))


def if_free(address: str, claimed: str | None) -> str:
    with contextlib.suppress(OSError), socket.create_server(host_and_port(address)):
        if not claimed or claimed.rpartition(":")[2] != address.rpartition(":")[2]:
            return address
    return _ANY_PORT


def _reachable(url: str) -> str:
    return url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")


async def _show(session: aiohttp.ClientSession, url: str, sample: Sample) -> bool:
    """Gives whether the answer reached the model."""
    api = APIS[sample.api]
    async with session.post(url + api.path, json=sample.request, raise_for_status=True) as response:
        said = api.echo.text_in(await response.json())
    before, after = (int(response.headers[f"x-budget-tokens-{stage}"]) for stage in ("before", "after"))
    answered = said == sample.answer
    print(
        f"\n{sample.title} ({api.path}): {before:,} -> {after:,} tokens\n"
        f"  {_cuts(response.headers)}\n"
        f"  Q: {sample.question}\n"
        f"  A: {said}  ({'still in' if answered else 'the answer was cut from'} the prompt)"
    )
    return answered


def _cuts(headers: Mapping[str, str]) -> str:
    told = []
    for kind in ("hits", "turns", "tool-results"):
        pairs = [pair.partition("=") for pair in headers.get(f"x-budget-{kind}", "").split(", ")]
        if counts := [f"{number} {action}" for action, _, number in pairs if number not in ("", "0")]:
            told.append(f"{kind.replace('-', ' ')}: {', '.join(counts)}")
    return "; ".join(told)

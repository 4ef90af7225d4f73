"""Start-up time, idle memory, the cost of 1,000 open streams, and memory over a soak of unique prompts.

python benchmarks/memory.py [--soak SECONDS [--failing]]
"""

import argparse
import asyncio
import contextlib
import io
import itertools
import resource
import statistics
import time

import aiohttp
import rig
from traffic import AGENTS, PATHS, SHIPPED, WORKLOADS

STREAMS = 1000
HEADERS = {"authorization": f"Bearer {rig.key_of(0)}"}


async def start_up(url: str) -> None:
    seconds = []
    for _ in range(5):
        async with rig.gateway(url, SHIPPED) as gateway:
            seconds.append(gateway.start_seconds)
            idle = gateway.megabytes()
    print(f"ready in {statistics.median(seconds):.2f} s, idle at {idle:.0f} MB")


async def open_streams(url: str, http: aiohttp.ClientSession, hold: asyncio.Event) -> None:
    [body, *_] = next(WORKLOADS["stream"].rounds(0))
    async with rig.gateway(url, SHIPPED) as gateway:
        idle = gateway.megabytes()
        live = [await http.post(gateway.url + PATHS["chat"], data=body, headers=HEADERS) for _ in range(STREAMS)]
        print(f"{STREAMS:,} open streams add {gateway.megabytes() - idle:.0f} MB")
        hold.set()
        for response in live:
            assert (await response.read()).endswith(b"[DONE]\n\n")


async def soak(url: str, http: aiohttp.ClientSession, seconds: float, failing: bool) -> None:
    names = ("small", "rag", "rag-zh", "agent", "rag-responses", "agent-messages", "rag-gemini", "agent-x10")
    loads = [WORKLOADS[name] for name in names]
    turns = itertools.cycle([(load.api, load.rounds(seed)) for seed, load in enumerate(loads)])
    async with rig.gateway(url, AGENTS | {"context_max_chunks": 4}) as gateway:
        began, sent = time.monotonic(), 0
        for tenth in range(1, 11):
            while time.monotonic() < began + seconds * tenth / 10:
                api, rounds = next(turns)
                for body in next(rounds):
                    sent += 1
                    with contextlib.suppress(*[aiohttp.ClientError] * failing):
                        async with http.post(
                            gateway.url + PATHS[api], data=io.BytesIO(body), headers=HEADERS
                        ) as answer:
                            answer.raise_for_status()
                            await answer.read()
            print(
                f"after {time.monotonic() - began:.0f} s and {sent:,} requests: {gateway.megabytes():.0f} MB",
                flush=True,
            )


async def main(soak_seconds: float, failing: bool) -> None:
    hold = asyncio.Event()
    async with rig.upstream(hold=hold) as url, aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:
        await start_up(url)
        await open_streams(url, http, hold)
        if soak_seconds:
            async with rig.failing_upstream() if failing else contextlib.nullcontext(url) as soaked:
                await soak(soaked, http, soak_seconds, failing)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=float, default=0, metavar="SECONDS")
    parser.add_argument("--failing", action="store_true", help="soak with an upstream that keeps failing")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * STREAMS, hard), hard))
    options = parser.parse_args()
    asyncio.run(main(options.soak, options.failing))

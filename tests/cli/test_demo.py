import asyncio
import os
import re
import shutil
import socket

import pytest

from gateway.cli import demo
from gateway.samples import SAMPLES
from tests.support.gateways import COMMAND, free_port
from tests.support.requests import BUDGET

FREE_PORTS = ["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]


def test_the_budget_is_the_shipped_one():
    assert demo.BUDGET == BUDGET


def test_a_busy_default_port_gives_way_to_a_free_one():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        assert demo.if_free(address, None) == "127.0.0.1:0"
    assert demo.if_free(address, None) == address
    assert demo.if_free(address, address) == "127.0.0.1:0"


async def start_demo(*flags, **variables):
    environment = os.environ | {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": "", "NO_PROXY": ""}
    process = await asyncio.create_subprocess_exec(
        *COMMAND, "demo", *FREE_PORTS, *flags, env=environment | variables, stdout=asyncio.subprocess.PIPE
    )
    return process, environment


async def test_once_shows_every_answer_behind_a_dead_proxy_on_an_ascii_terminal():
    process, _ = await start_demo("--once", PYTHONIOENCODING="ascii")
    out = (await process.communicate())[0].decode()
    assert process.returncode == 0
    assert out.count("(still in the prompt)") == len(SAMPLES)
    assert "hits: 3 kept, 1 cut, 6 dropped" in out
    assert len(out.splitlines()) <= 20


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
async def test_the_curl_line_and_the_page_work_as_printed(http):
    process, environment = await start_demo()
    try:
        out = (await asyncio.wait_for(process.stdout.readuntil(b"-d @-\n"), 30)).decode()
        curl = await asyncio.create_subprocess_shell(
            out.splitlines()[-1], env=environment, stdout=asyncio.subprocess.PIPE
        )
        answer = (await curl.communicate())[0].decode()
        assert "x-budget-outcome: trimmed" in answer
        assert SAMPLES["english"].answer in answer
        async with http.get(re.search(r"limits at (\S+)", out)[1]) as page:
            assert page.content_type == "text/html"
    finally:
        process.terminate()
        status = await process.wait()
    assert status == 0

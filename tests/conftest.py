import asyncio
import contextlib
import io
import shutil

import aiohttp
import pytest
import yaml
from hypothesis import HealthCheck, settings

import gateway
from tests.support.gateways import COMMAND, Gateway, eventually, free_port
from tests.support.requests import BUDGET
from tests.support.upstream import Upstream

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture
async def http():
    connector = aiohttp.TCPConnector(limit=0)
    options = {"cookie_jar": aiohttp.DummyCookieJar(), "max_field_size": 2**17}
    async with aiohttp.ClientSession(connector=connector, **options) as session:
        yield session


@pytest.fixture
async def upstream(aiohttp_server):
    scripted = Upstream()
    scripted.url = f"http://127.0.0.1:{(await aiohttp_server(scripted.app)).port}"
    return scripted


@pytest.fixture
def config_for(upstream):
    """A config with the shipped budget before `upstream`. `provider` adds keys to that upstream."""

    def config(provider=None, **keys):
        return {"upstreams": {"default": {"url": upstream.url, **(provider or {})}}, "chat": BUDGET, **keys}

    return config


@pytest.fixture
async def start(aiohttp_server, config_for, http):
    """Starts a gateway in this process, with the arguments of `config_for`."""

    async def started(**keys):
        log = io.StringIO()
        app = gateway.create_app(config_for(**keys), log)
        ports = [(await aiohttp_server(each)).port for each in (app, gateway.create_admin_app(app))]
        return Gateway(*(f"http://127.0.0.1:{port}" for port in ports), http, log.getvalue)

    return started


@pytest.fixture
async def spawn(http, tmp_path):
    """Runs `gateway serve` on free ports, with a config file or the keys to write into one."""
    processes = []

    async def spawned(config, *arguments, command=COMMAND):
        if isinstance(config, dict):
            (tmp_path / "gateway.yaml").write_text(yaml.safe_dump(config))
            config = tmp_path / "gateway.yaml"
        log = tmp_path / f"gateway-{len(processes)}.log"
        flags = ["--config", config, "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0", *arguments]
        with log.open("wb") as output:
            processes.append(await asyncio.create_subprocess_exec(*command, "serve", *flags, stdout=output))
        served = Gateway("", "", http, log.read_text, processes[-1])
        [ready] = await eventually(lambda: served.events("ready"))
        served.url, served.admin_url = ready["url"], ready["admin_url"]
        return served

    yield spawned
    await _end(processes)


@pytest.fixture
async def start_redis(tmp_path):
    """Starts a real Redis or Valkey. Gives its URL and its process."""
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        pytest.skip("needs redis-server or valkey-server")
    processes, port = [], free_port()

    async def started(*arguments):
        log = tmp_path / f"redis-{len(processes)}.log"
        flags = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", log, *arguments]
        processes.append(await asyncio.create_subprocess_exec(program, *flags, cwd=tmp_path))
        await eventually(lambda: log.exists() and "Ready to accept" in log.read_text())
        return f"redis://127.0.0.1:{port}", processes[-1]

    yield started
    await _end(processes)


async def _end(processes):
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()

"""The guide's commands print what it says, when they are run in its order. Only the ports and the ids differ."""

import asyncio
import contextlib
import os
import re
import shlex
import shutil
import signal

import pytest
import yaml

from tests.support.gateways import COMMAND, eventually, free_port
from tests.support.requests import ROOT

ID = re.compile(r"\b[0-9a-f]{20}\b")


class Reader:
    """Someone who follows the guide in a folder, and waits where it tells them to."""

    def __init__(self, folder, server):
        self.folder = folder
        self.config = {"server": server}
        self.jobs = []
        self.ids = {}
        self.sent = 0

    async def shell(self, command, **options):
        line = re.sub(r"^gateway ", lambda _: f"exec {shlex.join(COMMAND)} ", command)
        environment = os.environ | {"no_proxy": "*", "PYTHONPATH": str(ROOT)}
        return await asyncio.create_subprocess_shell(line, cwd=self.folder, env=environment, **options)

    async def logged(self, name, text):
        await eventually(lambda: (self.folder / name).exists() and text in (self.folder / name).read_text(), 60)

    async def save(self, keys):
        self.config |= yaml.safe_load(keys)
        (self.folder / "gateway.yaml").write_text(yaml.safe_dump(self.config))
        if self.jobs:
            await self.logged("gateway.log", '"reload"')

    async def run(self, command, shown):
        if command.endswith(" &"):
            self.jobs.append(await self.shell(command.removesuffix(" &")))
            await self.logged(command.split()[-2], "http://")
            return
        if "requests.jsonl" in command:  # a person is slower than the capture
            await eventually(lambda: (self.folder / "requests.jsonl").read_bytes().count(b"\n") == self.sent)
        if "--json @" in command:
            self.sent += int(loop[1]) if (loop := re.search(r"seq (\d+)", command)) else 1
        process = await self.shell(ID.sub(lambda id: self.ids[id[0]], command), stdout=asyncio.subprocess.PIPE)
        printed = (await process.communicate())[0].decode().replace("\r", "")
        assert ID.sub("ID", printed) == ID.sub("ID", shown), command
        self.ids |= zip(ID.findall(shown), ID.findall(printed), strict=True)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
async def test_the_guide_is_true(tmp_path):
    addresses = {port: f"127.0.0.1:{free_port()}" for port in ("8080", "8081", "9080")}
    guide = (ROOT / "docs/guide.md").read_text(encoding="utf-8")
    guide = re.sub(r"127\.0\.0\.1:(\d+)", lambda found: addresses[found[1]], guide)
    guide = guide.replace("$ gateway echo", f"$ gateway echo --listen {addresses['9080']}")
    reader = Reader(tmp_path, {"listen": addresses["8080"], "admin_listen": addresses["8081"]})
    try:
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", guide, re.M | re.S):
            if language == "yaml":
                await reader.save(block)
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.M):
                await reader.run(command, shown)
    finally:
        for job in reader.jobs:
            with contextlib.suppress(ProcessLookupError):
                job.send_signal(signal.SIGTERM)
        statuses = [await job.wait() for job in reader.jobs]
    assert (statuses, len(reader.ids)) == ([0, 0], 1)

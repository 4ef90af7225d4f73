import asyncio
import json
from pathlib import Path

import pytest

from gateway.apis import APIS
from gateway.proxy.accounts.capture import VERSION
from gateway.samples import SAMPLES
from tests.support.gateways import eventually
from tests.support.logs import captured, log
from tests.support.requests import bearer, chat, oversized, say, tenant

# Written by the release that brought each version. Never edit one: add a file when the format changes.
STORED = {1: Path(__file__).with_name("capture-1.jsonl")}


def test_there_is_a_sample_of_every_version():
    assert list(STORED) == list(range(1, VERSION + 1))


def test_a_capture_of_version_1_is_replayed_and_explained(command):
    found = json.loads(command("replay", STORED[1], "--json").out)
    assert {name: its["requests"] for name, its in found["tenants"].items()} == {"acme": 3, "beta": 2}
    assert [(bad["line"], "not a JSON object" in bad["error"]) for bad in found["first_bad_lines"]] == [(6, True)]
    assert (found["share"], found["unpriced_requests"]) == (0.99, 1)
    ids = [json.loads(line)["id"] for line in STORED[1].read_bytes().splitlines()[:5]]
    headings = [command("explain", "--id", each, STORED[1]).out.split("\n")[1] for each in ids]
    assert [heading.split(", ")[1] for heading in headings] == [
        f"{api} API" for api in ("chat", "responses", "messages", "gemini", "ollama")
    ]


async def test_explain_gives_a_captured_requests_dry_run(start, command, budget, tmp_path):
    file = tmp_path / "acme.jsonl"
    tenants = {"acme": tenant("sk-acme", chat={"context_max_chunks": 2}, capture={"file": str(file)})}
    served = await start(tenants=tenants, models={"gemini-2.5-flash": {"context_max_chunks": 1, "token_scale": 2}})
    gemini = {"contents": [{"role": "user", "parts": [{"text": oversized()["messages"][-1]["content"]}]}]}
    sent = [(APIS[sample.api].path, sample.request) for sample in SAMPLES.values()]
    sent += [(APIS["gemini"].path, gemini), (APIS["ollama"].path, oversized(model="llama3"))]
    ids = [(await served.send(body, path, headers=bearer("sk-acme"))).headers["x-budget-id"] for path, body in sent]
    await eventually(lambda: file.read_bytes().count(b"\n") == len(sent))
    config = budget(tenants=tenants, models={"gemini-2.5-flash": {"context_max_chunks": 1, "token_scale": 2}})
    for request_id, (path, body) in zip(ids, sent, strict=True):
        dry_run = await served.send(body, path, headers=bearer("sk-acme") | {"x-budget-dry-run": "1"})
        ran = await asyncio.to_thread(command, "explain", "--id", f"{request_id.upper()}\r", file, *config, "--json")
        assert json.loads(ran.out) == await dry_run.json()


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (captured(chat(say("user", "1a"))), "no request with the id 1a"),
        (captured("{", id="1a"), "line 1: what the caller sent"),
        (captured({}, id="1a", capture=VERSION + 1), "a newer gateway"),
        (captured(oversized(), "gone", id="1a"), "gone, is not in the config"),
    ],
)
def test_a_request_that_cannot_be_explained(mistake, saved, budget, record, cause):
    assert cause in mistake("explain", "--id", "1a", saved(log(record)), *budget())


@pytest.mark.parametrize("version", [1.0, "1"])
def test_a_capture_that_a_tool_rewrote_keeps_its_tenants(totals, version):
    assert list(totals(log(captured(oversized(), capture=version)))["tenants"]) == ["acme"]

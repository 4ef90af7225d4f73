"""An API that differs in every way needs nothing but its own code and its entry in `APIS`."""

import json
import subprocess
import sys

import pytest
import yaml

from gateway import BadRequest, Budget, fit
from gateway.apis import APIS
from gateway.cli.echo import create_echo_app
from tests.apis.made_up import MadeUpApi
from tests.support.requests import BUDGET, ROOT, hit, tenant, words
from tests.support.upstream import stream

COMMAND = [sys.executable, "-m", "tests.apis.made_up"]
API, ACME = MadeUpApi(), {"x-made-up-key": "gw-acme"}
SMALL, LARGE = "/v2/models/small:generate", "/v2/models/large:generate"
CONFIG = {"chat": BUDGET, "models": {"large": {"response_max_tokens": 900, "context_max_chunks": 1}}}
FACT = "The spare key lies under the blue flowerpot."


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(APIS, API.name, API)
    monkeypatch.chdir(ROOT)


@pytest.fixture
async def served(spawn, upstream, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "held")
    upstreams = {"default": {"url": upstream.url, "api_key_env": "PROVIDER_KEY"}}
    tenants = {"acme": tenant("gw-acme", quota={"tokens_per_day": 10**6})}
    return await spawn(CONFIG | {"upstreams": upstreams, "tenants": tenants}, command=COMMAND)


def turn(role, *parts):
    return {"role": role, "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


def step(response):
    call, result = {"name": "read", "args": {}}, {"name": "read", "response": response}
    return [turn("model", {"functionCall": call}), turn("user", {"functionResponse": result})]


def asking(hits, exchanges=0):
    history = [turn(role, f"{number} {words(9)}") for number in range(exchanges) for role in ("user", "model")]
    question = turn("user", hit(words(50)) * hits + "Why?")
    return {"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": [*history, question]}


def capped(tokens, **others):
    return {"generationConfig": {**others, "maxOutputTokens": tokens}}


def fitted(body, **keys):
    result = fit(body, Budget(**keys), API.name)
    again = fit(result.request, Budget(**keys), API.name)
    assert (again.request, again.report.tokens.before) == (result.request, result.report.tokens.after)
    return result.request


async def test_the_proxy_knows_the_tenant_holds_the_key_and_takes_the_budget_from_the_path(served, upstream):
    body = asking(6, exchanges=5)
    for path, hits, cap in ((SMALL, 4, 512), (LARGE, 1, 900)):
        response = await served.send(body, path, headers=ACME)
        contents = [*body["contents"][4:-1], *asking(hits)["contents"]]
        assert (response.headers["x-budget-outcome"], upstream.last.target) == ("trimmed", path)
        assert upstream.last.json == body | {"contents": contents} | capped(cap)
        assert (upstream.last.headers["x-made-up-key"], "authorization" in upstream.last.headers) == ("held", False)
    assert await served.metric("gateway_requests_total", tenant="acme", api=API.name) == 2


async def test_usage_in_a_stream_of_bare_lines_settles_the_quota(served, upstream):
    lines = b'{"parts": [{"text": "Hi"}]}\n', b'{"end": "CAP", "spent": {"read": 90, "written": 7}}\n'
    upstream.reply = stream(*lines, headers={"content-type": API.stream_type})
    response = await served.send(asking(1), "/v2/models/small:streamGenerate", headers=ACME)
    assert await response.text() == b"".join(lines).decode()
    assert await served.metric("gateway_quota_used_tokens", tenant="acme") == 97
    assert await served.metric("gateway_replies_capped_total") == 1


async def test_the_gateways_own_errors_take_its_shape(served, upstream):
    cases = [
        (asking(1), SMALL, {"x-made-up-key": "gw-nobody"}, 401, "INVALID_API_KEY", "does not know"),
        ({}, "/v2/files", ACME, 403, "ROUTE_NOT_OPEN", "open_routes"),
        ({"contents": 7}, SMALL, ACME, 400, "INVALID_REQUEST", "`contents` must be a list"),
        ({"contents": [turn("user", words(3000))]}, SMALL, ACME, 400, "CONTEXT_LENGTH_EXCEEDED", "Too much to read"),
    ]
    for body, path, headers, status, name, cause in cases:
        response = await served.send(body, path, headers=headers)
        fault = (await response.json())["fault"]
        assert (response.status, fault["number"], fault["name"], cause in fault["text"]) == (status, status, name, True)
    assert upstream.arrivals == []


def test_a_result_stays_an_object_when_it_is_cut_or_cleared():
    rows = {"rows": [words(9)] * 200}
    _, *old, _, newest = fitted({"contents": [turn("user", "Go."), *step(rows) * 2]}, context_max_tokens=200)[
        "contents"
    ]
    assert old == step({"output": "(result omitted)"})
    first, *middle, last = newest["parts"][0]["functionResponse"]["response"]["rows"]
    assert first == last == words(9)
    assert f"({199 - len(middle)} more items omitted)" in middle


def test_the_note_in_an_images_place_has_no_type():
    image = {"inlineData": {"mimeType": "image/png", "data": "QUJD" * 2000}}
    rest = [turn("model", "A map."), turn("user", "Why?")]
    sent = fitted({"contents": [turn("user", image, "Look."), *rest]}, memory_max_tokens=40)
    assert sent["contents"] == [turn("user", "(omitted)", "Look."), *rest]


@pytest.mark.parametrize(
    ("asked", "sent"),
    [
        ({}, capped(50)),
        ({"generationConfig": None}, capped(50)),
        ({"generationConfig": {"seed": 1}}, capped(50, seed=1)),
        (capped(900, seed=1), capped(50, seed=1)),
        (capped(9), capped(9)),
    ],
)
def test_the_cap_goes_into_an_object_that_may_be_absent(asked, sent):
    assert fitted(asking(0) | asked, response_max_tokens=50) == asking(0) | sent


@pytest.mark.parametrize("holder", [7, []])
def test_a_cap_whose_holder_is_no_object_is_a_bad_request(holder):
    with pytest.raises(BadRequest, match="generationConfig"):
        fitted(asking(0) | {"generationConfig": holder}, response_max_tokens=50)


def test_replay_knows_it_by_its_path_or_its_shape(tmp_path):
    lines = [{"path": LARGE, "body": asking(3)}, {"path": SMALL, "body": asking(3)}, asking(5)]
    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (config := tmp_path / "gateway.yaml").write_text(yaml.safe_dump(CONFIG))
    totals = json.loads(subprocess.check_output([*COMMAND, "replay", log, "--config", config, "--json"]))
    assert totals["outcomes"] == {"unchanged": 1, "trimmed": 2, "refused": 0}
    assert totals["items"] == {"hit": {"kept": 1 + 3 + 4, "dropped": 2 + 0 + 1}}


async def test_the_echo_model_answers_streams_and_obeys_the_cap(aiohttp_client):
    client = await aiohttp_client(create_echo_app())
    body = {"contents": [turn("user", f"Cats sleep a lot. {FACT} Where is the spare key?")]}
    assert API.echo.text_in(await (await client.post(SMALL, json=body)).json()) == FACT
    response = await client.post("/v2/models/small:streamGenerate", json=body | capped(3))
    events = [json.loads(line) async for line in response.content]
    assert (response.content_type, "".join(map(API.echo.text_in, events))) == (API.stream_type, "The spare key")
    assert (events[-1]["end"], events[-1]["spent"]["written"]) == ("CAP", 3)

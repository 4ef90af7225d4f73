import pytest

from gateway.proxy.http.routes import open_routes, route
from tests.support.requests import PATHS, exchanges, oversized, request

CLAUDE = "/projects/p/locations/global/publishers/anthropic/models/"


@pytest.mark.parametrize(
    ("base", "target", "sent", "api"),
    [
        ("http://model", "/v1/chat/completions", "/v1/chat/completions", "chat"),
        ("http://model/v1", "/v1/chat/completions", "/v1/chat/completions", "chat"),
        ("http://model/v1/", "/chat/completions", "/v1/chat/completions", "chat"),
        ("http://model/api/v1", "/v1/responses?a=%41", "/api/v1/responses?a=%41", "responses"),
        ("http://model/v1", "/messages", "/v1/messages", "messages"),
        ("http://model", "/v1/v1/messages", "/v1/messages", "messages"),
        ("http://model/v1", "/v1beta/models", "/v1/v1beta/models", None),
        ("https://api.openai.com", "/chat/completions", "/v1/chat/completions", "chat"),
        ("http://model", "/v1/chat/completions#/other", "/v1/chat/completions", "chat"),
        ("http://model", "//elsewhere/x", "//elsewhere/x", None),
        ("http://model", "/v1/files?/chat/completions", "/v1/files?/chat/completions", None),
        ("http://model/api/paas/v4", "/v1/chat/completions", "/api/paas/v4/chat/completions", "chat"),
        ("http://model/v1beta/openai/", "/v1/chat/completions", "/v1beta/openai/chat/completions", "chat"),
        ("http://model/v2", "/v1/messages", "/v2/messages", "messages"),
        ("http://model/v1/account/anthropic", "/v1/messages", "/v1/account/anthropic/v1/messages", "messages"),
        ("http://model/v1beta", "/v1beta/models/a:generateContent", "/v1beta/models/a:generateContent", "gemini"),
        ("http://model", "/v1/tunedModels/a%3AgenerateContent", "/v1/tunedModels/a%3AgenerateContent", "gemini"),
        ("http://model", "/v1/models/a:countTokens", "/v1/models/a:countTokens", None),
        ("http://model", "/v1/responses/compact", "/v1/responses/compact", "responses"),
        ("http://model/v1", f"{CLAUDE}a@1:streamRawPredict", f"/v1{CLAUDE}a@1:streamRawPredict", "messages"),
        ("http://model", f"{CLAUDE}count-tokens:rawPredict", f"{CLAUDE}count-tokens:rawPredict", None),
        ("http://model", "/api/chat", "/api/chat", "ollama"),
        ("http://model", "/v1/threads/t1/messages", "/v1/threads/t1/messages", None),
    ],
)
def test_the_path_joins_the_base_url(base, target, sent, api):
    found = route(base, target)
    assert (found.target, found.api and found.api.name) == (sent, api)


@pytest.mark.parametrize(
    "path",
    [
        "/openai/deployments/d/chat/completions?api-version=1",
        "/v1/chat//completions/",
        "/v1/CHAT/Completions",
        "/v1/chat%2Fcompletions",
        "/v1/chat/%2563ompletions",
        "/v1/chat%5Ccompletions",
        "/v1/chat/completions;x=1",
        "/v1/chat/completions%20",
        "/v1/chat/completions%0A",
    ],
)
async def test_no_spelling_escapes_the_budget(start, upstream, path):
    response = await (await start()).send(oversized(), path)
    assert (response.headers["x-budget-outcome"], upstream.last.target) == ("trimmed", path)


@pytest.mark.parametrize("segment", [".", "x/..", "%2e", "x/%2E%2e", "x%2f..", "x/..;a"])
async def test_dot_segments_are_refused(start, upstream, segment):
    response = await (await start()).send(oversized(), f"/v1/chat/{segment}/completions")
    assert (response.status, upstream.arrivals) == (400, [])


async def test_a_compaction_is_held_to_the_limit_on_summaries_and_gets_no_cap(start, upstream):
    served, body = await start(), request("responses", *exchanges(12))
    await served.send(body, "/v1/responses/compact")
    assert upstream.last.json == body
    response = await served.send(request("responses", *exchanges(100)), "/v1/responses/compact")
    assert (response.headers["x-budget-outcome"], upstream.last.json.keys()) == ("trimmed", body.keys())


async def test_a_dry_run_forwards_nothing(start, upstream):
    gateway, dry = await start(), {"x-budget-dry-run": "1"}
    report = await (await gateway.send(oversized(), headers=dry)).json()
    assert (await gateway.send({}, "/v1/embeddings", headers=dry)).status == 400
    assert upstream.arrivals == []
    await gateway.send(oversized(), PATHS["chat"], headers={"x-budget-dry-run": "0"})
    assert (report["tenant"], report["outcome"], report["request"]) == ("default", "trimmed", upstream.last.json)


@pytest.mark.parametrize(
    ("line", "is_open"),
    [
        ("get /v1/models", True),
        ("get /v1/models/vendor/name", True),
        ("get /v1beta/models", True),
        ("get /api/tags", True),
        ("post /api/generate", False),
        ("delete /v1/models/mine", False),
        ("get /v1/batches/models", False),
        ("post /v1/embeddings", True),
        ("post /embeddings", True),
        ("get /v1/embeddings", False),
        ("post /v1/embeddings/more", False),
        ("delete /v1/files/f1", True),
        ("get /v1/batches", False),
    ],
)
def test_open_routes(line, is_open):
    assert bool(open_routes(["POST /v1/embeddings", "/v1/files/*"]).fullmatch(line)) is is_open

import json

import pytest
import yaml

from gateway.apis import APIS
from tests.support.requests import BUDGET, PATHS, bearer, chat, hit, oversized, request, say, tenant, words
from tests.support.talks import MODELS, ROUTES, talk

JSON = {"content-type": "application/json"}


async def explain(gateway, body, overrides=None, headers=JSON, **query):
    query = {"tenant": "default", "overrides": json.dumps(overrides or {}), **query}
    data = body if isinstance(body, bytes) else json.dumps(body)
    async with gateway.http.post(gateway.admin_url + "/explain", params=query, data=data, headers=headers) as answer:
        return answer.status, await answer.json()


async def test_the_report_is_the_dry_runs_and_nothing_is_forwarded_or_logged(start):
    gateway = await start()
    _, report = await explain(gateway, oversized(), {"context_max_chunks": 1})
    assert report["settings"]["context_max_chunks"] == 1
    _, report = await explain(gateway, oversized())
    assert await gateway.metric("gateway_requests_total") == 0
    dry = await (await gateway.send(oversized(), headers={"x-budget-dry-run": "1"})).json()
    assert dry.items() <= (report | {"request": json.loads(report["request"])}).items()


async def test_the_limits_start_from_the_tenants_budget_for_the_model(start):
    gateway = await start(tenants={"acme": tenant("key", models={"gpt*": {"memory_max_tokens": 77}})})
    _, report = await explain(gateway, oversized(), {"context_max_chunks": None}, tenant="acme")
    assert {"memory_max_tokens": 77, "context_max_chunks": None}.items() <= report["settings"].items()


async def test_choosing_presets_keeps_the_tenants_own_rules(start):
    gateway = await start(chat={"layouts": ["dify", {"start": "BEGIN", "end": r"\nEND"}]})
    _, report = await explain(gateway, chat(say("user", "BEGIN\ntext\nEND\nWhy?")), {"layouts": ["cline"]})
    assert report["settings"]["layouts"] == ["cline"]
    assert [item["kind"] for item in report["items"]] == ["hit"]


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"tokenizer": "tokenizer.json"}, "keys among"),
        ({"layouts": [{"start": "a+"}]}, "names of presets"),
        ({"layouts": {"start": "a+"}}, "names of presets"),
        ({"layouts": ["langchian"]}, "write langchain"),
        ({"context_max_tokens": -1}, "context_max_tokens"),
        ({"context_max_tokens": 1.5}, "whole number"),
        ({"input_max_tokens": 100}, "leaves no room"),
        ([1], "JSON object"),
    ],
)
async def test_only_limits_modes_and_presets_can_be_moved(start, overrides, cause):
    status, answer = await explain(await start(), oversized(), overrides)
    assert status == 400
    assert cause in answer["error"]


async def test_a_bad_call_is_refused(start):
    gateway, small = await start(server={"max_body_bytes": 1000}), chat(say("user", "Hello"))
    assert (await explain(gateway, oversized()))[0] == 413
    assert (await explain(gateway, small, headers={"content-type": "text/plain"}))[0] == 415
    assert (await explain(gateway, small, tenant="absent"))[0] == 400
    assert (await explain(gateway, small, api="absent"))[0] == 400
    assert (await explain(gateway, b""))[0] == 400


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("size", "outcome"), [(0, "unchanged"), (800, "trimmed"), (3000, "refused")])
async def test_the_verdict_is_the_real_routes(start, upstream, api, size, outcome):
    gateway = await start()
    body = talk(api, "Be brief.", ["One", "Two"], f"{words(size)} Why?", [words(size * 3), "Done"])
    _, report = await explain(gateway, body, model=MODELS.get(api, ""))
    real = await gateway.send(body, (PATHS | ROUTES)[api])
    assert (report["api"], report["outcome"], real.status == 400) == (api, outcome, outcome == "refused")
    if outcome == "refused":
        assert json.dumps(report["refusal"]) in json.dumps(await real.json())
    else:
        assert json.loads(report["request"]) == upstream.last.json


async def test_a_claude_request_with_a_server_tool_is_refused_as_on_its_route(start):
    gateway = await start()
    body = request("messages", say("user", words(200)), tools=[{"type": "web_search_20250305", "name": "web_search"}])
    _, report = await explain(gateway, body)
    assert (report["api"], report["api_is_guess"], report["outcome"]) == ("messages", False, "refused")
    assert (await gateway.send(body, PATHS["messages"])).status == 400


async def test_a_model_that_the_tenant_may_not_use_is_told(start):
    gateway = await start(tenants={"acme": tenant("key", allowed_models=["claude*"])})
    for api in ("chat", "messages"):
        _, report = await explain(gateway, oversized(api), tenant="acme")
        real = await gateway.send(oversized(api), PATHS[api], headers=bearer("key"))
        assert report["model_is_allowed"] == (real.status != 403) == (api == "messages")
    _, report = await explain(gateway, oversized("messages") | {"fallbacks": [{"model": "o3"}]}, tenant="acme")
    assert not report["model_is_allowed"]


def merged(config, changes):
    return config | {
        key: merged(config.get(key, {}), value) if isinstance(value, dict) else value for key, value in changes.items()
    }


@pytest.mark.parametrize("field", ["yaml", "tenant_yaml"])
async def test_the_yaml_makes_the_config_do_what_the_page_showed(start, field):
    rule = {"start": "BEGIN", "end": r"\nEND"}
    own = tenant("key", chat={"memory_max_tokens": 90}, models={"*": {"context_max_chunks": 3}})
    config = {
        "chat": BUDGET | {"layouts": [rule]},
        "models": {"gpt*": {"context_max_tokens": 900}},
        "tenants": {"no": own},
    }
    overrides = {"input_max_tokens": 2500, "context_max_tokens": None, "memory_max_tokens": 50, "context_max_chunks": 2}
    overrides |= {"layouts": ["dify"], "history_step": 0.5, "response_max_tokens": 512}
    _, shown = await explain(await start(**config), oversized(), overrides, tenant="no")
    assert [shown["layers"][key] for key in overrides] == [
        ["chat"],
        ["models", "gpt*"],
        ["tenants", "no", "chat"],
        ["tenants", "no", "models", "*"],
        ["chat"],
        None,
        ["chat"],
    ]
    changes = yaml.safe_load(shown[field])
    assert list(changes) == (["tenants"] if field == "tenant_yaml" else ["chat", "models", "tenants"])
    assert "response_max_tokens" not in shown[field]
    assert "BEGIN" in shown[field]
    _, after = await explain(await start(**merged(config, changes)), oversized(), tenant="no")
    assert (after["configured"], after["request"]) == (shown["settings"], shown["request"])


async def test_a_large_request_is_explained_in_a_worker_process(start, monkeypatch):
    monkeypatch.setattr("gateway.proxy.admin.explanation.try_budget", None)  # only in this process
    status, report = await explain(await start(), chat(say("user", hit(words(120_000)) + "Why?")))
    assert (status, report["outcome"]) == (200, "trimmed")

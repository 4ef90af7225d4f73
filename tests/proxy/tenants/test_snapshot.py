import json

import pytest

from gateway import ConfigError
from tests.support.requests import BUDGET, PATHS, bearer, chat, oversized, say, tenant, words

TENANTS = {
    "acme": tenant("gw-acme", chat={"response_max_tokens": 50}),
    "birch": tenant("sk-birch", chat={"response_max_tokens": 60}),
}


@pytest.mark.parametrize(
    ("headers", "cap"),
    [
        (bearer("gw-acme"), 50),
        ({"authorization": "bearer  gw-acme"}, 50),
        ({"x-api-key": "sk-birch"}, 60),
        ({"api-key": "sk-birch", "x-tenant": "acme"}, 60),
        ({"x-tenant": "acme"}, 50),
        ([("x-tenant", "acme"), ("x-tenant", "birch")], 512),
        (bearer("gw-nobody"), 512),
        ({}, 512),
    ],
)
async def test_the_caller_gets_its_budget(start, upstream, headers, cap):
    gateway = await start(tenants=TENANTS, server={"tenant_header": "X-Tenant", "trusted_peers": ["127.0.0.0/8"]})
    await gateway.send(oversized(), headers=headers)
    assert upstream.last.json["max_tokens"] == cap
    assert "x-tenant" not in upstream.last.headers
    assert "gw-" not in str(upstream.last.headers)


async def test_the_tenant_header_of_a_stranger_is_not_believed(start, upstream):
    gateway = await start(tenants=TENANTS, server={"tenant_header": "X-Tenant", "trusted_peers": ["192.0.2.0/24"]})
    await gateway.send(oversized(), headers={"x-tenant": "acme", "x-forwarded-for": "192.0.2.1"})
    assert upstream.last.json["max_tokens"] == 512


async def test_a_providers_key_passes_beside_a_tenants(start, upstream):
    await (await start(tenants=TENANTS)).send(oversized(), headers={**bearer("sk-own"), "x-api-key": "gw-acme"})
    assert (upstream.last.headers["authorization"], upstream.last.json["max_tokens"]) == ("Bearer sk-own", 50)


@pytest.mark.parametrize("path", [*PATHS.values(), "/v1/models"])
async def test_a_stranger_learns_nothing(start, upstream, path):
    gateway = await start(tenants=TENANTS, server={"require_tenant": True})
    response = await gateway.send(oversized(), path, headers={"x-budget-dry-run": "1"})
    text = await response.text()
    assert (response.status, upstream.arrivals, "acme" in text) == (401, [], False)
    assert ("authentication_error" in text) == (path == PATHS["messages"])


@pytest.mark.parametrize(
    ("method", "path", "sent", "settings", "wanted"),
    [
        ("POST", PATHS["chat"], {}, {}, {"authorization": "Bearer held"}),
        ("POST", PATHS["messages"], {}, {}, {"x-api-key": "held"}),
        ("GET", "/v1/models", {"anthropic-version": "2023-06-01"}, {}, {"x-api-key": "held"}),
        ("POST", "/openai/deployments/d/chat/completions", {}, {}, {"api-key": "held"}),
        ("POST", PATHS["messages"], {}, {"api_key_header": "Authorization"}, {"authorization": "Bearer held"}),
    ],
)
async def test_a_held_key_goes_where_the_provider_wants_it(
    start, upstream, monkeypatch, method, path, sent, settings, wanted
):
    monkeypatch.setenv("PROVIDER_KEY", "held\n")
    gateway = await start(tenants=TENANTS, provider={"api_key_env": "PROVIDER_KEY", **settings})
    await gateway.send(oversized(), path, method, headers={**bearer("sk-birch"), "api-key": "other", **sent})
    names = ("authorization", "x-api-key", "api-key")
    assert {name: upstream.last.headers[name] for name in names if name in upstream.last.headers} == wanted


async def test_a_held_key_serves_only_tenants_on_open_routes(start, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "held")
    provider = {"api_key_env": "PROVIDER_KEY", "open_routes": ["POST /v1/embeddings"]}
    gateway = await start(tenants=TENANTS, provider=provider, server={"require_tenant": False})
    assert (await gateway.send(oversized())).status == 401
    for path, status in (("/v1/embeddings", 200), ("/v1/batches", 403), ("/v1/completions", 403)):
        assert (await gateway.send({}, path, headers=bearer("gw-acme"))).status == status


async def test_a_missing_key_variable_stops_the_start(start, monkeypatch):
    monkeypatch.delenv("PROVIDER_KEY", raising=False)
    with pytest.raises(ConfigError, match=r"upstreams\.default\.api_key_env.*not set") as refused:
        await start(provider={"api_key_env": "PROVIDER_KEY"})
    assert "PROVIDER_KEY" not in str(refused.value)  # it may be the key itself


async def test_a_tenant_has_its_own_upstream(start, upstream):
    upstreams = {"default": {"url": upstream.url}, "local": {"url": upstream.url + "/local"}}
    gateway = await start(upstreams=upstreams, tenants={"acme": tenant("gw-acme", upstream="local")})
    await gateway.send(oversized(), headers=bearer("gw-acme"))
    assert upstream.last.target == "/local/v1/chat/completions"
    assert await gateway.metric("gateway_upstream_first_byte_seconds_count", upstream="local") == 1


async def test_shadow_mode_tells_and_changes_nothing(start, upstream):
    gateway = await start(chat=BUDGET | {"mode": "shadow"})
    for body, verdict in ((oversized(), "trimmed"), (chat(say("user", words(3000))), "refused")):
        response = await gateway.send(data := json.dumps(body, indent=1).encode())
        assert (response.headers["x-budget-outcome"], response.headers["x-budget-shadow"]) == ("shadow", verdict)
        assert upstream.last.data == data
    received = await gateway.metric("gateway_prompt_tokens_total", stage="received")
    assert await gateway.metric("gateway_prompt_tokens_total", stage="forwarded") == received
    assert await gateway.metric("gateway_shadow_saved_tokens_total") > 1000
    await gateway.send(b"not JSON")
    assert upstream.last.data == b"not JSON"


@pytest.mark.parametrize("models", [{}, {"other-*": {"mode": "enforce"}}])
async def test_mode_off_only_relays(start, upstream, models):
    response = await (await start(chat=BUDGET | {"mode": False}, models=models)).send(oversized())
    assert (upstream.last.json, "x-budget-outcome" in response.headers) == (oversized(), False)


async def test_a_gateway_key_after_a_tab_is_not_forwarded(start, upstream):
    await (await start()).send(oversized(), headers={"authorization": "Bearer\tgw-acme"})
    assert "authorization" not in upstream.last.headers

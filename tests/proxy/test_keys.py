import pytest

from tests.support.requests import bearer, tenant

GEMINI = "/v1beta/models/gemini-2.5-flash:streamGenerateContent"
VERTEX = "/v1/projects/p/locations/global/publishers/anthropic/models/claude-sonnet-4-5:rawPredict"
BODY = {"contents": [{"parts": [{"text": "Hi"}]}], "messages": [], "max_tokens": 9}
OWN = "gw-" + "0a" * 24  # the same in every process, as it is part of the tests' names


@pytest.mark.parametrize(
    ("query", "headers"),
    [
        ("alt=sse", {"x-goog-api-key": OWN}),
        (f"key={OWN}&alt=sse", {}),
        (f"alt=sse&%6Bey={OWN.replace('-', '%2D')}", {}),
        (f"alt=sse&access_token={OWN}", bearer(OWN) | {"referer": f"http://localhost/?key={OWN}"}),
    ],
)
async def test_the_gateways_own_key_names_the_tenant_and_goes_no_further(start, upstream, query, headers):
    served = await start(server={"require_tenant": True}, tenants={"acme": tenant(OWN)})
    assert (await served.send(BODY, f"{GEMINI}?{query}", headers=headers)).status == 200
    assert (upstream.last.target, OWN in str(upstream.last.headers)) == (f"{GEMINI}?alt=sse", False)


async def test_a_providers_key_in_the_query_passes(start, upstream):
    served = await start(server={"require_tenant": True}, tenants={"acme": tenant("AIza-1")})
    await served.send(BODY, target := f"{GEMINI}?key=AIza-1&a=%41")
    assert upstream.last.target == target


@pytest.mark.parametrize(
    ("path", "header", "value"), [(GEMINI, "x-goog-api-key", "held"), (VERTEX, "authorization", "Bearer held")]
)
async def test_a_held_key_takes_the_place_of_any_other(start, upstream, monkeypatch, path, header, value):
    monkeypatch.setenv("PROVIDER_KEY", "held")
    served = await start(provider={"api_key_env": "PROVIDER_KEY"}, tenants={"acme": tenant("theirs")})
    await served.send(BODY, f"{path}?key=theirs")
    assert (upstream.last.target, upstream.last.headers[header]) == (path, value)

import pytest

from tests.support.requests import PATHS, bearer, chat, say, tenant
from tests.support.upstream import answer

PAGE = {"origin": "http://localhost:5173"}
PREFLIGHT = PAGE | {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
GEMINI = "/v1beta/models/gemini-2.5-flash:generateContent"


@pytest.fixture
async def served(start, upstream, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "held")
    upstreams = {
        name: {"url": f"{upstream.url}/{name}", "api_key_env": "PROVIDER_KEY"} for name in ("default", "google")
    }
    return await start(upstreams=upstreams, tenants={"acme": tenant("gw-acme", upstream={"gemini": "google"})})


@pytest.mark.parametrize(("path", "arrives_at"), [(PATHS["chat"], "/default"), (GEMINI, "/google")])
async def test_a_preflight_needs_no_key_and_is_given_none(served, upstream, path, arrives_at):
    upstream.reply = answer(b"", 204, {"access-control-allow-origin": PAGE["origin"]})
    response = await served.send(None, path, "OPTIONS", headers=PREFLIGHT | {"x-http-method-override": "DELETE"})
    assert (response.status, response.headers["access-control-allow-origin"]) == (204, PAGE["origin"])
    assert upstream.last.target == arrives_at + path
    assert {name.lower() for name in upstream.last.headers} == {"host", "user-agent", *PREFLIGHT}


@pytest.mark.parametrize(("body", "headers"), [(None, PAGE), (b"{}", PREFLIGHT)])
async def test_any_other_options_request_needs_a_key(served, upstream, body, headers):
    assert ((await served.send(body, PATHS["chat"], "OPTIONS", headers=headers)).status, upstream.arrivals) == (401, [])


async def test_a_page_can_read_the_gateways_own_errors(served):
    for headers, status in ((PAGE, 401), (PAGE | bearer("gw-acme"), 400)):
        response = await served.send(chat(say("user", "Hi " * 9000)), headers=headers)
        readable = [response.headers[f"access-control-{name}"] for name in ("allow-origin", "expose-headers")]
        assert (response.status, readable) == (status, ["*", "*"])

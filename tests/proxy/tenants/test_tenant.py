import pytest

from gateway import ConfigError
from gateway.apis import APIS
from gateway.config.loading import validated
from gateway.config.models import API_NAMES
from tests.support.requests import PATHS, bearer, chat, say, tenant

ACME = bearer("gw-acme")
HELLO = chat(say("user", "Hello."), max_tokens=20)
GEMINI = {"contents": [{"role": "user", "parts": [{"text": "Hello."}]}]}
AZURE = "/openai/deployments/{}/chat/completions"


def test_the_config_knows_every_api():
    assert tuple(APIS) == API_NAMES


@pytest.mark.parametrize(
    ("method", "path", "headers", "wanted"),
    [
        ("POST", PATHS["chat"], {"anthropic-version": "1"}, "default"),
        ("POST", PATHS["messages"], {}, "messages"),
        ("POST", "/messages", {}, "messages"),
        ("POST", "/v1/messages/count_tokens", {}, "messages"),
        ("GET", "/v1/models", {"anthropic-version": "1"}, "messages"),
        ("GET", "/v1/models", {}, "default"),
        ("GET", "/", {}, "default"),
        ("GET", "/v1/responses/resp_1/input_items", {}, "responses"),
        ("POST", "/v1beta/models/gemini-2.5-flash:countTokens", {}, "gemini"),
        ("GET", "/api/tags", {}, "ollama"),
    ],
)
async def test_each_api_and_the_routes_beside_it_reach_its_upstream_with_its_key(
    start, upstream, monkeypatch, method, path, headers, wanted
):
    by_api = {name: name for name in API_NAMES[1:]}
    upstreams = {}
    for name in ("default", *by_api):
        monkeypatch.setenv(f"KEY_{name}", f"key-for-{name}")
        url = f"{upstream.url}/to-{name}" + "/v1" * (name == "messages")
        upstreams[name] = {"url": url, "api_key_env": f"KEY_{name}", "open_routes": "*"}
    gateway = await start(upstreams=upstreams, tenants={"acme": tenant("gw-acme", upstream=by_api)})
    await gateway.send(HELLO if method == "POST" else None, path, method, headers=ACME | headers)
    keys = [value.split()[-1] for value in upstream.last.headers.values() if "key-for-" in value]
    assert (upstream.last.target.split("/")[1], keys) == (f"to-{wanted}", [f"key-for-{wanted}"])


async def test_a_stranger_never_spends_a_key_that_is_held_for_one_api(start, upstream, monkeypatch):
    monkeypatch.setenv("HELD", "secret")
    upstreams = {"default": {"url": upstream.url}, "claude": {"url": upstream.url, "api_key_env": "HELD"}}
    gateway = await start(upstreams=upstreams, tenants={"default": {"upstream": {"messages": "claude"}}})
    assert (await gateway.send(HELLO, PATHS["messages"])).status == 401


@pytest.mark.parametrize(
    ("names", "said"), [({"mesages": "default"}, "`mesages` is no API"), ({"Chat": "x"}, "add `x`"), ([1], "write a")]
)
def test_a_wrong_upstream_is_named(names, said):
    with pytest.raises(ConfigError, match=rf"^tenants\.a\.upstream: {said}"):
        validated({"tenants": {"a": {"upstream": names}}})


@pytest.mark.parametrize("mode", ["enforce", "shadow", "off"])
async def test_only_an_allowed_model_is_forwarded(start, upstream, mode):
    allowed = tenant("gw-acme", allowed_models=["GPT-4o*", "*-flash"])
    gateway = await start(tenants={"acme": allowed}, chat={"mode": mode})
    for body, path, status in (
        (HELLO, PATHS["chat"], 200),
        (HELLO | {"model": "my-gpt-4o"}, PATHS["chat"], 403),
        (HELLO | {"model": None}, PATHS["chat"], 403),
        (HELLO | {"model": "x" * 249 + "-flash-pro"}, PATHS["chat"], 403),
        (HELLO | {"models": ["gpt-4o-mini", "o3"]}, PATHS["chat"], 403),
        (HELLO | {"fallbacks": [{"model": "o3"}]}, PATHS["chat"], 403),
        (HELLO | {"fallbacks": [{"model": "gpt-4o-mini"}]}, PATHS["chat"], 200),
        (HELLO | {"fallbacks": "default"}, PATHS["chat"], 403),
        (HELLO | {"Model": "o3"}, PATHS["chat"], 400),
        (b'{"model": "gpt-4o",', PATHS["chat"], 400),
        (HELLO, AZURE.format("o3"), 403),
        (HELLO | {"model": "o3"}, AZURE.format("gpt-4o"), 200),
        (GEMINI, "/v1beta/models/gemini-2.5-flash:generateContent", 200),
        (GEMINI | {"model": "gpt-4o"}, "/v1beta/models/gemini-2.5-pro:generateContent", 403),
        (HELLO | {"model": "o3"}, "/v1/completions", 403),
    ):
        upstream.arrivals.clear()
        answer = await gateway.send(body, path, headers=ACME)
        assert (answer.status, bool(upstream.arrivals)) == (status, status == 200), (body, path)

"""Ollama cuts a long prompt in silence, so the gateway finds out its window."""

import io

import pytest

from gateway.proxy.app import SERVICE, create_app
from gateway.proxy.tenants.snapshot import Snapshot
from tests.support.gateways import eventually
from tests.support.native import PIXEL
from tests.support.requests import PATHS, bearer, exchanges, say, words
from tests.support.upstream import COMPLETION, answer, stream

NATIVE, BUDGET = "/api/chat", {"input_max_tokens": 16_000, "response_max_tokens": 100}
LONG = {"model": "Llama3.2", "messages": [*exchanges(30, 100), say("user", "Why?")]}


@pytest.fixture
def loaded(upstream):
    """The windows of the loaded models. A request loads its model, as in Ollama."""
    windows = {}

    async def reply(request):
        if request.path == "/api/ps":
            models = [{"name": name, "context_length": window} for name, window in windows.items()]
            return await answer({"models": models})(request)
        body = await request.json()
        windows["llama3.2:latest"] = body.get("options", {}).get("num_ctx", 2048)
        if body.get("stream"):
            return await stream(b'data: {"system_fingerprint":"fp_ollama"}\n\n', b"data: [DONE]\n\n")(request)
        return await answer(COMPLETION | {"system_fingerprint": "fp_ollama", "done": True})(request)

    upstream.reply = reply
    return windows


async def sent_tokens(served, body, path=NATIVE, **options):
    return int((await served.send(body, path, **options)).headers["x-budget-tokens-after"])


def probes(upstream):
    return [arrival for arrival in upstream.arrivals if arrival.method == "GET"]


async def test_a_loaded_models_window_is_asked_for_once_with_the_callers_key(start, upstream, loaded):
    loaded["llama3.2:latest"], served = 2048, await start(chat=BUDGET)
    for _ in range(3):
        assert 1000 < await sent_tokens(served, LONG, headers=bearer("key")) < 2048 - 100
    assert [(each.target, each.headers["authorization"]) for each in probes(upstream)] == [("/api/ps", "Bearer key")]


@pytest.mark.parametrize(("path", "fields"), [(NATIVE, {}), (PATHS["chat"], {}), (PATHS["chat"], {"stream": True})])
async def test_the_first_answer_teaches_a_window_that_outlasts_the_models_unloading(
    start, upstream, loaded, path, fields
):
    served = await start(chat=BUDGET, provider={"url": upstream.url + "/v1" * (path != NATIVE)})
    assert await sent_tokens(served, LONG | fields, path) > 6000
    assert await sent_tokens(served, LONG | fields, path) < 2048
    loaded.clear()
    assert await sent_tokens(served, LONG | fields, path) < 2048


async def test_a_reload_keeps_the_windows(aiohttp_client, config_for, loaded):
    app = create_app(config_for(chat=BUDGET), io.StringIO())
    client, service = await aiohttp_client(app), app[SERVICE]
    for _ in range(2):
        await (await client.post(PATHS["chat"], json=LONG)).read()
    loaded.clear()
    await service.adopt(Snapshot(service.snapshot.config))
    assert int((await client.post(PATHS["chat"], json=LONG)).headers["x-budget-tokens-after"]) < 2048


async def test_one_clients_window_is_not_taken_for_the_default(start, loaded, monkeypatch):
    monkeypatch.setattr("gateway.proxy.upstream.windows._FRESH_SECONDS", -1)
    loaded["llama3.2:latest"], served = 2048, await start(chat=BUDGET)
    for window in (1024, 4096):
        assert window / 2 < await sent_tokens(served, LONG | {"options": {"num_ctx": window}}) < window
        assert 1024 < await sent_tokens(served, LONG) < 2048


async def test_without_a_limit_the_window_changes_nothing(start, upstream, loaded):
    loaded["llama3.2:latest"] = 2048
    await (await start(chat={})).send(LONG, NATIVE)
    assert upstream.last.json == LONG


async def test_no_other_upstream_is_asked_whatever_its_model_says(start, upstream):
    upstream.reply, served = answer({"content": '"system_fingerprint": "fp_ollama"'}), await start(chat=BUDGET)
    for _ in range(2):
        await served.send(LONG)
    assert probes(upstream) == []


async def test_a_request_is_served_when_the_window_cannot_be_had(start, upstream):
    upstream.script = [answer(b"no such route", 404)]
    assert (await (await start(chat=BUDGET)).send(LONG, NATIVE)).status == 200


IMAGES = [{"type": "image_url", "image_url": {"url": f"https://example.com/{PIXEL[:9]}"}}] * 5


@pytest.mark.parametrize(
    ("content", "billed", "is_truncated"),
    [(words(6000), 2048, True), (words(6000), 5000, False), (words(300), 11, False), (IMAGES, 500, False)],
    ids=["cut", "counted high", "short", "guessed"],
)
async def test_a_bill_far_below_the_count_is_told(start, upstream, content, billed, is_truncated):
    upstream.reply, served = answer({"usage": {"prompt_tokens": billed}}), await start(chat=BUDGET)
    await served.send({"model": "llama3.2", "messages": [say("user", content)]})
    [line] = await eventually(lambda: served.events("request"))
    assert line.get("upstream_truncated", False) == is_truncated
    assert await served.metric("gateway_upstream_truncated_total", tenant="default") == is_truncated

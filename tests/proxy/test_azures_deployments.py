"""Azure serves the deployment in the path, whatever model the body names."""

import pytest

from gateway.apis import APIS
from gateway.cli.logs import LoggedRequest, try_logged
from gateway.config.layers import Budgets
from gateway.config.models import Config
from tests.support.requests import say
from tests.support.upstream import answer

PATH = "/openai/deployments/{}/chat/completions"
HELLO = {"messages": [say("user", "Hello.")]}
MODELS = {"tiny*": {"response_max_tokens": 50}}


@pytest.mark.parametrize(
    ("deployment", "fields", "cap"),
    [
        ("Tiny-1", {}, {"max_tokens": 50}),
        ("prod", {"model": "tiny"}, {"max_tokens": 100}),
        ("tiny", {"model": "gpt-5.1"}, {"max_completion_tokens": 50}),
        ("gpt-5.1", {"model": "gpt-3.5-turbo"}, {"max_completion_tokens": 100}),
    ],
)
async def test_the_deployment_picks_the_budget_and_the_body_only_hints_at_the_family(
    start, upstream, deployment, fields, cap
):
    keys, body, path = {"chat": {"response_max_tokens": 100}, "models": MODELS}, HELLO | fields, PATH.format(deployment)
    await (await start(**keys)).send(body, path)
    assert upstream.last.json == body | cap
    logged = LoggedRequest(body, APIS["chat"], path.lower(), model="logged")
    assert try_logged(logged, Budgets(Config(**keys), "default"), None, None).report.request == body | cap


async def test_each_deployment_has_its_own_mends(start, upstream):
    too_large = "max_tokens is too large. This model supports at most 1024 tokens."
    upstream.script = [answer({"error": {"message": too_large}}, 400)]
    served = await start(chat={"response_max_tokens": 8000})
    for deployment in ("small", "large", "small"):
        await served.send(HELLO, PATH.format(deployment))
    assert [arrival.json["max_tokens"] > 1024 for arrival in upstream.arrivals] == [True, False, True, False]

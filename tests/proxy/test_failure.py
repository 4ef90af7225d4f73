import json

import pytest

from tests.support.gateways import eventually
from tests.support.requests import PATHS, oversized, request

every_api = pytest.mark.parametrize("api", PATHS)


def encoded(body):
    return json.dumps(body).encode()


@every_api
async def test_an_unreadable_body_is_refused_with_its_cause(start, upstream, api):
    good, key = encoded(oversized(api)), "input" if api == "responses" else "messages"
    causes = {
        good[:-5]: "not valid JSON",
        b"[" + good + b"]": "must be a JSON object",
        good[:-1] + b',"%b":[]}' % key.encode(): "duplicate key",
        good[:-1] + b',"%b":[], "x": "\\ud800"}' % key.title().encode(): f"as `{key}`",
        good[:-1] + b',"x":' + b"[" * 300 + b"]" * 300 + b"}": "200 levels",
        good[:-1] + b',"y":"\\ud800","x":' + b"[" * 300 + b"]" * 300 + b"}": "200 levels",
        good[:-1] + b',\n "x": NaN}': "where it has 'NaN}'",
        good.decode().encode("utf-16"): "UTF-8",
        encoded(oversized(api) | {key: 7}): "must be a list",
        encoded(request(api, "text")): f"`{key}[0]` must be an object",
        encoded(request(api, *[{}] * 100_001)): "at most 100000",
        encoded(oversized(api, max_tokens="many", max_output_tokens="many")): "must be a number",
    }
    gateway = await start()
    for body, cause in causes.items():
        response = await gateway.send(body, PATHS[api])
        assert (response.status, response.headers["x-budget-outcome"]) == (400, "refused")
        assert cause in (await response.json())["error"]["message"]
    assert upstream.arrivals == []


@every_api
async def test_a_failure_inside_fit_is_a_500_and_forwards_nothing(start, upstream, monkeypatch, api):
    def broken(*arguments):
        raise KeyError("secret words of the prompt")

    monkeypatch.setattr("gateway.fitting.trim.allocate", broken)
    gateway = await start()
    response = await gateway.send(oversized(api), PATHS[api])
    assert (response.status, (await response.json())["error"]["code"], upstream.arrivals) == (500, "gateway_error", [])
    [logged] = await eventually(lambda: gateway.events("error"))
    assert (logged["error"], logged["at"][-1].endswith("broken")) == ("KeyError", True)
    assert "secret" not in gateway.read_log() + await response.text()

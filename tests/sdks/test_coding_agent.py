"""A coding agent's long request goes through config/agents.yaml."""

import json

import pytest
import yaml

from gateway import Budget, fit
from tests.support.fitting import messages_of
from tests.support.requests import PATHS, ROOT, request, say, step, words
from tests.support.scenes import call, loop, results_in
from tests.support.validity import faults

BUDGET = yaml.safe_load((ROOT / "config/agents.yaml").read_text(encoding="utf-8"))["chat"]
LIMIT = Budget(**BUDGET).prompt_limit
TASK = "Find out why the invoice totals are off by a cent, and fix it."


def tool(api, number):
    schema = {"type": "object", "properties": {"path": {"type": "string", "description": words(60)}}}
    described = {"name": f"tool_{number}", "description": words(400)}
    function = described | {"parameters": schema}
    return {
        "chat": {"type": "function", "function": function},
        "responses": {"type": "function", **function},
        "messages": described | {"input_schema": schema},
    }[api]


def source_file(number):
    return "".join(f"def total_{number}_{n}(lines):\n    return round(sum(lines) * {n}, 2)\n\n" for n in range(76))


def long_task(api):
    steps = [turn for number in range(64) for turn in step(api, number, source_file(number))]
    newest = step(api, "last", source_file(98), source_file(99))
    system, tools = words(3000), [tool(api, number) for number in range(20)]
    if api == "messages":
        return request(api, say("user", TASK), *steps, *newest, system=system, tools=tools)
    return request(api, say("system", system), say("user", TASK), *steps, *newest, tools=tools)


@pytest.mark.parametrize("api", PATHS)
async def test_only_the_oldest_results_give_way(api, start, upstream):
    body = long_task(api)
    assert 380_000 < len(json.dumps(body)) < 410_000
    answer = await (await start(chat=BUDGET)).send(body, PATHS[api])
    sent = upstream.last.json
    received, messages = messages_of(body), messages_of(sent)

    assert answer.headers["x-budget-outcome"] == "trimmed"
    assert faults(api, sent) == set()
    assert (sent["tools"], sent.get("system")) == (body["tools"], body.get("system"))
    pinned = received.index(say("user", TASK)) + 1
    assert messages[:pinned] == received[:pinned]
    before, after = results_in(received), results_in(messages)
    whole = [name for name in after if after[name] == before[name]]
    assert len(whole) > 6 and whole == list(before)[-len(whole) :]
    for name in after.keys() - whole:
        note, *lines = after[name].split("\n")
        assert note.startswith("(result omitted") and set(lines) <= set(before[name].split("\n"))
    assert LIMIT / 3 < fit(sent, Budget(), api).report.tokens.before <= LIMIT


@pytest.mark.parametrize("api", PATHS)
def test_the_cap_lets_a_reply_write_a_large_file(api):
    cap = "max_output_tokens" if api == "responses" else "max_tokens"
    body = request(
        api, say("user", "Write the whole module."), model="gpt-5" if api == "responses" else "claude-opus-5"
    )
    assert fit(body | {cap: 39_000}, Budget(**BUDGET), api).request[cap] == 39_000


@pytest.mark.parametrize("api", PATHS)
def test_the_patch_comes_back_whole_in_the_next_request(api):
    patching = call(api, "patch", "Applied.", "apply_patch", patch=words(39_000))
    body = request(api, say("user", TASK), *loop(api, 40, 2000), *patching)
    fitted = fit(body, Budget(**BUDGET), api)
    assert (fitted.report.outcome, messages_of(fitted.request)[-2:]) == ("trimmed", patching)

import pytest

from gateway import PromptTooLong
from tests.support.fitting import every_api, fitted
from tests.support.requests import BUDGET, chat, oversized, say, words


def test_a_refusal_names_the_preset_that_would_help():
    body = chat(say("system", f"Use this.\n<context>\n{words(3000)}\n</context>\n"), say("user", "Why?"))
    with pytest.raises(PromptTooLong, match=r"layouts: \[dify\]"):
        fitted(body)
    assert fitted(body, layouts=["dify"]).report.outcome == "trimmed"


@every_api
def test_a_plain_trim_needs_no_repair(api):
    report = fitted(oversized(api), api).report
    assert (report.outcome, report.repairs, report.as_dict()["repairs"]) == ("trimmed", [], [])


async def test_a_dry_run_lists_the_repairs(start):
    gateway = await start(chat=BUDGET | {"response_field": "max_tokens"})
    response = await gateway.send(oversized(max_completion_tokens=9), headers={"x-budget-dry-run": "1"})
    assert (await response.json())["repairs"] == [{"name": "cap_moved", "paths": ["/max_completion_tokens"]}]

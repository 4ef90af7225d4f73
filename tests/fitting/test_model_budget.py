"""A client's request to summarise its conversation has one limit on its prompt."""

import pytest

from gateway import PromptTooLong, fit
from tests.support.requests import PATHS, request, say, words
from tests.support.scenes import budget, interrupted, talk

NARROW = {"input_max_tokens": 3000, "context_max_tokens": 200, "memory_max_tokens": 200, "history_window_turns": 2}
IN_WORDS = "CRITICAL: Respond with TEXT ONLY. Sum it up."
# Each with the messages that end the request, and its other fields.
ASKING = {
    **{f"{api}, in words": (api, [say("user", IN_WORDS)], {}) for api in PATHS},
    **{f"{api}, after a result": (api, [say("user", "Go."), *interrupted(api, "a", IN_WORDS)], {}) for api in PATHS},
    "a trigger item": ("responses", [{"type": "compaction_trigger"}], {}),
    "a compaction field": ("messages", [], {"compaction": {"type": "summarize"}}),
    "the system text": ("messages", [say("user", "Go.")], {"system": "Act as a summarization agent."}),
}
every_way = pytest.mark.parametrize("way", ASKING)


def report_on(way, exchanges, **keys):
    api, ending, fields = ASKING[way]
    return fit(request(api, *talk(exchanges), *ending, **fields), budget(**NARROW | keys), api).report


@every_way
def test_the_limits_on_history_and_context_do_not_apply(way):
    assert report_on(way, 10).outcome == "unchanged"


@every_way
def test_by_default_it_gets_no_more_than_any_prompt_and_uses_that(way):
    report = report_on(way, 40, history_step=0.5)
    assert 2700 < report.tokens.after <= 3000
    assert report.reasons() == {"input_max_tokens"}


@every_way
def test_summary_max_tokens_is_its_prompt_limit(way):
    keys = {"summary_max_tokens": 6000, "response_max_tokens": 500, "prompt_safety_tokens": 100}
    assert report_on(way, 25, **keys).reasons() == set()
    report = report_on(way, 60, **keys)
    assert 5700 < report.tokens.after <= report.tokens.limit == 6000
    assert report.reasons() == {"summary_max_tokens"}


@every_way
def test_the_window_still_binds(way):
    report = report_on(way, 60, summary_max_tokens=6000, context_window=4500, response_max_tokens=500)
    assert 3700 < report.tokens.after <= 4000
    assert report.reasons() == {"context_window"}


def test_a_refusal_names_the_key_that_binds():
    body = request("chat", say("system", words(7000)), say("user", IN_WORDS))
    with pytest.raises(PromptTooLong, match="raise the gateway's summary_max_tokens"):
        fit(body, budget(**NARROW, summary_max_tokens=6000))


@pytest.mark.parametrize("api", PATHS)
def test_an_earlier_request_to_summarise_lifts_nothing(api):
    body = request(api, *talk(5), say("user", IN_WORDS), say("assistant", "Doors."), say("user", "Go on."))
    assert fit(body, budget(**NARROW, summary_max_tokens=6000), api).report.outcome == "trimmed"


@every_way
def test_without_a_prompt_limit_it_is_held_to_the_other_limits(way):
    assert "history_window_turns" in report_on(way, 10, input_max_tokens=None).reasons()

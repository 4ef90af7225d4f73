"""The smallest run for each fault that is not mended yet. They are rare, so only some seeds draw one."""

import pytest

from tests.promises.runs import played, run_of
from tests.support.agents import Codex, OpenCode


def run(client, events, **budget):
    *_, agent = played(client, (10, 0), events)
    return run_of(agent, budget)


def keeps_standing(run):
    return all(text.rpartition("\n")[2] in str(run.fitted.request) for text in run.needs.standing)


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="the standing step goes, and the exemption stays")
def test_an_exchange_is_outside_the_window_only_while_its_standing_part_stays():
    events = [("delegate", 8000), ("finish", 150)]
    for memory in range(80, 400, 20):
        case = run(OpenCode, events, history_window_turns=1, memory_max_tokens=memory, history_step=0)
        assert case.refitted.request == case.fitted.request


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="the room that was spared for them is rounded down")
def test_standing_results_stay_beside_a_long_unread_one_whatever_the_limit():
    events = [("correct", 150), ("load_rules", 0), ("read", 6000)]
    for limit in range(4000, 5400, 200):
        assert keeps_standing(run(Codex, events, input_max_tokens=limit, history_step=0.1))


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="such a trim keeps less than a quarter of the room")
def test_standing_results_stay_however_long_the_stride():
    events = [("load_rules", 12_000), *[("read", 900)] * 10]
    assert keeps_standing(run(OpenCode, events, input_max_tokens=9000, history_step=1))

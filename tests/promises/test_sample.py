"""The drawn cases must reach what the properties are about, or those would pass for want of a trial."""

from collections import Counter

import pytest

from tests.promises.cases import any_cases, sample
from tests.promises.seams import seam_cases
from tests.support.cuts import LINES_NOTE

REPAIRS = (
    "answer_id_removed",
    "bound_thinking_removed",
    "cache_mark_added",
    "cache_mark_moved",
    "cap_moved",
    "citations_switched_off",
    "expired_system_message_removed",
    "note_left_out",
    "stale_citations_removed",
    "stand_ins_added",
    "system_message_moved",
    "thinking_budget_lowered",
    "thinking_removed",
    "thinking_unbound",
)


@pytest.fixture(scope="module")
def forwarded():
    return [case for case in sample(any_cases) if case.fitted]


def share(cases, holds):
    return sum(map(holds, cases)) / len(cases)


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_each_api_meets_every_outcome(api):
    outcomes = Counter(case.outcome for case in sample(any_cases) if case.api == api)
    assert outcomes["trimmed"] > 150
    assert outcomes["unchanged"] > 30
    assert outcomes["refused"] > 3


def test_many_seams_are_trimmed():
    assert share(sample(seam_cases), lambda case: case.outcome == "trimmed") > 0.5


def test_every_repair_is_made(forwarded):
    assert {repair.name for case in forwarded for repair in case.fitted.report.repairs} == set(REPAIRS)


def test_hits_turns_and_results_meet_every_fate(forwarded):
    fates = {fate for case in forwarded for fate, count in case.fitted.report.tally().items() if count}
    kinds, actions = ("hit", "turn", "tool_result"), ("kept", "cut", "cleared", "dropped")
    assert fates == {(kind, action) for kind in kinds for action in actions} - {("turn", "cleared")}


def test_some_hits_become_excerpts(forwarded):
    assert sum("…" in str(case.fitted.request) for case in forwarded) > 10


@pytest.mark.parametrize("mark", [" ... ", "tokens omitted) ...", "characters omitted) ...", LINES_NOTE])
def test_every_kind_of_cut_is_made(forwarded, mark):
    assert sum(mark in str(case.fitted.request) for case in forwarded) > 5


def test_the_recount_is_mostly_exact_and_else_close(forwarded):
    assert share(forwarded, lambda case: not case.recount.doubt) > 0.85
    assert share(forwarded, lambda case: case.recount.doubt <= case.recount.prompt / 20) > 0.95

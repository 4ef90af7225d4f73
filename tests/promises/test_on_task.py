"""On task: the newest instruction and summary always arrive, and what the model has yet to read is never erased."""

import json
import re
from collections import Counter
from itertools import pairwise

from tests.promises.cases import for_any, sample
from tests.promises.runs import runs
from tests.support.agents import CLIENTS
from tests.support.validity import faults

for_any_run = for_any(runs)
# The most billed tokens that come with a standing text: its call, and the remains of an exchange that has ended.
_CALL, _REMAINS = 130, 280


def strings_in(value):
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in strings_in(each)]
    return [value] if isinstance(value, str) else []


def arrives(text, run):
    return any(text in string for string in strings_in(run.fitted.request))


@for_any_run
def test_the_instruction_the_task_and_the_summary_arrive_whole(run):
    assert run.outcome != "refused"
    assert arrives(run.needs.instruction, run)
    assert arrives(run.needs.task, run)
    assert arrives(run.needs.summary, run)


@for_any_run
def test_an_unread_result_keeps_both_ends(run):
    for result in run.needs.unread:
        first, *_, last = re.findall(r"(?:out|rule|same|end)\d+", result)
        ends = re.compile(rf"{first}\b.*{last}\b", re.DOTALL)
        assert any(map(ends.search, strings_in(run.fitted.request)))


@for_any_run
def test_loaded_tools_stay(run):
    sent = json.dumps([message.raw for message in run.sent.listed])
    assert all(f'"{name}"' in sent for name in run.needs.loaded)
    assert sent.count("tool_search_call") == sent.count("tool_search_output")


def has_room_for_standing(run):
    # What no row marks has only its shortness to stay by, and that counts only with `keep_instructions`.
    if run.client == "Unmarked" and run.budget.keys() & {
        "keep_instructions",
        "history_window_turns",
        "history_selection",
    }:
        return False
    count, answers = len(run.needs.standing), sum(message.kind == "answer" for message in run.received.listed)
    room = run.prompt_limit - run.fitted.report.shares()[0].pinned
    if run.budget.keys() & {"context_max_tokens", "memory_max_tokens", "history_selection"}:
        # With two rooms, the history has only what the loop leaves.
        context = min(room, run.budget.get("context_max_tokens", room))
        room = min(context, room - context, run.budget.get("memory_max_tokens", room))
    return run.billed(*run.needs.standing) + _CALL * count + _REMAINS * min(count, answers) <= room / 4


@for_any_run
def test_standing_texts_that_fit_a_quarter_of_the_room_stay(run):
    if has_room_for_standing(run):
        assert [text for text in run.needs.standing if not arrives(text, run)] == []


@for_any_run
def test_a_run_stays_valid(run):
    assert faults(run.api, run.body) == faults(run.api, run.fitted.request) == set()
    if run.api != "responses":
        before, after = ([message.raw["role"] for message in each.listed] for each in (run.received, run.sent))
        assert set(pairwise(after)) <= {*pairwise(before), ("user", "assistant"), ("assistant", "user")}


@for_any_run
def test_a_run_fits(run):
    limit = run.budget.get("summary_max_tokens", run.prompt_limit)
    assert run.recount.prompt <= run.fitted.report.tokens.after <= limit == run.fitted.report.tokens.limit


@for_any_run
def test_fitting_a_run_twice_changes_nothing(run):
    assert run.refitted.report.tokens.before == run.fitted.report.tokens.after
    assert json.dumps(run.refitted.request) == json.dumps(run.fitted.request)


@for_any_run
def test_the_report_on_a_run_adds_up(run):
    report = run.fitted.report
    assert +Counter(report.tally()) == Counter((item.kind, item.action) for item in report.items)
    assert (report.outcome == "unchanged") == (run.fitted.request == run.body)
    assert all(0 <= item.kept_tokens <= item.tokens for item in report.items)
    shares = report.shares()[1]
    assert min(shares.pinned, shares.context, shares.history) >= 0
    assert shares.history <= run.budget.get("memory_max_tokens", shares.history)


def test_every_client_is_trimmed_with_each_of_its_needs():
    trimmed = [run for run in sample(runs) if run.outcome == "trimmed"]
    by_client = Counter(run.client for run in trimmed)
    assert min(by_client[client.__name__] for client in CLIENTS) > 8
    for need in ("summary", "unread", "loaded"):
        assert sum(bool(getattr(run.needs, need)) for run in trimmed) > 8
    assert sum(bool(run.needs.standing) and has_room_for_standing(run) for run in trimmed) > 8
    assert sum(not arrives(result, run) for run in trimmed for result in run.needs.unread) > 8

"""Every promise, for the two APIs whose requests have a shape of their own. Their cases are translated from Chat's."""

import copy
import functools
import json
import math
import random
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import pytest

import gateway
from tests.promises.cases import any_cases, for_any_case, sample
from tests.promises.runs import runs
from tests.support import native_judges as judges
from tests.support.anatomy import HIT, OMITTED, PLACEHOLDER
from tests.support.native import Habits, as_gemini, as_ollama
from tests.support.native_judges import Bill, cap_of, faults, is_result, member, texts_of, turns_of

_EDITED = re.compile("contents|messages|system_?[iI]nstruction|generation_?[cC]onfig|options")


@dataclass
class NativeCase:
    model: str
    body: dict
    budget: dict

    @property
    def api(self):
        return "gemini" if "contents" in self.body else "ollama"

    def fit(self, body):
        return gateway.fit(body, gateway.Budget(**self.budget), self.api, self.model)

    @functools.cached_property
    def fitted(self):
        body = copy.deepcopy(self.body)
        try:
            return self.fit(body)
        except gateway.PromptTooLong:
            return None
        finally:
            assert json.dumps(body) == json.dumps(self.body)

    @functools.cached_property
    def refitted(self):
        return self.fit(self.fitted.request)

    def actions(self, kind):
        return [(item.id, item.action) for item in self.fitted.report.items if item.kind == kind]


def translated(body, budget, habits, model):
    budget = {key: value for key, value in budget.items() if value != "estimate"}  # which rounds each text apart
    return NativeCase(model, as_ollama(body, habits) if "llama" in model else as_gemini(body, habits), budget)


def translations(case):
    """Of a Chat case, into each API. The case itself seeds the client's habits, so that it can still be shrunk."""
    if case.api == "chat" and not hasattr(case, "translations"):
        choose = random.Random(json.dumps(case.body)).choice
        either, rarely = (False, True), (False, False, False, True)
        wrapping = choose(("output", "parsed", "named"))
        habits = Habits(choose(either), choose(either), choose(rarely), wrapping, choose(rarely))
        models = choose(("gemini-2.5-flash", "gemini-3-pro")), "llama3.2"
        case.translations = [translated(case.body, case.budget, habits, model) for model in models]
    return getattr(case, "translations", [])


def for_any_forwarded_case(holds):
    @for_any_case
    def test(case):
        for translation in translations(case):
            if translation.fitted:
                holds(translation)

    return test


def hits_of(body):
    return {found["id"]: found["text"] for text in strings_in(body) for found in HIT.finditer(text)}


def strings_in(value):
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in strings_in(each)]
    return [value] if isinstance(value, str) else []


@for_any_forwarded_case
def test_the_recount_is_the_count_and_within_the_limits(case):
    tokens, bill, budget = case.fitted.report.tokens, Bill(case.model, case.budget), case.budget
    assert (tokens.before, tokens.after) == (bill.of(case.body), bill.of(case.fitted.request))
    total = min(budget.get(key, math.inf) for key in ("input_max_tokens", "context_window"))
    assert tokens.after <= total - budget.get("response_max_tokens", 0) - budget["prompt_safety_tokens"]
    shares, _ = case.refitted.report.shares()
    assert shares.history <= budget.get("memory_max_tokens", math.inf)
    if not any(map(is_result, turns_of(case.fitted.request))):  # whose stubs are pinned
        assert shares.context <= budget.get("context_max_tokens", math.inf)


@for_any_forwarded_case
def test_the_reply_is_capped(case):
    asked, cap, budget = cap_of(case.body), cap_of(case.fitted.request), case.budget
    assert cap == case.fitted.report.cap
    assert asked is None or cap <= asked
    if "response_max_tokens" in budget:
        assert cap <= budget["response_max_tokens"] + (case.api == "gemini") * budget.get("reasoning_max_tokens", 8192)


@for_any_forwarded_case
def test_every_change_is_a_reported_trim(case):
    told = {int(name.split()[0]): action for name, action in case.actions("turn")}
    staying, went = [], False
    for index, turn in enumerate(turns_of(case.body)):
        went = told.get(index) == "dropped" or (went and is_result(turn))  # a result goes with its call
        staying += [] if went else [(turn, told.get(index) == "cut")]
    sent = case.fitted.request
    for new, (old, is_cut) in zip(turns_of(sent), staying, strict=True):
        assert judges.is_heir(new, old, is_cut), (new, old)
    if system := member(case.body, "systemInstruction"):
        assert judges.is_heir(member(sent, "systemInstruction"), system, False)
    rest = [{key: value for key, value in body.items() if not _EDITED.match(key)} for body in (sent, case.body)]
    assert json.dumps(rest[0]) == json.dumps(rest[1])


@for_any_forwarded_case
def test_the_report_tells_what_became_of_hits_and_results(case):
    report, told, sent = case.fitted.report, dict(case.actions("hit")), hits_of(case.fitted.request)
    assert +Counter(report.tally()) == Counter((item.kind, item.action) for item in report.items)
    in_results = hits_of(list(filter(is_result, turns_of(case.body))))  # which may be told of as a whole
    for key, text in hits_of(case.body).items():
        if key in told or (key in sent and key not in in_results):
            fates = ("dropped", "cleared") if key not in sent else ("kept",) if sent[key] == text else ("cut",)
            assert told.get(key, "kept") in fates
    cleared = [action for _, action in case.actions("tool_result")].count("cleared")
    assert strings_in(case.fitted.request).count(PLACEHOLDER) == cleared
    same = all(member(case.fitted.request, key) == member(case.body, key) for key in ("contents", "systemInstruction"))
    assert (report.outcome == "unchanged") == (
        same and case.fitted.request.get("messages") == case.body.get("messages")
    )


@for_any_forwarded_case
def test_the_provider_would_accept_it(case):
    assert (
        faults(case.fitted.request)
        <= faults(case.body)
        <= {"model speaks first", "assistant speaks first"} | {"a call follows no user turn"}
    )
    before, after = (
        [turn["role"] for turn in turns_of(body) if turn["role"] != "system"]
        for body in (case.body, case.fitted.request)
    )
    assert {pair for pair in pairwise(after) if pair[0] == pair[1] != "user"} <= set(pairwise(before))


@for_any_forwarded_case
def test_fitting_twice_changes_nothing(case):
    assert case.refitted.report.outcome == "unchanged"
    assert json.dumps(case.refitted.request) == json.dumps(case.fitted.request)


@for_any_forwarded_case
def test_the_question_arrives_whole(case):
    def question(body):
        turn = [turn for turn in turns_of(body) if turn["role"] == "user" and not is_result(turn)][-1]
        return "".join(HIT.sub("", text).replace(OMITTED, "") for text in texts_of(turn))

    assert question(case.fitted.request) == question(case.body)


@pytest.mark.parametrize("model", ["gemini-2.5-flash", "llama3.2"])
def test_an_agents_task_and_unread_results_arrive(model):
    in_chat, trimmed = [run for run in sample(runs) if run.api == "chat"], 0
    assert len(in_chat) > 50
    for number, run in enumerate(in_chat):
        case = translated(run.body, run.budget, Habits(ids=bool(number % 2)), model)
        sent, needs = strings_in(case.fitted.request), run.needs
        for text in (needs.task, needs.instruction, needs.summary):
            assert any(text in string for string in sent)
        for result in needs.unread:
            assert any(result[:8] in string and result[-6:] in string for string in sent)
        assert faults(case.fitted.request) <= faults(case.body)
        assert case.refitted.request == case.fitted.request
        trimmed += case.fitted.report.outcome == "trimmed"
    assert trimmed > len(in_chat) / 4


@pytest.mark.parametrize("api", ["gemini", "ollama"])
def test_the_cases_meet_every_outcome_and_fate(api):
    drawn = [each for case in sample(any_cases) for each in translations(case) if each.api == api]
    outcomes = Counter(case.fitted.report.outcome if case.fitted else "refused" for case in drawn)
    assert (outcomes["trimmed"] > 80, outcomes["unchanged"] > 5, outcomes["refused"] > 3) == (True, True, True)
    fates = {fate for case in drawn if case.fitted for fate, count in case.fitted.report.tally().items() if count}
    kinds, actions = ("hit", "turn", "tool_result"), ("kept", "cut", "cleared", "dropped")
    assert fates == {(kind, action) for kind in kinds for action in actions} - {("turn", "cleared")}

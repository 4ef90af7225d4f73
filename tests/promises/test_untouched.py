"""Untouched: all that was not trimmed arrives with the same value and order."""

import contextlib
import copy
import json
import math
import re

import gateway
from tests.promises.cases import for_any_case, for_any_forwarded_case
from tests.support.anatomy import HIT, OMITTED, texts_in
from tests.support.changes import repairs_named


def own_words(messages):
    texts = [text for message in messages for text in texts_in(message.raw.get("content"))]
    return "".join(HIT.sub("", text).replace(OMITTED, "") for text in texts)


@for_any_forwarded_case
def test_every_change_is_a_reported_trim_or_repair(case):
    assert case.repairs_shown <= repairs_named(case.report)


@for_any_forwarded_case
def test_pinned_text_and_the_newest_calls_arrive_whole(case):
    received, sent = case.received, case.sent
    yielding = received.later_system if case.has_long_later_system else []
    yielding = yielding[:-1] + (case.unanswered if case.is_crowded else [])
    pinned = [message for message in received.pinned if message not in yielding]
    assert own_words(sent.system) == own_words(received.system) or case.has_long_later_system
    assert all(own_words([message]) in own_words(sent.messages) for message in pinned if not message.results)
    assert own_words(sent.question) == own_words(received.question)
    assert own_words(sent.task) == own_words(received.task)
    trimmed = [item.id for item in case.fitted.report.items if item.kind == "turn" and item.action != "kept"]
    assert {int(name.split()[0]) for name in trimmed}.isdisjoint(message.index for message in pinned)
    assert all(message.calls.items() <= sent.calls.items() for message in pinned)


@for_any_case
def test_the_argument_is_left_alone(case):
    body = copy.deepcopy(case.body)
    with contextlib.suppress(gateway.PromptTooLong):
        gateway.fit(body, gateway.Budget(**case.budget), case.api).report.as_dict()
    assert json.dumps(body) == json.dumps(case.body)


@for_any_forwarded_case
def test_no_hit_stays_while_a_better_one_goes(case):
    def rank(key):
        marked = case.received.hits[key].marked
        score = isinstance(marked, str) and re.search(r' score="(.*?)"', marked.partition(">")[0])
        return -float(score[1]) if score else math.inf

    old = {key for message in case.unanswered if case.is_crowded for key in message.hits}
    gone = case.received.hits.keys() - case.sent.hits.keys() - old
    worst_kept = max(map(rank, case.sent.hits), default=-math.inf)
    assert "context_selection" in case.budget or all(rank(key) >= worst_kept for key in gone)

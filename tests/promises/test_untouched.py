"""Untouched: all that was not trimmed arrives with the same value and order."""

import contextlib
import copy
import json
import math
import re

import gateway
from tests.promises.cases import for_any_case, for_any_forwarded_case
from tests.promises.known_faults import has_cut_its_own_note
from tests.support.anatomy import HIT, OMITTED, texts_in
from tests.support.changes import repairs_named


def own_words(messages):
    texts = [text for message in messages for text in texts_in(message.raw["content"])]
    return [HIT.sub("", text).replace(OMITTED, "") for text in texts]


@for_any_forwarded_case
def test_every_change_is_a_reported_trim_or_repair(case):
    if not has_cut_its_own_note(case):
        assert case.repairs_shown <= repairs_named(case.report)


@for_any_forwarded_case
def test_pinned_text_and_the_newest_calls_arrive_whole(case):
    received, sent = case.received, case.sent
    assert "".join(own_words(sent.system)) == "".join(own_words(received.system))
    users = [message for message in sent.messages if message.kind == "user"]
    assert "".join(own_words(users)).endswith("".join(own_words(received.question)))
    assert "".join(own_words(users)).startswith("".join(own_words(received.first_turn)))
    trimmed = [item.id for item in case.fitted.report.items if item.kind == "turn" and item.action != "kept"]
    assert {int(name.split()[0]) for name in trimmed}.isdisjoint(message.index for message in received.newest_step)
    assert all(message.calls.items() <= sent.calls.items() for message in received.newest_step)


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

    gone = case.received.hits.keys() - case.sent.hits.keys()
    worst_kept = max(map(rank, case.sent.hits), default=-math.inf)
    assert "context_selection" in case.budget or all(rank(key) >= worst_kept for key in gone)

"""Told: the report says what really changed, no more and no less."""

from collections import Counter

from tests.promises.cases import for_any_forwarded_case, loses_bound_thinking
from tests.support.anatomy import hits_in
from tests.support.changes import repairs_named


def actions(case, kind):
    return {item.id: item.action for item in case.fitted.report.items if item.kind == kind}


def all_hits(anatomy):
    shown = [message for message in anatomy.messages if not message.expired]
    hits = anatomy.documents | {key: hit for message in shown for key, hit in message.hits.items()}
    return hits | {key: hit for content in anatomy.results.values() for key, hit in hits_in(content).items()}


@for_any_forwarded_case
def test_the_tally_the_items_and_the_outcome_agree(case):
    report = case.fitted.report
    assert +Counter(report.tally()) == Counter((item.kind, item.action) for item in report.items)
    changed = [item for item in report.items if item.action != "kept"]
    same = [m.raw for m in case.sent.messages] == [m.raw for m in case.received.messages]
    assert (report.outcome == "unchanged") == (not changed)
    if not loses_bound_thinking(report):
        assert (not changed) == (same and case.sent.documents == case.received.documents)
    assert {item.reason for item in changed} <= case.budget.keys()
    assert all(item.kept_tokens <= item.tokens for item in report.items)


@for_any_forwarded_case
def test_each_repair_that_is_named_shows_in_the_request(case):
    assert repairs_named(case.report) <= case.repairs_shown


@for_any_forwarded_case
def test_each_repair_and_each_of_its_places_is_named_once(case):
    repairs = case.fitted.report.repairs
    assert [(each.name, list(each.paths)) for each in repairs] == [
        (each["name"], list(each["paths"])) for each in case.report["repairs"]
    ]
    assert len({repair.name for repair in repairs}) == len(repairs)
    assert all(0 < len(repair.paths) == len(set(repair.paths)) for repair in repairs)


@for_any_forwarded_case
def test_each_hit_is_reported_as_it_was_sent(case):
    told, sent = actions(case, "hit"), all_hits(case.sent)
    results = actions(case, "tool_result")
    # A result that goes whole is told of, and its hits need not be.
    gone = [content for key, content in case.received.results.items() if results[key] in ("cleared", "dropped")]
    untold = {key for content in gone for key in hits_in(content)} - told.keys()
    names = {each["title"]: each.get("id", f"#{n}") for n, each in enumerate(case.body.get("documents", ()), 1)}
    for key, hit in all_hits(case.received).items():
        fates = ("dropped", "cleared") if key not in sent else ("kept",) if sent[key].text == hit.text else ("cut",)
        assert key in untold or told.get(names.get(key, key), "kept") in fates, key


@for_any_forwarded_case
def test_what_is_reported_as_cut_or_cleared_has_changed(case):
    """The other way round, that all else is as it was, is the promise Untouched."""
    results = actions(case, "tool_result")
    assert results.keys() == case.received.results.keys()
    for key, content in case.sent.results.items():
        assert results[key] == "kept" or content != case.received.results[key], key
    cut = [int(name.split()[0]) for name, action in actions(case, "turn").items() if action == "cut"]
    received, sent = ([message.raw for message in each.listed] for each in (case.received, case.sent))
    assert all(sent.count(received[index]) < received.count(received[index]) for index in cut)

"""Fits: a recount of the forwarded request is within every limit, and nothing goes or is refused without need."""

import math

from tests.promises.cases import Case, for_any_case, for_any_forwarded_case
from tests.support.anatomy import HIT, OMITTED, SOURCES, TURNS_KEY, hits_in
from tests.support.changes import CAP_FIELDS
from tests.support.recount import Recount

STUB = 44  # of a newest result, with its note; pinned, so no limit takes it


def spoken(anatomy):
    return sum(message.kind in ("user", "answer") for message in anatomy.history)


def stubs(anatomy):
    return STUB * sum(len(message.results) for message in anatomy.newest_step)


@for_any_forwarded_case
def test_the_recount_is_within_every_token_limit(case):
    recount, limit = case.recount, lambda key: case.budget.get(key, math.inf)
    assert recount.prompt <= case.prompt_limit
    if not case.sent.stored:  # results of stored calls must be sent, wherever they stand
        assert recount.context <= max(limit("context_max_tokens"), recount.billed(stubs(case.sent)))
        assert recount.memory <= limit("memory_max_tokens")


@for_any_forwarded_case
def test_the_reported_counts_are_the_recounts(case):
    tokens, recounts = case.fitted.report.tokens, (Recount(case.received, case.budget), case.recount)
    for count, recount in zip((tokens.before, tokens.after), recounts, strict=True):
        assert recount.prompt <= count <= recount.prompt + recount.doubt
    assert tokens.after <= case.prompt_limit


@for_any_forwarded_case
def test_the_shares_as_received_are_the_recounts(case):
    recount, (shares, _) = Recount(case.received, case.budget), case.fitted.report.shares()
    if not case.received.stored:
        assert recount.context <= shares.context <= recount.context + recount.doubt
        assert recount.memory <= shares.history <= recount.memory + recount.doubt


@for_any_forwarded_case
def test_hits_and_turns_are_within_their_numbers(case):
    sent, chunks = case.sent, case.budget.get("context_max_chunks", math.inf)
    assert len(sent.hits) <= chunks
    assert all(len(hits_in(content)) <= chunks for message in sent.loop for content in message.results.values())
    assert sent.stored or spoken(sent) <= case.budget.get("history_window_turns", math.inf)


@for_any_forwarded_case
def test_the_reply_is_capped(case):
    budget, request = case.budget, case.fitted.request
    least = 16 if case.api == "responses" else 1
    caps = [request[field] for field in CAP_FIELDS if field in request]
    assert all(cap <= case.body[field] for cap in caps for field in CAP_FIELDS if field in case.body)
    assert caps or not case.body.keys() & CAP_FIELDS
    if "response_max_tokens" in budget:
        reasons = request["model"] in ("gpt-5", "claude-opus-5-1") or "thinking" in case.body
        [cap] = caps
        assert cap <= max(budget["response_max_tokens"] + reasons * budget.get("reasoning_max_tokens", 8192), least)
    room = budget.get("context_window", math.inf) - case.fitted.report.tokens.after
    assert all(cap <= max(room, least) for cap in caps)


@for_any_case
def test_a_prompt_that_just_meets_every_limit_is_not_trimmed(case):
    report, received = case.measure(case.body), case.received
    if received.stored:
        return
    shares, _ = report.shares()
    most_in_a_result = 12  # three parts of four hits
    limits = {
        "input_max_tokens": report.tokens.before + case.budget.get("response_max_tokens", 0),
        "prompt_safety_tokens": 0,
        "context_window": None,
        "context_max_tokens": shares.context,
        "memory_max_tokens": shares.history,
        "context_max_chunks": max(len(received.hits), most_in_a_result * bool(received.loop)),
        "history_window_turns": max(spoken(received), 1),  # 0 keeps none, not even tool traffic
    }
    fitted = Case(case.api, case.body, case.budget | limits).fit()
    assert fitted.report.outcome == "unchanged"
    assert fitted.request[TURNS_KEY[case.api]] == case.body[TURNS_KEY[case.api]]


@for_any_case
def test_a_request_is_refused_only_when_its_pinned_text_does_not_fit(case):
    """With nothing pinned but what the contract names, a budget of that size is enough."""
    received, key = case.received, TURNS_KEY[case.api]
    # A short source that may be cited is its own stub, and brings the provider's instructions on citing along.
    if received.stored or any("'enabled': True" in str(each.results) for each in received.newest_step):
        return
    kept = [message.raw for message in received.listed if message in received.pinned + received.newest_step]
    pinned = without_hits(case.body | {key: kept or case.body[key], "documents": []})
    report = case.measure(pinned)
    results = [item.tokens for item in report.items if item.kind == "tool_result"]
    # A stub may be scaled by the model's family, and is dearer than a result that was nothing but hits.
    size = report.tokens.before - sum(results) + len(results) * (2 * STUB + 1)
    limits = {"input_max_tokens": size, "response_max_tokens": None, "prompt_safety_tokens": 0, "context_window": None}
    assert Case(case.api, case.body, case.budget | limits).fit().report.tokens.after <= size


def without_hits(value):
    if isinstance(value, dict):
        return {key: without_hits(member) for key, member in value.items()}
    if isinstance(value, list):
        rest = [without_hits(each) for each in value if not (isinstance(each, dict) and each.get("type") in SOURCES)]
        return rest or ([{"type": "text", "text": OMITTED}] if value else [])
    return HIT.sub("", value) or OMITTED if isinstance(value, str) and value else value

"""Fits: a recount of the forwarded request is within every limit, and nothing goes or is refused without need."""

import math

from tests.promises.cases import Case, for_any_case, for_any_forwarded_case, loses_bound_thinking
from tests.support.anatomy import TURNS_KEY, hits_in, parts_of
from tests.support.changes import CAP_FIELDS
from tests.support.pinned import RESULT_STUB, pinned_size
from tests.support.recount import Recount

_SMALLEST_IMAGE = 3


def spoken(anatomy):
    """The exchange of a pinned first turn is outside the window."""
    counted = [message for message in anatomy.history if message not in anatomy.first_exchange]
    return sum(message.kind in ("user", "answer") for message in counted)


def stubs(anatomy):
    return RESULT_STUB * sum(len(message.results) for message in anatomy.newest_step)


def guessed(case):
    """Once all else is trimmed, a guess at the size of an image may pass the limit. Others are drawn at low detail."""
    recount, sent = case.recount, case.sent
    if recount.memory or recount.context > recount.billed(stubs(sent)):
        return 0
    parts = [part for message in sent.pinned for part in parts_of(message.raw.get("content"))]
    return sum(part.get("type") == "image" for part in parts) * (recount.image - _SMALLEST_IMAGE)


@for_any_forwarded_case
def test_the_recount_is_within_every_token_limit(case):
    recount, limit = case.recount, lambda key: case.budget.get(key, math.inf)
    assert recount.prompt <= case.prompt_limit + guessed(case)
    if not case.sent.stored:  # results of stored calls must be sent, wherever they stand
        assert recount.context <= max(limit("context_max_tokens"), recount.billed(stubs(case.sent)))
        assert recount.memory <= limit("memory_max_tokens")


@for_any_forwarded_case
def test_the_reported_counts_are_the_recounts(case):
    tokens, recounts = case.fitted.report.tokens, (Recount(case.received, case.budget), case.recount)
    for count, recount in zip((tokens.before, tokens.after), recounts, strict=True):
        assert recount.prompt <= count <= recount.prompt + recount.doubt
    assert tokens.after <= case.prompt_limit + guessed(case)


@for_any_forwarded_case
def test_the_shares_as_received_are_the_recounts(case):
    recount, (shares, _) = Recount(case.received, case.budget), case.fitted.report.shares()
    if not (case.received.stored or case.is_crowded):
        doubt = recount.doubt + recount.pinned_in_part + recount.later_system * case.has_long_later_system
        assert recount.context <= shares.context <= recount.context + doubt
        assert recount.memory <= shares.history <= recount.memory + doubt


@for_any_forwarded_case
def test_hits_and_turns_are_within_their_numbers(case):
    sent, chunks = case.sent, case.budget.get("context_max_chunks", math.inf)
    assert len(sent.hits) <= chunks
    assert all(len(hits_in(content)) <= chunks for message in sent.loop for content in message.results.values())
    if not (sent.stored or "pin" in case.budget):  # an exchange with a standing part is outside the window
        assert spoken(sent) <= case.budget.get("history_window_turns", math.inf)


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
    later_system = Recount(received, case.budget).later_system
    later_system *= 2 * (later_system > report.tokens.before / 4 - 10)  # beyond its quarter it is no longer pinned
    most_in_a_result = 16  # four parts of four hits
    limits = {
        "input_max_tokens": report.tokens.before + case.budget.get("response_max_tokens", 0),
        "prompt_safety_tokens": 0,
        "context_window": None,
        "context_max_tokens": shares.context + later_system,
        "memory_max_tokens": shares.history + later_system,
        "context_max_chunks": max(len(received.hits), most_in_a_result * bool(received.loop)),
        "history_window_turns": max(spoken(received), 1),  # 0 keeps none, not even tool traffic
    }
    fitted = Case(case.api, case.body, case.budget | limits).fit()
    assert fitted.report.outcome == "unchanged"
    assert fitted.request[TURNS_KEY[case.api]] == case.body[TURNS_KEY[case.api]] or loses_bound_thinking(fitted.report)


@for_any_case
def test_a_request_is_refused_only_when_its_pinned_text_does_not_fit(case):
    """With nothing pinned but what the contract names, a budget of that size is enough."""
    received = case.received
    # A short source that may be cited is its own stub, and brings the provider's instructions on citing along.
    if received.stored or any("'enabled': True" in str(each.results) for each in received.newest_step):
        return
    size = pinned_size(received, case.budget, without=received.lead_ins)
    limits = {"input_max_tokens": size, "response_max_tokens": None, "prompt_safety_tokens": 0, "context_window": None}
    assert Case(case.api, case.body, case.budget | limits).fit().report.tokens.after <= size

import pytest

from gateway import Budget, fit
from gateway.apis import APIS
from tests.apis.shapes import ASKED
from tests.support.fitting import repairs_in
from tests.support.requests import BUDGET, request, say, words

OLD, NEW, OUT = "max_tokens", "max_completion_tokens", "max_output_tokens"


def thinking(tokens):
    return {"thinking": {"type": "enabled", "budget_tokens": tokens}}


@pytest.mark.parametrize(
    ("api", "keys", "asked", "sent"),
    [
        ("chat", {}, {}, {OLD: 512}),
        ("chat", {}, {OLD: 100}, {OLD: 100}),
        ("chat", {}, {NEW: 4000}, {NEW: 512}),
        ("chat", {}, {OLD: 4000.0, "n_predict": -1}, {OLD: 512, "n_predict": 512}),
        ("chat", {}, {OLD: None, NEW: 0}, {OLD: None, NEW: 512}),
        ("chat", {}, {"model": "o3"}, {NEW: 512 + 8192}),
        ("chat", {}, {"model": "gpt-5.1", "reasoning_effort": "none"}, {NEW: 512}),
        ("chat", {"reasoning_max_tokens": None}, {"model": "o3", NEW: 90_000}, {NEW: 90_000}),
        ("chat", {"response_field": OLD}, {NEW: 100}, {OLD: 100}),
        ("chat", {"response_field": NEW}, {OLD: 4000, NEW: 300}, {NEW: 300}),
        ("chat", {"input_max_tokens": None, "response_max_tokens": 90_000}, {}, {OLD: 16384}),
        ("chat", {"context_window": 2000}, {"model": "o3"}, {NEW: 2000 - 200 - 106}),
        ("chat", {"context_window": 2000, "response_max_tokens": None}, {}, {}),
        ("responses", {}, {}, {OUT: 512}),
        ("responses", {}, {"n_predict": -1}, {OUT: 512, "n_predict": 512}),
        ("responses", {}, {"n_predict": 9000}, {OUT: 512, "n_predict": 512}),
        ("responses", {"response_max_tokens": 5}, {OUT: 100}, {OUT: 16}),
        ("responses", {"response_field": OLD}, {"reasoning": {"effort": "low"}}, {OUT: 512 + 8192}),
        ("messages", {}, {OLD: 0}, {OLD: 0}),
        ("messages", {}, {OLD: 32000, **thinking(2000)}, {OLD: 8704, **thinking(2000)}),
        ("messages", {}, {OLD: 32000, **thinking(30000)}, {OLD: 8704, **thinking(8192)}),
        ("messages", {"reasoning_max_tokens": 600}, {OLD: 9000, **thinking(2000)}, {OLD: 1112, **thinking(1024)}),
        ("messages", {"reasoning_max_tokens": 0}, {OLD: 9000, **thinking(2000)}, {OLD: 512}),
    ],
)
def test_the_cap(api, keys, asked, sent):
    fitted = fit(request(api, say("user", words(100))) | asked, Budget(**BUDGET | keys), api).request
    assert {key: fitted[key] for key in (OLD, NEW, OUT, "n_predict", "thinking") if key in fitted} == sent


@pytest.mark.parametrize(
    ("api", "keys", "asked", "repairs"),
    [
        ("chat", {}, {OLD: 4000}, {}),
        ("chat", {"response_field": OLD}, {NEW: 100}, {"cap_moved": [f"/{NEW}"]}),
        ("messages", {}, {OLD: 32000, **thinking(2000)}, {}),
        ("messages", {}, {OLD: 32000, **thinking(30000)}, {"thinking_budget_lowered": ["/thinking/budget_tokens"]}),
    ],
)
def test_what_the_cap_brings_with_it_is_a_repair_and_the_cap_is_none(api, keys, asked, repairs):
    assert repairs_in(fit(request(api, ASKED) | asked, Budget(**BUDGET | keys), api)) == repairs


def test_the_clearing_of_thinking_goes_with_the_thinking():
    edits = [{"type": "clear_thinking_20251015", "keep": "all"}, {"type": "clear_tool_uses_20250919"}]
    thinks = {"max_tokens": 9000, "thinking": {"type": "enabled", "budget_tokens": 4000}}
    body = request("messages", ASKED, context_management={"edits": edits}, **thinks)
    fitted = fit(body, Budget(response_max_tokens=100, reasoning_max_tokens=0), "messages")
    assert fitted.request == request("messages", ASKED, context_management={"edits": edits[1:]})
    assert repairs_in(fitted) == {"thinking_removed": ["/thinking", "/context_management/edits/0"]}


@pytest.mark.parametrize(
    ("asked", "sent"),
    [
        ({OLD: 64_000}, {OLD: 8704}),
        ({OLD: 100}, {OLD: 100}),
        ({OLD: None}, {OLD: None}),
        (thinking(30_000), thinking(8192)),
        ({OLD: 32_000, **thinking(30_000)}, {OLD: 8704, **thinking(8192)}),
        ({OLD: 8600, **thinking(8500)}, {OLD: 8600, **thinking(8500)}),
    ],
)
def test_a_fallback_is_held_to_the_same_ceiling(asked, sent):
    model = {"model": "claude-opus-5"}  # which thinks unasked, as the request's own does not
    fitted = fit(request("messages", ASKED, max_tokens=32_000, fallbacks=[model | asked]), Budget(**BUDGET), "messages")
    assert (fitted.request[OLD], fitted.request["fallbacks"], fitted.report.cap) == (8704, [model | sent], 8704)


def update(effort):
    return {"type": "configuration_update", "reasoning": {"effort": effort}}


@pytest.mark.parametrize(
    ("api", "fields", "cap"),
    [
        ("chat", {"enable_thinking": True}, 8704),
        ("chat", {"chat_template_kwargs": {"enable_thinking": True}}, 8704),
        ("chat", {"chat_template_kwargs": {"enable_thinking": False}}, 512),
        ("responses", {"input": [update("high"), ASKED], "reasoning": {"effort": "none"}}, 8704),
        ("responses", {"input": [update("high"), ASKED, update("none"), ASKED]}, 512),
    ],
)
def test_other_ways_to_switch_reasoning_on(api, fields, cap):
    assert fit(request(api, ASKED, **fields), Budget(**BUDGET), api).report.cap == cap


@pytest.mark.parametrize(
    ("size", "keys", "sent"),
    [
        (3000, {}, {OLD: 8192 - 200 - 3007}),
        (7500, {}, {}),  # the window bounds the reply by itself
        (9000, {}, {OLD: 64_000}),  # the list is wrong, or no cap helps
        (3000, {"context_window": 100_000}, {OLD: 64_000}),
    ],
)
def test_an_added_cap_is_within_the_listed_window(size, keys, sent):
    body = request("chat", say("user", words(size)), model="gpt-4")
    assert fit(body, Budget(response_max_tokens=64_000, **keys)).request == body | sent
    assert fit(body | {OLD: 8000}, Budget(response_max_tokens=64_000, **keys)).request[OLD] == 8000


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("key", ["n", "n_cmpl", "best_of"])
def test_every_way_to_ask_for_several_replies_is_seen(api, key):
    assert APIS[api].replies(request(api, ASKED) | {key: 8}) == 8

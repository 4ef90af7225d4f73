import gc
import weakref

import pytest

from gateway import Budget, PromptTooLong, fit
from gateway.apis import APIS
from gateway.apis.base.reader import Reader
from gateway.fitting import fit_or_refuse
from tests.apis.shapes import ASKED, QUESTION, THOUGHT, text
from tests.support.fitting import every_api, fitted, repairs_in
from tests.support.requests import (
    PROMPT_LIMIT,
    chat,
    exchanges,
    hit,
    oversized,
    request,
    say,
    step,
    words,
)


def test_pinned_text_may_fill_the_room_and_no_more():
    assert fitted(chat(say("user", words(PROMPT_LIMIT - 7)))).report.tokens.after == PROMPT_LIMIT
    with pytest.raises(PromptTooLong, match=r"length is 2288 tokens.* 2289 tokens.*question 2286.*No hits"):
        fitted(chat(say("user", words(PROMPT_LIMIT - 6))))


@every_api
def test_a_fitted_request_is_freed_without_the_collector(api, monkeypatch):
    readers, read = [], Reader.reading
    monkeypatch.setattr(Reader, "reading", lambda reader: readers.append(weakref.ref(reader)) or read(reader))
    gc.disable()
    try:
        fitted(request(api, say("user", "Go."), *step(api, "a", words(3000), hit(words(900)) * 6)), api)
        assert readers and not any(reader() for reader in readers)
        gc.collect()
        fitted(oversized(api), api)
        assert gc.collect() == 0
    finally:
        gc.enable()


BINDING = {"anthropic-beta": "thinking-binding-controls-2026-08-01"}
UNBOUND = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
THREE_HITS = hit(words(9)) * 3


def after_thinking(*asked, model="claude-opus-5-1"):
    """A request whose history ends in an answer with signed thinking."""
    return request("messages", *asked, say("assistant", [THOUGHT, text("At dawn.")]), QUESTION, model=model)


def test_a_trim_unbinds_the_thinking():
    result = fit(after_thinking(*exchanges(1), ASKED), Budget(history_window_turns=2), "messages")
    assert (result.request["thinking"], result.headers) == (UNBOUND, BINDING)
    assert repairs_in(result) == {"thinking_unbound": ["/thinking"]}


@pytest.mark.parametrize(
    ("asked", "keys"),
    [
        ([say("user", THREE_HITS + "When?")], {"context_max_chunks": 2}),
        ([ASKED, *step("messages", "a", THREE_HITS)], {"context_max_chunks": 2}),
        ([ASKED, *step("messages", "a", words(300))], {"context_max_tokens": 200}),
    ],
    ids=["hits in the question", "hits in a result", "a long result"],
)
def test_thinking_that_followed_a_trimmed_prompt_is_unbound_although_all_fits_now(asked, keys):
    # The client resends what it wrote, but the thinking was signed over what the gateway made of that.
    assert fit(request("messages", *asked), Budget(**keys), "messages").report.outcome == "trimmed"
    result = fit(body := after_thinking(*asked), Budget(**keys), "messages")
    assert (result.report.outcome, result.headers) == ("unchanged", BINDING)
    assert result.request == body | {"thinking": UNBOUND}


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        ("claude-opus-5-1", {}),
        ("claude-opus-5-1", {"context_max_chunks": 3, "context_max_tokens": 500}),
        ("claude-sonnet-4-5", {"context_max_chunks": 2}),
    ],
)
def test_thinking_is_left_alone_if_nothing_was_ever_trimmed_or_the_model_does_not_bind_it(model, keys):
    body = after_thinking(say("user", THREE_HITS + "When?"), model=model)
    result = fit(body, Budget(**keys), "messages")
    assert (result.request is body, result.headers, result.report.repairs) == (True, {}, [])


@pytest.mark.parametrize(
    ("keys", "window", "field"),
    [
        ({"response_max_tokens": 100}, 4096, "max_tokens"),
        ({"context_window": 2048}, 4096, "max_tokens"),
        ({"response_max_tokens": 100}, None, "max_completion_tokens"),
        ({"response_max_tokens": 100, "response_field": "max_completion_tokens"}, 4096, "max_completion_tokens"),
        ({}, 4096, "max_completion_tokens"),
    ],
)
def test_a_server_that_told_its_window_gets_the_cap_in_the_field_that_it_obeys(keys, window, field):
    body = {"messages": [say("user", "Why?")], "max_completion_tokens": 50}
    sent = fit_or_refuse(body, Budget(**keys), APIS["chat"], "llama3", server_window=window).request
    assert sent == {"messages": body["messages"], field: 50}

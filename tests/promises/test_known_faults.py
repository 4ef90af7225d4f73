"""The smallest request for each fault that the properties have found, and that is not mended yet."""

import json

import pytest

from tests.promises.cases import Case
from tests.support.requests import chat, hit, request, say, step, words


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="the shares are those planned, and not those counted")
@pytest.mark.parametrize("asked", [hit(words(50)), "Read \n" + hit(words(50)) + "//"], ids=["note", "merge"])
def test_the_history_is_reported_as_it_is_counted(asked):
    body = chat(say("user", asked), say("assistant", "So."), say("user", "Why?"))
    case = Case("chat", body, {"memory_max_tokens": 30})
    assert case.fitted.report.shares()[1] == case.measure(case.fitted.request).shares()[0]


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="the note is cut as if it were data")
def test_the_note_on_dropped_search_results_gives_their_number():
    records = json.dumps([{"url": "a", "score": 1, "text": "Boats wait."}] * 3)
    parts = [{"type": "text", "text": text} for text in (records, "เรือออก" * 200)]
    case = Case("chat", chat(say("user", "Go"), *step("chat", "a", "Done.", parts)), {"context_max_tokens": 0})
    assert case.fitted.request["messages"][-1]["content"][0]["text"] == '["(3 more results omitted)"]'


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="the mark moves to a note that is then left out")
def test_a_cache_mark_that_is_reported_as_moved_arrives():
    def found(text):
        return {"type": "search_result", "source": "a", "title": "b", "content": [{"type": "text", "text": text}]}

    results = [found(words(200)) | {"cache_control": {"type": "ephemeral"}}, found("The ferry leaves at dawn.")]
    body = request("messages", say("user", "When does the ferry leave?"), *step("messages", "a", results))
    fitted = Case("messages", body, {"context_max_tokens": 0, "context_selection": "relevance"}).fitted
    is_reported = "cache_mark_moved" in [repair.name for repair in fitted.report.repairs]
    assert is_reported == ("cache_control" in json.dumps(fitted.request))

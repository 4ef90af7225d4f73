"""What a trim does to the shapes that only one provider has."""

import pytest

from gateway import Budget, fit
from tests.support.requests import BUDGET, request, say, step, words

ASKED, QUESTION = say("user", "When?"), say("user", "And?")
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "ferry"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"encrypted_content": "QUJD" * 2000}]}
ANSWER = say("assistant", "At dawn.")


def sent(api, *messages, fields=None, **keys):
    budget = Budget(**BUDGET | keys)
    fitted = fit(request(api, *messages, **fields or {}), budget, api)
    again = fit(fitted.request, budget, api)
    assert (again.request, again.report.tokens.before) == (fitted.request, fitted.report.tokens.after)
    return fitted.request.get("messages") or fitted.request["input"]


def text(content):
    return {"type": "text", "text": content}


def cited(content):
    return text(content) | {"citations": [{"type": "search_result_location", "search_result_index": 0}]}


def source(content, enabled=True):
    block = {"type": "search_result", "source": "a", "title": "b", "content": [text(content)]}
    return block | {"citations": {"enabled": enabled}}


def reasoning(name):
    return {"type": "reasoning", "id": f"rs_{name}", "summary": [], "encrypted_content": "gAAA" * 2000}


@pytest.mark.parametrize(("size", "answer"), [(9, cited("At dawn.")), (900, text("At dawn."))])
def test_a_citation_goes_with_its_source(size, answer):
    old = [say("user", [source(words(size)), text("When?")]), say("assistant", [cited("At dawn.")])]
    assert sent("messages", *old, QUESTION)[1]["content"] == [answer]
    assert sent("messages", ASKED, ANSWER, *old, QUESTION, history_window_turns=2)[1]["content"] == [answer]


def test_a_citation_goes_with_the_end_of_its_source():
    call, result = step("messages", "b", "ok")
    call["content"].insert(0, cited("At dawn."))
    loop = [*step("messages", "a", [source(words(900))]), call, result]
    assert sent("messages", ASKED, *loop, context_max_tokens=500)[3]["content"][0] == text("At dawn.")


def test_a_citation_goes_with_the_web_search_of_an_earlier_exchange():
    old = [ASKED, say("assistant", [SEARCH, FOUND, cited("At dawn.")]), ASKED, say("assistant", [cited("At six.")])]
    assert sent("messages", *old, QUESTION) == [ASKED, say("assistant", [text("At six.")]), QUESTION]


def test_a_web_search_does_not_erase_the_conversation():
    answer = say("assistant", [THOUGHT, SEARCH, FOUND, THOUGHT, cited("At dawn.")])
    assert sent("messages", ASKED, answer, QUESTION) == [ASKED, say("assistant", [text("At dawn.")]), QUESTION]


def test_a_server_tools_result_never_leaves_its_call_behind():
    old = [ASKED, say("assistant", [text("Looking."), SEARCH]), say("assistant", [FOUND, text("At dawn.")])]
    assert sent("messages", *old, QUESTION) == [QUESTION]


def test_no_note_stands_beside_tool_references():
    tools = [{"name": name, "description": words(500), "input_schema": {}, "defer_loading": True} for name in "abcd"]
    references = [{"type": "tool_reference", "tool_name": name} for name in "abcd"]
    *_, result = sent("messages", ASKED, *step("messages", "a", references), fields={"tools": tools})
    assert result["content"][0]["content"] == references[:2]


def test_no_note_stands_beside_search_results():
    found = [source(words(3000), enabled=False), source("When the zeppelin leaves.", enabled=False)]
    loop = step("messages", "a", found)
    *_, result = sent("messages", say("user", "Zeppelin?"), *loop, context_selection="relevance", context_max_chunks=1)
    assert result["content"][0]["content"] == found[1:]


def test_the_clearing_of_thinking_goes_with_the_thinking():
    edits = [{"type": "clear_thinking_20251015", "keep": "all"}, {"type": "clear_tool_uses_20250919"}]
    thinks = {"max_tokens": 9000, "thinking": {"type": "enabled", "budget_tokens": 4000}}
    body = request("messages", ASKED, context_management={"edits": edits}, **thinks)
    fitted = fit(body, Budget(response_max_tokens=100, reasoning_max_tokens=0), "messages")
    assert fitted.request == request("messages", ASKED, context_management={"edits": edits[1:]})


@pytest.mark.parametrize(
    ("workings", "kept"),
    [
        ([reasoning(1), {"type": "web_search_call", "id": "ws_1"}, reasoning(2)], [ASKED, ANSWER]),
        ([{"type": "file_search_call", "results": [{"text": words(900)}]}], [ASKED, ANSWER | {"id": "msg_2"}]),
        ([reasoning(1), {"type": "web_search_call", "id": "ws_1"}], []),
    ],
)
def test_the_providers_own_calls_go_before_the_answer_unless_it_needs_their_reasoning(workings, kept):
    assert sent("responses", ASKED, *workings, ANSWER | {"id": "msg_2"}, QUESTION) == [*kept, QUESTION]


def test_finished_reasoning_can_go_where_developer_text_follows_the_answer():
    rest = [say("developer", "The folder changed."), QUESTION]
    assert sent("responses", ASKED, reasoning(1), ANSWER | {"id": "msg_1"}, *rest) == [ASKED, ANSWER, *rest]

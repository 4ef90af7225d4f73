import pytest

from tests.apis.shapes import ANSWER, ASKED, FOUND, QUESTION, SEARCH, cited, sent, source, text
from tests.support.requests import say, step, words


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

from tests.apis.shapes import ASKED, FOUND, QUESTION, SEARCH, THOUGHT, cited, sent, text
from tests.support.requests import say


def test_a_web_search_does_not_erase_the_conversation():
    answer = say("assistant", [THOUGHT, SEARCH, FOUND, THOUGHT, cited("At dawn.")])
    assert sent("messages", ASKED, answer, QUESTION) == [ASKED, say("assistant", [text("At dawn.")]), QUESTION]


def test_a_server_tools_result_never_leaves_its_call_behind():
    old = [ASKED, say("assistant", [text("Looking."), SEARCH]), say("assistant", [FOUND, text("At dawn.")])]
    assert sent("messages", *old, QUESTION) == [QUESTION]

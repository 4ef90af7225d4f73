from tests.apis.shapes import ANSWER, ASKED, QUESTION, reasoning, repaired, sent
from tests.support.requests import say


def test_finished_reasoning_can_go_where_developer_text_follows_the_answer():
    rest = [say("developer", "The folder changed."), QUESTION]
    assert sent("responses", ASKED, reasoning(1), ANSWER | {"id": "msg_1"}, *rest) == [ASKED, ANSWER, *rest]


def test_an_answer_that_loses_its_id_is_reported():
    old = [ASKED, reasoning(1), ANSWER | {"id": "msg_1"}]
    assert repaired("responses", *old, QUESTION) == {"answer_id_removed": ["/input/2/id"]}
    assert repaired("responses", ASKED, reasoning(1), ANSWER, QUESTION) == {}

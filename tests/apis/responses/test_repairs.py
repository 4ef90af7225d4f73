from tests.apis.shapes import ANSWER, ASKED, QUESTION, reasoning, sent
from tests.support.requests import say


def test_finished_reasoning_can_go_where_developer_text_follows_the_answer():
    rest = [say("developer", "The folder changed."), QUESTION]
    assert sent("responses", ASKED, reasoning(1), ANSWER | {"id": "msg_1"}, *rest) == [ASKED, ANSWER, *rest]

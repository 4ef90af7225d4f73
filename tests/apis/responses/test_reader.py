import pytest

from tests.apis.shapes import ANSWER, ASKED, QUESTION, reasoning, sent
from tests.support.requests import words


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

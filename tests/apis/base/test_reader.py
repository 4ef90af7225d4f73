from tests.support.fitting import fitted
from tests.support.requests import chat, exchanges, say


def test_a_role_in_another_letter_case_is_read_the_same():
    messages = [message | {"role": message["role"].title()} for message in [*exchanges(9), say("user", "Go on.")]]
    assert fitted(chat(*messages)).request["messages"] == messages[-7:]

from tests.support.fitting import fitted
from tests.support.requests import chat, exchanges, request, say


def test_only_the_newest_screenshot_is_pinned():
    def look(key):
        shot = {"type": "computer_screenshot", "image_url": "https://example.com/screen.png"}
        return [
            {"type": "computer_call", "call_id": key},
            {"type": "computer_call_output", "call_id": key, "output": shot},
        ]

    body = request("responses", say("user", "Book it."), *look("a"), *look("b"))
    assert fitted(body, "responses").request["input"] == [say("user", "Book it."), *look("b")]


def test_the_first_turn_can_be_pinned():
    history = exchanges(9)
    sent = fitted(chat(*history, say("user", "Go on.")), keep_first_turn=True).request["messages"]
    assert sent[:-1] == [history[0], *history[-6:]]

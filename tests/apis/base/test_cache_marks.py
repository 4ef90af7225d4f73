import pytest

from gateway import Budget, fit
from tests.support.fitting import repairs_in
from tests.support.requests import request, say, step, words

MARK = {"cache_control": {"type": "ephemeral"}}
QUESTION = {"type": "text", "text": "Why?"}


def document(number):
    return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": f"Passage {number}."}}


def sent_blocks(blocks, chunks):
    body = request("messages", say("user", [*blocks, QUESTION]))
    return fit(body, Budget(context_max_chunks=chunks), "messages").request["messages"][0]["content"]


@pytest.mark.parametrize(
    ("marked", "chunks", "expected"),
    [({3}, 2, {1}), ({2, 3}, 2, {1}), ({0, 3}, 2, {0, 1}), ({1, 3}, 2, {1}), ({3}, 0, set()), (set(), 2, set())],
)
def test_the_mark_of_a_dropped_document_moves_to_the_last_that_stays(marked, chunks, expected):
    def documents(count, marks):
        return [document(number) | (MARK if number in marks else {}) for number in range(count)]

    assert sent_blocks(documents(4, marked), chunks) == [*documents(chunks, expected), QUESTION]


def test_a_moved_mark_is_reported_at_its_new_place():
    body = request("messages", say("user", [document(0), document(1) | MARK, QUESTION]))
    fitted = fit(body, Budget(context_max_chunks=1), "messages")
    assert repairs_in(fitted) == {"cache_mark_moved": ["/messages/0/content/0/cache_control"]}


def test_a_mark_never_moves_before_another():
    note = {"type": "text", "text": "Older sources follow.", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    assert sent_blocks([document(0), note, document(1) | MARK], 1) == [document(0), note, QUESTION]


def test_the_note_in_an_images_place_keeps_its_mark():
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/map.png"}} | MARK
    body = request(
        "messages", say("user", "Look."), *step("messages", "a", [image, {"type": "text", "text": words(5)}])
    )
    sent = fit(body, Budget(context_max_tokens=200), "messages").request
    assert sent["messages"][-1]["content"][0]["content"][0] == {"type": "text", "text": "(omitted)"} | MARK

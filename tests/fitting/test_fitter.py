import gc
import weakref

import pytest

from gateway import PromptTooLong
from gateway.apis.base.reader import Reader
from tests.support.fitting import every_api, fitted
from tests.support.requests import (
    PROMPT_LIMIT,
    chat,
    hit,
    oversized,
    request,
    say,
    step,
    words,
)


def test_pinned_text_may_fill_the_room_and_no_more():
    assert fitted(chat(say("user", words(PROMPT_LIMIT - 7)))).report.tokens.after == PROMPT_LIMIT
    with pytest.raises(PromptTooLong, match=r"length is 2288 tokens.* 2289 tokens.*question 2286.*No hits"):
        fitted(chat(say("user", words(PROMPT_LIMIT - 6))))


@every_api
def test_a_fitted_request_is_freed_without_the_collector(api, monkeypatch):
    readers, read = [], Reader.reading
    monkeypatch.setattr(Reader, "reading", lambda reader: readers.append(weakref.ref(reader)) or read(reader))
    gc.disable()
    try:
        fitted(request(api, say("user", "Go."), *step(api, "a", words(3000), hit(words(900)) * 6)), api)
        assert readers and not any(reader() for reader in readers)
        gc.collect()
        fitted(oversized(api), api)
        assert gc.collect() == 0
    finally:
        gc.enable()

"""The smallest request for each fault that is not mended yet. They are rare, so only some seeds draw one."""

import pytest

from tests.promises.cases import Case
from tests.support.requests import chat, say, step, words


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="it was pinned when the trim was due, and so it stays")
def test_a_message_that_led_in_to_an_old_task_goes_once_it_is_past_the_window():
    steps = [*step("chat", "a", words(900)), *step("chat", "b", words(900))]
    body = chat(say("user", "Hello"), say("user", "Task"), *steps, say("assistant", "Done."), say("user", "Why?"))
    budget = {"prompt_safety_tokens": 0, "input_max_tokens": 1500, "history_step": 0.35, "history_window_turns": 2}
    assert say("user", "Hello") not in Case("chat", body, budget).fitted.request["messages"]

"""Reasoning that a provider demands back."""

import pytest

from tests.support.requests import say, step, words
from tests.support.scenes import seen

ASKED, QUESTION = say("user", "When?"), say("user", "And?")
TOOLS = [{"type": "function", "function": {"name": "read"}}]


def answer(size):
    return say("assistant", "At dawn.") | {"reasoning_content": words(size)}


@pytest.mark.parametrize("keep_instructions", [True, False])
def test_with_tools_a_deepseek_answer_stays_with_its_reasoning_or_goes(keep_instructions):
    history = [ASKED, answer(900), say("user", "Where?"), answer(100)]
    fields = {"model": "deepseek-reasoner", "tools": TOOLS}
    sent = seen("chat", *history, QUESTION, fields=fields, memory_max_tokens=400, keep_instructions=keep_instructions)
    assert sent == [*history[2:], QUESTION]


def test_so_does_the_answer_of_a_pinned_first_turn():
    history, fields = [ASKED, answer(200), ASKED, answer(900)], {"model": "deepseek-reasoner", "tools": TOOLS}
    sent = seen("chat", *history, QUESTION, fields=fields, memory_max_tokens=0, keep_first_turn=True)
    assert sent == [*history[:2], QUESTION]


@pytest.mark.parametrize("fields", [{"model": "deepseek-reasoner"}, {"model": "qwen3-8b", "tools": TOOLS}])
def test_elsewhere_an_answer_outlives_its_reasoning(fields):
    sent = seen("chat", ASKED, answer(900), QUESTION, fields=fields, memory_max_tokens=400)
    assert sent == [ASKED, say("assistant", "At dawn."), QUESTION]


def test_a_call_that_stays_keeps_its_reasoning():
    steps = [message for n in range(30) for message in step("chat", n, f"box_{n:04}\n{words(100)}")]
    for calling in steps[::2]:
        calling["reasoning_content"] = words(50)
    fields = {"model": "deepseek-reasoner", "tools": TOOLS}
    sent = seen("chat", ASKED, *steps[:30], answer(9), QUESTION, *steps[30:], fields=fields, input_max_tokens=2000)
    assert {message.get("reasoning_content") for message in sent if "tool_calls" in message} == {words(50)}

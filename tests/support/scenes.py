"""Builds conversations in any API's shape, and shows what the model gets to see of one."""

import json

import pytest

from gateway import Budget, fit
from tests.support.fitting import messages_of
from tests.support.requests import request, say, step, words

PLACEHOLDER = "(result omitted)"
ONE_ROOM = {"input_max_tokens": 3000, "history_step": 0}
TWO_ROOMS = {"context_max_tokens": 2000, "memory_max_tokens": 1000, "input_max_tokens": 3000}
either_rooms = pytest.mark.parametrize("rooms", [ONE_ROOM, TWO_ROOMS], ids=["one room", "two rooms"])


def budget(**keys):
    """With nothing in reserve, so that `input_max_tokens` is the prompt's limit."""
    return Budget(**{"tokenizer": "o200k_base", "prompt_safety_tokens": 0} | keys)


def count(api, *messages, fields=None):
    return fit(request(api, *messages, **fields or {}), budget(), api).report.tokens.before


def seen(api, *messages, fields=None, **keys):
    """The messages that are left of a request which needs a trim, and which a second one leaves alone."""
    once = fit(request(api, *messages, **fields or {}), budget(**keys), api)
    again = fit(once.request, budget(**keys), api)
    assert once.report.outcome == "trimmed"
    assert again.request == once.request
    assert again.report.tokens.before <= (once.report.tokens.limit or again.report.tokens.before)
    return messages_of(once.request)


def holds(messages, text):
    return json.dumps(text)[1:-1] in json.dumps(messages)


def results_in(messages):
    """By the name that `step` or `call` was given."""
    blocks = [block for message in messages if isinstance(message.get("content"), list) for block in message["content"]]
    return {
        key.split("_")[1]: each.get("output", each.get("content"))
        for each in (*messages, *blocks)
        if (key := each.get("tool_call_id") or each.get("tool_use_id") or ("output" in each and each["call_id"]))
    }


def part(api, text):
    return {"type": "input_text" if api == "responses" else "text", "text": text}


def call(api, name, result, tool="read", /, **arguments):
    """One step, with a tool and arguments of its own."""
    calling, answer = step(api, name, result)
    if api == "messages":
        calling["content"][0] |= {"name": tool, "input": arguments}
    else:
        function = calling if api == "responses" else calling["tool_calls"][0]["function"]
        function |= {"name": tool, "arguments": json.dumps(arguments)}
    return [calling, answer]


def loop(api, length, size=300, name="s"):
    return [message for n in range(length) for message in step(api, f"{name}{n}", words(size))]


def busy_loop(api, length, size=300, name="w"):
    """Its calls alone fill a room, so whole steps have to go."""
    return [message for n in range(length) for message in call(api, f"{name}{n}", "Saved.", "save", text=words(size))]


def interrupted(api, name, text, result="Stopped."):
    """A step after which the user speaks before the model does."""
    calling, answer = step(api, name, result)
    if api == "messages":
        return [calling, say("user", [*answer["content"], part(api, text)])]
    return [calling, answer, say("user", text)]


def talk(length, asked=10, answered=200):
    """Exchanges in which no two messages are alike."""
    return [
        message
        for n in range(length)
        for message in (say("user", f"Ask {n}: {words(asked)}"), say("assistant", f"Reply {n}: {words(answered)} end."))
    ]

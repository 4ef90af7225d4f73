"""Whatever stands where a value should, a request is fitted or is refused with a reason."""

import contextlib
import copy

import pytest

from gateway import BadRequest, Budget, PromptTooLong, fit
from gateway.apis import APIS
from tests.support.native import Habits, as_gemini, as_ollama
from tests.support.requests import chat, hit, say, step, words

ODD = (None, 7, "", words(90), [], [[]], [None, "a"], {}, {"text": 7}, {"parts": {"response": words(90)}})
IMAGE = {"type": "image_url"}
BODY = chat(
    say("system", "Be brief."),
    say("user", [{"type": "text", "text": words(60)}, IMAGE]),
    say("assistant", words(60)) | {"reasoning_content": words(60)},
    say("user", hit(words(60)) + "Why?"),
    *step("chat", "a", words(60)),
    *step("chat", "b", words(200), '{"a": 1, "b": 2}'),
    max_tokens=900,
)
BUDGETS = [Budget(response_max_tokens=9, context_max_tokens=room, memory_max_tokens=room) for room in (0, 150)] * 5


def places(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, member in members:
        yield (*path, key)
        yield from places(member, (*path, key))


@pytest.mark.parametrize(("api", "write"), [("gemini", as_gemini), ("ollama", as_ollama)])
@pytest.mark.parametrize("habits", [Habits(), Habits(False, True, True, "named", True)], ids=["usual", "rare"])
def test_any_value_in_any_place(api, write, habits):
    body, fitted = write(BODY, habits), 0
    for *above, key in places(body):
        for value, budget in zip(ODD, BUDGETS, strict=False):
            holder = odd = copy.deepcopy(body)
            for each in above:
                holder = holder[each]
            holder[key] = value
            with contextlib.suppress(BadRequest, PromptTooLong):
                result = fit(odd, budget, api, "gemini-3-pro")
                again = fit(result.request, Budget(), api, "gemini-3-pro")
                assert again.report.tokens.before <= result.report.tokens.after, (above, key, value)
                fitted += APIS[api].replies(odd)
    assert fitted > 250

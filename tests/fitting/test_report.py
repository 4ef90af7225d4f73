import pytest

from gateway import PromptTooLong
from tests.support.fitting import fitted
from tests.support.requests import chat, say, words


def test_a_refusal_names_the_preset_that_would_help():
    body = chat(say("system", f"Use this.\n<context>\n{words(3000)}\n</context>\n"), say("user", "Why?"))
    with pytest.raises(PromptTooLong, match=r"layouts: \[dify\]"):
        fitted(body)
    assert fitted(body, layouts=["dify"]).report.outcome == "trimmed"

import pytest

from gateway.config.layers import Budgets
from gateway.config.models import Config
from gateway.fitting.trial import try_budget
from tests.support.requests import say, step

HELLO = [say("user", "Hello")]
CLAUDE = {"model": "claude-sonnet-4-5", "max_tokens": 100, "messages": HELLO}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}


@pytest.mark.parametrize(
    ("body", "api", "is_guess"),
    [
        (CLAUDE | {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "messages", False),
        (CLAUDE | {"messages": [*HELLO, say("assistant", [SEARCH]), *HELLO]}, "messages", False),
        (CLAUDE | {"system": "Be brief."}, "messages", False),
        (CLAUDE, "messages", True),
        (CLAUDE | {"model": "anthropic/claude-sonnet-4.5"}, "chat", True),
        (CLAUDE | {"messages": [say("system", "Be brief."), *HELLO]}, "chat", True),
        (CLAUDE | {"tools": [{"type": "function", "function": {"name": "read"}}]}, "chat", True),
        (CLAUDE | {"messages": [*HELLO, *step("chat", 0, "Done")]}, "chat", False),
        ({"model": "gpt-4o", "messages": HELLO}, "chat", False),
        ({"model": "gpt-4o", "input": "Hello"}, "responses", False),
        ({"model": "llama3", "messages": HELLO}, "chat", True),
        ({"model": "llama3", "messages": HELLO, "options": {}}, "ollama", False),
        ({"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}, "gemini", False),
    ],
)
def test_the_blocks_and_the_models_name_tell_the_api(body, api, is_guess):
    trial = try_budget(body, Budgets(Config(), "default"), None)
    assert (trial.api.name, trial.api_is_guess) == (api, is_guess)

"""The shapes that only one provider has, and what a trim makes of them."""

from gateway import Budget, fit
from tests.support.fitting import repairs_in
from tests.support.requests import BUDGET, request, say

ASKED, QUESTION = say("user", "When?"), say("user", "And?")
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "ferry"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"encrypted_content": "QUJD" * 2000}]}
ANSWER = say("assistant", "At dawn.")


def sent(api, *messages, fields=None, **keys):
    budget = Budget(**BUDGET | keys)
    fitted = fit(request(api, *messages, **fields or {}), budget, api)
    again = fit(fitted.request, budget, api)
    assert (again.request, again.report.tokens.before) == (fitted.request, fitted.report.tokens.after)
    return fitted.request.get("messages") or fitted.request["input"]


def repaired(api, *messages, fields=None, **keys):
    return repairs_in(fit(request(api, *messages, **fields or {}), Budget(**BUDGET | keys), api))


def text(content):
    return {"type": "text", "text": content}


def cited(content):
    return text(content) | {"citations": [{"type": "search_result_location", "search_result_index": 0}]}


def source(content, enabled=True):
    block = {"type": "search_result", "source": "a", "title": "b", "content": [text(content)]}
    return block | {"citations": {"enabled": enabled}}


def reasoning(name):
    return {"type": "reasoning", "id": f"rs_{name}", "summary": [], "encrypted_content": "gAAA" * 2000}

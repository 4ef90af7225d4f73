import pytest

import gateway
from tests.apis.prices import FUNCTION, PORT, PROSE, QUESTION, cost, count, say, tokens


@pytest.mark.parametrize(
    ("fields", "least"),
    [
        ({"tools": [FUNCTION]}, 510),
        ({"tools": [FUNCTION], "tool_choice": {"type": "any"}}, 620),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, 2200),
        ({"output_config": {"format": {"type": "json_schema", "schema": PORT}}}, 140),
        ({"thinking": {"type": "adaptive"}}, 30),
        ({"messages": [say("user", {"type": "search_result", "content": [], "citations": {"enabled": True}})]}, 550),
    ],
)
def test_claudes_preambles_are_allowed_for_unless_a_tokenizer_is_named(fields, least):
    assert least <= cost("messages", **fields) < least + 100
    assert tokens("messages", budget=gateway.Budget(tokenizer="o200k_base"), **fields).before < 100


def test_a_deferred_tool_is_free_until_it_is_named():
    tools = [FUNCTION, {"name": "fares", "description": PROSE, "defer_loading": True}]
    found = {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "tool_reference", "tool_name": "fares"}]}
    assert cost("messages", tools=tools) == cost("messages", tools=[FUNCTION])
    assert cost("messages", say("user", found), tools=tools) > cost("messages", tools=tools) + count(PROSE)


def test_a_result_whose_call_is_in_a_stored_thread_stays():
    answered = say("user", {"type": "tool_result", "tool_use_id": "stored", "content": "Nine."})
    body = {"messages": [answered, {"role": "assistant", "content": "At nine."}, QUESTION]}
    body |= {"model": "claude-opus-5", "thread": {"type": "continue", "previous_message_id": "msg_1"}}
    assert gateway.fit(body, gateway.Budget(memory_max_tokens=0), "messages").request["messages"][0] == answered


def test_a_toolset_stands_for_its_members_wherever_it_is_defined():
    browser = {"type": "browser_toolset_20260801"}
    assert 6600 < cost("messages", model="claude-opus-5", tools=[browser]) < 6900
    assert 4500 < cost("messages", model="claude-opus-5", tools=[{"type": "computer_toolset_20260801"}]) < 4800
    assert cost("messages", tools=[browser | {"configs": {"file_upload": {"enabled": True}}}]) > 7100
    addition = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": browser}}
    assert cost("messages", say("system", addition)) > 6400


def test_a_fallbacks_schema_is_counted():
    fallback = {"model": "claude-opus-5", "output_config": {"format": {"schema": {"description": PROSE}}}}
    assert cost("messages", fallbacks=[fallback]) > count(PROSE)

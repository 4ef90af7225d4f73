import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.apis.prices import MODELS, PNG, PROSE, QUESTION, calling, cost, count, say, tokens


@pytest.mark.parametrize(("model", "priming"), [("gpt-4o", 3), ("o3", 2), ("gpt-5", 2)])
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_message_costs_its_text_and_its_framing(api, model, priming):
    counted = tokens(api, model=model)
    assert (counted.before, counted.exact) == (priming + 4 + count(QUESTION["content"]), True)


TEXT_IN_TURNS = [
    ("chat", {"role": "assistant", "refusal": PROSE}),
    ("chat", {"role": "assistant", "content": "Nine.", "reasoning_content": PROSE}),
    ("chat", calling("{}") | {"function_call": {"name": "f", "arguments": PROSE}}),
    ("chat", {"role": "assistant", "tool_calls": [{"type": "custom", "custom": {"name": "f", "input": PROSE}}]}),
    ("chat", {"role": "narrator", "content": PROSE}),
    ("chat", say("user", {"type": "file", "file": {"filename": PROSE}})),
    ("chat", say("user", {"type": "hologram", "id": {"of": PROSE}})),
    ("responses", say("assistant", {"type": "refusal", "refusal": PROSE})),
    ("responses", {"type": "reasoning", "summary": [{"type": "summary_text", "text": PROSE}]}),
    ("responses", {"type": "custom_tool_call", "call_id": "c", "name": "f", "input": PROSE}),
    ("responses", {"type": "shell_call_output", "call_id": "c", "output": [{"stdout": "", "stderr": PROSE}]}),
    ("responses", {"type": "shell_call_output", "call_id": "c", "output": PROSE}),
    ("responses", {"type": "apply_patch_call", "call_id": "c", "operation": {"type": "update_file", "diff": PROSE}}),
    ("responses", {"type": "file_search_call", "results": [{"text": PROSE}]}),
    ("responses", {"type": "image_generation_call", "result": PNG, "revised_prompt": PROSE}),
    ("responses", {"type": "program_output", "result": PROSE}),
    ("responses", {"type": "mcp_call", "name": "f", "arguments": PROSE, "output": "Nine."}),
    ("responses", {"type": "additional_tools", "tools": [{"type": "function", "name": "f", "description": PROSE}]}),
    ("responses", {"type": "configuration_update", "tools": {"add": [{"definition": {"description": PROSE}}]}}),
    ("messages", say("assistant", {"type": "thinking", "thinking": PROSE, "signature": "s"})),
    ("messages", say("assistant", {"type": "server_tool_use", "name": "f", "input": {"code": PROSE}})),
    ("messages", say("assistant", {"type": "code_execution_tool_result", "content": {"stdout": PROSE}})),
    ("messages", say("assistant", {"type": "compaction", "content": PROSE})),
    ("messages", say("user", {"type": "document", "context": PROSE, "source": {"type": "url", "url": "https://a.b"}})),
    ("messages", say("system", {"type": "tool_addition", "tool": {"definition": {"description": PROSE}}})),
]
TEXT_IN_FIELDS = [
    ("chat", {"tools": [{"type": "custom", "custom": {"name": "f", "format": {"grammar": {"definition": PROSE}}}}]}),
    ("chat", {"documents": [{"text": PROSE}]}),
    ("responses", {"instructions": PROSE}),
    ("responses", {"prompt": {"id": "p", "variables": {"topic": PROSE}}}),
    ("responses", {"tools": [{"type": "namespace", "tools": [{"type": "function", "description": PROSE}]}]}),
    ("responses", {"tools": [{"type": "function", "name": "f", "output_schema": {"description": PROSE}}]}),
    ("responses", {"text": {"format": {"type": "json_schema", "name": "f", "description": PROSE}}}),
    ("messages", {"system": [{"type": "text", "text": PROSE}]}),
    ("messages", {"tools": [{"name": "f", "input_examples": [{"port": PROSE}]}]}),
    ("messages", {"context_management": {"edits": [{"type": "compact_20260112", "instructions": PROSE}]}}),
]


@pytest.mark.parametrize(("api", "turn"), TEXT_IN_TURNS)
def test_text_anywhere_in_a_turn_is_counted(api, turn):
    assert cost(api, turn) >= count(PROSE.strip())


@pytest.mark.parametrize(("api", "fields"), TEXT_IN_FIELDS)
def test_text_beside_the_turns_is_counted(api, fields):
    assert cost(api, **fields) >= count(PROSE.strip())


NAMES = st.sampled_from(
    "type role content text name tools function arguments tool_calls source data output call_id tool_use_id"  # noqa: SIM905
    " user assistant tool image image_url document tool_result tool_use tool_reference thinking reasoning namespace"
    " function_call function_call_output shell_call_output additional_tools json_schema format defer_loading".split()
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | NAMES,
    lambda values: st.lists(values, max_size=3) | st.dictionaries(NAMES, values, max_size=5),
)
SHAPES = st.builds(lambda kind, fields: fields | {"type": kind}, NAMES, st.dictionaries(NAMES, VALUES, max_size=5))
TURNS = SHAPES | st.builds(say, NAMES, SHAPES, VALUES)
FIELDS = st.sampled_from(["tools", "tool_choice", "response_format", "text", "system", "thinking", "output_config"])


@given(
    st.sampled_from(list(MODELS)),
    st.sampled_from(list(MODELS.values())),
    st.lists(TURNS, max_size=3),
    st.dictionaries(FIELDS, VALUES | st.lists(SHAPES, max_size=2), max_size=3),
)
def test_no_shape_stops_the_count(api, model, turns, fields):
    assert tokens(api, turns, model=model, **fields).before > 0

import base64
import json
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gateway
from gateway import wire
from gateway.tokens.counter import counter_for
from gateway.tokens.schemas import format_block, tool_block

count = counter_for("o200k_base", 0).count

QUESTION = {"role": "user", "content": "When does the ferry leave?"}
PORT = {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]}
FUNCTION = {"name": "sailings", "description": "Lists departures.", "parameters": PORT}
MODELS = {"chat": "gpt-4o", "responses": "gpt-5", "messages": "claude-sonnet-4-5"}
PROSE = "The ferry leaves the north pier at nine. " * 100
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 64, 64) + bytes(300_000)).decode()
PNG_URL = f"data:image/png;base64,{PNG}"
BLOB = base64.b64encode(bytes(range(256)) * 1200).decode()


def tokens(api, turns=(), budget=None, **fields):
    body = {"model": MODELS[api], "input" if api == "responses" else "messages": [QUESTION, *turns], **fields}
    return gateway.fit(body, budget or gateway.Budget(), api).report.tokens


def cost(api, *turns, **fields):
    """What the turns and fields add to a plain question."""
    return tokens(api, turns, **fields).before - tokens(api, model=fields.get("model", MODELS[api])).before


def say(role, *parts):
    return {"role": role, "content": list(parts)}


def calling(*arguments):
    functions = [{"name": "sailings", "arguments": text} for text in arguments]
    return {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": f} for f in functions]}


def result(content):
    return {"role": "tool", "tool_call_id": "c", "content": content}


@pytest.mark.parametrize(("model", "priming"), [("gpt-4o", 3), ("o3", 2), ("gpt-5", 2)])
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_message_costs_its_text_and_its_framing(api, model, priming):
    counted = tokens(api, model=model)
    assert (counted.before, counted.exact) == (priming + 4 + count(QUESTION["content"]), True)


def test_a_name_follows_the_role_after_a_colon():
    assert cost("chat", QUESTION | {"name": "harbourmaster"}) == cost("chat", QUESTION) + count(":harbourmaster")


def test_tools_join_the_system_message():
    system = {"role": "system", "content": "Be brief."}
    counted = tokens("chat", messages=[system], tools=[{"type": "function", "function": FUNCTION}])
    assert (counted.before, counted.exact) == (3 + 4 + count(f"Be brief.\n\n{tool_block([FUNCTION])}") - 1, True)
    assert tokens("chat", messages=[system], functions=[FUNCTION]) == counted


def test_a_schemas_name_addresses_the_reply_and_every_answer():
    schema = {"name": "FerryTimetable", "schema": PORT}
    fields = {"response_format": {"type": "json_schema", "json_schema": schema}}
    address, answer = 2 + count("FerryTimetable"), {"role": "assistant", "content": "{}"}
    assert cost("chat", **fields) == 4 + count(format_block(schema)) + address
    assert cost("chat", answer, **fields) == cost("chat", **fields) + cost("chat", answer) + address


def test_arguments_are_billed_without_their_spaces():
    assert cost("chat", calling('{ "port" :  "Oban" }')) == cost("chat", calling('{"port":"Oban"}'))


def test_parallel_calls_and_their_results_are_billed_as_two_lists():
    uses = json.dumps({"tool_uses": [{"recipient_name": "functions.sailings", "parameters": {}}] * 2}).replace(" ", "")
    expected = 4 + 16 + count(uses) + count(json.dumps([{"at": 9}, "九点"]))
    assert cost("chat", calling("{}", "{}"), result('{"at":9}'), result("九点")) == expected


@pytest.mark.parametrize(("model", "saving"), [("gpt-4o", 3), ("gpt-5", 3), ("gpt-5.4", 0)])
def test_a_call_may_cost_less_without_its_item_id(model, saving):
    call = {"type": "function_call", "call_id": "c", "name": "sailings", "arguments": "{}"}
    assert cost("responses", call | {"id": "fc_1"}, model=model) - cost("responses", call, model=model) == saving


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


PDF_SOURCE = {"type": "base64", "media_type": "application/pdf", "data": BLOB}


@pytest.mark.parametrize(
    ("api", "turn"),
    [
        ("chat", say("user", {"type": "image_url", "image_url": {"url": PNG_URL}})),
        ("chat", say("user", {"type": "image_url", "image_url": "https://example.com/pier.png"})),
        ("chat", say("user", {"type": "input_audio", "input_audio": {"data": BLOB, "format": "mp3"}})),
        ("chat", say("user", {"type": "file", "file": {"file_data": BLOB}})),
        ("chat", result([{"type": "resource", "resource": {"mimeType": "application/zip", "blob": BLOB}}])),
        ("responses", say("user", {"type": "input_image", "image_url": PNG_URL})),
        ("responses", say("user", {"type": "input_audio", "audio_url": f"data:audio/wav;base64,{BLOB}"})),
        ("responses", {"type": "computer_call_output", "output": {"type": "computer_screenshot", "file_id": "f"}}),
        ("responses", {"type": "image_generation_call", "result": PNG}),
        ("responses", {"type": "video_read_call_output", "output": {"frames": [{"image_url": PNG_URL}]}}),
        ("responses", {"type": "reasoning", "summary": [], "encrypted_content": BLOB[:4000]}),
        ("messages", say("user", {"type": "image", "source": {"type": "base64", "data": PNG}})),
        ("messages", say("user", {"type": "document", "source": PDF_SOURCE})),
        (
            "messages",
            say("assistant", {"type": "web_fetch_tool_result", "content": {"content": {"source": PDF_SOURCE}}}),
        ),
        ("messages", say("assistant", {"type": "redacted_thinking", "data": BLOB[:4000]})),
        ("messages", say("assistant", {"type": "thinking", "thinking": "", "signature": BLOB[:4000]})),
        ("messages", say("assistant", {"type": "code_execution_tool_result", "encrypted_stdout": BLOB[:4000]})),
    ],
)
def test_media_and_encrypted_text_cost_an_estimate(api, turn):
    assert 10 < cost(api, turn) < 1600
    assert not tokens(api, [turn]).exact


def test_a_schema_that_describes_a_file_is_no_file():
    schema = {"properties": {"mimeType": {"type": "string"}, "data": {"type": "string"}}}
    assert cost("responses", {"type": "mcp_list_tools", "tools": [{"name": "upload", "input_schema": schema}]}) < 100


@pytest.mark.parametrize("kind", ["hologram", "image", "tool_result"])
@pytest.mark.parametrize("api", MODELS)
def test_text_is_counted_at_the_deepest_nesting(api, kind):
    part = {"type": "text", "text": PROSE}
    for _ in range(wire.MAX_DEPTH - 5):
        part = {"type": kind, "content": part}
    assert cost(api, say("user", part)) >= count(PROSE)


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

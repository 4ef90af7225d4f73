import json

import pytest

import gateway
from gateway.tokens.schemas import format_block, tool_block
from tests.apis.prices import FUNCTION, PORT, PROSE, QUESTION, calling, cost, count, result, tokens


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


@pytest.mark.parametrize("ids", [[1] * 5000, [[1] * 2500] * 2])
def test_token_ids_are_counted_and_cannot_be_cut(ids):
    assert 5000 <= cost("chat", model="qwen3-8b", input_ids=ids) <= 5002
    with pytest.raises(gateway.PromptTooLong, match="input_ids 5000"):
        tokens("chat", budget=gateway.Budget(input_max_tokens=3000), input_ids=ids)


def test_a_templates_variables_are_counted_but_not_its_switches():
    assert cost("chat", chat_template_kwargs={"enable_thinking": True}) == 0
    assert cost("chat", chat_template_kwargs={"notes": PROSE}) >= count(PROSE)


def test_gemini_3_bills_a_signature_until_its_exchange_ends():
    def added(model, *later):
        signed = calling("{}")
        signed["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "QUJD" * 1175}}
        return cost("chat", signed, *later, model=model) - cost("chat", calling("{}"), *later, model=model)

    assert 999 <= added("gemini-3-flash", result("Nine.")) <= 1002
    assert added("gemini-3-flash", result("Nine."), {"role": "assistant", "content": "Nine."}, QUESTION) == 0
    assert added("gemini-2.5-pro", result("Nine.")) == 0

import json

from gateway.tokens.schemas import format_block, tool_block
from tests.apis.prices import FUNCTION, PORT, QUESTION, calling, cost, count, result, tokens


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

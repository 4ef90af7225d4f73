import pytest

from tests.apis.prices import cost


@pytest.mark.parametrize(("model", "saving"), [("gpt-4o", 3), ("gpt-5", 3), ("gpt-5.4", 0)])
def test_a_call_may_cost_less_without_its_item_id(model, saving):
    call = {"type": "function_call", "call_id": "c", "name": "sailings", "arguments": "{}"}
    assert cost("responses", call | {"id": "fc_1"}, model=model) - cost("responses", call, model=model) == saving

import json

from tests.support.fitting import fitted
from tests.support.requests import (
    chat,
    say,
    step,
)


def test_rows_of_data_in_a_result_are_not_hits():
    rows = json.dumps([{"id": n, "text": "paid", "score": n} for n in range(20)])
    assert fitted(chat(say("user", "Orders?"), *step("chat", "a", rows))).report.outcome == "unchanged"

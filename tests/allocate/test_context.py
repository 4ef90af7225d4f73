import json
import re

from tests.support.fitting import every_api, fitted, messages_of
from tests.support.requests import request, say, step, words


@every_api
def test_a_long_loop_keeps_its_task_and_shares_the_room_among_the_newest_results(api):
    rows = json.dumps({"total": 900, "rows": [{"id": n, "name": words(5)} for n in range(900)]})
    loop = [message for n in range(150) for message in step(api, n, words(200))]
    result = fitted(request(api, say("user", "The task."), *loop, *step(api, "new", words(4000), rows, "ok")), api)
    text, table, small = [item for item in result.report.items if item.id.startswith("call_new")]
    assert messages_of(result.request)[0] == say("user", "The task.")
    assert (text.action, table.action, small.action) == ("cut", "cut", "kept")
    assert 400 < min(text.kept_tokens, table.kept_tokens) > 0.85 * max(text.kept_tokens, table.kept_tokens)
    cut = json.loads(json.loads(re.search(r'"\{\\"total.*?[^\\]"', json.dumps(result.request))[0]))
    assert (cut["total"], cut["rows"][0]["id"], cut["rows"][-1]["id"]) == (900, 0, 899)
    assert f"({901 - len(cut['rows'])} more items omitted)" in cut["rows"]

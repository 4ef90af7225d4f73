"""An old result shrinks, to the lines that hold a name which the prompt has nowhere else."""

import json

from tests.support.fitting import every_api
from tests.support.requests import say, step, words
from tests.support.scenes import ONE_ROOM, busy_loop, either_rooms, holds, loop, results_in, seen

TASK = say("user", "Refund the late order.")
FILLER = [words(12)] * 150
NAMED = ["order ORD-58213 is late", "    see billing/refund_rules.py", "call issueRefund next"]
LISTING = "\n".join([*FILLER, NAMED[0], *FILLER, *NAMED[1:], *FILLER])


@every_api
@either_rooms
def test_an_old_result_keeps_its_lines_with_names_and_says_so(api, rooms):
    sent = seen(api, TASK, *step(api, "old", LISTING), *loop(api, 12), **rooms)
    note, *lines = results_in(sent)["old"].split("\n")
    assert (note.startswith("(result omitted"), lines) == (True, NAMED)


@every_api
def test_a_name_that_the_prompt_has_elsewhere_keeps_no_line(api):
    sent = seen(api, say("user", "Refund ORD-58213."), *step(api, "old", LISTING), *loop(api, 12), **ONE_ROOM)
    assert results_in(sent)["old"].split("\n")[1:] == NAMED[1:]


@every_api
def test_a_name_that_many_old_results_hold_is_kept_once(api):
    steps = [message for n in range(5) for message in step(api, n, LISTING)]
    assert json.dumps(seen(api, TASK, *steps, *loop(api, 12), **ONE_ROOM)).count("ORD-58213") == 1


@every_api
@either_rooms
def test_json_stays_json_with_each_record_under_its_keys(api, rooms):
    order = {"id": "ORD-58213", "paid": True}
    found = {"shop": {"orders": [order | {"remarks": words(3000)}, {"remarks": words(3000)}]}}
    sent = seen(api, TASK, *step(api, "old", json.dumps(found, indent=1)), *loop(api, 12), **rooms)
    kept = json.loads(results_in(sent)["old"])
    assert kept.pop("shop") == {"orders": [order]}
    assert "omitted" in str(kept)


@every_api
def test_such_a_line_keeps_its_step_while_newer_steps_go(api):
    calling, _ = old = step(api, "old", LISTING)
    sent = seen(api, TASK, *old, *busy_loop(api, 20), **ONE_ROOM)
    assert calling in sent and holds(sent, NAMED[0])
    assert "w0" not in results_in(sent)


@every_api
@either_rooms
def test_the_names_are_still_there_after_the_user_says_yes(api, rooms):
    asking = [TASK, *step(api, "old", LISTING), say("assistant", "Shall I refund it?"), say("user", "Yes.")]
    assert holds(seen(api, *asking, **rooms), NAMED[0])

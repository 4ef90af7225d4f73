"""What an agent goes on relying on goes after all other results."""

import pytest

from tests.support.fitting import every_api
from tests.support.requests import say, step, words
from tests.support.scenes import ONE_ROOM, busy_loop, call, either_rooms, holds, loop, results_in, seen, talk

TASK, QUESTION = say("user", "Ship the parcel."), say("user", "What next?")
RULES = f"Packing rules\n{words(200)}"


@every_api
@either_rooms
@pytest.mark.parametrize(
    ("tool", "arguments", "stays"),
    [
        ("skill", {"name": "packing"}, True),
        ("Agent", {"prompt": "Find the rules."}, True),
        ("shell", {"command": "cat skills/packing/SKILL.md"}, True),
        ("shell", {"command": "cat notes.md"}, False),
    ],
)
def test_a_skill_or_a_report_outlives_newer_results(api, rooms, tool, arguments, stays):
    results = results_in(seen(api, TASK, *call(api, "old", RULES, tool, **arguments), *loop(api, 30, 200), **rooms))
    assert (results.get("old") == RULES) == stays
    assert results.get("s0") != words(200)


@every_api
@pytest.mark.parametrize(
    "keys", [ONE_ROOM, {"memory_max_tokens": 2000}, ONE_ROOM | {"history_window_turns": 2}], ids=str
)
def test_a_skill_outlives_its_exchange(api, keys):
    loading = [TASK, *call(api, "old", RULES, "skill"), say("assistant", "Shipped.")]
    assert results_in(seen(api, *loading, *talk(30), QUESTION, **keys)) == {"old": RULES}


@every_api
def test_standing_results_take_a_quarter_of_the_room_and_the_newest_come_first(api):
    skills = [message for n in range(10) for message in call(api, f"k{n}", RULES, "skill")]
    results = results_in(seen(api, TASK, *skills, *loop(api, 40, 200), **ONE_ROOM))
    kept = [name for name, result in results.items() if result == RULES]
    # Three fit the quarter, and one more straddles its end.
    assert kept in (["k7", "k8", "k9"], ["k6", "k7", "k8", "k9"])


@every_api
def test_one_that_is_over_its_quarter_is_cut_to_it(api):
    loading = call(api, "old", f"Packing rules {words(900)} Seal it last.", "skill")
    skill = results_in(seen(api, TASK, *loading, *loop(api, 12), **ONE_ROOM))["old"]
    assert skill.startswith(f"Packing rules {words(200)}") and skill.endswith("Seal it last.")


@every_api
@either_rooms
@pytest.mark.parametrize("steps_since", [0, 2])
def test_the_read_that_unchanged_points_to_stays(api, rooms, steps_since):
    reads = [*call(api, "other", RULES, path="other"), *call(api, "first", RULES, path="rules")]
    again = call(api, "again", "Unchanged since last read.", path="rules")
    results = results_in(seen(api, TASK, *reads, *loop(api, 30, 200), *again, *loop(api, steps_since, 9, "t"), **rooms))
    assert results["first"] == RULES != results.get("other")


@every_api
def test_project_rules_in_a_user_message_outlive_their_exchange(api):
    rules = say("user", f"# AGENTS.md instructions\n{words(400)}")
    assert rules in seen(api, rules, *talk(40), QUESTION, **ONE_ROOM, keep_instructions=False)


@every_api
@either_rooms
@pytest.mark.parametrize(
    ("rule", "stays"),
    [
        ({"tool": "load_policy*"}, True),
        ({"tool": "policy*"}, False),
        ({"text": "^Packing rules"}, True),
        ({"text": "^rules"}, False),
    ],
    ids=str,
)
def test_a_pin_rule_makes_a_result_standing(api, rooms, rule, stays):
    loading = call(api, "old", RULES, "load_policy_v2")
    sent = seen(api, TASK, *loading, *loop(api, 30, 200), *busy_loop(api, 10), **rooms, pin=[rule])
    assert holds(sent, RULES) == stays


@every_api
@pytest.mark.parametrize("keys", [ONE_ROOM | {"keep_instructions": False}, {"history_window_turns": 2}], ids=str)
def test_a_pin_rule_lets_an_instruction_outlive_its_exchange(api, keys):
    history = [*talk(2), say("user", RULES), *step(api, "a", "ok"), say("assistant", "Noted."), *talk(30), QUESTION]
    assert say("user", RULES) in seen(api, *history, **keys, pin=[{"text": "^Packing rules"}])
    assert not holds(seen(api, *history, **keys), "Packing rules")

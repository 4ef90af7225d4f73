"""The order in which a row gives things up."""

import pytest

from tests.apis.shapes import reasoning
from tests.support.fitting import every_api, fates, fitted
from tests.support.requests import request, say, step, words
from tests.support.scenes import ONE_ROOM, count, either_rooms, holds, loop, results_in, seen, talk

QUESTION = say("user", "And?")
SLIDING = {"memory_max_tokens": 3000, "history_step": 0}


# Remains


@every_api
@either_rooms
def test_an_exchange_shrinks_to_its_user_message_and_a_stub_of_its_last_answer(api, rooms):
    told, answer = say("user", "Never use metric units."), say("assistant", f"Understood. {words(900)} All done.")
    first, stub, *rest = seen(api, told, *loop(api, 2, 900), answer, *talk(8, answered=400), QUESTION, **rooms)
    assert first == told
    assert stub["content"].startswith("Understood.") and stub["content"].endswith("All done.")
    assert len(stub["content"]) < len(words(100))
    assert results_in(rest) == {}


@every_api
@pytest.mark.parametrize(
    ("keys", "stays"),
    [
        ({}, True),
        ({"keep_instructions": False}, False),
        ({"history_window_turns": 100}, False),
        ({"history_window_turns": 100, "keep_instructions": True}, True),
        ({"history_selection": "relevance"}, False),
    ],
    ids=str,
)
def test_keep_instructions_is_on_unless_another_key_chooses_the_history(api, keys, stays):
    assert holds(seen(api, *talk(10, answered=500), QUESTION, **SLIDING, **keys), "Ask 0:") == stays


@every_api
@pytest.mark.parametrize("keys", [SLIDING, ONE_ROOM | {"history_step": 0}], ids=["memory", "one room"])
@pytest.mark.parametrize("answered", [100, 300])
def test_remains_take_at_most_a_third_from_the_newer_exchanges(api, keys, answered):
    history = talk(100, answered=answered)
    *sent, _ = seen(api, *history, QUESTION, **keys)
    whole = history[-2 * len([answer for answer in sent[1::2] if answer in history]) :]
    assert sent[-len(whole) :] == whole
    assert count(api, *whole) > 3000 * 2 / 3 - count(api, *history[:2])
    assert count(api, *sent[: -len(whole)]) > 3000 / 6, "older exchanges shrink before they go"


@every_api
def test_a_long_exchange_is_cut_to_the_room_that_is_left(api):
    files, newer = [say("user", f"My files: {words(3500)} That is all."), say("assistant", "Seen.")], talk(2, 10, 20)
    cut, *rest = seen(api, *files, *newer, QUESTION, **SLIDING)
    assert rest == [files[1], *newer, QUESTION]
    assert cut["content"].startswith(f"My files: {words(1200)}") and cut["content"].endswith("That is all.")


@every_api
def test_without_keep_instructions_exchanges_go_whole_from_the_oldest(api):
    history = [*talk(30), QUESTION]
    sent = seen(api, *history, **SLIDING, keep_instructions=False)
    assert len(sent) > 20 and sent == history[-len(sent) :]


# A client that no marker knows


@every_api
@either_rooms
def test_short_user_messages_outlive_long_ones(api, rooms):
    told, doing = talk(4, answered=900), say("assistant", "Reading on.")
    outputs = [message for n in range(30) for message in (doing, say("user", f"=> {n} {words(500)}"))]
    sent = seen(api, *told, *outputs[1:], **rooms)
    assert all(message in sent for message in told[::2]) and sent[-1] == outputs[-1]
    assert outputs[1] not in sent


@every_api
@either_rooms
def test_a_task_outlives_the_nudges_that_only_repeat_each_other(api, rooms):
    task, nudge = say("user", "Translate the almanac, a page at a time."), say("user", "Go on.")
    pages = [message for n in range(60) for message in (say("assistant", f"Page {n}: {words(300)}"), nudge)]
    assert seen(api, task, *pages, **rooms)[0] == task


@every_api
@either_rooms
def test_small_results_outlive_large_ones(api, rooms):
    small = "Doors must open outwards, says the brief."
    results = results_in(seen(api, say("user", "Build it."), *step(api, "old", small), *loop(api, 15, 600), **rooms))
    assert results["old"] == small
    assert results.get("s9") != words(600)


# The latest things


def listing(name):
    return "\n".join(f"{name}_{n:04} {words(5)}" for n in range(80))


@every_api
def test_what_was_said_last_outlives_the_names_in_old_results(api):
    steps = [message for n in range(20) for message in step(api, n, listing(f"box{n}"))]
    said = talk(3, answered=280)
    sent = seen(api, say("user", "List all."), *steps, say("assistant", "Listed."), *said, QUESTION, **ONE_ROOM)
    assert sent[-7:-1] == said


@every_api
def test_in_a_large_room_so_do_the_last_few_results(api):
    steps = [message for n in range(80) for message in step(api, n, listing(f"box{n}"))]
    recent = loop(api, 4, 3000)
    assert seen(api, say("user", "List all."), *steps, *recent, input_max_tokens=50_000, history_step=0)[-8:] == recent


# Finished reasoning


def thought_out(api, name, text):
    answer = say("assistant", text)
    if api == "responses":
        return [reasoning(name), answer | {"id": f"msg_{name}"}]
    if api == "messages":
        thinking = {"type": "thinking", "thinking": words(1000), "signature": "c2ln"}
        return [say("assistant", [thinking, {"type": "text", "text": text}])]
    return [answer | {"reasoning_content": words(1000)}]


@every_api
@pytest.mark.parametrize("keep_instructions", [True, False])
def test_finished_reasoning_goes_before_anything_that_was_said_or_read(api, keep_instructions):
    said = [f"Reply {n}: {words(100)}" for n in range(3)]
    history = [say("user", "Look."), *step(api, "a", words(500)), say("assistant", "Seen.")]
    history += [each for n, text in enumerate(said) for each in (say("user", "Think."), *thought_out(api, n, text))]
    sent = seen(api, *history, QUESTION, memory_max_tokens=1500, keep_instructions=keep_instructions)
    assert sent[:4] == history[:4]
    assert all(holds(sent, text) for text in said)


def test_long_finished_reasoning_does_not_erase_the_conversation():
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA" * 5000}
    asked, answered = say("user", "Tell all."), say("assistant", "All.")
    result = fitted(request("responses", asked, thought, answered | {"id": "msg_1"}, QUESTION), "responses")
    assert result.request["input"] == [asked, answered, QUESTION]
    assert fates(result.report, "turn") == "ke dr ke"

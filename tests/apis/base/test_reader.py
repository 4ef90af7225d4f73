import pytest

from tests.support.fitting import every_api, fitted
from tests.support.requests import chat, exchanges, say, step, words
from tests.support.scenes import ONE_ROOM, busy_loop, either_rooms, interrupted, loop, part, seen, talk

TASK = say("user", "Repaint every door.")


def test_a_role_in_another_letter_case_is_read_the_same():
    messages = [message | {"role": message["role"].title()} for message in [*exchanges(9), say("user", "Go on.")]]
    assert fitted(chat(*messages)).request["messages"] == messages[-7:]


def observed(length, size=400):
    """A loop whose results come as user messages."""
    steps = [(f"Action: read {n}", f"Observation: {words(size)}") for n in range(length)]
    return [message for action, result in steps for message in (say("assistant", action), say("user", result))]


@every_api
@either_rooms
def test_an_observation_is_never_the_question(api, rooms):
    steps = observed(30)
    sent = seen(api, *talk(3), TASK, *steps, **rooms, keep_instructions=False)
    assert TASK in sent and sent[-2:] == steps[-2:]
    assert [message["role"] for message in sent] == ["user", "assistant"] * (len(sent) // 2) + ["user"]


@every_api
def test_an_observation_is_not_counted_in_the_window(api):
    old = [say("user", "Count them."), *observed(10, 5), say("assistant", "Twelve.")]
    assert seen(api, *talk(2), *old, TASK, *observed(10, 5), history_window_turns=2) == [*old, TASK, *observed(10, 5)]


@every_api
def test_an_observation_that_is_too_long_is_cut_and_not_refused(api):
    reading = [say("assistant", "Action: test"), say("user", f"Observation: {words(9000)} 3 failed")]
    result = seen(api, TASK, *reading, **ONE_ROOM)[-1]["content"]
    assert result.startswith("Observation: north") and result.endswith("3 failed")


@every_api
def test_a_new_task_at_the_end_of_an_observation_is_pinned(api):
    handover = [say("assistant", "Action: count"), say("user", "Observation: 12\nNew task:\nOil the hinges.")]
    sent = seen(api, TASK, *observed(3), *handover, *observed(30), **ONE_ROOM, keep_instructions=False)
    assert handover[-1] in sent


@every_api
def test_a_long_observation_is_cut_though_a_new_task_ends_it(api):
    handover = [say("assistant", "Action: count"), say("user", f"Observation: {words(9000)}\nNew task:\nOil them.")]
    assert seen(api, TASK, *handover, **ONE_ROOM)[-1]["content"].endswith("\nNew task:\nOil them.")


@every_api
def test_such_an_observation_keeps_its_own_end_too(api):
    handover = say("user", f"Observation: {words(9000)} 3 failed\nNew task:\nOil them.")
    assert "3 failed" in seen(api, TASK, say("assistant", "Action: test"), handover, **ONE_ROOM)[-1]["content"]


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_screenshot_after_a_result_is_a_result(api):
    url = "https://example.com/screen.png"
    image = {
        "chat": {"type": "image_url", "image_url": {"url": url, "detail": "low"}},
        "responses": {"type": "input_image", "image_url": url, "detail": "low"},
    }[api]
    shot = say("user", [part(api, "The screen:"), image])
    steps = [message for n in range(60) for message in (*step(api, n, "Pressed."), shot)]
    sent = seen(api, *talk(2), TASK, *steps, **ONE_ROOM, history_window_turns=0)
    assert (sent[0], sent[-3:]) == (TASK, steps[-3:])
    assert 1 < sent.count(shot) < 60


@every_api
def test_a_clients_reminder_does_not_take_the_place_of_the_question(api):
    correction = interrupted(api, "stop", f"Not the red one. {words(1200)}")
    reminder = interrupted(api, "note", "<system-reminder>It is noon.</system-reminder>")
    sent = seen(api, TASK, *correction, *loop(api, 3), *reminder, *loop(api, 3, name="t"), context_max_tokens=500)
    assert sent[0] == TASK and correction[-1] in sent


@every_api
def test_a_reminder_after_an_answer_does_not_end_the_task(api):
    nudge = [say("assistant", "Half done."), say("user", "<system-reminder>Keep going.</system-reminder>")]
    assert seen(api, TASK, *nudge, *busy_loop(api, 20), **ONE_ROOM, history_window_turns=0)[0] == TASK

"""What is pinned: the question, the task, the first turn, the newest summary and later system text."""

import pytest

from gateway import PromptTooLong
from tests.support.fitting import every_api, fitted
from tests.support.requests import chat, exchanges, request, say, words
from tests.support.scenes import ONE_ROOM, busy_loop, count, either_rooms, holds, interrupted, loop, seen, talk

TASK, QUESTION = say("user", "Repaint every door."), say("user", "What is left?")
SUMMARY = "This session is being continued from a previous conversation"


def test_only_the_newest_screenshot_is_pinned():
    def look(key):
        shot = {"type": "computer_screenshot", "image_url": "https://example.com/screen.png"}
        return [
            {"type": "computer_call", "call_id": key},
            {"type": "computer_call_output", "call_id": key, "output": shot},
        ]

    body = request("responses", say("user", "Book it."), *look("a"), *look("b"))
    assert fitted(body, "responses").request["input"] == [say("user", "Book it."), *look("b")]


# Instructions


@every_api
@either_rooms
def test_a_correction_is_pinned_beside_the_task_that_it_interrupts(api, rooms):
    correction = interrupted(api, "stop", f"Not the red one. {words(400)}")
    sent = seen(api, *talk(5), TASK, *busy_loop(api, 10), *correction, *busy_loop(api, 30, name="x"), **rooms)
    assert TASK in sent and correction[-1] in sent


@every_api
@either_rooms
def test_instructions_between_the_task_and_the_question_outlast_the_steps(api, rooms):
    texts = ["Use the grey paint.", "Skip the cellar.", "Two coats."]
    rest = [each for n, text in enumerate(texts) for each in interrupted(api, n, text) + busy_loop(api, 10, name=n)]
    sent = seen(api, TASK, *rest, **rooms)
    assert [text for text in (TASK["content"], *texts) if not holds(sent, text)] == []


@every_api
def test_instructions_in_between_do_go_when_they_fill_the_room(api):
    rest = [each for n in range(60) for each in interrupted(api, n, f"Change {n}: {words(100)}")]
    sent = seen(api, TASK, *rest, *loop(api, 1), **ONE_ROOM)
    assert sent[0] == TASK and rest[-1] in sent
    assert holds(sent, "Change 58:") and not holds(sent, "Change 0:")


@every_api
def test_a_task_is_no_longer_pinned_once_it_is_answered(api):
    old = [TASK, *interrupted(api, "stop", "Not the red one."), say("assistant", "Painted.")]
    assert seen(api, *old, QUESTION, memory_max_tokens=0) == [QUESTION]


# The question


@every_api
def test_user_messages_directly_before_the_question_stay_whole_while_they_fit(api):
    lead_ins = [say("user", f"File {n}: {words(900)}") for n in range(2)]
    assert seen(api, *talk(5), *lead_ins, QUESTION, **ONE_ROOM, memory_max_tokens=0) == [*lead_ins, QUESTION]


@every_api
@either_rooms
def test_a_paste_that_was_refused_does_not_end_the_conversation(api, rooms):
    paste = say("user", f"The minutes: {words(4000)} Who objected?")
    with pytest.raises(PromptTooLong):
        seen(api, paste, **rooms)
    cut, question = seen(api, paste, QUESTION, **rooms)
    assert question == QUESTION
    assert cut["content"].startswith("The minutes:") and cut["content"].endswith("Who objected?")


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_nor_does_a_paste_that_interrupted_a_loop(api):
    sent = seen(api, TASK, *interrupted(api, "stop", f"The minutes: {words(4000)}"), QUESTION, **ONE_ROOM)
    assert (sent[0], sent[-1]) == (TASK, QUESTION)


@every_api
@either_rooms
def test_a_group_chat_loses_its_oldest_messages(api, rooms):
    said = [say("user", f"Member {n}: {words(100)}") for n in range(60)]
    sent = seen(api, *said, QUESTION, **rooms)
    assert len(sent) > 20
    assert sent[1:] == [*said, QUESTION][-len(sent) + 1 :]


# The first turn


def test_the_first_turn_can_be_pinned():
    history = exchanges(9)
    sent = fitted(chat(*history, say("user", "Go on.")), keep_first_turn=True).request["messages"]
    assert sent[:-1] == [*history[:2], *history[-6:]]


@every_api
def test_the_first_turn_is_every_message_before_the_first_answer_and_a_stub_of_the_last(api):
    opening = [say("user", f"House rules: {words(300)}"), say("user", "It is Monday."), TASK]
    answer = say("assistant", f"All painted. {words(900)} Anything else?")
    sent = seen(api, *opening, *loop(api, 3), answer, *talk(5), QUESTION, memory_max_tokens=0, keep_first_turn=True)
    *first, stub, question = sent
    assert (first, question) == (opening, QUESTION)
    assert stub["content"].startswith("All painted.") and stub["content"].endswith("Anything else?")
    assert len(stub["content"]) < len(words(100))


@every_api
@either_rooms
@pytest.mark.parametrize("keys", [{}, {"keep_instructions": False}, {"history_window_turns": 3}], ids=str)
def test_roles_still_alternate_after_a_pinned_first_turn(api, rooms, keys):
    history = talk(40, asked=60)
    sent = seen(api, *history, QUESTION, keep_first_turn=True, **rooms, **keys)
    assert sent[0] == history[0]
    assert [message["role"] for message in sent] == ["user", "assistant"] * (len(sent) // 2) + ["user"]


@every_api
def test_a_long_first_task_loses_its_old_steps_and_keeps_its_answer(api):
    steps, ending = loop(api, 100, size=1), [say("assistant", "Done."), QUESTION]
    sent = seen(api, TASK, *steps, *ending, keep_first_turn=True, memory_max_tokens=600, history_window_turns=6)
    assert (sent[0], sent[-4:]) == (TASK, [*steps[-2:], *ending])


# A client's own summary


@every_api
@either_rooms
def test_only_the_newest_summary_is_pinned(api, rooms):
    older, newer = (say("user", f"{SUMMARY}: {age} {words(900)}") for age in ("older", "newer"))
    noted = say("assistant", "Noted.")
    sent = seen(api, older, noted, *talk(3), newer, noted, *talk(30), QUESTION, **rooms)
    assert newer in sent and older not in sent


@every_api
def test_a_summary_in_the_models_own_words_is_pinned(api):
    summary = [say("user", "What did we do so far?"), say("assistant", words(900))]
    assert seen(api, *summary, *talk(5), QUESTION, memory_max_tokens=0) == [*summary, QUESTION]


# Later system text


def noted_talk(length, size, role="system"):
    """Gives the messages, and the notes among them."""
    notes, history = [say(role, f"Note {n}: {words(size)}") for n in range(length)], talk(length)
    return [each for n, note in enumerate(notes) for each in (history[2 * n], note, history[2 * n + 1])], notes


@pytest.mark.parametrize(
    ("api", "role"), [("chat", "system"), ("chat", "developer"), ("responses", "developer"), ("messages", "system")]
)
def test_later_system_text_outlives_its_exchange(api, role):
    history, notes = noted_talk(20, 20, role)
    sent = seen(api, *history, QUESTION, **ONE_ROOM, history_window_turns=2)
    assert [message for message in sent if message["role"] == role] == notes
    assert not holds(sent, "Ask 0:")


@every_api
def test_beyond_a_quarter_of_the_limit_the_oldest_system_text_goes_with_its_exchange(api):
    history, notes = noted_talk(60, 60)
    sent = seen(api, *history, QUESTION, **ONE_ROOM, history_window_turns=2)
    kept = [message for message in sent if message["role"] == "system"]
    assert kept == notes[-len(kept) :]
    assert 3000 / 10 < count(api, QUESTION, *kept) - count(api, QUESTION) <= 3000 / 4


@every_api
def test_the_newest_system_text_stays_however_long(api):
    history, notes = noted_talk(4, 1200)
    sent = seen(api, *history, *talk(1), QUESTION, **ONE_ROOM, history_window_turns=2)
    assert [message for message in sent if message["role"] == "system"] == notes[-1:]

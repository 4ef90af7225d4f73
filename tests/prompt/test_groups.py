"""What is cut of a user's message or an answer, and what belongs to a step."""

import pytest

from tests.support.fitting import every_api, fitted, messages_of
from tests.support.requests import chat, hit, request, say, step, words
from tests.support.scenes import ONE_ROOM, count, either_rooms, holds, loop, part, results_in, seen, talk

QUESTION = say("user", "And?")


@every_api
def test_one_long_answer_keeps_both_ends_and_fills_the_room(api):
    answer = say("assistant", f"Three ways. {words(5000)} Shall I take the second?")
    asked, answered, _ = messages_of(fitted(request(api, say("user", "Tell all."), answer, QUESTION), api).request)
    beginning, end = answered["content"].split(" ... ")
    assert asked == say("user", "Tell all.")
    assert answer["content"].startswith(beginning) and answer["content"].endswith(end)
    assert min(len(beginning), len(end)) > len(words(250))
    assert 590 <= count(api, asked, answered, QUESTION) - count(api, QUESTION) <= 600


@every_api
@either_rooms
def test_a_long_user_message_keeps_both_ends(api, rooms):
    paste = say("user", f"Here is the lease. {words(5000)} May I keep a dog?")
    asked, answered, _ = seen(api, paste, say("assistant", "You may."), QUESTION, **rooms)
    assert asked["content"].startswith("Here is the lease.") and asked["content"].endswith("May I keep a dog?")
    assert answered == say("assistant", "You may.")


@every_api
def test_an_answer_in_many_short_parts_loses_the_middle_ones(api):
    parts = [{"type": "text", "text": f"{n} {words(23)}.\n"} for n in range(40)]
    result = fitted(request(api, say("user", words(100)), say("assistant", parts), QUESTION), api)
    kept = say("assistant", parts[:10] + parts[-9:])
    assert messages_of(result.request) == [say("user", words(100)), kept, QUESTION]


def test_a_message_that_opens_with_its_hits_keeps_stubs_of_its_first_and_last_text():
    texts = (hit(words(900)), f"First {words(200)}", f"{words(200)} last?")
    parts = [{"type": "text", "text": text} for text in texts]
    body = chat(say("user", parts), say("assistant", "Yes."), QUESTION)
    sent = fitted(body, memory_max_tokens=90).request["messages"][0]["content"]
    assert holds(sent, f"First {words(12)}") and sent[-1]["text"].endswith("last?")
    assert not holds(sent, "<hit")


@every_api
@either_rooms
@pytest.mark.parametrize("after", [["Carry on."], ["Carry on.", "And be quick."]], ids=["one message", "two"])
def test_a_result_that_only_user_messages_follow_is_unread(api, rooms, after):
    ending = [*step(api, "new", words(1500)), *(say("user", text) for text in after)]
    sent = seen(api, *talk(20), say("user", "Mend the gate."), *loop(api, 5), *ending, **rooms)
    assert sent[-len(ending) :] == ending
    assert say("user", "Mend the gate.") in sent


@every_api
def test_an_unread_result_is_cut_to_the_context_room_and_not_to_the_memory(api):
    reading = step(api, "new", f"Top. {words(5000)} Bottom.")
    keys = {"context_max_tokens": 1000, "memory_max_tokens": 0}
    result = results_in(seen(api, say("user", "Mend it."), *reading, say("user", "Carry on."), **keys))["new"]
    assert result.startswith(f"Top. {words(400)}") and result.endswith(" Bottom.")


@every_api
def test_a_result_that_the_model_has_answered_is_old(api):
    old = [say("user", "Mend it."), *step(api, "old", words(2900)), say("assistant", "Mended.")]
    sent = seen(api, *old, say("user", words(2000)), **ONE_ROOM)
    assert (sent[0], sent[-2]) == (old[0], old[-1])
    assert not holds(results_in(sent), words(1000))


@every_api
def test_an_answer_in_many_parts_is_cut_by_what_they_cost_together(api):
    def answered(parts):
        blocks = [part(api, f"The ferry {number} leaves at six. ") for number in range(parts)]
        return say("user", "Tell me."), say("assistant", blocks)

    *history, _ = seen(api, *answered(1500), say("user", "Why?"), memory_max_tokens=600)
    assert 500 < count(api, *history) - count(api) <= 600
    question = say("user", words(2960))
    assert seen(api, *answered(40), question, input_max_tokens=count(api, question) + 30)[-1] == question

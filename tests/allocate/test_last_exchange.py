from tests.support.fitting import every_api, fates, fitted, messages_of
from tests.support.requests import chat, hit, request, say, step, words


@every_api
def test_one_long_answer_is_cut_and_not_dropped(api):
    body = request(api, say("user", "Tell all."), say("assistant", words(5000)), say("user", "And?"))
    asked, answered, _ = messages_of(fitted(body, api).request)
    assert (asked["content"], answered["content"]) == ("Tell all.", words(588) + "...")


@every_api
def test_an_answer_in_many_short_parts_keeps_its_first_ones(api):
    parts = [{"type": "text", "text": f"{words(24)}.\n"} for _ in range(40)]
    result = fitted(request(api, say("user", words(100)), say("assistant", parts), say("user", "And?")), api)
    assert messages_of(result.request) == [say("user", words(100)), say("assistant", parts[:19]), say("user", "And?")]


def test_a_message_that_opens_with_its_hits_keeps_the_stub_of_its_text():
    parts = [{"type": "text", "text": text} for text in (hit(words(900)), words(200), words(200))]
    body = chat(say("user", parts), say("assistant", "Yes."), say("user", "And?"))
    sent = fitted(body, memory_max_tokens=55).request["messages"][0]["content"]
    assert (len(sent), sent[-1]["text"].startswith(words(32))) == (2, True)


@every_api
def test_a_long_first_task_loses_its_old_steps_and_keeps_its_answer(api):
    loop = [message for n in range(100) for message in step(api, n, "ok")]
    task, ending = say("user", "The task."), [*loop[-2:], say("assistant", "Done."), say("user", "And?")]
    sent = messages_of(fitted(request(api, task, *loop[:-2], *ending), api, keep_first_turn=True).request)
    assert (sent[0], sent[-4:]) == (task, ending)


def test_long_finished_reasoning_does_not_erase_the_conversation():
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA" * 5000}
    asked, answered, question = say("user", "Tell all."), say("assistant", "All."), say("user", "And?")
    result = fitted(request("responses", asked, reasoning, answered | {"id": "msg_1"}, question), "responses")
    assert result.request["input"] == [asked, answered, question]
    assert fates(result.report, "turn") == "ke dr ke"

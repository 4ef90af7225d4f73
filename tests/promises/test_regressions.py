"""The smallest request for each fault that the properties have found."""

import json

import pytest

from tests.promises.cases import Case
from tests.promises.runs import played, run_of
from tests.support.agents import Codex, OpenCode
from tests.support.requests import chat, exchanges, hit, request, say, step, words


def fit(api, body, **budget):
    """Every fault here must also leave the count true, and a second fit with nothing to do."""
    case = Case(api, body, {"prompt_safety_tokens": 0, **budget})
    fitted = case.fit()
    again = case.fit(fitted.request)
    assert again.request == fitted.request
    assert again.report.tokens.before == fitted.report.tokens.after
    return fitted


def newest_result(fitted):
    return fitted.request["messages"][-1]["content"][0]["content"]


def source(text):
    content = [{"type": "text", "text": text}]
    return {"type": "search_result", "source": "a", "title": "b", "content": content, "citations": {"enabled": True}}


def test_a_system_message_that_must_move_stays_before_later_ones():
    old = [say("user", "Hi"), say("system", "Speak French."), say("assistant", "Salut")]
    new = [say("user", "More"), say("system", "Speak Dutch."), say("assistant", "Hallo"), say("user", "Why?")]
    fitted = fit("messages", request("messages", *old, *new), history_window_turns=2)
    assert fitted.request["messages"] == [new[0], old[1], *new[1:]]


@pytest.mark.parametrize("window", [2, 0])
def test_tool_traffic_after_the_first_turn_does_not_count_towards_the_window(window):
    first = [say("user", "Task"), *step("chat", "a", "done"), say("assistant", "Done.")]
    body = chat(*first, *exchanges(window // 2), say("user", "Why?"))
    assert fit("chat", body, keep_first_turn=True, history_window_turns=window).report.outcome == "unchanged"


def test_the_instructions_to_cite_go_with_the_last_source():
    steps = [*step("messages", "a", [source(words(2000))]), *step("messages", "b", "done")]
    fitted = fit("messages", request("messages", say("user", "Task"), *steps), input_max_tokens=400)
    assert fitted.report.tokens.after < 400
    assert newest_result(fitted) == "done"


@pytest.mark.parametrize(("older", "blocks", "cited"), [(3, 4, True), (30, 1, False)])
def test_stand_ins_for_citations_never_crowd_out_the_passages(older, blocks, cited):
    steps = [*step("messages", "a", [source(words(400))] * older), *step("messages", "b", [source(words(120))])]
    fitted = fit("messages", request("messages", say("user", "Task"), *steps), context_max_tokens=360, history_step=0.5)
    sources = newest_result(fitted)
    assert (len(sources), "citations" in sources[-1], sources[-1]["content"][0]["text"]) == (blocks, cited, words(120))


def test_search_results_in_each_part_of_a_result_are_hits():
    records = [{"url": "a", "score": score, "text": f"Passage {score}"} for score in (1, 3, 2)]
    parts = [{"type": "text", "text": text} for text in ("Found:\n" + hit("Unscored"), json.dumps(records))]
    body = request("messages", say("user", "Task"), *step("messages", "a", parts))
    heading, found = newest_result(fit("messages", body, context_max_chunks=1))
    assert heading["text"] == "Found:\n"
    assert json.loads(found["text"]) == [records[1], "(2 more results omitted)"]


def test_a_large_unknown_part_does_not_take_a_results_text_along():
    parts = [{"type": "hologram", "frames": words(500)}, {"type": "text", "text": "It is 42."}]
    fitted = fit(
        "messages", request("messages", say("user", "Task"), *step("messages", "a", parts)), context_max_tokens=99
    )
    assert newest_result(fitted) == [{"type": "text", "text": "(omitted)"}, parts[1]]


def test_a_result_that_cannot_be_cut_is_reported_as_cleared():
    fitted = fit("chat", chat(say("user", "Task"), *step("chat", "a", {"rows": words(500)})), context_max_tokens=99)
    assert fitted.request["messages"][-1]["content"] == "(result omitted)"
    assert [item.action for item in fitted.report.items] == ["cleared"]


def test_a_request_that_loses_its_thinking_gets_only_the_reserve():
    body = request("messages", say("user", "Hi"), max_tokens=9000, thinking={"type": "enabled", "budget_tokens": 4000})
    fitted = fit("messages", body, response_max_tokens=100, context_window=900)
    assert fitted.request == request("messages", say("user", "Hi"), max_tokens=100)


def test_an_exchange_that_gives_way_to_a_recalled_one_names_the_tighter_limit():
    topic = [say("user", "My zeppelin is mauve."), say("assistant", "Noted.")]
    body = chat(*topic, *exchanges(6), say("user", "What colour is my zeppelin?"))
    fitted = fit("chat", body, history_window_turns=8, history_selection="relevance")
    assert fitted.request["messages"][:2] == topic
    assert fitted.report.reasons() == {"history_window_turns"}


@pytest.mark.parametrize("asked", [hit(words(50)), "Read \n" + hit(words(50)) + "//"], ids=["note", "merge"])
def test_the_history_is_reported_as_it_is_counted(asked):
    body = chat(say("user", asked), say("assistant", "So."), say("user", "Why?"))
    case = Case("chat", body, {"memory_max_tokens": 30})
    assert case.fitted.report.shares()[1] == case.measure(case.fitted.request).shares()[0]


def test_the_note_on_dropped_search_results_gives_their_number():
    records = json.dumps([{"url": "a", "score": 1, "text": "Boats wait."}] * 3)
    parts = [{"type": "text", "text": text} for text in (records, "เรือออก" * 200)]
    fitted = fit("chat", chat(say("user", "Go"), *step("chat", "a", "Done.", parts)), context_max_tokens=0)
    assert fitted.request["messages"][-1]["content"][0]["text"] == '["(3 more results omitted)"]'


def test_a_cache_mark_that_is_reported_as_moved_arrives():
    def found(text):
        return {"type": "search_result", "source": "a", "title": "b", "content": [{"type": "text", "text": text}]}

    results = [found(words(200)) | {"cache_control": {"type": "ephemeral"}}, found("The ferry leaves at dawn.")]
    body = request("messages", say("user", "When does the ferry leave?"), *step("messages", "a", results))
    fitted = fit("messages", body, context_max_tokens=0, context_selection="relevance")
    is_reported = "cache_mark_moved" in [repair.name for repair in fitted.report.repairs]
    assert is_reported == ("cache_control" in json.dumps(fitted.request))


def test_thinking_that_goes_without_a_trim_leaves_the_history_share():
    answer = [{"type": "thinking", "thinking": words(200), "signature": "c2ln"}, {"type": "text", "text": "Done."}]
    turns = [say("user", "Go"), *step("messages", "a", words(50)), say("assistant", answer), say("user", "Why?")]
    body = request("messages", *turns, model="claude-opus-5-1", thinking={"type": "between_tools"})
    before, after = fit("messages", body, context_max_tokens=10).report.shares()
    assert after.pinned in (before.pinned, before.pinned + 1)
    assert after.history < before.history - 200


def test_the_first_step_is_no_longer_reported_as_pinned_once_thinking_is_off():
    steps = [*step("messages", "a", words(50)), *step("messages", "b", "done")]
    steps[0]["content"].insert(0, {"type": "thinking", "thinking": words(20), "signature": "c2ln"})
    thinking = {"max_tokens": 9000, "thinking": {"type": "enabled", "budget_tokens": 4000}}
    case = Case("messages", request("messages", say("user", "Go"), *steps, **thinking), {"context_window": 900})
    assert "thinking" not in case.fitted.request
    assert case.fitted.report.shares()[1] == case.refitted.report.shares()[0]


def test_a_stub_that_comes_out_short_leaves_no_share_below_zero():
    for size in range(40, 60):
        body = chat(say("user", "Hi"), say("assistant", "票价除外。渡轮出发。"[size % 9 :] * size), say("user", "Why?"))
        assert fit("chat", body, keep_first_turn=True, memory_max_tokens=0).report.shares()[1].history == 0


@pytest.mark.parametrize("limit", range(12, 40, 3))
def test_messages_of_nothing_but_hits_go_before_the_question_is_refused(limit):
    fitted = fit("chat", chat(*[say("user", hit(words(50)))] * 4, say("user", "Why?")), input_max_tokens=limit)
    assert fitted.report.tokens.after <= limit
    assert fitted.request["messages"][-1] == say("user", "Why?")


def test_a_stub_of_dense_json_keeps_both_ends_of_its_only_member():
    for count in range(20, 60):
        lines = [f"wrote part_33_{number}.py" for number in range(count)]
        output = json.dumps({"output": "\n".join(["out30", *lines, "end30"])})
        body = chat(say("user", "Go"), *step("chat", "a", output, "Done."))
        stub = json.loads(fit("chat", body, context_max_tokens=0).request["messages"][2]["content"])["output"]
        assert stub.startswith("out30")
        assert stub.endswith("end30")


def test_a_subagents_report_in_an_agent_message_outlives_its_exchange():
    report = {"type": "agent_message", "content": [{"type": "input_text", "text": "The lock opens at six."}]}
    first = [say("user", "Ask"), *step("responses", "a", "done"), report, say("assistant", "Asked.")]
    fitted = fit("responses", request("responses", *first, *exchanges(2), say("user", "Why?")), history_window_turns=2)
    assert report in fitted.request["input"]


def test_a_standing_result_stays_beside_an_unread_one_that_is_longer_than_the_room():
    steps = [*step("chat", "a", "Rules: " + words(500)), *step("chat", "b", words(20_000))]
    fitted = fit("chat", chat(say("user", "Task"), *steps), input_max_tokens=8000, pin=[{"text": "^Rules"}])
    assert steps[1] in fitted.request["messages"]


def run(client, events, **budget):
    *_, agent = played(client, (10, 0), events)
    return run_of(agent, budget)


def keeps_standing(run):
    return all(text.rpartition("\n")[2] in str(run.fitted.request) for text in run.needs.standing)


def test_an_exchange_is_outside_the_window_only_while_its_standing_part_stays():
    events = [("delegate", 8000), ("finish", 150)]
    for memory in range(80, 400, 20):
        case = run(OpenCode, events, history_window_turns=1, memory_max_tokens=memory, history_step=0)
        assert case.refitted.request == case.fitted.request


def test_standing_results_stay_beside_a_long_unread_one_whatever_the_limit():
    events = [("correct", 150), ("load_rules", 0), ("read", 6000)]
    for limit in range(4000, 5400, 200):
        assert keeps_standing(run(Codex, events, input_max_tokens=limit, history_step=0.1))


def test_standing_results_stay_however_long_the_stride():
    events = [("load_rules", 12_000), *[("read", 900)] * 10]
    assert keeps_standing(run(OpenCode, events, input_max_tokens=9000, history_step=1))


def test_a_message_that_led_in_to_an_old_task_goes_once_it_is_past_the_window():
    steps = [*step("chat", "a", words(900)), *step("chat", "b", words(900))]
    body = chat(say("user", "Hello"), say("user", "Task"), *steps, say("assistant", "Done."), say("user", "Why?"))
    budget = {"prompt_safety_tokens": 0, "input_max_tokens": 1500, "history_step": 0.35, "history_window_turns": 2}
    assert say("user", "Hello") not in Case("chat", body, budget).fitted.request["messages"]

import pytest

from gateway import fit
from tests.apis.shapes import ANSWER, ASKED, FOUND, QUESTION, SEARCH, THOUGHT, cited, sent, text
from tests.support.requests import request, say, words
from tests.support.scenes import (
    ONE_ROOM,
    budget,
    busy_loop,
    call,
    count,
    either_rooms,
    interrupted,
    results_in,
    seen,
    talk,
)


def test_a_web_search_does_not_erase_the_conversation():
    answer = say("assistant", [THOUGHT, SEARCH, FOUND, THOUGHT, cited("At dawn.")])
    assert sent("messages", ASKED, answer, QUESTION) == [ASKED, say("assistant", [text("At dawn.")]), QUESTION]


def test_a_server_tools_result_never_leaves_its_call_behind():
    old = [ASKED, say("assistant", [text("Looking."), SEARCH]), say("assistant", [FOUND, text("At dawn.")])]
    assert sent("messages", *old, QUESTION) == [QUESTION]


def compacted(content):
    return say("assistant", [{"type": "compaction", "content": content}, text("Noted.")])


@either_rooms
def test_a_compaction_block_is_pinned(rooms):
    summary = compacted(words(1200))
    assert seen("messages", summary, *talk(30), QUESTION, **rooms)[0] == summary


def test_what_claude_ignores_before_a_compaction_block_costs_nothing_and_is_left_alone():
    since = [compacted("We sail at dawn."), *talk(2), QUESTION]
    body = request("messages", *talk(30), ASKED, compacted(words(900)), ASKED, *since)
    result = fit(body, budget(**ONE_ROOM), "messages")
    assert (result.request, result.report.tokens.before) == (body, count("messages", *since))


def test_another_model_is_charged_for_the_text_before_a_compaction_block():
    history, summary, fields = talk(30), compacted(words(500)), {"model": "glm-4.6"}
    assert count("messages", *history, ASKED, summary, QUESTION, fields=fields) > 6000
    sent = seen("messages", *history, ASKED, summary, *talk(20), QUESTION, fields=fields, **ONE_ROOM)
    assert summary in sent and history[1] not in sent


def test_a_failed_compaction_frees_nothing_and_is_not_pinned():
    history = [*talk(30), ASKED, compacted(None), *talk(1), QUESTION]
    assert count("messages", *history) > 6000
    assert seen("messages", *history, history_window_turns=2) == history[-3:]


def test_a_failed_compaction_leaves_the_one_before_it_pinned():
    summary = compacted("We sail at dawn.")
    assert seen("messages", summary, ASKED, compacted(None), QUESTION, memory_max_tokens=0) == [summary, QUESTION]


@either_rooms
def test_with_a_thinking_budget_a_loop_still_begins_with_its_thinking(rooms):
    steps = busy_loop("messages", 30)
    steps[0]["content"].insert(0, THOUGHT)
    fields = {"max_tokens": 3000, "thinking": {"type": "enabled", "budget_tokens": 1024}}
    sent = seen("messages", ASKED, *steps, fields=fields, **rooms)
    assert (sent[:2], sent[-2:]) == ([ASKED, steps[0]], steps[-2:])
    assert steps[0] not in seen("messages", ASKED, *steps, fields={"thinking": {"type": "adaptive"}}, **rooms)


def test_that_first_step_may_go_once_its_loop_has_ended():
    steps = busy_loop("messages", 2)
    steps[0]["content"].insert(0, THOUGHT)
    fields = {"max_tokens": 3000, "thinking": {"type": "enabled", "budget_tokens": 1024}}
    assert seen("messages", ASKED, *steps, ANSWER, QUESTION, fields=fields, memory_max_tokens=0) == [QUESTION]


@either_rooms
@pytest.mark.parametrize("between", [[], [ANSWER, *talk(20), QUESTION]], ids=["this loop", "an earlier exchange"])
def test_the_reference_that_loaded_a_tool_stays(rooms, between):
    loading = call("messages", "find", [{"type": "tool_reference", "tool_name": "save"}], "find_tool")
    tools = [{"name": "save", "description": words(100), "input_schema": {}, "defer_loading": True}]
    sent = seen("messages", ASKED, *loading, *between, *busy_loop("messages", 30), fields={"tools": tools}, **rooms)
    assert sent[:3] == [ASKED, *loading]


def test_a_tool_that_is_loaded_again_and_again_does_not_end_the_conversation():
    reference = [{"type": "tool_reference", "tool_name": "save"}]
    history = [message for n in range(12) for message in (ASKED, *call("messages", n, reference, "find_tool"), ANSWER)]
    tools = [{"name": "save", "description": words(300), "input_schema": {}, "defer_loading": True}]
    kept = seen("messages", *history, QUESTION, fields={"tools": tools}, **ONE_ROOM)
    assert reference in results_in(kept).values()


@pytest.mark.parametrize("frame", ["<system-reminder>{}</system-reminder>", "Base directory for this skill: {}"])
def test_a_clients_long_text_beside_the_newest_result_is_cut_and_not_refused(frame):
    task, _, results = seen("messages", ASKED, *interrupted("messages", "a", frame.format(words(5000))), **ONE_ROOM)
    assert task == ASKED
    assert results["content"][1]["text"].startswith(frame.partition("{}")[0] + words(500))


def for_one_turn(content):
    return say("system", content) | {"clear_at": "next_user_message"}


def test_system_text_for_one_turn_costs_nothing_once_a_user_message_follows():
    note = for_one_turn(words(5000))
    body = request("messages", ASKED, note, ANSWER, QUESTION)
    result = fit(body, budget(**ONE_ROOM), "messages")
    assert (result.request, result.report.tokens.before) == (body, count("messages", ASKED, ANSWER, QUESTION))
    assert count("messages", ASKED, ANSWER, QUESTION, note) > 5000


def test_expired_system_text_goes_with_its_turn_and_is_not_shown_again():
    current = for_one_turn("It is noon.")
    sent = seen("messages", ASKED, for_one_turn("It is dawn."), ANSWER, QUESTION, current, memory_max_tokens=0)
    assert sent == [QUESTION, current]

import pytest

from tests.apis.shapes import ANSWER, ASKED, QUESTION, reasoning, sent
from tests.support.requests import say, step, words
from tests.support.scenes import ONE_ROOM, busy_loop, call, either_rooms, interrupted, part, seen, talk


@pytest.mark.parametrize(
    ("workings", "kept"),
    [
        ([reasoning(1), {"type": "web_search_call", "id": "ws_1"}, reasoning(2)], [ASKED, ANSWER]),
        ([{"type": "file_search_call", "results": [{"text": words(900)}]}], [ASKED, ANSWER | {"id": "msg_2"}]),
        ([reasoning(1), {"type": "web_search_call", "id": "ws_1"}], []),
    ],
)
def test_the_providers_own_calls_go_before_the_answer_unless_it_needs_their_reasoning(workings, kept):
    assert sent("responses", ASKED, *workings, ANSWER | {"id": "msg_2"}, QUESTION) == [*kept, QUESTION]


def compaction(name):
    return {"type": "compaction", "id": f"cmp_{name}", "encrypted_content": "gAAA" * 400}


@either_rooms
def test_the_newest_compaction_item_is_pinned(rooms):
    history = [ASKED, compaction(1), *talk(3), compaction(2), *talk(30), say("developer", words(800)), QUESTION]
    assert compaction(2) in seen("responses", *history, **rooms)


def test_older_compaction_items_do_not_pile_up():
    history = [item for n in range(12) for item in (ASKED, compaction(n), ANSWER)]
    kept = seen("responses", *history, QUESTION, **ONE_ROOM, history_window_turns=0)
    assert compaction(11) in kept and compaction(0) not in kept


def test_a_compaction_item_keeps_a_user_message_before_it_but_not_the_answer():
    history = [ASKED, say("assistant", words(400)), compaction(1)]
    assert seen("responses", *history, QUESTION, memory_max_tokens=0) == [ASKED, compaction(1), QUESTION]


def test_a_compaction_item_in_the_loop_frees_the_one_in_the_history():
    loop = [QUESTION, *step("responses", "a", "At six."), compaction(2), *step("responses", "b", "At ten.")]
    assert seen("responses", ASKED, compaction(1), ANSWER, *loop, memory_max_tokens=0) == loop


def tool_search(key):
    tool = {"type": "function", "name": "save", "description": words(300)}
    return [
        {"type": "tool_search_call", "call_id": key, "arguments": {"query": "save"}},
        {"type": "tool_search_output", "call_id": key, "tools": [tool]},
    ]


@either_rooms
@pytest.mark.parametrize("between", [[], [ANSWER, *talk(20), QUESTION]], ids=["this loop", "an earlier exchange"])
def test_the_search_that_loaded_a_tool_stays(rooms, between):
    loading = tool_search("find")
    assert seen("responses", ASKED, *loading, *between, *busy_loop("responses", 30), **rooms)[:3] == [ASKED, *loading]


def test_a_tool_that_is_loaded_again_and_again_does_not_end_the_conversation():
    history = [item for n in range(12) for item in (ASKED, *tool_search(f"find_{n}"), ANSWER)]
    assert "tool_search_output" in [item.get("type") for item in seen("responses", *history, QUESTION, **ONE_ROOM)]


def from_agent(content):
    return {"type": "agent_message", "author": "a", "recipient": "b", "content": [part("responses", content)]}


@either_rooms
def test_a_delegated_task_is_the_question(rooms):
    task = from_agent(f"Oil the hinges. {words(1200)}")
    assert task in seen("responses", *talk(5), task, *busy_loop("responses", 30), **rooms)


def test_so_is_a_delegated_correction():
    correction = from_agent(f"Not the red one. {words(1200)}")
    steps = busy_loop("responses", 6)
    sent = seen("responses", ASKED, *steps[:2], correction, *steps[2:], context_max_tokens=500)
    assert sent[0] == ASKED and correction in sent


@either_rooms
def test_a_subagents_report_stays_beside_the_task_that_waited_for_it(rooms):
    report = from_agent(f"Twelve doors. {words(200)}")
    waiting = [ASKED, *call("responses", "wait", "Finished.", "wait"), report]
    later = interrupted("responses", "stop", "Skip the cellar.")
    sent = seen("responses", *waiting, *later, *busy_loop("responses", 30), **rooms)
    assert sent[0] == ASKED and report in sent and later[-1] in sent


def test_a_subagents_long_report_is_cut_and_not_refused():
    report = from_agent(f"Message Type: FINAL_ANSWER\n{words(5000)} Twelve doors.")
    sent = seen("responses", ASKED, *call("responses", "wait", "Finished.", "wait"), report, **ONE_ROOM)
    assert sent[0] == ASKED and sent[-1]["content"][0]["text"].endswith("Twelve doors.")

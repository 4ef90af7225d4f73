"""The judges themselves: each must refuse a forgery, or its property proves nothing."""

import pytest

from tests.support.anatomy import OMITTED, Anatomy
from tests.support.changes import Unexplained, repairs_shown
from tests.support.cuts import LINES_NOTE, ends_kept, is_choice_of_lines, is_cut_result, is_excerpt
from tests.support.recount import Recount
from tests.support.requests import chat, hit, request, say, step, words
from tests.support.validity import faults

RELEVANCE = {"context_selection": "relevance"}
MARK = {"cache_control": {"type": "ephemeral"}}
PASSAGE = "Do not pay Bob. He is late. Pay Ann."


def judge(api, received, sent, *items, **budget):
    """`items` are the report's, each as its kind, id and action."""
    report = {"cap": sent.get("max_tokens"), "items": [{"kind": k, "id": i, "action": a} for k, i, a in items]}
    return repairs_shown(Anatomy(api, received), Anatomy(api, sent), report, budget)


def asking(passage):
    return chat(say("user", hit(passage, id="h") + "Who is paid?"))


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def document(title, data="Boats wait.", **fields):
    source = {"type": "text", "media_type": "text/plain", "data": data}
    return {"type": "document", "title": title, "source": source, **fields}


def with_blocks(*blocks):
    return request("messages", say("user", [*blocks, text("Why?")]))


@pytest.mark.parametrize("excerpt", ["Do not pay Bob. …", "… He is late. …", "Do not pay Bob. … Pay Ann."])
def test_stretches_in_order_are_an_excerpt(excerpt):
    assert judge("chat", asking(PASSAGE), asking(excerpt), **RELEVANCE) == set()


@pytest.mark.parametrize(
    "forgery",
    [
        pytest.param("… Pay Ann.… Do not pay Bob. …", id="reordered"),
        pytest.param("Bob…pay…Do", id="reordered words"),
        pytest.param("Do not pay … pay Bob. …", id="overlapping"),
        pytest.param("pay Bob. …", id="no mark at the start"),
        pytest.param("… He is late.", id="no mark at the end"),
        pytest.param("Do pay Bob. …", id="no mark in the middle"),
        pytest.param("Do not pay Bob. … He is late. …", id="a mark for nothing"),
    ],
)
def test_no_other_choice_of_its_words_is(forgery):
    assert not is_excerpt(forgery, PASSAGE)
    with pytest.raises(Unexplained, match="no part of the hit"):
        judge("chat", asking(PASSAGE), asking(forgery), **RELEVANCE)


def test_an_excerpt_needs_relevance():
    with pytest.raises(Unexplained, match="no part of the hit"):
        judge("chat", asking(PASSAGE), asking("Do not pay Bob. … Pay Ann."))


def test_only_a_hit_may_be_an_excerpt():
    received, sent = (
        chat(say("user", each), say("assistant", "Ok"), say("user", "Why?")) for each in (PASSAGE, "… Pay Ann.")
    )
    with pytest.raises(Unexplained, match="no cut"):
        judge("chat", received, sent, ("turn", "0 user", "cut"), **RELEVANCE)


def test_a_result_that_is_reported_as_kept_must_be_whole():
    received, sent = (
        chat(say("user", "Go"), *step("chat", "a", each))
        for each in (PASSAGE, "Do... (9 more tokens omitted) ... Ann.")
    )
    assert judge("chat", received, sent, ("tool_result", "call_a_0", "cut")) == set()
    with pytest.raises(Unexplained, match="/messages/2/content"):
        judge("chat", received, sent, ("tool_result", "call_a_0", "kept"))


@pytest.mark.parametrize(
    ("cut", "is_true"),
    [
        ('[1,"(2 more items omitted)",4]', True),
        ('[1,"(1 more items omitted)",4]', False),
        ('[1,"(2 more items omitted)",3]', False),
        ('[1,2,"(2 more items omitted)"]', False),
        ("[1,4]", False),
    ],
)
def test_cut_json_keeps_both_ends_and_counts_the_rest(cut, is_true):
    assert is_cut_result(cut, "[1, 2, 3, 4]", excerpts=False) == is_true


@pytest.mark.parametrize("forgery", ["Do not...", "Do not ... pay Bob.", "not pay ... Ann.", f"{PASSAGE} ... Ann."])
def test_a_cut_text_keeps_both_its_own_ends(forgery):
    assert ends_kept("Do not ... Ann.", PASSAGE) == ("Do not", "Ann.")
    assert ends_kept(forgery, PASSAGE) is None


@pytest.mark.parametrize(
    ("kept", "result", "is_true"),
    [
        (f"{LINES_NOTE}\na 1\nc 3", "a 1\nb 2\nc 3", True),
        (f"{LINES_NOTE}\nc 3\na 1", "a 1\nb 2\nc 3", False),
        (f"{LINES_NOTE}\na", "a 1\nb 2\nc 3", False),
        ("a 1\nc 3", "a 1\nb 2\nc 3", False),
        (f'{{"b":2,"...":"{LINES_NOTE}"}}', '{"a": 1, "b": 2}', True),
        (f'{{"b":1,"...":"{LINES_NOTE}"}}', '{"a": 1, "b": 2}', False),
        (f'{LINES_NOTE}\n{{"a": 1}}', '{"a": 1}', False),
    ],
)
def test_what_is_left_of_an_old_result_is_whole_lines_in_order(kept, result, is_true):
    assert is_choice_of_lines(kept, [result]) == is_true


@pytest.mark.parametrize("gone", [0, 2])
def test_only_a_middle_block_may_go(gone):
    def without(*numbers):
        blocks = [text(word) for number, word in enumerate(("One.", "Two.", "Three.")) if number not in numbers]
        return chat(say("user", "Hi"), say("assistant", blocks), say("user", "Why?"))

    assert judge("chat", without(), without(1), ("turn", "1 answer", "cut")) == set()
    with pytest.raises(Unexplained):
        judge("chat", without(), without(gone), ("turn", "1 answer", "cut"))


def test_a_user_message_after_results_is_the_question_and_does_not_end_the_loop():
    task, correction = say("user", "Go"), say("user", "Not there")
    anatomy = Anatomy("chat", chat(task, *step("chat", "a", "A"), correction, *step("chat", "b", "B")))
    assert [message.raw for message in anatomy.task + anatomy.question] == [task, correction]
    assert anatomy.history == []


def test_a_lost_citation_is_a_repair_that_the_report_must_name():
    def answered(**fields):
        return request("messages", say("user", "Hi"), say("assistant", [text("So.", **fields)]), say("user", "Why?"))

    shown = judge("messages", answered(citations=[{"url": "a"}]), answered())
    assert shown == {("stale_citations_removed", "/messages/1/content/0/citations")}
    shown = judge("messages", with_blocks(document("a", citations={"enabled": True})), with_blocks(document("a")))
    assert shown == {("citations_switched_off", "/messages/0/content/0/citations")}


def test_a_lost_id_is_a_repair_and_only_where_its_reasoning_went():
    thought, answer = {"type": "reasoning", "id": "rs_1"}, say("assistant", "So.")
    received = request("responses", say("user", "Hi"), thought, answer | {"id": "msg_1"}, say("user", "Why?"))
    sent = request("responses", say("user", "Hi"), answer, say("user", "Why?"))
    assert judge("responses", received, sent, ("turn", "1 call", "dropped")) == {("answer_id_removed", "/input/2/id")}
    with pytest.raises(Unexplained, match="the id is gone"):
        judge("responses", received, request("responses", say("user", "Hi"), thought, answer, say("user", "Why?")))


def test_a_cache_mark_that_moves_is_a_repair():
    shown = judge("messages", with_blocks(document("a"), document("b", **MARK)), with_blocks(document("a", **MARK)))
    assert shown == {("cache_mark_moved", "/messages/0/content/0/cache_control")}


@pytest.mark.parametrize(
    ("received", "sent"),
    [
        pytest.param([document("a", **MARK)], [document("a")], id="lost from a block that stays"),
        pytest.param([document("a"), document("b", **MARK)], [document("a")], id="lost with a block that goes"),
        pytest.param([document("a"), document("b")], [document("a", **MARK)], id="invented"),
    ],
)
def test_a_cache_mark_is_neither_lost_nor_invented(received, sent):
    with pytest.raises(Unexplained, match="cache_control"):
        judge("messages", with_blocks(*received), with_blocks(*sent))


@pytest.mark.parametrize("extra", [text(OMITTED), document("b", OMITTED)], ids=["note", "stand-in"])
def test_a_note_or_a_stand_in_may_not_stand_anywhere(extra):
    with pytest.raises(Unexplained):
        judge("messages", with_blocks(document("a")), with_blocks(document("a"), extra))


def test_a_system_message_moves_only_for_anthropic_and_as_a_repair():
    rule, question = say("system", "Be brief."), say("user", "Why?")
    shown = judge("messages", request("messages", rule, question), request("messages", question, rule))
    assert shown == {("system_message_moved", "/messages/0")}
    with pytest.raises(Unexplained):
        judge("chat", chat(rule, question), chat(question, rule))


def test_lost_thinking_is_a_repair():
    plain = with_blocks()
    assert judge("messages", plain | {"thinking": {"type": "adaptive"}}, plain) == {("thinking_removed", "/thinking")}


def test_a_citation_of_a_source_that_was_cut_is_invalid():
    def citing(data):
        answer = text("So.", citations=[{"document_index": 0, "cited_text": "wait."}])
        return request("messages", say("user", [document("a", data)]), say("assistant", [answer]), say("user", "Why?"))

    assert faults("messages", citing("Boats wait.")) == set()
    assert faults("messages", citing("Boats...")) == {"a citation's source is not in the request"}


def test_the_recount_divides_a_prompt_as_the_budget_does():
    history = [say("user", words(10)), say("assistant", words(20))]
    body = chat(*history, say("user", words(5)), *step("chat", "a", words(100)))
    recount = Recount(Anatomy("chat", body))
    call = 4 + 2 + 1 + 1 + 4  # framing, "functions.read", "read", "{}" and the call's own framing
    assert (recount.memory, recount.context, recount.doubt) == (38, 100, 0)
    assert recount.prompt == 3 + 38 + (4 + 5) + call + (4 + 100)

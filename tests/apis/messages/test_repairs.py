import json

import pytest

from gateway import Budget, fit
from tests.apis.shapes import ANSWER, ASKED, FOUND, QUESTION, SEARCH, THOUGHT, cited, repaired, sent, source, text
from tests.support.fitting import repairs_in
from tests.support.requests import request, say, step, words
from tests.support.scenes import budget, loop


@pytest.mark.parametrize(("size", "answer"), [(9, cited("At dawn.")), (900, text("At dawn."))])
def test_a_citation_goes_with_its_source(size, answer):
    old = [say("user", [source(words(size)), text("When?")]), say("assistant", [cited("At dawn.")])]
    assert sent("messages", *old, QUESTION)[1]["content"] == [answer]
    assert sent("messages", ASKED, ANSWER, *old, QUESTION, history_window_turns=2)[1]["content"] == [answer]


def test_a_citation_goes_with_the_end_of_its_source():
    call, result = step("messages", "b", "ok")
    call["content"].insert(0, cited("At dawn."))
    loop = [*step("messages", "a", [source(words(900))]), call, result]
    assert sent("messages", ASKED, *loop, context_max_tokens=500)[3]["content"][0] == text("At dawn.")
    repairs = repaired("messages", ASKED, *loop, context_max_tokens=500)
    assert repairs == {"stale_citations_removed": ["/messages/3/content/0/citations"]}


def test_a_citation_goes_with_the_web_search_of_an_earlier_exchange():
    old = [ASKED, say("assistant", [SEARCH, FOUND, cited("At dawn.")]), ASKED, say("assistant", [cited("At six.")])]
    uncited = [ASKED, say("assistant", [text("At six.")])]
    assert sent("messages", *old, QUESTION, history_window_turns=2) == [*uncited, QUESTION]
    assert sent("messages", *old, QUESTION) == [ASKED, say("assistant", [text("At dawn.")]), *uncited, QUESTION]


def test_no_note_stands_beside_tool_references():
    tools = [{"name": name, "description": words(500), "input_schema": {}, "defer_loading": True} for name in "abcd"]
    references = [{"type": "tool_reference", "tool_name": name} for name in "abcd"]
    *_, result = sent("messages", ASKED, *step("messages", "a", references), fields={"tools": tools})
    assert result["content"][0]["content"] == [references[0], references[-1]]
    repairs = repaired("messages", ASKED, *step("messages", "a", references), fields={"tools": tools})
    assert repairs == {"note_left_out": ["/messages/2/content/0/content/1", "/messages/2/content/0/content/2"]}


def test_no_note_stands_beside_search_results():
    found = [source(words(3000), enabled=False), source("When the zeppelin leaves.", enabled=False)]
    loop = step("messages", "a", found)
    *_, result = sent("messages", say("user", "Zeppelin?"), *loop, context_selection="relevance", context_max_chunks=1)
    assert result["content"][0]["content"] == found[1:]


def after_an_old_source():
    return [say("user", [source(words(900)), text("When?")]), ANSWER, say("user", [source("At six."), text("And?")])]


def test_a_stand_in_keeps_the_number_of_a_later_source():
    stand_in = source("(omitted)") | {"source": "(omitted)", "title": "(omitted)"}
    assert sent("messages", *after_an_old_source())[2]["content"] == [stand_in, source("At six."), text("And?")]
    assert repaired("messages", *after_an_old_source()) == {"stand_ins_added": ["/messages/2/content/0"]}


def test_citations_are_switched_off_where_stand_ins_would_crowd_out_the_sources():
    kept, _ = sent("messages", *after_an_old_source(), context_max_tokens=40)[2]["content"]
    assert (kept["content"], "citations" in kept) == ([text("At six.")], False)
    repairs = repaired("messages", *after_an_old_source(), context_max_tokens=40)
    assert repairs == {"citations_switched_off": ["/messages/2/content/0/citations"]}


def test_a_system_message_whose_answer_went_moves_before_the_next():
    rule = say("system", "Be brief.")
    messages = [ASKED, rule, ANSWER, ASKED, ANSWER, QUESTION]
    assert sent("messages", *messages, history_window_turns=2) == [ASKED, rule, ANSWER, QUESTION]
    assert repaired("messages", *messages, history_window_turns=2) == {"system_message_moved": ["/messages/1"]}


def test_between_tools_takes_no_binding_so_a_trim_removes_the_thinking_that_it_makes_stale():
    calling, result = step("messages", "a", "At six.")
    thinking = say("assistant", [THOUGHT, *calling["content"]])
    fields = {"model": "claude-opus-5-5", "thinking": {"type": "between_tools"}}
    body = request("messages", ASKED, ANSWER, QUESTION, thinking, result, **fields)
    trimmed = fit(body, Budget(memory_max_tokens=0), "messages")
    assert trimmed.request == body | {"messages": [QUESTION, calling, result]}
    assert (list(repairs_in(trimmed)), dict(trimmed.headers)) == (["bound_thinking_removed"], {})
    assert fit(body, Budget(memory_max_tokens=1000), "messages").request == body


def test_a_long_answer_is_no_sign_of_an_earlier_trim():
    answer = say("assistant", [THOUGHT, text("It opens at six. " * 100)])
    body = request("messages", ASKED, answer, QUESTION, model="claude-opus-5-5", thinking={"type": "between_tools"})
    assert fit(body, Budget(context_max_tokens=50), "messages").request == body


def trimmed_loop(length, in_system=0, at_the_end=1):
    """With that many of the client's own cache marks."""
    mark = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    steps = loop("messages", length)
    steps[-1]["content"][0] |= mark if at_the_end else {}
    system = [text("Be brief."), *[text("Be kind.") | mark] * in_system]
    body = request("messages", ASKED, *steps, system=system)
    return fit(body, budget(input_max_tokens=8000, history_step=0.25), "messages")


def test_the_border_of_a_trim_gets_a_cache_mark_like_the_clients_next_and_it_stays_put():
    first, second = trimmed_loop(40), trimmed_loop(41)
    [path] = repairs_in(first)["cache_mark_added"]
    border = int(path.split("/")[2])
    assert first.request["messages"][border]["content"][-1]["cache_control"] == {"type": "ephemeral", "ttl": "1h"}
    assert second.request["messages"][: border + 1] == first.request["messages"][: border + 1]


@pytest.mark.parametrize(("in_system", "at_the_end", "marks"), [(0, 0, 0), (2, 1, 4), (3, 1, 4)])
def test_no_mark_is_added_for_a_client_that_sets_none_or_all_four(in_system, at_the_end, marks):
    assert json.dumps(trimmed_loop(40, in_system, at_the_end).request).count("cache_control") == marks

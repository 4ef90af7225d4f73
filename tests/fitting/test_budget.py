"""The contract's budget, by example. tests/promises holds what is true of every request."""

import gc
import json
import re
import weakref

import pytest

from gateway import Budget, PromptTooLong, fit
from gateway.apis.base.reader import Reader
from tests.support.requests import (
    BUDGET,
    PATHS,
    PROMPT_LIMIT,
    chat,
    exchanges,
    hit,
    oversized,
    request,
    say,
    step,
    words,
)

every_api = pytest.mark.parametrize("api", PATHS)


def fitted(body, api="chat", **keys):
    return fit(body, Budget(**BUDGET | {"tokenizer": "o200k_base"} | keys), api)


def messages_of(body):
    return body.get("messages") or body["input"]


def fates(report, kind):
    return "".join(item.action[:2] + " " for item in report.items if item.kind == kind).strip()


@every_api
@pytest.mark.parametrize(
    ("sizes", "scores", "expected"),
    [
        ([20] * 6, [1, 9, None, 3, 9, 2], "dr ke dr ke ke ke"),
        ([500] * 5, [None] * 5, "ke ke ke cu dr"),
        ([500] * 5, [1, 2, 3, 4, 5], "dr cu ke ke ke"),
        ([1000, 1000, 1], [None] * 3, "ke cu dr"),
        ([1770, 300], [None] * 2, "ke dr"),
    ],
)
def test_hits_go_by_rank(api, sizes, scores, expected):
    marks = [{} if score is None else {"score": score} for score in scores]
    text = "".join(hit(words(size), id=n, **mark) for n, (size, mark) in enumerate(zip(sizes, marks, strict=True)))
    result = fitted(request(api, say("user", text + "Why?")), api)
    sent = messages_of(result.request)[0]["content"]
    assert fates(result.report, "hit") == expected
    assert re.findall(r'id="(\d)"', sent) == [str(n) for n, fate in enumerate(expected.split()) if fate != "dr"]
    assert (sent.count("...</hit>"), sent.endswith("</hit>\nWhy?")) == (expected.count("cu"), True)


@every_api
@pytest.mark.parametrize(("size", "keys", "kept"), [(5, {}, 6), (5, {"history_window_turns": 5}, 4), (140, {}, 4)])
def test_history_goes_in_whole_exchanges_and_system_text_stays(api, size, keys, kept):
    rule, history = say("system", "Reply in Welsh."), exchanges(8, size)
    body = request(api, *([] if api == "messages" else [rule]), *history, say("user", "Why?"))
    sent = messages_of(fitted(body, api, **keys).request)
    assert sent == [rule] * (api != "messages") + history[-kept:] + [say("user", "Why?")]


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


@every_api
@pytest.mark.parametrize("history_step", [0, 0.25])
def test_a_result_that_the_model_has_yet_to_see_outlasts_older_exchanges(api, history_step):
    old = [message for n in range(20) for message in (say("user", words(50)), *step(api, n, words(90)))]
    ending = [say("user", "The state."), *step(api, "new", words(500)), say("user", "The state.")]
    result = fitted(request(api, *old, *ending), api, history_window_turns=None, history_step=history_step)
    assert messages_of(result.request)[-4:] == ending


def test_only_the_newest_screenshot_is_pinned():
    def look(key):
        shot = {"type": "computer_screenshot", "image_url": "https://example.com/screen.png"}
        return [
            {"type": "computer_call", "call_id": key},
            {"type": "computer_call_output", "call_id": key, "output": shot},
        ]

    body = request("responses", say("user", "Book it."), *look("a"), *look("b"))
    assert fitted(body, "responses").request["input"] == [say("user", "Book it."), *look("b")]


def test_long_finished_reasoning_does_not_erase_the_conversation():
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA" * 5000}
    asked, answered, question = say("user", "Tell all."), say("assistant", "All."), say("user", "And?")
    result = fitted(request("responses", asked, reasoning, answered | {"id": "msg_1"}, question), "responses")
    assert result.request["input"] == [asked, answered, question]
    assert fates(result.report, "turn") == "ke dr ke"


@every_api
def test_old_results_and_hits_are_cleared_before_their_exchange_goes(api):
    old = [say("user", hit(words(900)) + "Old?"), *step(api, "a", words(900)), say("assistant", "Old.")]
    result = fitted(request(api, *old, say("user", "New?")), api)
    cleared = [say("user", "Old?"), *step(api, "a", "(result omitted)"), old[-1], say("user", "New?")]
    assert messages_of(result.request) == cleared


@every_api
def test_a_long_loop_keeps_its_task_and_shares_the_room_among_the_newest_results(api):
    rows = json.dumps({"total": 900, "rows": [{"id": n, "name": words(5)} for n in range(900)]})
    loop = [message for n in range(150) for message in step(api, n, words(200))]
    result = fitted(request(api, say("user", "The task."), *loop, *step(api, "new", words(4000), rows, "ok")), api)
    text, table, small = [item for item in result.report.items if item.id.startswith("call_new")]
    assert messages_of(result.request)[0] == say("user", "The task.")
    assert (text.action, table.action, small.action) == ("cut", "cut", "kept")
    assert 400 < min(text.kept_tokens, table.kept_tokens) > 0.85 * max(text.kept_tokens, table.kept_tokens)
    cut = json.loads(json.loads(re.search(r'"\{\\"total.*?[^\\]"', json.dumps(result.request))[0]))
    assert (cut["total"], cut["rows"][0]["id"], cut["rows"][-1].endswith("more items omitted)")) == (900, 0, True)


def test_rows_of_data_in_a_result_are_not_hits():
    rows = json.dumps([{"id": n, "text": "paid", "score": n} for n in range(20)])
    assert fitted(chat(say("user", "Orders?"), *step("chat", "a", rows))).report.outcome == "unchanged"


def test_a_role_in_another_letter_case_is_read_the_same():
    messages = [message | {"role": message["role"].title()} for message in [*exchanges(9), say("user", "Go on.")]]
    assert fitted(chat(*messages)).request["messages"] == messages[-7:]


def test_the_first_turn_can_be_pinned():
    history = exchanges(9)
    sent = fitted(chat(*history, say("user", "Go on.")), keep_first_turn=True).request["messages"]
    assert sent[:-1] == [history[0], *history[-6:]]


def test_pinned_text_may_fill_the_room_and_no_more():
    assert fitted(chat(say("user", words(PROMPT_LIMIT - 7)))).report.tokens.after == PROMPT_LIMIT
    with pytest.raises(PromptTooLong, match=r"length is 2288 tokens.* 2289 tokens.*question 2286.*No hits"):
        fitted(chat(say("user", words(PROMPT_LIMIT - 6))))


def test_a_refusal_names_the_preset_that_would_help():
    body = chat(say("system", f"Use this.\n<context>\n{words(3000)}\n</context>\n"), say("user", "Why?"))
    with pytest.raises(PromptTooLong, match=r"layouts: \[dify\]"):
        fitted(body)
    assert fitted(body, layouts=["dify"]).report.outcome == "trimmed"


@every_api
def test_a_fitted_request_is_freed_without_the_collector(api, monkeypatch):
    readers, read = [], Reader.reading
    monkeypatch.setattr(Reader, "reading", lambda reader: readers.append(weakref.ref(reader)) or read(reader))
    gc.disable()
    try:
        fitted(request(api, say("user", "Go."), *step(api, "a", words(3000), hit(words(900)) * 6)), api)
        assert readers and not any(reader() for reader in readers)
        gc.collect()
        fitted(oversized(api), api)
        assert gc.collect() == 0
    finally:
        gc.enable()

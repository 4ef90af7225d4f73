import pytest

from gateway import BadRequest, Budget, PromptTooLong, fit
from tests.support.native import PIXEL
from tests.support.requests import exchanges, say, words


def fitted(*messages, fields=None, **keys):
    return fit({"model": "llava", "messages": list(messages), **(fields or {})}, Budget(**keys), "ollama")


def calls(*tools):
    return say("assistant", "") | {"tool_calls": [{"function": {"name": tool, "arguments": {}}} for tool in tools]}


def test_a_request_that_only_unloads_the_model_passes():
    body = {"model": "llava", "keep_alive": 0}
    assert fit(body, Budget(input_max_tokens=1000), "ollama").request is body


@pytest.mark.parametrize("fields", [{"Options": {}}, {"messages": [{"role": "user", "Content": "Hi"}]}])
def test_a_key_in_another_letter_case_is_refused(fields):
    with pytest.raises(BadRequest, match="write the key"):
        fitted(fields=fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"format": {"description": words(500)}},
        {"tools": [{"function": {"description": words(500)}}]},
        {"messages": [say("TOOL", "") | {"thinking": words(500)}]},
        {"messages": [say("tool", "") | {"tool_name": words(500)}]},
        {"messages": [say("assistant", "") | {"tool_calls": [{"Function": {"name": words(500)}}]}]},
    ],
)
def test_no_text_is_free(fields):
    assert fitted(fields=fields).report.tokens.before > 500


@pytest.mark.parametrize(("text", "left"), [("Look.", "Look.\n(omitted)"), ("", "(omitted)")])
def test_the_note_on_images_that_went_is_in_the_text(text, left):
    rest = [say("assistant", "A map."), say("user", "Why?")]
    sent = fitted(say("user", text) | {"images": ["unreadable"] * 2}, *rest, memory_max_tokens=60).request
    assert sent["messages"] == [say("user", left) | {"images": []}, *rest]


def test_a_cleared_result_loses_its_images():
    step = [calls("look"), say("tool", words(40)) | {"images": [PIXEL]}]
    sent = fitted(say("user", "Go."), *step * 2, context_max_tokens=140).request
    assert sent["messages"][2:] == [say("tool", "(result omitted)"), *step]


@pytest.mark.parametrize("named", [False, True])
def test_results_are_paired_with_their_calls_by_name_or_else_in_order(named):
    policy, page = say("tool", f"Rule: {words(100)}"), say("tool", words(100))
    results = [policy | {"tool_name": "load_policy"}, page | {"tool_name": "read"}] if named else [page, policy]
    loop = [calls("read", "load_policy"), *results, *[calls("read"), page] * 12]
    sent = fitted(say("user", "Go."), *loop, context_max_tokens=900, pin=[{"tool": "load_*"}]).request
    assert [message["content"] for message in sent["messages"][2:4] if len(message["content"]) > 99] == [
        policy["content"]
    ]


@pytest.mark.parametrize(
    ("keys", "limit", "cap"),
    [
        ({"input_max_tokens": 90_000, "response_max_tokens": 100}, 2048 - 200 - 100, 100),
        ({"input_max_tokens": 90_000, "response_max_tokens": 8000}, 924, 924),
        ({"input_max_tokens": 1500, "response_max_tokens": 1000}, 300, 1000),
        ({"context_max_chunks": 4}, 2048 - 200, None),
        ({}, None, None),
    ],
)
def test_num_ctx_is_the_window_of_any_budget(keys, limit, cap):
    report = fitted(*exchanges(40, 50), say("user", "Why?"), fields={"options": {"num_ctx": 2048}}, **keys).report
    assert (report.tokens.limit, report.cap, report.outcome) == (limit, cap, "trimmed" if limit else "unchanged")


def test_a_refusal_names_the_servers_window_where_that_is_the_limit():
    for total, remedy in ((9000, "raise Ollama's window"), (900, "raise the gateway's input_max_tokens")):
        with pytest.raises(PromptTooLong, match=remedy):
            fitted(say("user", words(3000)), fields={"options": {"num_ctx": 2048}}, input_max_tokens=total)

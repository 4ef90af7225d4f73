"""The conversation is judged against the requests themselves, as they came and as they go out."""

import json
import re
from itertools import count

import pytest

from gateway.apis import APIS
from gateway.config.layers import Budgets
from gateway.config.models import Config
from gateway.explaining.conversation import Fold, conversation
from gateway.explaining.folding import folded
from gateway.explaining.remedies import remedies
from gateway.fitting.trial import try_budget
from tests.support.requests import BUDGET, chat, exchanges, hit, request, say, step, words
from tests.support.talks import talk

WORD = re.compile(r"w\d+z")


def explained(body, api=None, **keys):
    trial = try_budget(body, Budgets(Config(chat=BUDGET | keys), "default"), APIS.get(api))
    return trial, conversation(trial, remedies(trial).keys)


def flat(rows):
    for row in rows:
        yield from [] if isinstance(row, Fold) else [row]
        yield from flat(row.pieces)


def spelled(messages, without):
    return "\n".join("".join(each.text for each in piece.text if each.mark != without) for piece in flat(messages))


def writer():
    """Gives texts in which no word comes twice."""
    numbers = count()
    return lambda size: "".join(f"w{next(numbers)}z" + (" " if n % 8 < 7 else ".\n") for n in range(size))


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"context_max_tokens": 500, "history_window_turns": None, "memory_max_tokens": 250},
        {"context_selection": "relevance", "context_max_tokens": 700},
        {"context_max_tokens": None, "memory_max_tokens": None, "history_window_turns": None},
        {"long_question": "cut", "input_max_tokens": 1500},
    ],
    ids=str,
)
def test_the_words_that_are_marked_as_kept_are_those_that_are_sent(api, keys):
    text = writer()
    records = json.dumps([{"source": f"d{n}", "score": n, "text": text(40)} for n in range(6)])
    results = [text(200), records, json.dumps({"rows": [text(8) for _ in range(30)]}), text(150)]
    question = "".join(hit(text(90), id=n) for n in range(5)) + text(250) + "Is w900z there?"
    body = talk(api, text(10), [text(60) for _ in range(8)], question, results)
    trial, messages = explained(body, api, **keys)
    assert trial.report.outcome == "trimmed"
    for without, whole in (("added", body), ("lost", trial.report.request)):
        assert sorted(WORD.findall(spelled(messages, without))) == sorted(WORD.findall(json.dumps(whole)))
    assert all(piece.keys for piece in flat(messages) if piece.action != "kept")
    assert [piece.source.split()[0] for piece in flat(messages) if piece.kind == "tool result"] == ["read"] * 4


def test_a_piece_has_its_kind_name_and_score_and_a_message_its_part_in_the_talk():
    body = chat(say("user", hit("Text.", id="a", score=0.5) + hit("More.") + "Why?"), *step("chat", 1, "Done"))
    _, (question, call, result) = explained(body)
    assert [(each.kind, each.name, each.score) for each in question.pieces] == [
        ("hit", "a", 0.5),
        ("hit", "#2", None),
        ("text", None, None),
    ]
    assert question.tags == ["question", "pinned"]
    assert (call.speaker, call.kind, call.name) == ("assistant", "tool call", "read")
    assert (result.name, result.source, result.tags) == ("call_1_0", "read {}", ["unread", "context"])


def test_an_image_is_named_and_its_data_left_out():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 5000}}
    _, [message] = explained(chat(say("user", [image, {"type": "text", "text": "What is it?"}])))
    assert message.pieces[0].kind == "image url"
    assert spelled(message.pieces[:1], None) == "data:image/png;base64,[5,000 characters of data]"


def test_a_message_that_a_repair_removes_is_lost():
    expired = say("system", "Hurry.") | {"clear_at": "next_user_message"}
    body = request("messages", say("user", "One"), expired, say("assistant", "Two"), say("user", "Three"))
    trial, messages = explained(body, "messages", history_window_turns=0)
    assert "Hurry" not in json.dumps(trial.report.request)
    assert (messages[1].action, messages[1].repairs) == ("dropped", ["expired_system_message_removed"])


def test_so_is_a_citation_of_a_source_that_went():
    source = {"type": "text", "media_type": "text/plain", "data": words(900)}
    asked = [{"type": "document", "source": source, "citations": {"enabled": True}}, {"type": "text", "text": "Why?"}]
    cited = {"type": "text", "text": "So.", "citations": [{"type": "char_location", "cited_text": "north gate"}]}
    trial, messages = explained(request("messages", say("user", asked), say("assistant", [cited]), say("user", "And?")))
    assert "cited_text" not in json.dumps(trial.report.request)
    assert [piece.action for piece in messages[-2].pieces] == ["kept", "dropped"]


def test_folds_hide_nothing_for_good_and_leave_the_kept_turns_in_view():
    _, messages = explained(chat(*exchanges(300), say("user", words(500))))
    rows = folded(messages)
    assert [row.index for row in rows if not isinstance(row, Fold)] == [0, 1, *range(592, 601)]
    assert rows[2].title == "590 more messages, 2 to 591: all dropped"
    assert [each.folded for each in rows[-1].text] == [False, True, False]
    assert spelled(rows, None) == spelled(messages, None)

"""What becomes of a request whose pinned text does not fit."""

import pytest

from gateway import PromptTooLong, fit
from tests.support.fitting import every_api, fates, fitted, messages_of
from tests.support.requests import BUDGET, PROMPT_LIMIT, bearer, chat, hit, request, say, step, tenant, words
from tests.support.scenes import budget, either_rooms, holds, loop, part, seen, talk

CUT = {"long_question": "cut"}
SUMMARY = "This session is being continued from a previous conversation"
HOME_MADE = "Context:\n" + "\n\n".join(f"[{n}] Note {n}. {words(400)}" for n in range(1, 9)) + "\n\nQuestion: Why?"
URL = "https://photos.example/gate.jpg"
UNMEASURED = {
    "chat": [{"type": "image_url", "image_url": {"url": URL}}, {"type": "file", "file": {"file_id": "f"}}],
    "responses": [{"type": "input_image", "image_url": URL}, {"type": "input_file", "file_url": URL}],
    "messages": [{"type": kind, "source": {"type": "url", "url": URL}} for kind in ("image", "document")],
}


def log(length, middle=""):
    lines = [f"{n:04} moved crate {n * 7} to bay {n % 9}\n" for n in range(length)]
    return "".join(lines[: length // 2]) + middle + "".join(lines[length // 2 :])


def question_in(result):
    return messages_of(result.request)[-1]["content"]


def refusal(body, **keys):
    with pytest.raises(PromptTooLong) as refused:
        fitted(body, **keys)
    return str(refused.value)


# long_question: cut


@every_api
def test_a_paste_keeps_whole_lines_at_both_ends_and_says_what_is_missing(api):
    paste = f"What went wrong?\n{log(900)}The crane stopped."
    result = fitted(request(api, say("user", paste)), api, **CUT)
    head, note, tail = question_in(result).partition(" more characters omitted) ...\n")
    head, _, count = head.rpartition("... (")
    assert note
    assert paste == head + paste[len(head) :][: int(count)] + tail
    assert head.endswith("\n")
    assert tail.split()[1] == "moved"
    assert PROMPT_LIMIT - 100 < result.report.tokens.after <= PROMPT_LIMIT
    assert (fates(result.report, "turn"), result.report.reasons()) == ("cu", {"input_max_tokens"})


@pytest.mark.parametrize(
    ("first", "line", "last"),
    [
        ("Who signed for the piano?", "Signature for one piano: Ada Quist", ""),
        ("", "Signature for one piano: Ada Quist", "Who signed for the piano? Thank you."),
        ("Explain parcel 88120457.", "0450 held 88120457 at customs", ""),
        ("Why did it stop?", "FATAL: no power", ""),
        ("钢琴是谁签收的？", "钢琴由王芳签收。", ""),
    ],
)
def test_a_line_that_matches_what_is_asked_stays_with_the_next(first, line, last):
    paste = f"{first}\n{log(900, f'{line}\n0451 moved the ladder to the loft\n')}{last}"
    sent = question_in(fitted(chat(say("user", paste)), **CUT))
    assert line in sent
    assert "the loft" in sent


def test_the_question_may_be_a_block_of_its_own_and_only_the_longest_is_cut():
    blocks = [part("chat", text) for text in (log(900, "The piano is in the loft.\n"), "Where is the piano?")]
    paste, question = question_in(fitted(chat(say("user", blocks)), **CUT))
    assert "The piano is in the loft." in paste["text"]
    assert question == blocks[1]


def test_of_very_many_blocks_the_middle_ones_go():
    blocks = [part("chat", f"File {n}: {words(100)}") for n in range(200)]
    sent = question_in(fitted(chat(say("user", blocks)), **CUT))
    assert (sent[0]["text"][:7], sent[-1]["text"][:9]) == ("File 0:", "File 199:")


def test_hits_beside_a_long_question_keep_their_share():
    best = hit(words(300), id="best")
    result = fitted(chat(say("user", f"{best}{hit(words(900))}Why?\n{log(900)}So why?")), **CUT)
    assert question_in(result).startswith(best)
    assert question_in(result).endswith("So why?")
    assert result.report.tokens.after <= PROMPT_LIMIT


@every_api
@either_rooms
def test_a_long_task_leaves_room_for_its_loop_and_is_cut_alike_at_each_step(api, rooms):
    task = say("user", f"Count the crates.\n{log(900)}")
    short, long = (seen(api, task, *loop(api, length), **rooms | CUT) for length in (4, 9))
    assert short[0] == long[0] != task
    assert holds(long[-1:], words(300))


def test_the_conversation_before_a_paste_is_not_lost():
    sent = fitted(chat(*talk(2, answered=20), say("user", log(900))), **CUT).request["messages"]
    assert sent[:-1] == talk(2, answered=20)


def test_a_preset_is_tried_before_any_cut():
    body = chat(say("user", HOME_MADE))
    assert fitted(body, **CUT).request == fitted(body, layouts=["plain"]).request


def test_a_preset_and_a_cut_may_both_be_needed():
    sent = question_in(fitted(chat(say("user", f"{HOME_MADE}\n{log(900)}Well?")), **CUT))
    assert sent.startswith("Context:\n[1] Note 1.")
    assert "Question: Why?" in sent
    assert sent.endswith("Well?")


def test_a_long_question_does_not_make_hits_of_the_system_text():
    system = say("system", f"<context>\n{words(600)}\n</context>")
    assert fitted(chat(system, say("user", words(2000))), **CUT).request["messages"][0] == system


@pytest.mark.parametrize("text", [words(3000), f"Context:\n{words(3000)}"])
def test_system_text_is_never_cut(text):
    assert "long_question" not in refusal(chat(say("system", text), say("user", words(500))), **CUT)


async def test_a_cut_question_is_told_in_the_headers(start):
    gateway = await start(chat=BUDGET | CUT)
    response = await gateway.send(chat(say("user", log(900))))
    assert (response.status, response.headers["x-budget-outcome"]) == (200, "trimmed")


# Refusals


@pytest.mark.parametrize(
    ("messages", "keys", "settings"),
    [
        ([say("user", log(900))], {}, ["long_question: cut"]),
        ([say("user", HOME_MADE)], {}, ["layouts: [plain]", "long_question: cut"]),
        ([say("user", f"{HOME_MADE}\n{log(900)}")], {}, ["long_question: cut"]),
        ([say("system", f"Context:\n{words(3000)}"), say("user", "Why?")], CUT, ["layouts: [plain]"]),
        ([say("system", words(3000)), say("user", HOME_MADE)], {}, []),
        (
            [say("user", words(3000)), say("assistant", "No."), say("user", "Why?")],
            {"keep_first_turn": True},
            ["long_question: cut", "keep_first_turn: false"],
        ),
    ],
)
def test_a_refusal_names_just_the_settings_that_would_serve_it(messages, keys, settings):
    assert refusal(chat(*messages), **keys).split("`")[1::2] == settings
    for setting in settings:
        key, value = setting.split(": ")
        assert fitted(chat(*messages), **keys | {key: value.strip("[]")}).report.outcome == "trimmed"


# Summaries


def test_a_request_for_a_summary_in_one_message_is_cut():
    asking = [say("system", "You are a summarization agent."), say("user", f"So far:\n{log(900)}Sum it up.")]
    result = fit(chat(*asking), budget(input_max_tokens=1000, summary_max_tokens=4000))
    assert question_in(result).startswith("So far:\n0000")
    assert question_in(result).endswith("Sum it up.")
    assert 3900 < result.report.tokens.after <= 4000
    assert result.report.reasons() == {"summary_max_tokens"}


@every_api
@either_rooms
@pytest.mark.parametrize("role", ["user", "assistant"])
def test_a_summary_over_the_limit_is_cut_alike_as_the_conversation_goes_on(api, rooms, role):
    summary = say(role, f"{SUMMARY}.\n{log(900)}Next: the loft.")
    opening = (
        [summary, say("assistant", "Noted.")] if role == "user" else [say("user", "What did we do so far?"), summary]
    )
    short, long = (seen(api, *opening, say("user", "Go on."), *loop(api, n), **rooms) for n in (4, 9))
    at = opening.index(summary)
    assert short[at] == long[at]
    assert long[at]["content"].startswith(SUMMARY)
    assert long[at]["content"].endswith("Next: the loft.")
    assert holds(long, "Go on.")
    assert holds(long[-1:], words(300))


def test_a_cut_summary_is_one_more_item_beside_the_history():
    body = chat(say("user", f"{SUMMARY}.\n{log(900)}"), say("assistant", "Noted."), *talk(1, 5, 5), say("user", "Why?"))
    assert fitted(body).report.tally() == {("turn", "cut"): 1, ("turn", "kept"): 3}


def test_a_summary_does_not_shrink_to_nothing_for_a_long_question():
    body = chat(say("user", f"{SUMMARY}. {words(1500)}"), say("assistant", "Noted."), say("user", words(2000)))
    assert "long_question: cut" in refusal(body)


# Media of unknown size


@every_api
@pytest.mark.parametrize("kind", [0, 1], ids=["image", "file"])
@pytest.mark.parametrize("keys", [{}, CUT])
def test_a_guess_alone_refuses_and_cuts_nothing_but_all_else_is_trimmed(api, kind, keys):
    question = say("user", [part(api, words(900)), UNMEASURED[api][kind]])
    result = fitted(request(api, *talk(2), question, model="gpt-5.5"), api, **keys)
    assert messages_of(result.request) == [question]
    assert result.report.tokens.after > PROMPT_LIMIT
    assert fitted(result.request, api, **keys).request == result.request


def test_text_that_is_too_long_does_not_pass_beside_such_media():
    body = chat(say("user", [part("chat", log(900)), UNMEASURED["chat"][0]]), model="gpt-5.5")
    assert "long_question: cut" in refusal(body)
    text, image = question_in(fitted(body, **CUT))
    assert fitted(chat(say("user", text["text"]))).report.outcome == "unchanged"
    assert image == UNMEASURED["chat"][0]


def test_media_that_is_not_sent_is_no_excuse():
    old = [say("user", UNMEASURED["chat"][:1]), *step("chat", "a", "Seen."), say("assistant", "A gate.")]
    assert refusal(chat(*old, say("user", words(3000)), model="gpt-5.5"))


async def test_a_quota_does_not_refuse_what_the_guess_puts_over_the_budget(start):
    gateway = await start(chat=BUDGET, tenants={"acme": tenant("gw-a", quota={"tokens_per_minute": 5000})})
    body = chat(say("user", UNMEASURED["chat"][:1]), model="gpt-5.5")
    assert (await gateway.send(body, headers=bearer("gw-a"))).status == 200


def test_a_guess_does_not_take_the_replys_room():
    body = chat(say("user", UNMEASURED["chat"][:1]), model="gpt-5.5", max_completion_tokens=4000)
    assert fit(body, budget(context_window=8000)).report.cap == 4000


@pytest.mark.parametrize("opening", ["Can you help?", "Question: Can you help?"])
@pytest.mark.parametrize(
    "ending",
    ["\n\nWhen is it due?\nAnd who pays?", "\nName the date.", "\n\nPlease:\n\n1. Find the date\n\n2. Draft a reply"],
)
def test_a_question_before_a_paste_does_not_cost_the_request_after_it(opening, ending):
    sent = question_in(fitted(chat(say("user", f"{opening}\n\nContext:\n{words(4000)}{ending}")), **CUT))
    assert sent.startswith(opening)
    assert sent.endswith(ending)

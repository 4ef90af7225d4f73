"""Where the prices of a plan do not add up, the request is counted again, and trimmed again if it is over."""

import pytest

from gateway import Budget, fit
from gateway.allocate import allocate
from tests.apis.shapes import source, text
from tests.support.requests import chat, exchanges, hit, request, say, step, words

QUESTION = say("user", "Why?")
TOOL = {"type": "function", "function": {"name": "read"}}
DEFERRED = [{"name": name, "description": words(500), "input_schema": {}, "defer_loading": True} for name in "ab"]
REFERENCES = [{"type": "tool_reference", "tool_name": name} for name in "ab"]
SOURCE = source(words(900))
NO_HITS = {"context_max_chunks": 0}

# Each has one reason alone to be counted again.
UNEVEN = {
    "a note takes the place of the last block": (
        "messages",
        request("messages", say("user", [source(words(50), enabled=False)])),
        NO_HITS,
    ),
    "a note takes the place of a text of hits": ("chat", chat(say("user", hit(words(50)))), NO_HITS),
    "a cut hit has no markup between it and the question": (
        "chat",
        chat(say("user", f"Passage: {words(200)}\n(Question) Why?")),
        {"context_max_tokens": 100, "layouts": [{"start": "Passage:", "end": r"(?=\(Question\))"}]},
    ),
    "the texts around a hit meet": (
        "chat",
        chat(say("user", "Read this.\n" + hit(words(50)) + "/help")),
        NO_HITS,
    ),
    "the tools join a system message that now leads": (
        "chat",
        chat(*exchanges(1), say("system", "Be brief."), QUESTION, tools=[TOOL]),
        {"history_window_turns": 0},
    ),
    "the citation instructions go with the last source": (
        "messages",
        request("messages", say("user", [source(words(50)), text("Why?")])),
        NO_HITS,
    ),
    "the parts of a cut answer meet": (
        "chat",
        chat(QUESTION, say("assistant", [text(words(200)), text(f"...{words(200)}")]), QUESTION),
        {"memory_max_tokens": 120},
    ),
    "an older result is cut to less than a placeholder": (
        "chat",
        chat(QUESTION, *step("chat", "a", hit(words(50)) + "ok"), *step("chat", "b", "ok")),
        NO_HITS,
    ),
    "a repair leaves a note out": (
        "messages",
        request("messages", QUESTION, *step("messages", "a", REFERENCES), tools=DEFERRED),
        {"context_max_tokens": 900},
    ),
}


def counted(body, api="chat"):
    return fit(body, Budget(), api).report.tokens.before


@pytest.fixture
def plans(monkeypatch):
    """The prompt limit of each plan that is made."""
    limits = []

    def noting(prompt, within):
        limits.append(within.prompt)
        return allocate(prompt, within)

    monkeypatch.setattr("gateway.fitting.trim.allocate", noting)
    return limits


@pytest.mark.parametrize(("api", "body", "keys"), UNEVEN.values(), ids=UNEVEN)
def test_the_report_gives_the_count_of_what_is_sent(api, body, keys):
    fitted = fit(body, Budget(**keys), api)
    assert (fitted.report.outcome, fitted.report.tokens.after) == ("trimmed", counted(fitted.request, api))
    assert fit(fitted.request, Budget(**keys), api).report.outcome == "unchanged"


# The plan prices a dropped hit at nothing, but a note must stand in the place of this one.
OLD, NEW = exchanges(2)[:2], exchanges(2)[2:]
WITH_A_NOTE = chat(*OLD, *NEW, say("system", hit(words(50))), QUESTION)
PLANNED = counted(chat(*OLD, *NEW, say("system", ""), QUESTION))


def fitted_within(limit):
    return fit(WITH_A_NOTE, Budget(input_max_tokens=limit, prompt_safety_tokens=0, **NO_HITS))


def test_a_plan_that_holds_on_the_recount_is_the_only_one(plans):
    fitted = fitted_within(PLANNED + 4)
    assert (plans, fitted.report.tokens.after) == ([PLANNED + 4], PLANNED + 4)


def test_a_plan_that_is_over_on_the_recount_is_made_again_with_less_room(plans):
    fitted = fitted_within(PLANNED)
    assert plans == [PLANNED, PLANNED - 4]
    assert fitted.request == chat(*NEW, say("system", "(omitted)"), QUESTION)
    assert fitted.report.tokens.after == counted(fitted.request) <= PLANNED


def test_the_plan_after_the_last_margin_is_sent_if_it_fits(plans, monkeypatch):
    monkeypatch.setattr("gateway.fitting.trim._MARGINS", (1,))
    assert fitted_within(PLANNED).request == chat(*NEW, say("system", "(omitted)"), QUESTION)
    assert len(plans) == 2


def test_when_no_retry_fits_only_pinned_text_is_sent(plans, monkeypatch):
    monkeypatch.setattr("gateway.fitting.trim._MARGINS", ())
    fitted = fitted_within(PLANNED)
    assert (fitted.request, len(plans)) == (chat(say("system", "(omitted)"), QUESTION), 2)
    assert fitted.report.tokens.after == counted(fitted.request) <= PLANNED


@pytest.mark.parametrize(
    ("key", "messages"),
    [
        ("memory_max_tokens", [say("user", hit(words(900))), say("assistant", words(900)), QUESTION]),
        ("context_max_tokens", [QUESTION, *step("messages", "a", [SOURCE]), *step("messages", "b", [SOURCE])]),
    ],
    ids=["a note in the history", "a stand-in in the context"],
)
def test_the_recount_holds_the_history_and_the_context_to_their_own_limits(plans, key, messages):
    budget = Budget(tokenizer="o200k_base", **{key: 300})
    once = fit(request("messages", *messages), budget, "messages").request
    assert len(plans) == 2
    assert fit(once, budget, "messages").report.outcome == "unchanged"

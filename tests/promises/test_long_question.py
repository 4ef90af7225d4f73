"""With `long_question: cut` a long question is served, and the other promises still hold."""

import json

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tests.promises.cases import SEED, Case
from tests.support.anatomy import TURNS_KEY, text_of
from tests.support.conversations import requests
from tests.support.pinned import pinned_size
from tests.support.validity import faults

FIRST, LAST = "Begin here.", "What now?"
_UNITS = (
    "moved to bay {}\n",
    "Bay {} is full. ",
    "{}",
    "第{}号船闸开放。",
    "🚢{} ",
    "row {}\r\n\r\n",
    "```{}\n",
)


@st.composite
def pastes(draw):
    """Any conversation with a paste as its next message, and a budget in which a stub of that fits."""
    api, body = draw(requests)
    key = TURNS_KEY[api]
    earlier = body[key] if isinstance(body[key], list) else []
    keys = {"long_question": "cut", "prompt_safety_tokens": 0}
    keys |= draw(st.sampled_from(({}, {"memory_max_tokens": 300}, {"context_max_tokens": 300}, {"history_step": 0.5})))
    keys |= draw(st.sampled_from(({}, {"keep_first_turn": True}, {"tokenizer": "estimate"})))

    def asking(text):
        return body | {key: [*earlier, {"role": "user", "content": text}]}

    stub = Case(api, asking("A stub. " * 100), keys)
    limit = pinned_size(stub.received, keys, citing=True) + draw(st.sampled_from((0, 200, 1500)))
    paste = "".join(map(draw(st.sampled_from(_UNITS)).format, range(100_000, 100_000 + limit)))
    return Case(api, asking(f"{FIRST}\n{paste}\n{LAST}"), keys | {"input_max_tokens": limit})


@seed(SEED)
@settings(deadline=None, database=None, max_examples=60)
@given(pastes())
def test_a_long_question_arrives_cut_within_every_promise(case):
    assert case.outcome == "trimmed"
    request, report = case.fitted.request, case.fitted.report
    question = text_of(request[TURNS_KEY[case.api]][-1]["content"])

    assert case.recount.prompt <= report.tokens.after <= case.prompt_limit
    assert question.startswith(FIRST)
    assert question.endswith(LAST)
    assert set(faults(case.api, request)) <= set(faults(case.api, case.body))
    cut = [item.id for item in report.items if item.action == "cut"]
    assert f"{len(case.body[TURNS_KEY[case.api]]) - 1} user" in cut
    assert json.dumps(case.refitted.request) == json.dumps(request)

"""Strategies for budgets. Token limits are drawn as shares of the request, so that they bind whatever its size."""

from hypothesis import strategies as st

from tests.support.anatomy import Anatomy
from tests.support.drawing import merged, mostly, optional, shaped
from tests.support.recount import Recount


def _key(one_in, **choices):
    return optional(one_in, **{key: st.sampled_from(values) for key, values in choices.items()})


# Two small draws, as Hypothesis favours the ends of a wide range.
percents = st.builds(int.__add__, st.sampled_from(range(0, 110, 10)), st.sampled_from(range(10)))
counting = merged(
    _key(5, tokenizer=("o200k_base", "cl100k_base", "estimate"), runes_per_token=(2, 1, 3.5)),
    _key(8, token_scale=(2, 0.5, 1.15)),
)
_choices = merged(
    st.sampled_from((0, 200)).map(lambda tokens: {"prompt_safety_tokens": tokens}),
    counting,
    _key(2, response_max_tokens=(100, 1, 2000)),
    _key(3, reasoning_max_tokens=(0, 1500)),
    _key(3, response_field=("max_completion_tokens", "max_tokens")),
    _key(4, context_max_chunks=(0, 1, 2, 4)),
    _key(4, history_window_turns=(0, 1, 2, 3, 6)),
    _key(3, keep_first_turn=(True,)),
    _key(4, keep_instructions=(False, True)),
    _key(10, pin=([{"tool": "re*"}], [{"text": r"^t\d*[05]:"}])),
    _key(3, history_step=(0, 0.25, 1)),
    _key(3, context_selection=("relevance",)),
    _key(5, history_selection=("relevance",)),
)
_shares = merged(
    st.one_of(
        shaped(context_max_tokens=percents),
        shaped(memory_max_tokens=percents),
        shaped(input_max_tokens=mostly(percents, st.just(-1), 10)),
    ),
    optional(3, context_max_tokens=percents),
    optional(3, memory_max_tokens=percents),
    optional(3, input_max_tokens=percents),
    optional(8, context_window=percents),
)


@st.composite
def budgets_for(draw, api, body):
    budget = draw(_choices)
    if body["model"] == "gpt-5" and budget.get("response_field") == "max_tokens":
        del budget["response_field"]  # the operator's mistake: this model refuses that field
    size = Recount(Anatomy(api, body, budget.get("keep_first_turn", False)), budget)
    loose = size.context + size.memory
    reserved = budget.get("response_max_tokens", 0) + budget["prompt_safety_tokens"]
    for key, percent in draw(_shares).items():
        if key == "context_max_tokens":
            budget[key] = size.context * percent // 100
        elif key == "memory_max_tokens":
            budget[key] = size.memory * percent // 100
        else:
            budget[key] = reserved + max(size.prompt - loose + loose * percent // 100, 1)
    return budget

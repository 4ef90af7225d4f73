from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

import gateway
from gateway.tokens.counter import counter_for

QUESTION = {"role": "user", "content": "What was the walrus called?"}
FACT = [{"role": "user", "content": "Our walrus is Brutus."}, {"role": "assistant", "content": "A fine name."}]


def small_talk(start, stop):
    return [
        {"role": role, "content": f"Crate {number} holds rope and tar."}
        for number in range(start, stop)
        for role in ("user", "assistant")
    ]


def kept(history, selection="relevance", **keys):
    budget = gateway.Budget(history_selection=selection, history_step=0, **keys)
    return gateway.fit({"model": "gpt-4o", "messages": [*history, QUESTION]}, budget).request["messages"][:-1]


def test_an_old_exchange_that_matches_comes_before_the_recent_ones():
    history = [*small_talk(0, 5), *FACT, *small_talk(5, 30)]
    assert kept(history, history_window_turns=6) == [*FACT, *small_talk(28, 30)]
    assert kept(history, memory_max_tokens=100)[:2] == FACT


def test_without_a_match_the_recent_run_gets_all_the_room():
    history = small_talk(0, 30)
    assert kept(history, memory_max_tokens=200) == kept(history, "recent", memory_max_tokens=200)


def test_matches_never_take_the_recent_share():
    assert kept(FACT * 20 + small_talk(0, 10), history_window_turns=12) == FACT * 4 + small_talk(8, 10)


def test_the_newest_exchange_stays_even_if_it_takes_all_the_room():
    assert kept(FACT + small_talk(0, 5), history_window_turns=2) == small_talk(4, 5)


def test_of_equal_matches_the_newer_wins():
    renamed = [{"role": "user", "content": "Our walrus is Nero."}, FACT[1]]
    history = [*FACT, *small_talk(0, 5), *renamed, *small_talk(5, 10)]
    assert kept(history, history_window_turns=4) == [*renamed, *small_talk(9, 10)]


def test_a_match_that_is_too_long_gives_way_to_the_next():
    long = [QUESTION, {"role": "assistant", "content": "Let me think. " * 100}]
    assert kept([*FACT, *long, *small_talk(0, 10)], memory_max_tokens=100)[:2] == FACT


def test_half_an_exchange_is_not_recalled():
    greeting = {"role": "assistant", "content": "Ask me about the walrus."}
    history = [greeting, *small_talk(0, 3), FACT[0], *small_talk(3, 10)]
    assert kept(history, history_window_turns=6) == small_talk(7, 10)


def test_a_recalled_exchange_keeps_its_call_with_the_result():
    call = {"id": "1", "type": "function", "function": {"name": "save", "arguments": "{}"}}
    step = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": "Saved."}]
    exchange = [FACT[0], *step, FACT[1]]
    assert kept(exchange + small_talk(0, 10), history_window_turns=4) == exchange + small_talk(9, 10)


turns = st.tuples(st.sampled_from(["user", "assistant"]), st.sampled_from(["walrus", "called", "rope", "tar " * 9]))


@settings(deadline=None)
@given(st.lists(turns, max_size=40), st.integers(30, 300), st.integers(2, 12))
def test_recall_keeps_both_limits_and_the_order(said, room, window):
    said = [*said, ("user", "rope"), ("assistant", "tar")]
    history = [{"role": role, "content": f"{number} {text}"} for number, (role, text) in enumerate(said)]
    keys = {"memory_max_tokens": room, "history_window_turns": window}
    once = kept(history, **keys)
    positions = [history.index(message) for message in once]
    assert once[-2:] == history[-2:]
    assert len(once) <= window
    assert sum(counter_for("o200k_base", 2).count(message["content"]) + 4 for message in once) <= room
    assert once[0]["role"] == "user" or once == history
    for before, after in pairwise(positions):
        assert after == before + 1 or (before < after and (said[before][0], said[after][0]) == ("assistant", "user"))
    assert kept(once, **keys) == once

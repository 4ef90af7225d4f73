"""The expected bills follow from the providers' published rules, at the prices of PRICES."""

import pytest

from tests.support.logs import log
from tests.support.requests import chat, request, say, words

PRICES = {"*": {"input": 1, "output": 1, "cache_read": 0.1, "cache_write": 1.25, "cache_write_1h": 2}}
MARK = {"type": "ephemeral"}


@pytest.fixture
def bill(totals):
    """The tokens of a log's prompts, those read from the cache, and the cost in millionths of a dollar."""

    def billed(*records):
        found = totals(log(*records), chat={"mode": "off"}, prices=PRICES)
        return found["tokens"]["before"], found["cached_tokens"]["before"], found["usd_before"] * 1e6

    return billed


def turns(count, size=600):
    return [say(("user", "assistant")[number % 2], f"{number} {words(size)}") for number in range(count)]


def marked(messages, mark=MARK, **fields):
    last = say(messages[-1]["role"], [{"type": "text", "text": messages[-1]["content"], "cache_control": mark}])
    return request("messages", *messages[:-1], last, **fields)


def at(minutes, body):
    return {"time": 1_800_000_000 + 60 * minutes, "request": body}


def test_a_growing_chat_reads_its_last_request_from_the_cache(bill):
    first = bill(chat(*turns(3)))[0]
    assert bill(chat(*turns(3)), chat(*turns(5)))[1] == pytest.approx(first, abs=5)


def test_a_shared_beginning_counts_inside_a_message_from_1024_tokens(bill):
    def cached(size):
        return bill(*(chat(say("user", f"{words(size)} {end} {words(2000)}")) for end in "AB"))[1]

    assert (cached(900), cached(1500)) == (0, pytest.approx(1450, abs=64))


def test_other_tools_or_another_model_miss(bill):
    tools = [{"type": "function", "function": {"name": "find"}}]
    assert bill(chat(*turns(3)), chat(*turns(3), tools=tools), chat(*turns(3), model="gpt-4o-mini"))[1] == 0


def test_the_logs_times_expire_the_cache_and_set_the_order(bill):
    short, long = chat(*turns(3)), chat(*turns(5))
    assert bill(at(0, short), at(11, long))[1] == 0
    assert bill(at(0, short | {"prompt_cache_retention": "24h"}), at(11, long))[1] > 0
    assert bill(at(18, long), at(9, long), at(0, short)) == bill(at(0, short), at(9, long), at(18, long))


def test_claude_caches_nothing_without_marks(bill):
    tokens, cached, cost = bill(*[request("messages", *turns(3), system="Be brief.")] * 2)
    assert (cached, cost) == (0, pytest.approx(tokens))


@pytest.mark.parametrize(
    "mark", [marked, lambda each, **fields: request("messages", *each, cache_control=MARK, **fields)]
)
def test_claude_writes_up_to_a_mark_and_reads_it_after_the_mark_has_moved(bill, mark):
    first, second = (mark(turns(count), system="Be brief.") for count in (3, 5))
    tokens, cached, cost = bill(first, second)
    assert cached == pytest.approx(bill(first)[0], abs=2)
    assert cost == pytest.approx(cached * 0.1 + (tokens - cached) * 1.25, abs=1)


def test_claude_looks_back_only_twenty_blocks(bill):
    assert bill(marked(turns(3)), marked(turns(23)))[1] > 0
    assert bill(marked(turns(3)), marked(turns(25)))[1] == 0


def test_claudes_hour_costs_more_and_lasts_longer(bill):
    hour = marked(turns(3), MARK | {"ttl": "1h"}, system="Be brief.")
    tokens, cached, cost = bill(at(0, hour), at(50, hour))
    assert (cached, cost) == pytest.approx((tokens / 2, tokens / 2 * 2.1), abs=3)
    assert bill(at(0, marked(turns(3))), at(6, marked(turns(3))))[1] == 0


def test_a_sliding_window_sends_less_and_is_said_to_cost_more(command, saved, budget):
    content = log(*(chat(*turns(count, 150), model="gpt-5") for count in range(1, 60, 2)))
    sliding = {"input_max_tokens": None, "memory_max_tokens": None, "history_window_turns": 20, "history_step": 0}
    text = command("replay", saved(content), *budget(sliding)).out
    tokens, cost = text.split("\n")[1:3]
    assert ("(-" in tokens, "(+" in cost, "costs more than none" in text) == (True, True, True)

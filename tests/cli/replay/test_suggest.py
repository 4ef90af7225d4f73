import io
import json
import random
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.logs import captured, log
from tests.support.requests import BUDGET, chat, exchanges, say, step, words

_chance = random.Random(0)
CHATS = [chat(*exchanges(_chance.randint(1, 12), _chance.randint(20, 90)), say("user", "Why?")) for _ in range(100)]


@pytest.fixture
def outcomes(command, saved):
    """The suggestion for a log, and what it does to that log when it is used as printed."""

    def tried(content, *flags):
        ran = command("replay", file := saved(content), "--suggest", *flags)
        config = saved(ran.out.encode(), "suggested.yaml")
        return yaml.safe_load(ran.out), json.loads(command("replay", file, "--config", config, "--json").out)

    return tried


def test_it_trims_a_twentieth_with_one_limit(outcomes):
    block, found = outcomes(log(*CHATS))
    assert block["chat"].keys() - {"history_step"} == {"input_max_tokens"}
    assert found["outcomes"]["trimmed"] in (4, 5)


def test_a_rare_long_question_passes_and_the_rest_is_still_held(outcomes):
    block, found = outcomes(log(*CHATS, chat(say("user", words(9000)))))
    assert block["chat"]["input_max_tokens"] > 9000 > block["chat"]["memory_max_tokens"]
    assert (found["outcomes"]["refused"], found["outcomes"]["trimmed"] in (4, 5)) == (0, True)


@settings(max_examples=15)
@given(st.integers(1, 3000), st.integers(1, 40), st.integers(0, 25))
def test_it_refuses_none(outcomes, question, results, others):
    agent = chat(say("user", words(question)), *step("chat", "a", *[words(200)] * results))
    assert outcomes(log(agent, *[chat(say("user", "Hello"))] * others))[1]["outcomes"]["refused"] == 0


def test_it_keeps_the_configs_reserve_and_lifts_its_other_limits(outcomes, budget):
    alone, _ = outcomes(log(*CHATS))
    block, found = outcomes(log(*CHATS), *budget({"mode": "shadow"}))
    assert block["chat"]["input_max_tokens"] == pytest.approx(alone["chat"]["input_max_tokens"] + 512, abs=100)
    assert (block["chat"]["response_max_tokens"], block["chat"]["history_window_turns"]) == (512, None)
    assert found["outcomes"]["trimmed"] in (4, 5)


def test_trims_that_do_not_pay_get_longer_strides(outcomes, totals):
    turns = exchanges(60, 100)
    content = log(*(chat(*turns[:end], model="gpt-5") for end in range(1, 120, 2)))
    block, found = outcomes(content)
    usual = dict.fromkeys(BUDGET.keys() - {"runes_per_token", "prompt_safety_tokens"}) | block["chat"]
    assert block["chat"]["history_step"] >= 0.5
    assert found["usd_after"] < totals(content, chat=usual | {"history_step": None})["usd_after"]


def test_each_tenant_gets_its_own(outcomes):
    odd_name = "b: #\nchat"
    block, found = outcomes(log(*map(captured, CHATS), captured(chat(say("user", words(5000))), odd_name)))
    limits = [tenant["chat"]["input_max_tokens"] for tenant in block["tenants"].values()]
    assert (list(block["tenants"]), limits[0] < 5000 < limits[1]) == (["acme", odd_name], True)
    assert found["outcomes"]["refused"] == 0


def test_a_pipe_is_read_more_than_once(command, saved, monkeypatch):
    from_file = command("replay", saved(log(*CHATS)), "--suggest", "--json").out
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(log(*CHATS))))
    assert command("replay", "-", "--suggest", "--json").out == from_file
    assert list(json.loads(from_file)["suggested"]) == ["default"]

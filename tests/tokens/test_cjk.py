import re
import subprocess
import sys

import pytest
import toktok
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.tokens.cjk import ALPHABET, CHARACTERS_BEFORE_LOADING, ENCODING, CjkRuns

WHOLE = toktok._encoding(ENCODING)
CHARACTERS = re.findall(f"[{ALPHABET}]", "".join(map(chr, range(sys.maxunicode))))
PIECES = [*"水的是あア한ー々，。、“（ \n\r\t,.'/1aZéж😀\u3099\u1acf", "'s", "app下载", "<|endoftext|>", "  ", "12345"]


@pytest.fixture(scope="module")
def runs():
    loading = CjkRuns()
    text = "水" * (CHARACTERS_BEFORE_LOADING + 1)
    assert loading.take(text) == (0, text)
    loading._loader.join()
    return loading


def counted(runs, text):
    tokens, rest = runs.take(text)
    return tokens + WHOLE.count(rest)


def test_every_character_counts_as_with_the_whole_vocabulary(runs):
    texts = ("水" * 40 + f"{c}，{c}{c} 1{c}2'{c}\n.{c}  {c}水{c}，a{c}。{c}水" for c in CHARACTERS)
    assert [text for text in texts if counted(runs, text) != WHOLE.count(text)] == []


def test_every_token_counts_as_with_the_whole_vocabulary(runs):
    tokens = [token.decode(errors="ignore") for token in WHOLE.token_byte_values()]
    texts = ["水" * 2 * len(token) + "，" + token for token in tokens if re.fullmatch(f"[{ALPHABET}]+", token)]
    assert [text for text in texts if runs.take(text) != (WHOLE.count(text), "")] == []


@settings(max_examples=1000)
@given(
    st.lists(st.sampled_from(PIECES) | st.sampled_from(["水，", "한 ", "の。"]), min_size=1).map("".join), st.booleans()
)
def test_runs_and_the_rest_add_up_in_mixed_text(runs, text, first):
    padding = "水" * 2 * len(text)
    text = padding + text if first else text + padding
    assert counted(runs, text) == WHOLE.count(text)


def test_only_the_clauses_with_other_scripts_are_left(runs):
    text = "渡轮在黎明出发，票价用app支付，下雨除外，每人十二元。"
    assert (runs.take(text)[1], counted(runs, text)) == ("，票价用app支付", WHOLE.count(text))


def test_a_long_text_is_taken_in_runs(runs):
    text = "渡轮在黎明出发，票价十二元。" * 5000
    assert runs.take(text) == (WHOLE.count(text), "")


def test_a_program_that_ends_during_the_load_ends_cleanly():
    body = f"{{'model': 'gpt-4o', 'messages': [{{'role': 'user', 'content': '水，' * {CHARACTERS_BEFORE_LOADING}}}]}}"
    program = f"import gateway; gateway.fit({body}, gateway.Budget())"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")

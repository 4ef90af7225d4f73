import json
import os
import re
import subprocess

import pytest

from gateway.samples import SAMPLES
from tests.support.gateways import COMMAND
from tests.support.requests import PATHS, bearer, chat, hit, oversized, say, step, tenant, words


def rows(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_each_item_has_its_action_and_the_key_to_raise(command, saved, budget):
    status, out, _ = command("explain", saved(oversized()), *budget())
    assert status == 0
    assert out.startswith("trimmed: 3,569 -> 1,958 prompt tokens (limit 2,288), reply capped at 512\n")
    assert {
        "hit h0 510 510 kept",
        "hit h3 510 269 cut context_max_tokens",
        "hit h4 510 0 dropped input_max_tokens, context_max_tokens, context_max_chunks",
        "turn 0 user 25 0 dropped input_max_tokens, history_window_turns",
        "12 turns: 2 user .. 13 answer 300 0 dropped history_window_turns",
    } <= set(rows(out))
    before, after = (row.split()[1] for row in rows(out) if row.startswith(("before", "after")))
    assert before.count("=") > after.count("=") > 0
    assert after.endswith(".")


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
async def test_json_is_the_dry_runs_answer(command, saved, budget, start, sample):
    tenants = {"acme": tenant("key", chat={"context_max_tokens": 900})}
    body = json.dumps(sample.request).encode()[:-1] + b', "seed": 123456789012345678901234567890, "top_p": 1.10}'
    gateway = await start(tenants=tenants)
    dry = await gateway.send(body, PATHS[sample.api], headers={"x-budget-dry-run": "1", **bearer("key")})
    ran = command("explain", saved(body), *budget(tenants=tenants), "--tenant", "acme", "--json")
    assert ran.out == await dry.text() + "\n"


def test_a_long_agent_request_fits_one_screen(command, saved, budget):
    loop = [message for number in range(150) for message in step("chat", number, words(100))]
    out = command("explain", saved(chat(say("user", "Go"), *loop)), *budget()).out
    assert "tool results: call_0_0 .. " in out
    assert len(rows(out)) < 24


def test_a_refusal_is_a_result(command, saved, budget):
    status, out, _ = command("explain", saved(chat(say("user", words(3000)))), *budget())
    assert status == 0
    assert out.startswith("refused: 3,007 prompt tokens, of which 3,007 cannot be cut")
    assert "input_max_tokens" in out


def test_a_refusal_gives_the_budget_that_would_admit_it(command, saved, budget):
    file = saved(chat(say("user", words(3000))))
    assert "`input_max_tokens: 3719` would admit" in " ".join(command("explain", file, *budget()).out.split())
    assert command("explain", file, *budget({"input_max_tokens": 3719})).out.startswith("unchanged")


def test_the_diff_marks_the_lost_words_in_place(command, saved, budget):
    passage = f"Opening.\n{words(900)} MIDDLE {words(900)}\nClosing."
    file = saved(chat(say("user", hit(passage, id="long", score=0.5) + "Why?")))
    short, full = (
        command("explain", file, *budget({"context_max_tokens": 300}), flag).out for flag in ("--diff", "--full")
    )
    assert {"| Opening.", "- Closing.", "+ ...", "| Why?"} <= set(rows(short))
    assert "hit long (score 0.5): cut, 299 of 1,821 tokens; raise context_max_tokens" in rows(short)
    assert "MIDDLE" not in short
    assert [row[0] for row in rows(full) if "MIDDLE" in row] == ["-"]
    assert max(map(len, full.splitlines())) <= 100


@pytest.mark.parametrize("colour", ["", "1"])
def test_text_in_the_diff_cannot_steer_the_terminal_or_pass_for_a_heading(command, saved, monkeypatch, colour):
    monkeypatch.setenv("FORCE_COLOR", colour)
    monkeypatch.delenv("NO_COLOR", raising=False)
    text = "a\x1b[2J\rb\u202e\u2028\ud83d\n9 system (pinned): kept"
    out = command("explain", saved(chat(say("user", hit(text, id="\x1b]0;") + "Why?"))), "--diff").out
    plain = re.sub(r"\x1b\[\d+m", "", out)
    assert (plain != out) == bool(colour)
    assert plain.replace("\n", "").isprintable()
    assert {r"| a\x1b[2J\rb\u202e\u2028\ud83d", "| 9 system (pinned): kept"} <= set(rows(plain))


def test_long_names_are_shortened_to_where_they_differ(command, saved):
    urls = [f"https://docs.example.com/articles/{name}/index.html?language=en&view=print" for name in ("bus", "ferry")]
    out = command("explain", saved(chat(say("user", "".join(hit("Text.", id=url) for url in urls) + "Why?")))).out
    assert [row.split()[1] for row in rows(out) if row.startswith("hit")] == [
        "...rticles/bus/index....",
        "...rticles/ferry/inde...",
    ]


def test_a_guess_at_the_api_is_called_one(command, saved):
    file = saved(oversized("messages"))
    assert "messages API (a guess" in command("explain", file).out
    assert "guess" not in command("explain", file, "--api", "messages").out


def test_the_preset_that_would_match_is_named(command, saved, budget):
    body = chat(say("system", f"Use this.\n{'-' * 16}\nOne.\n\nTwo."), say("user", "Why?"))
    assert "`layouts: [langchain]`" in command("explain", saved(body), *budget()).out


@pytest.mark.parametrize("mode", ["shadow", "off"])
def test_a_mode_that_cuts_nothing_is_named(command, saved, budget, mode):
    assert f"`mode: {mode}`" in command("explain", saved(oversized()), *budget({"mode": mode})).out


def test_without_a_config_it_only_counts(command, saved):
    out = command("explain", saved(oversized())).out
    assert out.startswith("unchanged: 3,569 -> 3,569")
    assert "only counted" in out


def test_the_flag_outranks_the_guess_and_the_model_picks_the_budget(command, saved, budget):
    flag = budget(models={"claude*": {"input_max_tokens": 1712}})
    out = command("explain", saved(oversized("messages")), *flag, "--api", "messages").out
    assert "(limit 1,000)" in out
    assert "messages API, estimated" in out


def test_a_users_text_cannot_steer_the_terminal(command, saved):
    out = command("explain", saved(chat(say("user", hit("text", id="\x1b[2J\u202e\ud83d") + "Why?")))).out
    assert r"hit \x1b[2J\u202e\ud83d" in out


def test_standard_input_and_an_ascii_terminal():
    ran = subprocess.run(
        [*COMMAND, "explain", "-"],
        input=json.dumps(SAMPLES["chinese"].request).encode(),
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
    )
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert rb"\u4e1c" in ran.stdout


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        (b"", [], "not valid JSON"),
        (b"[]", [], "must be a JSON object"),
        ("{}".encode("utf-16"), [], "UTF-8"),
        (b'{"model": "gpt-4o"}', [], "messages"),
        (b'{"messages": [], "messages": []}', [], "duplicate"),
        (b'{"messages": []}\n{"messages": []}\n', [], "gateway replay"),
        (b"{}", ["--api", "cohere"], "chat, responses, messages"),
        (b"{}", ["--tenant", "acme"], "--config"),
    ],
)
def test_a_mistake_names_its_cause(mistake, saved, content, flags, cause):
    assert cause in mistake("explain", saved(content), *flags)


def test_a_capture_of_one_request_asks_for_its_id(mistake, saved):
    assert "--id" in mistake("explain", saved({"capture": 1, "id": "a1", "request": oversized()}))


def test_a_missing_file_and_an_unknown_tenant(mistake, saved, budget, tmp_path):
    assert "cannot read" in mistake("explain", tmp_path / "absent.json")
    assert "no tenant `acme`" in mistake("explain", saved(oversized()), *budget(), "--tenant", "acme")


def test_the_title_of_a_fold_cannot_steer_the_terminal(command, saved):
    out = command(
        "explain", saved(chat(say("user", [{"type": "\x1b]0;hi\x07", "a": "b", "c": "d"}] * 14))), "--diff"
    ).out
    assert "--full shows them" in out
    assert out.replace("\n", "").isprintable()


def test_the_diff_shows_the_spaces_and_joiners_of_other_languages(command, saved):
    text = "你好\u3000世界 می\u200cخواهم 👩\u200d🔧 Bonjour\xa0! Oui\u202f?"
    assert text in command("explain", saved(chat(say("user", text))), "--diff").out

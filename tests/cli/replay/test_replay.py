import gzip
import io
import json
import sys
import tracemalloc

import pytest

from tests.support.logs import captured, log
from tests.support.requests import chat, oversized, say, words

SMALL = chat(say("user", "Hello"))
REQUESTS = [oversized(), SMALL, chat(say("user", words(3000))), oversized()]


def test_the_totals(totals):
    found = totals(log(*REQUESTS))
    assert found["outcomes"] == {"unchanged": 1, "trimmed": 2, "refused": 1}
    assert found["tokens"] == {"before": 7146, "after": 3924, "saved": 3222, "refused": 3007, "exact": True}
    assert found["items"] == {"hit": {"kept": 6, "cut": 2, "dropped": 4}, "turn": {"kept": 12, "dropped": 28}}
    assert list(found["limits"].items())[-2:] == [("history_window_turns", 2), ("input_max_tokens", 1)]


def test_the_table_and_no_progress_bar_in_a_pipe(command, saved, budget):
    _, out, err = command("replay", saved(log(*REQUESTS)), *budget())
    assert out.startswith("4 requests: 1 unchanged, 2 trimmed, 1 refused\nprompt tokens: 7,146 -> 3,924 (-45.1%)\n")
    assert "input_max_tokens 1 25.0%" in " ".join(out.split())
    assert err == ""


def test_a_terminal_gets_a_progress_bar(command, saved, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    assert "only counted" in command("replay", saved(log(SMALL))).out
    assert "%|" in terminal.getvalue()


def test_shadow_mode_counts_as_what_would_happen(totals):
    assert totals(log(*REQUESTS), chat={"mode": "shadow"}) == totals(log(*REQUESTS))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda body: {"request": body},
        lambda body: {"custom_id": "1", "method": "POST", "url": "/v1/chat/completions", "body": body},
        lambda body: {"path": "/openai/deployments/a/chat/completions?api-version=1", "body": json.dumps(body)},
        lambda body: {"request": {"url": "https://provider.example/v1/chat/completions", "body": body}},
    ],
)
def test_a_wrapped_request_counts_like_a_bare_one(totals, wrap):
    assert totals(log(*map(wrap, REQUESTS))) == totals(log(*REQUESTS))


def test_gzip_bom_crlf_and_blank_lines(totals):
    clean = totals(log(*REQUESTS))
    assert totals(b"\xef\xbb\xbf\r\n" + log(*REQUESTS, end=b"\r\n \r\n").rstrip()) == clean
    assert totals(gzip.compress(log(*REQUESTS)), name="log.jsonl.gz") == clean


def test_the_path_tells_the_api(totals):
    body = oversized("messages", system="Be brief.")
    found = totals(log({"path": "/chat/completions", "body": body}, {"url": "/v1/embeddings", "body": {"input": "a"}}))
    assert found["other_routes"] == 1
    assert found["tokens"] == totals(log(body), "--api", "chat")["tokens"] != totals(log(body))["tokens"]


def test_bad_lines_are_reported_by_number_and_the_rest_go_on(command, saved, budget):
    bad = [b"[INFO] started", b"\xff", {"level": "info"}, {"messages": 1}, {"path": "/../a"}, oversized()]
    flag = budget(server={"max_body_bytes": 1000})
    status, out, err = command("replay", saved(log(b"", *bad, SMALL)), *flag, "--json")
    found = json.loads(out)
    assert (status, found["requests"], found["bad_lines"]) == (0, 1, 6)
    assert [entry["line"] for entry in found["first_bad_lines"]] == [2, 3, 4, 5, 6, 7]
    assert [line.split(": ")[1] for line in err.splitlines()] == [f"line {number}" for number in range(2, 8)]
    assert "max_body_bytes" in err


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (json.dumps([SMALL]).encode()[:-3], "log.json", "EOF while parsing"),
        (json.dumps(SMALL, indent=2).encode() * 2, "log.json", "jq -c ."),
        (b"id,type,input\n1,GENERATION,Hello\n", "log.csv", "is CSV"),
        (log(SMALL, SMALL, end=b"\r"), "log.jsonl", "end in CR"),
        (log(SMALL, SMALL).decode().encode("utf-16"), "log.jsonl", "UTF-16"),
        (b"\n", "log.jsonl", "no chat request"),
        (log(SMALL), "log.jsonl.gz", "Not a gzipped file"),
        (gzip.compress(log(SMALL), mtime=0)[:-12], "log.jsonl.gz", "ended before"),
    ],
    ids=["half an array", "indented objects", "CSV", "CR", "UTF-16", "empty", "not gzip", "half a gzip"],
)
def test_a_file_of_another_kind_is_named(mistake, saved, content, name, cause):
    assert cause in mistake("replay", saved(content, name))


def test_memory_does_not_grow_with_the_log(command, saved, budget):
    command("replay", saved(log(oversized())), *budget())
    file = saved(log(oversized()) * 300)
    tracemalloc.start()
    command("replay", file, *budget())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < file.stat().st_size / 5


def test_percentiles_are_sizes_of_real_requests(totals):
    found = totals(log(*(chat(say("user", words(size))) for size in range(200, 0, -2))))["percentiles"]
    assert found["before"] == found["pinned"] == {"p50": 107, "p90": 187, "p95": 197, "p99": 205, "max": 207}


def test_each_tenant_of_several_captures_gets_its_own_budget(command, saved, budget):
    files = [saved(log(captured(oversized(), "acme"), captured(oversized(), "gone")), "a.jsonl")]
    files.append(saved(log(captured(oversized(), "beta", share=0.1)), "b.jsonl"))
    config = budget(tenants={"acme": {"chat": {"mode": "off"}}, "beta": {"chat": {"context_max_chunks": 1}}})
    found = json.loads(command("replay", *files, *config, "--json").out)
    assert {name: its["items"]["hit"]["kept"] for name, its in found["tenants"].items()} == {
        "acme": 6,
        "beta": 1,
        "gone": 3,
    }
    assert found["usd_after"] == pytest.approx(sum(its["usd_after"] for its in found["tenants"].values()))
    text = " ".join(command("replay", *files, *config).out.split())
    assert [
        said
        for said in (
            f"beta 1 1 0 {found['percentiles']['before']['max']:,} $0.0089",
            "no tenant gone",
            "kept only 10% of",
        )
        if said not in text
    ] == []
    assert json.loads(command("replay", *files, *config, "--tenant", "beta", "--json").out)["items"]["hit"]["kept"] == 3


def test_without_a_price_there_are_no_dollars(command, saved, budget, totals):
    content = log(oversized(model="home-made"))
    assert [totals(content)[key] for key in ("usd_before", "usd_after", "unpriced_requests")] == [None, None, 1]
    text = command("replay", saved(content), *budget()).out
    assert "$" not in text
    assert "No price is known for 1 request (home-made)" in text
    found = totals(content, prices={"home-*": {"input": 2, "output": 9}})
    assert found["usd_after"] == pytest.approx(found["tokens"]["after"] * 2e-6)
    assert totals(content, "--model", "gpt-4o") == totals(log(oversized()))

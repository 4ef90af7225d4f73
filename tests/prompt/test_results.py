"""A result that is too long for its room keeps both ends."""

import functools
import json
import re

from gateway import wire
from gateway.prompt.json_cut import pruned
from tests.support.fitting import every_api
from tests.support.requests import hit, say, step, words
from tests.support.scenes import part, results_in, seen


def cut(api, result):
    return results_in(seen(api, say("user", "Run it."), *step(api, "a", result), context_max_tokens=600))["a"]


@every_api
def test_a_log_keeps_its_command_and_its_verdict(api):
    log = "$ make check\n" + "".join(f"case {n} passed\n" for n in range(900)) + "1 failed: rounding"
    beginning, end = re.split(r"\.\.\. \(\d+ more tokens omitted\) \.\.\.", cut(api, log))
    assert log.startswith(beginning) and log.endswith(end)
    assert beginning.count("\n") > 70
    assert end.count("\n") > 35


@every_api
def test_a_long_cut_is_spent_on_the_first_of_a_search_s_unmarked_passages(api):
    passages = "\n\n".join(f"passage_{n}: {words(400)}" for n in range(12))
    sent = seen(api, say("user", "Look it up."), *step(api, "a", passages), context_max_tokens=1800)
    assert re.findall(r"passage_(\d+)", results_in(sent)["a"]) == ["0", "1", "2", "3"]


@every_api
def test_a_json_list_keeps_its_first_and_last_items_and_counts_the_rest(api):
    rows = [{"seat": n, "holder": words(3)} for n in range(500)]
    kept = json.loads(cut(api, json.dumps(rows, indent=2)))
    [at] = [at for at, row in enumerate(kept) if isinstance(row, str)]
    first, last = kept[:at], kept[at + 1 :]
    assert first[:10] == rows[:10] and last[-10:] == rows[-10:]
    assert kept[at] == f"({500 - len(first) - len(last)} more items omitted)"


@every_api
def test_a_long_string_in_json_keeps_both_ends_and_the_fields_beside_it(api):
    kept = json.loads(cut(api, json.dumps({"pid": 7, "out": f"Started.\n{words(3000)}\nCrashed.", "status": 139})))
    assert (kept["pid"], kept["status"]) == (7, 139)
    assert kept["out"].startswith("Started.\n") and kept["out"].endswith("\nCrashed.")


@every_api
def test_of_many_blocks_the_middle_ones_give_way_to_one_note(api):
    blocks = [part(api, f"Page {n}: {words(50)}\n") for n in range(40)]
    kept = cut(api, blocks)
    assert (kept[:4], kept[-4:]) == (blocks[:4], blocks[-4:])
    assert kept.count(part(api, "(omitted)")) == 1


@every_api
def test_two_long_blocks_are_both_cut(api):
    out, err = cut(api, [part(api, f"Out: {words(2000)} done"), part(api, f"Err: {words(2000)} failed")])
    assert re.fullmatch(r"Out: .* omitted\) .* done", out["text"])
    assert re.fullmatch(r"Err: .* omitted\) .* failed", err["text"])


@every_api
def test_a_hit_in_a_result_keeps_only_its_beginning(api):
    kept = cut(api, hit(f"Opening. {words(3000)} Closing."))
    assert kept.startswith("<hit>Opening.") and kept.rstrip().endswith("...</hit>")
    assert "Closing." not in kept


def test_deep_json_is_measured_once_and_only_as_far_as_the_room(monkeypatch):
    written = []
    monkeypatch.setattr("gateway.wire.write", lambda value, write=wire.write: written.append(1) or write(value))
    value = functools.reduce(lambda inner, _: {"a": inner}, range(190), [1] * 100_000)
    assert len(json.dumps(pruned(value, 3000), separators=",:")) < 3500
    assert len(written) < 5000


def test_json_too_large_to_parse_keeps_both_ends_as_a_string():
    kept = json.loads(cut("chat", json.dumps({"first": [1.5] * 500_000, "verdict": "failed"})))
    assert kept.startswith('{"first": [1.5') and kept.endswith('"verdict": "failed"}')

"""Measures what a trim leaves an agent, and what it costs: `python benchmarks/agents.py RUNS.jsonl[.gz]`.

A line is one recorded run, in the form of Chat Completions:

    {"id": "…", "set": "…", "messages": [{"role": "user", "content": "…"}], "tools": []}

Each run is replayed a request at a time, with room for a half and for a quarter of what it adds to its task.

- Calls: of those that copy names or lines from a result or a user message, the share that still find them all.
- Said: of the last ten texts by the assistant or the user, the share that are whole.
- Cost: the bill against no trimming, where the messages that lead as in the request before cost a tenth.

The first two count only requests over the limit. A refusal keeps nothing, and costs the limit.
"""

import argparse
import functools
import gzip
import itertools
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

import gateway

Json = dict[str, Any]

MODEL = "gpt-4o"
CACHED_PRICE = 0.1
SHARES = (1 / 2, 1 / 4)
# Not the gateway's own rules for names and observations, or it would be marking its own work.
NAME = re.compile(r"[\w-]+\.[a-z]{1,4}\b|[\w-]*(?:\d|_|[a-z][A-Z])[\w-]*")
OBSERVATION = re.compile(r"\s*(?:<returncode>|<warning>|Observation:)")
FENCED = re.compile(r"```\w*\n(.*?)```", re.DOTALL)


def strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from strings(member)
    elif value is not None:
        yield unescaped(str(value))


@functools.cache
def unescaped(text: str) -> str:
    """JSON is read, since a trim may write it anew."""
    try:
        return "\n".join(strings(json.loads(text))) if text.lstrip().startswith(("{", "[")) else text
    except ValueError:
        return text


def arguments(message: Json) -> list[str]:
    return list(strings([call["function"]["arguments"] for call in message.get("tool_calls") or ()]))


def text_of(message: Json) -> str:
    return "\n".join([*strings(message.get("content")), *arguments(message)])


def copied(action: Json, earlier: list[tuple[str, str]], given: str) -> list[str]:
    """Its names and lines that first came in a result or a user message. `earlier` holds roles and texts."""
    written = "\n".join(arguments(action) or FENCED.findall(text_of(action)))
    pieces = {name for name in NAME.findall(written) if len(name) >= 6}
    pieces |= {line for line in written.splitlines() if len(line.strip()) >= 20}
    sources = {piece: next((role for role, text in earlier if piece in text), None) for piece in pieces}
    return [piece for piece, role in sources.items() if role in ("tool", "user") and piece not in given]


def is_said(message: Json) -> bool:
    content = message.get("content")
    return message["role"] in ("user", "assistant") and bool(content) and not OBSERVATION.match(str(content))


def replay(run: Json, share: float, keys: Json) -> Counter[str]:
    fields = {"model": MODEL} | ({"tools": run["tools"]} if run.get("tools") else {})

    def tokens(messages: list[Json]) -> int:
        return gateway.fit(fields | {"messages": messages}, gateway.Budget()).report.tokens.before if messages else 0

    def price(messages: list[Json], previous: list[Json]) -> float:
        shared = len(list(itertools.takewhile(bool, map(dict.__eq__, messages, previous, strict=False))))
        return tokens(messages) - (1 - CACHED_PRICE) * tokens(messages[:shared])

    messages = run["messages"]
    texts = [(message["role"], text_of(message)) for message in messages]
    task = messages[: [role for role, _ in texts].index("user") + 1]
    given = "\n".join([*map(text_of, task), json.dumps(fields)])
    actions = [at for at in range(len(task), len(messages)) if messages[at]["role"] == "assistant"]
    limit = tokens(task) + int(share * (tokens(messages[: max(actions, default=len(task))]) - tokens(task)))
    unreserved: Json = {"response_max_tokens": None, "prompt_safety_tokens": 0}
    budget = gateway.Budget(**{"keep_first_turn": True} | keys | unreserved, input_max_tokens=limit)

    tally: Counter[str] = Counter()
    sent: list[Json] = []
    for before, at in itertools.pairwise([0, *actions]):
        previous, request = sent, messages[:at]
        try:
            sent = gateway.fit(fields | {"messages": request}, budget).request["messages"]
        except gateway.PromptTooLong:
            sent = []
        tally["cost"] += round(price(sent, previous)) if sent else limit
        tally["of cost"] += round(price(request, messages[:before]))
        if tokens(request) <= limit:
            continue
        if pieces := copied(messages[at], texts[:at], given):
            prompt = "\n".join(map(text_of, sent))
            tally.update({"calls": all(piece in prompt for piece in pieces), "of calls": 1})
        said = [message["content"] for message in filter(is_said, request[len(task) :])][-10:]
        contents = [message.get("content") for message in sent]
        tally.update({"said": sum(content in contents for content in said), "of said": len(said)})
    return tally


def print_table(runs: list[Json], keys: Json) -> None:
    sets = defaultdict[str, list[Json]](list)
    for run in runs:
        sets[run.get("set", "other")].append(run)
    columns = defaultdict[tuple[str, float], list[float]](list)

    def cell(figure: str, share: float, tally: Counter[str]) -> str:
        if not tally[f"of {figure}"]:
            return "-"
        columns[figure, share].append(100 * tally[figure] / tally[f"of {figure}"])
        return f"{columns[figure, share][-1]:.1f}"

    figures = ("calls", "said", "cost")
    print("In %, with room for a half / a quarter\n\n| Set | Runs | Calls | Said | Cost |\n|---|---|---|---|---|")
    for name, members in sorted(sets.items()):
        tallies = {share: sum((replay(run, share, keys) for run in members), Counter[str]()) for share in SHARES}
        cells = [" / ".join(cell(figure, share, tallies[share]) for share in SHARES) for figure in figures]
        print(f"| {name} | {len(members)} |", " | ".join(cells), "|")
    means = defaultdict(lambda: "-", {key: f"{mean(column):.1f}" for key, column in columns.items()})
    cells = [" / ".join(means[figure, share] for share in SHARES) for figure in figures]
    print(f"| mean of the sets | {len(runs)} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--step", type=float, help="history_step; the budget's own by default")
    options = parser.parse_args()
    try:
        with gzip.open(options.runs, "rb") if options.runs.suffix == ".gz" else options.runs.open("rb") as lines:
            runs = [json.loads(line) for line in lines if line.strip()]
        if not all("user" in [message["role"] for message in run["messages"]] for run in runs):
            parser.error(f"a run of {options.runs} has no user message")
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {options.runs}: {error}")
    except KeyError as error:
        parser.error(f"a line of {options.runs} lacks {error}")
    print_table(runs, {"history_step": options.step})


if __name__ == "__main__":
    main()

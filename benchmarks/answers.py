"""Measures how often the text that answers a question survives a trim: `python benchmarks/answers.py SET.jsonl[.gz]`.

A line tests hits, given best first:

    {"question": "…", "hits": [{"id": "a1", "source": "…", "text": "…"}], "answers": ["…"], "need": "any"}

or history, given as Chat Completions messages:

    {"messages": [{"role": "user", "content": "…"}], "questions": [{"question": "…", "evidence": ["…"]}]}

A question counts as kept when any of its `answers` (all of them with `"need": "all"`), or all of its `evidence`, is
still in the request, whatever the case. A line may name its `set`, which gets its own row in the table.
"""

import argparse
import gzip
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gateway
from gateway.allocate.relevance.sentences import sentences
from gateway.allocate.relevance.terms import terms

Json = dict[str, Any]


class Trial(NamedTuple):
    selection_key: str
    selections: tuple[str, ...]
    limit_key: str
    limits: tuple[int, ...]


HITS = Trial("context_selection", ("rank", "relevance"), "context_max_tokens", (1800, 900, 450))
HISTORY = Trial("history_selection", ("recent", "relevance"), "memory_max_tokens", (2000, 600))


class Case(NamedTuple):
    trial: Trial
    groups: list[str]
    messages: list[Json]  # the question is the last
    answers: list[str]
    needs_all: bool

    def survives(self, model: str, budget: gateway.Budget) -> bool:
        kept = gateway.fit({"model": model, "messages": self.messages}, budget).request["messages"][:-1]
        text = "\n".join(str(message["content"]) for message in kept).casefold()
        return (all if self.needs_all else any)(answer.casefold() in text for answer in self.answers)


def rows(path: Path, split: str) -> Iterator[Json]:
    with gzip.open(path, "rb") if path.suffix == ".gz" else path.open("rb") as lines:
        for line in filter(bytes.strip, lines):
            # By content, so that a row stays in its half when the file is sorted or grows.
            if split in ("all", ("tune", "held-out")[zlib.crc32(line.strip()) % 2]):
                yield json.loads(line)


def cases(row: Json) -> Iterator[Case]:
    groups = [row["set"], "all"] if "set" in row else ["all"]
    if "hits" in row:
        messages = [
            {"role": "system", "content": "\n".join(map(markup, row["hits"]))},
            {"role": "user", "content": row["question"]},
        ]
        needs_all = row.get("need") == "all"
        if not needs_all and is_reworded(row):
            groups.append("of these, reworded")
        yield Case(HITS, groups, messages, row["answers"], needs_all)
    else:
        for asked in row["questions"]:
            messages = [*row["messages"], {"role": "user", "content": asked["question"]}]
            yield Case(HISTORY, groups, messages, asked["evidence"], True)


def markup(hit: Json) -> str:
    attributes = "".join(f' {name}="{hit[name]}"' for name in ("id", "source") if name in hit)
    return f"<hit{attributes}>{hit['text']}</hit>"


def is_reworded(row: Json) -> bool:
    """No sentence with an answer holds a quarter of the question's terms, single characters aside."""
    asked = {term for term in terms(row["question"]) if len(term) > 1}
    return not any(
        4 * len(terms(sentence) & asked) >= len(asked)
        for hit in row["hits"]
        for sentence in sentences(hit["text"])
        if any(answer.casefold() in sentence.casefold() for answer in row["answers"])
    )


def print_table(trial: Trial, questions: list[Case], options: argparse.Namespace) -> None:
    limits = options.tokens or trial.limits
    groups = defaultdict[str, list[int]](list)
    for number, case in enumerate(questions):
        for group in case.groups:
            groups[group].append(number)

    def survivals(selection: str, limit: int) -> list[bool]:
        keys: Json = {trial.selection_key: selection, trial.limit_key: limit}
        budget = gateway.Budget(**keys, context_max_chunks=options.chunks, history_step=0)
        return [case.survives(options.model, budget) for case in questions]

    columns = [[survivals(selection, limit) for limit in limits] for selection in trial.selections]
    print(f"Kept, % at {trial.limit_key} {' / '.join(map(str, limits))}\n")
    print("| Set | Questions |", " | ".join(f"`{selection}`" for selection in trial.selections), "|")
    print("|---" * (2 + len(columns)) + "|")
    for group in sorted(groups, key=lambda name: (name.startswith("of these"), name == "all", name)):
        members = groups[group]
        shares = [[100 * sum(kept[n] for n in members) / len(members) for kept in column] for column in columns]
        cells = [" / ".join(f"{share:.1f}" for share in column) for column in shares]
        print(f"| {group} | {len(members)} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--split", choices=("all", "tune", "held-out"), default="all", help="a fixed half of the lines")
    parser.add_argument("--tokens", type=int, nargs="+", help="the limits to try")
    parser.add_argument("--chunks", type=int, help="context_max_chunks; no limit by default")
    parser.add_argument("--model", default="gpt-4o", help="chooses the tokenizer")
    options = parser.parse_args()
    try:
        found = [case for row in rows(options.questions, options.split) for case in cases(row)]
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {options.questions}: {error}")
    except KeyError as error:
        parser.error(f"a line of {options.questions} lacks {error}")
    for trial in (HITS, HISTORY):
        if questions := [case for case in found if case.trial is trial]:
            print_table(trial, questions, options)


if __name__ == "__main__":
    main()

"""Compares the gateway's counts with what providers billed: `python benchmarks/counting.py RECORDINGS.jsonl[.gz]`.

A line holds `request`, `dialect` (an API's name, or anthropic) and `prompt_tokens`. It may also hold `path`;
`response_model`, which outranks the request's model; `status`; and `opaque`, when the bill covers more than the body.
"""

import argparse
import gzip
import json
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gateway
from gateway.apis import APIS, api_at
from gateway.fitting import fit_or_refuse
from gateway.tokens.families import family_of

SAFETY_TOKENS = 200
LONG_PROMPT_TOKENS = 1000
COLUMNS = ("Requests", "Exact", "Error, p95", f"Over {SAFETY_TOKENS} too low", "Median excess", "On long prompts")


class Count(NamedTuple):
    counted: int
    billed: int

    @property
    def excess(self) -> float:
        return self.counted / self.billed - 1


def recordings(path: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(path, "rb") if path.suffix == ".gz" else path.open("rb") as lines:
        for row in map(json.loads, lines):
            if row.get("status", 200) == 200 and row.get("prompt_tokens") and not row.get("opaque"):
                yield row


def measure(path: Path, field: str | None) -> dict[str, list[Count]]:
    groups = defaultdict[str, list[Count]](list)
    for row in recordings(path):
        path = row.get("path", "").lower()
        api = api_at(path) or APIS["messages" if row["dialect"] == "anthropic" else row["dialect"]]
        model = row.get("response_model") or api.model(row["request"], path) or ""
        counted = fit_or_refuse(row["request"], gateway.Budget(), api, model).report.tokens.before
        family = family_of(model)
        kind = "bounded" if family.billing == "bound" else "OpenAI"
        name = str(row.get(field)).partition(":")[0] if field else family.name
        for group in (f"{kind}: {name}", f"{kind}, all"):
            groups[group].append(Count(counted, row["prompt_tokens"]))
    return groups


def figures(counts: list[Count]) -> list[str]:
    errors = sorted(abs(count.excess) for count in counts)
    long = [count.excess for count in counts if count.billed >= LONG_PROMPT_TOKENS]
    return [
        f"{len(counts):,}",
        f"{errors.count(0) / len(counts):.1%}",
        f"{errors[int(0.95 * (len(errors) - 1))]:.1%}",
        f"{sum(counted + SAFETY_TOKENS < billed for counted, billed in counts) / len(counts):.1%}",
        f"{statistics.median(count.excess for count in counts):+.0%}",
        f"{statistics.median(long):+.0%} ({len(long)})" if long else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--by", metavar="FIELD", help="group by this field, up to its first colon, and not by family")
    options = parser.parse_args()
    rows = [[name, *figures(counts)] for name, counts in sorted(measure(options.recordings, options.by).items())]
    for cells in (["Models", *COLUMNS], ["---"] * (len(COLUMNS) + 1), *rows):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

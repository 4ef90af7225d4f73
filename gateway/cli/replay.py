"""`gateway replay`"""

import argparse
import gzip
import os
import sys
from collections import Counter
from collections.abc import Iterator
from typing import get_args

from tqdm import tqdm

from gateway.allocate import Action
from gateway.cli import printable
from gateway.cli.inputs import ONLY_COUNTED, config_of, opened
from gateway.cli.request_log import lines_of, request_in
from gateway.cli.terminal import counted, print_json, table
from gateway.config.layers import Budgets
from gateway.errors import BadRequest, ConfigError
from gateway.fitting.report import Kind
from gateway.fitting.trial import Trial, api_named, try_budget
from gateway.wire import Json

_LISTED_BAD_LINES = 100


class Totals:
    """What a budget does to many requests, summed in a fixed amount of memory."""

    def __init__(self) -> None:
        self.outcomes = {"unchanged": 0, "trimmed": 0, "refused": 0}
        self.before = self.after = 0  # of the requests that would be forwarded
        self.refused_tokens = 0
        self.exact = True
        self.items: Counter[tuple[Kind, Action]] = Counter()
        self.limits: Counter[str] = Counter()  # the number of requests that each key cut or refused
        self.other_routes = 0
        self.bad_lines = 0
        self.first_bad_lines: list[Json] = []

    @property
    def requests(self) -> int:
        return sum(self.outcomes.values())

    def add(self, trial: Trial) -> None:
        report = trial.report
        self.exact &= report.tokens.exact
        self.outcomes[report.enforced_outcome()] += 1
        if report.refusal:
            self.refused_tokens += report.tokens.before
            self.limits[trial.budget.prompt_key] += 1
            return
        self.before += report.tokens.before
        self.after += report.tokens.after
        self.items.update(report.tally())
        self.limits.update(report.reasons())

    def add_bad_line(self, number: int, problem: str) -> None:
        self.bad_lines += 1
        if self.bad_lines <= _LISTED_BAD_LINES:
            self.first_bad_lines.append({"line": number, "error": problem})

    def ranked_limits(self) -> list[tuple[str, int]]:
        return sorted(self.limits.items(), key=lambda limit: (-limit[1], limit[0]))

    def items_by_kind(self) -> dict[str, dict[str, int]]:
        kinds: dict[str, dict[str, int]] = {}
        for (kind, action), number in sorted((+self.items).items()):
            kinds.setdefault(kind, {})[action] = number
        return kinds

    def as_dict(self, tenant: str) -> Json:
        return {
            "tenant": tenant,
            "requests": self.requests,
            "outcomes": self.outcomes,
            "tokens": {
                "before": self.before,
                "after": self.after,
                "saved": self.before - self.after,
                "refused": self.refused_tokens,
                "exact": self.exact,
            },
            "items": self.items_by_kind(),
            "limits": dict(self.ranked_limits()),
            "other_routes": self.other_routes,
            "bad_lines": self.bad_lines,
            "first_bad_lines": self.first_bad_lines,
        }


def run(options: argparse.Namespace) -> None:
    config, api = config_of(options), api_named(options.api)
    budgets, totals = Budgets(config, options.tenant), Totals()
    for number, line in _with_progress(options.file, config.server.max_body_bytes):
        try:
            if request := request_in(line):
                totals.add(try_budget(request.body, budgets, api or request.api, request.path))
            else:
                totals.other_routes += 1
        except BadRequest as error:
            problem = str(error).replace(" at line 1 column ", " at column ")  # the parser saw this line alone
            totals.add_bad_line(number, problem)
            tqdm.write(printable(f"{options.file}: line {number}: {problem}"), sys.stderr)
    if not totals.requests:
        others = f", only {counted(totals.other_routes, 'line')} for other routes" if totals.other_routes else ""
        raise ConfigError(f"{options.file} holds no chat request{others}; write one JSON request a line, in UTF-8")
    if options.json:
        print_json(totals.as_dict(options.tenant))
    else:
        blocks = [_summary(totals), _items(totals), _limits(totals), "" if options.config else ONLY_COUNTED]
        print("\n\n".join(filter(None, blocks)))


def _with_progress(name: str, max_bytes: int) -> Iterator[tuple[int, bytes | None]]:
    with opened(name) as file:
        size = os.fstat(file.fileno()).st_size if file.seekable() else None
        readline = gzip.GzipFile(fileobj=file).readline if name.lower().endswith(".gz") else file.readline
        # `disable=None` draws it on a terminal only.
        with tqdm(total=size, unit="B" if size else " lines", unit_scale=True, leave=False, disable=None) as progress:
            for line in lines_of(readline, max_bytes):
                yield line
                progress.update(file.tell() - progress.n if size else 1)


def _summary(totals: Totals) -> str:
    outcomes = ", ".join(f"{number:,} {outcome}" for outcome, number in totals.outcomes.items())
    saved = totals.before - totals.after
    lines = [
        f"{counted(totals.requests, 'request')}: {outcomes}",
        f"prompt tokens: {totals.before:,} -> {totals.after:,}, saving {saved:,} ({saved / (totals.before or 1):.1%})"
        + ("" if totals.exact else ", in part estimated"),
    ]
    if totals.refused_tokens:
        lines.append(f"not counted as saved: {totals.refused_tokens:,} tokens in refused requests")
    if totals.bad_lines or totals.other_routes:
        lines.append(f"skipped: {counted(totals.bad_lines, 'bad line')}, {totals.other_routes:,} for other routes")
    return "\n".join(lines)


def _items(totals: Totals) -> str:
    actions = get_args(Action)
    rows = [
        [f"{kind.replace('_', ' ')}s", *(f"{numbers.get(action, 0):,}" for action in actions)]
        for kind, numbers in totals.items_by_kind().items()
    ]
    return table([["", *actions], *rows], numeric=range(1, len(actions) + 1)) if rows else ""


def _limits(totals: Totals) -> str:
    rows = [[key, f"{number:,}", f"{number / totals.requests:.1%}"] for key, number in totals.ranked_limits()]
    return table([["limit that bound", "requests", "share"], *rows], numeric=(1, 2)) if rows else ""

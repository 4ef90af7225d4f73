"""`gateway replay`"""

import argparse
import gzip
import os
import sys
from collections.abc import Iterator
from typing import get_args

from tqdm import tqdm

from gateway.allocate.plan import Action
from gateway.cli import printable
from gateway.cli.inputs import ONLY_COUNTED, config_of, opened
from gateway.cli.request_log import lines_of, request_in
from gateway.cli.terminal import counted, print_json, table
from gateway.cli.totals import Totals
from gateway.config.layers import Budgets
from gateway.errors import BadRequest, ConfigError
from gateway.fitting.trial import dialect_named, try_budget


def run(options: argparse.Namespace) -> None:
    config, dialect = config_of(options), dialect_named(options.api)
    budgets, totals = Budgets(config, options.tenant), Totals()
    for number, line in _with_progress(options.file, config.server.max_body_bytes):
        try:
            if request := request_in(line):
                body, routed = request
                totals.add(try_budget(body, budgets, dialect or routed))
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

"""`gateway explain`"""

import argparse
import textwrap
from collections.abc import Iterator

from gateway import wire
from gateway.cli import printable
from gateway.cli.inputs import ONLY_COUNTED, config_of, opened
from gateway.cli.terminal import LEGEND, bar, counted, print_json, shortened, table
from gateway.config.layers import Budgets
from gateway.errors import BadRequest
from gateway.fitting.report import Item, Report
from gateway.fitting.trial import Trial, api_named, try_budget

_MOST_LIKE_ROWS = 5
_LONGEST_NAME = 24


def run(options: argparse.Namespace) -> None:
    budgets, api = Budgets(config_of(options), options.tenant), api_named(options.api)
    with opened(options.file) as file:
        data = file.read()
    try:
        trial = try_budget(wire.read_request(data), budgets, api)
    except BadRequest as error:
        hint = "; for a log of requests use `gateway replay`" if "trailing characters" in str(error) else ""
        raise BadRequest(f"{options.file}: {error}{hint}") from None
    if options.json:
        print_json(trial.report.as_dict(options.tenant))
        return
    notes = [*_notes(trial), *([] if options.config else [ONLY_COUNTED])]
    wrapped = [textwrap.fill(printable(note), 100) for note in notes]
    blocks = [_heading(trial, options.tenant), _bars(trial.report), _items(trial.report.items), *wrapped]
    print("\n\n".join(filter(None, blocks)))


def _heading(trial: Trial, tenant: str) -> str:
    report, tokens = trial.report, trial.report.tokens
    limit = "no limit" if tokens.limit is None else f"limit {tokens.limit:,}"
    cap = "" if report.cap is None else f", reply capped at {report.cap:,}"
    sizes = f"{tokens.before:,} -> {tokens.after:,} prompt tokens"
    if report.refusal:
        sizes = f"{tokens.before:,} prompt tokens, of which {tokens.after:,} cannot be cut"
    counting = "counted exactly" if tokens.exact else "estimated"
    return (
        f"{report.outcome}: {sizes} ({limit}){cap}\n"
        f"tenant {printable(tenant)}, {trial.api.name} API, {counting} ({report.tokenizer})"
    )


def _bars(report: Report) -> str:
    tokens = report.tokens
    full = max(tokens.before, tokens.limit or 0)
    rows = [["", LEGEND, "pinned", "context", "history"]]
    for name, shares in zip(("before", "after"), report.shares(), strict=True):
        sizes = shares.pinned, shares.context, shares.history
        rows.append([name, bar(shares, tokens.limit, full), *(f"{size:,}" for size in sizes)])
    return table(rows, numeric=(2, 3, 4))


def _items(items: list[Item]) -> str:
    rows = [_row(group) for group in _folded(items)]
    return table([["item", "tokens", "kept", "action", "key to raise"], *rows], numeric=(1, 2)) if rows else ""


def _folded(items: list[Item]) -> Iterator[list[Item]]:
    """Many items with one fate share a row, adjacent or not: in an agent's loop calls and results alternate."""
    alike: dict[tuple[str, str, str | None], list[Item]] = {}
    for item in items:
        alike.setdefault((item.kind, item.action, item.reason), []).append(item)
    for item in items:
        group = alike[item.kind, item.action, item.reason]
        if len(group) <= _MOST_LIKE_ROWS:
            yield [item]
        elif item is group[0]:
            yield group


def _row(group: list[Item]) -> list[str]:
    first, last = (shortened(item.id, _LONGEST_NAME) for item in (group[0], group[-1]))
    kind = group[0].kind
    name = f"{counted(len(group), kind)}: {first} .. {last}" if group[1:] else f"{kind.replace('_', ' ')} {first}"
    tokens, kept = sum(item.tokens for item in group), sum(item.kept_tokens for item in group)
    return [name, f"{tokens:,}", f"{kept:,}", group[0].action, group[0].reason or ""]


def _notes(trial: Trial) -> Iterator[str]:
    if trial.report.refusal:
        yield trial.report.refusal  # which names the preset itself
    elif presets := trial.report.presets:
        yield f"No hits were recognised. The setting `layouts: [{presets[0]}]` would find some."
    if trial.budget.mode == "shadow":
        yield "`mode: shadow` forwards the original request; this is what `enforce` would do."
    elif trial.budget.mode == "off":
        yield "`mode: off` only relays, so tokens are only counted."

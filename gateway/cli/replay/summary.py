"""A replay in words and tables."""

import textwrap
from collections.abc import Iterator
from typing import get_args

import yaml

from gateway.allocate import Action
from gateway.cli import printable
from gateway.cli.inputs import ONLY_COUNTED
from gateway.cli.replay.replayer import Replay
from gateway.cli.replay.suggest import Suggestion
from gateway.cli.replay.totals import PERCENTILES, Totals
from gateway.cli.terminal import counted, table
from gateway.wire import Json

_WIDTH = 100
_FEW_REQUESTS = 100
_SIZE_NAMES = {"before": "as it came", "after": "as fitted"}


def summary(replay: Replay, has_config: bool) -> str:
    totals, notes = replay.totals, list(_notes(replay))
    if not has_config:
        notes.append(ONLY_COUNTED)
    elif replay.strangers:
        notes.append(f"The config has no tenant {', '.join(sorted(replay.strangers))}, so the default budget was used.")
    tables = _tenants(replay), _percentiles(totals), _items(totals), _limits(totals)
    return _paragraphs(_heading(replay), *tables, *map(_wrapped, notes))


def suggested(suggestion: Suggestion) -> str:
    """YAML that is a config as it stands, with the figures as comments."""
    replay, keys = suggestion.replay, suggestion.keys
    notes = list(_notes(replay))
    if replay.totals.outcomes["refused"]:
        notes.append("Some requests are still refused, by a limit under `models` that these keys do not override.")
    if few := [name for name, totals in replay.tenants.items() if totals.requests < _FEW_REQUESTS]:
        whose = f" of {', '.join(few)}" * (len(keys) > 1)
        notes.append(f"With fewer than {_FEW_REQUESTS} requests{whose}, this is a rough guess.")
    block: Json = {"tenants": {name: {"chat": its_keys} for name, its_keys in keys.items()}}
    if len(keys) == 1:
        [(name, block)] = block["tenants"].items()
        notes += [f"Put these keys under `tenants.{name}`."] * (not suggestion.suits_top_level)
    parts = (
        f"With this budget, {_heading(replay)}",
        _tenants(replay),
        _percentiles(replay.totals),
        *map(_wrapped, notes),
    )
    comments = "\n".join(f"# {line}".rstrip() for line in _paragraphs(*parts).split("\n"))
    return f"{comments}\n{yaml.safe_dump(block, sort_keys=False).rstrip()}"


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _wrapped(note: str) -> str:
    return textwrap.fill(printable(note), _WIDTH)


def _heading(replay: Replay) -> str:
    totals = replay.totals
    outcomes = ", ".join(f"{number:,} {outcome}" for outcome, number in totals.outcomes.items())
    lines = [
        f"{counted(totals.requests, 'request')}: {outcomes}",
        f"prompt tokens: {totals.before:,} -> {totals.after:,}{_change(totals.before, totals.after)}"
        + ("" if totals.exact else ", in part estimated"),
    ]
    if totals.is_priced:
        before, after = totals.bills
        forwarded = len(totals.sizes["after"])
        part = f", for {forwarded - totals.unpriced:,} of {forwarded:,} requests" * (totals.unpriced > 0)
        lines.append(
            f"prompt cost:   {_dollars(before.usd)} -> {_dollars(after.usd)}{_change(before.usd, after.usd)},"
            f" with {before.cached / before.tokens:.0%} -> {after.cached / after.tokens:.0%} read from the prompt cache"
            + part
        )
    if totals.refused_tokens:
        lines.append(f"not in these totals: {totals.refused_tokens:,} tokens in refused requests")
    if replay.bad_lines or replay.other_routes:
        lines.append(f"skipped: {counted(replay.bad_lines, 'bad line')}, {replay.other_routes:,} for other routes")
    return "\n".join(lines)


def _notes(replay: Replay) -> Iterator[str]:
    totals = replay.totals
    if dearer := [name for name, its in replay.tenants.items() if its.costs_more]:
        whose = f" for {', '.join(dearer)}" * (len(replay.tenants) > 1)
        yield (
            f"This budget costs more than none{whose}, because its trims change the beginning of prompts that the"
            " provider had cached. Raise the limits, or trim in longer strides with `history_step`."
        )
    if totals.unpriced:
        yield (
            f"No price is known for {counted(totals.unpriced, 'request')} ({', '.join(totals.unpriced_models)}), so"
            " the effect on their bill is unknown: with a prompt cache, fewer tokens can cost more. Add the model to"
            " `prices`, or name it with --model."
        )
    if replay.share < 1:
        yield (
            f"The capture kept only {replay.share * 100:.3g}% of the requests. The totals cover those, and the gaps"
            " hide most of a conversation's cache hits; use `share: 1` for a true cost."
        )


def _change(before: float, after: float) -> str:
    return f" ({after / before - 1:+.1%})" if before and before != after else ""


def _dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 1 else f"${usd:.4f}"


def _tenants(replay: Replay) -> str:
    rows = [
        [
            name,
            *(f"{number:,}" for number in (totals.requests, totals.outcomes["trimmed"], totals.outcomes["refused"])),
            f"{totals.percentiles()['before']['p95']:,}",
            *(_dollars(bill.usd) if totals.is_priced else "-" for bill in totals.bills),
        ]
        for name, totals in replay.tenants.items()
    ]
    heads = ["tenant", "requests", "trimmed", "refused", "p95 tokens", "cost before", "cost after"]
    return table([heads, *rows], numeric=range(1, len(heads))) if rows[1:] else ""


def _percentiles(totals: Totals) -> str:
    rows = [
        [_SIZE_NAMES.get(name, f"  {name}"), *(f"{size:,}" for size in sizes.values())]
        for name, sizes in totals.percentiles().items()
    ]
    return table([["tokens in a prompt", *PERCENTILES], *rows], numeric=range(1, len(PERCENTILES) + 1))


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

"""`gateway explain`"""

import argparse
import sys
import textwrap
from collections.abc import Iterator

from gateway import wire
from gateway.cli import printable
from gateway.cli.diff import diff_lines
from gateway.cli.inputs import ONLY_COUNTED, config_of, opened
from gateway.cli.logs import LoggedRequest, budget_owner, find_request, try_logged
from gateway.cli.terminal import LEGEND, bar, counted, has_colour, print_json, table, text_width, told_apart
from gateway.config.layers import Budgets
from gateway.errors import BadRequest, ConfigError
from gateway.explaining.conversation import conversation
from gateway.explaining.folding import folded
from gateway.explaining.remedies import Remedies, remedies
from gateway.explaining.wording import notes
from gateway.fitting.report import Item, Report
from gateway.fitting.trial import Trial, api_named

_MOST_LIKE_ROWS = 5
_LONGEST_NAME = 24

_Row = tuple[Item, str, str]  # with its short name, and the keys to raise


def run(options: argparse.Namespace) -> None:
    config, api = config_of(options), api_named(options.api)
    try:
        request = _request(options.file, options.id, config.server.max_body_bytes)
        tenant = budget_owner(request, config, options.tenant)
        trial = try_logged(request, Budgets(config, tenant), api, options.model)
    except BadRequest as error:
        hint = "; for a log of requests pass --id, or use `gateway replay`" * ("trailing characters" in str(error))
        raise BadRequest(f"{options.file}: {error}{hint}") from None
    if options.config and not options.tenant and request.tenant not in (None, tenant):
        raise ConfigError(f"the request's tenant, {request.tenant}, is not in the config; name another with --tenant")
    if options.json:
        print_json(trial.report.as_dict(tenant))
        return
    _print(trial, tenant, options)


def _request(name: str, request_id: str | None, max_bytes: int) -> LoggedRequest:
    if request_id is not None:
        return find_request(name, request_id, max_bytes)
    with opened(name) as file:
        body = wire.read_request(file.read())
    if body.keys() >= {"capture", "id", "request"}:
        raise BadRequest("this is a capture; name one of its requests with --id")
    return LoggedRequest(body)


def _print(trial: Trial, tenant: str, options: argparse.Namespace) -> None:
    found = remedies(trial)
    print(_heading(trial, tenant), _bars(trial.report), sep="\n\n")
    if options.diff or options.full:
        messages = conversation(trial, found.keys)
        lines = diff_lines(messages if options.full else folded(messages), text_width(), has_colour())
        sys.stdout.writelines(f"{line}\n" for line in lines)
    elif items := _items(trial.report, found):
        print(f"\n{items}")
    for text in [*_notes(trial, found), *([] if options.config else [ONLY_COUNTED])]:
        print(f"\n{_wrapped(text)}")


def _heading(trial: Trial, tenant: str) -> str:
    report, tokens = trial.report, trial.report.tokens
    limit = "no limit" if tokens.limit is None else f"limit {tokens.limit:,}"
    cap = "" if report.cap is None else f", reply capped at {report.cap:,}"
    sizes = f"{tokens.before:,} -> {tokens.after:,} prompt tokens"
    if report.refusal:
        sizes = f"{tokens.before:,} prompt tokens, of which {tokens.after:,} cannot be cut"
    api = f"{trial.api.name} API" + " (a guess; --api names another)" * trial.api_is_guess
    counting = "counted exactly" if tokens.exact else "estimated"
    return (
        f"{report.outcome}: {sizes} ({limit}){cap}\ntenant {printable(tenant)}, {api}, {counting} ({report.tokenizer})"
    )


def _bars(report: Report) -> str:
    tokens = report.tokens
    full = max(tokens.before, tokens.limit or 0)
    rows = [["", LEGEND, "pinned", "context", "history"]]
    for name, shares in zip(("before", "after"), report.shares(), strict=True):
        sizes = shares.pinned, shares.context, shares.history
        rows.append([name, bar(shares, tokens.limit, full), *(f"{size:,}" for size in sizes)])
    return table(rows, numeric=(2, 3, 4))


def _items(report: Report, found: Remedies) -> str:
    items = report.items
    names = told_apart([item.id for item in items], _LONGEST_NAME)
    keys = [", ".join(found.keys.get(part, ())) for part in report.item_parts()]
    rows = [_row(group) for group in _alike(list(zip(items, names, keys, strict=True)))]
    return table([["item", "tokens", "kept", "action", "keys to raise"], *rows], numeric=(1, 2)) if rows else ""


def _alike(rows: list[_Row]) -> Iterator[list[_Row]]:
    """Many items with one fate share a row, adjacent or not: in an agent's loop calls and results alternate."""
    alike: dict[tuple[str, str, str], list[_Row]] = {}
    for item, name, keys in rows:
        alike.setdefault((item.kind, item.action, keys), []).append((item, name, keys))
    for item, name, keys in rows:
        group = alike[item.kind, item.action, keys]
        if len(group) <= _MOST_LIKE_ROWS:
            yield [(item, name, keys)]
        elif item is group[0][0]:
            yield group


def _row(group: list[_Row]) -> list[str]:
    (item, first, keys), last = group[0], group[-1][1]
    kind = item.kind
    name = f"{counted(len(group), kind)}: {first} .. {last}" if group[1:] else f"{kind.replace('_', ' ')} {first}"
    tokens, kept = sum(row[0].tokens for row in group), sum(row[0].kept_tokens for row in group)
    return [name, f"{tokens:,}", f"{kept:,}", item.action, keys]


def _notes(trial: Trial, found: Remedies) -> Iterator[str]:
    for note in notes(trial, found):
        yield note.text
        if note.quote:
            yield f'The client is told: "{note.quote}"'


def _wrapped(note: str) -> str:
    """No line ends inside a setting, so that it can be copied."""
    spans = printable(note).split("`")
    spans[1::2] = [span.replace(" ", "\xa0") for span in spans[1::2]]
    return textwrap.fill("`".join(spans), text_width(), break_on_hyphens=False).replace("\xa0", " ")

"""`gateway usage`"""

import argparse
import calendar
import contextlib
import csv
import re
import sys
from collections import defaultdict
from datetime import UTC, date, datetime
from decimal import Decimal

from gateway.cli import printable
from gateway.cli.terminal import print_json, table
from gateway.config.layers import tenant_names
from gateway.config.loading import load_config
from gateway.errors import ConfigError
from gateway.proxy.accounts.ledger import ledger_of
from gateway.proxy.accounts.ledger.base import Sums
from gateway.proxy.accounts.periods import NANO

_FIELDS = ("tenant", "model", *(name.removeprefix("nano_") for name in Sums._fields))
_HEADINGS = ("tenant", "model", "requests", "prompt", "cached", "completion", "cost", "estimated")

type Rows = dict[tuple[str, str], Sums]


def run(options: argparse.Namespace) -> None:
    first, last = _days(options.month, options.day)
    config = load_config(options.config)
    if (ledger := ledger_of(config)) is None:
        raise ConfigError(f"{options.config} keeps no record of usage; add tenants, or set server.usage_file")
    rows: Rows = defaultdict(Sums)
    with contextlib.closing(ledger):
        for tenant, model, sums in ledger.rows(first, last):
            if options.tenant in (None, tenant):
                rows[tenant, model] = rows[tenant, model].plus(sums)
    # A tenant that has left the config still has its rows.
    if not rows and options.tenant not in (None, *tenant_names(config)):
        known = ", ".join(tenant_names(config)[:20])
        raise ConfigError(f"--tenant: there is no tenant `{options.tenant}`; the config has {known}")
    rows = dict(sorted(rows.items()))
    if options.json:
        _print_json(rows)
    elif options.csv:
        _print_csv(rows)
    else:
        _print_table(rows, str(first) if first == last else f"{first:%B %Y}")


def _days(month: str | None, day: str | None) -> tuple[date, date]:
    if day is not None:
        only = _date(day, "%Y-%m-%d", "--day: write the year, month and day, such as 2027-01-04")
        return only, only
    if month is None:
        first = datetime.now(UTC).date().replace(day=1)
    else:
        first = _date(month, "%Y-%m", "--month: write the year and month, such as 2027-01")
    return first, first.replace(day=calendar.monthrange(first.year, first.month)[1])


def _date(text: str, shape: str, advice: str) -> date:
    try:
        return date.strptime(text.strip().replace("/", "-"), shape)
    except ValueError:
        raise ConfigError(advice) from None


def _print_json(rows: Rows) -> None:
    objects = [
        dict(zip(_FIELDS, (*names, *sums), strict=True)) | {"usd": sums.nano_usd / NANO} for names, sums in rows.items()
    ]
    print_json(objects)


def _print_csv(rows: Rows) -> None:
    sheet = csv.DictWriter(sys.stdout, _FIELDS, lineterminator="\n")
    sheet.writeheader()
    for names, sums in rows.items():
        cells = dict(zip(_FIELDS, (*map(_as_text, names), *sums), strict=True))
        sheet.writerow(cells | {"usd": f"{Decimal(sums.nano_usd) / NANO:f}"})


def _as_text(name: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell. In some countries a cell also begins after a `;`."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])", r"\1'", printable(name))


def _print_table(rows: Rows, span: str) -> None:
    if not rows:
        print(f"Nothing was spent in {span} (UTC).")
        return
    total = Sums(*map(sum, zip(*rows.values(), strict=True)))
    lines = [_HEADINGS, *((*names, *_cells(sums)) for names, sums in rows.items()), ("total", "", *_cells(total))]
    print(f"Usage in {span} (UTC), in tokens and US dollars\n\n{table(lines, range(2, len(_HEADINGS)))}")
    if total.estimated_requests:
        print("\nAn estimated request ended without the provider's usage, so the gateway charged its own count.")


def _cells(sums: Sums) -> list[str]:
    cells = {name: f"{value:,}" for name, value in sums._asdict().items()}
    return list((cells | {"nano_usd": f"${sums.nano_usd / NANO:,.4f}"}).values())

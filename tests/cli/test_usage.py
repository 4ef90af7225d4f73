import contextlib
import csv
import io
import json
from datetime import UTC, date, datetime

import pytest

from gateway.proxy.accounts.ledger.base import Posting, Sums
from gateway.proxy.accounts.ledger.file import UsageFile
from gateway.proxy.accounts.ledger.store import QuotaStore
from gateway.proxy.accounts.periods import Period
from tests.support.gateways import free_port

SUMS = Sums(2, 24_680, 16_000, 2000, 61_700_000, 1)
DAYS = [date(2024, 1, 31), date(2024, 2, 1), date(2024, 2, 29), datetime.now(UTC).date()]
NAMES = ["acme", "=1+1;@A1\x1b[2J"]


@pytest.fixture(params=["file", "store"])
async def config(request, budget, start_redis, tmp_path):
    url = (await start_redis())[0] if request.param == "store" else None
    with contextlib.closing(QuotaStore(url, None) if url else UsageFile(tmp_path / "usage.db")) as ledger:
        held = {Period("usd", "day", 1): 0}
        ledger.post([Posting(name, 1, {}, {(day, "gpt-4o"): SUMS for day in DAYS}, held) for name in NAMES])
    return budget(tenants={"acme": {}, "idle": {}}, server={"quota_store": url})


def test_a_month_a_day_and_a_tenant(command, config):
    def rows(*flags):
        return json.loads(command("usage", *config, "--json", *flags).out)

    assert rows("--tenant", "acme", "--month", "2024-02") == [
        {"tenant": "acme", "model": "gpt-4o", "requests": 4, "prompt_tokens": 49_360, "cached_tokens": 32_000}
        | {"completion_tokens": 4000, "usd": 0.1234, "estimated_requests": 2}
    ]
    for flags in ((), ("--day", "2024-2-29")):
        assert [(row["tenant"], row["requests"]) for row in rows(*flags)] == [(name, 2) for name in sorted(NAMES)]
    assert rows("--day", "2024-02-02") == rows("--tenant", "idle") == []


def test_names_stay_text_in_the_sheet_and_the_table(command, config):
    sheet = list(csv.DictReader(io.StringIO(command("usage", *config, "--csv").out)))
    assert [(row["tenant"], row["usd"]) for row in sheet] == [("'=1+1;'@A1\\x1b[2J", "0.0617"), ("acme", "0.0617")]
    table = command("usage", *config).out
    assert "\x1b" not in table
    assert ["total", "4", "49,360", "32,000", "4,000", "$0.1234", "2"] in [line.split() for line in table.split("\n")]


def test_mistakes_are_named(mistake, budget, tmp_path):
    assert "add tenants" in mistake("usage", *budget())
    assert "cannot use server.quota_store: ConnectionError" in mistake(
        "usage", *budget(server={"quota_store": f"redis://:secret@127.0.0.1:{free_port()}"})
    )
    config = budget(tenants={"acme": {}})
    assert "usage.db: there is no such file" in mistake("usage", *config)
    (tmp_path / "usage.db").touch()
    assert "no tenant `acne`" in mistake("usage", *config, "--tenant", "acne")
    assert "--month: write" in mistake("usage", *config, "--month", "2027-13")
    assert "--day: write" in mistake("usage", *config, "--day", "04/01/27")

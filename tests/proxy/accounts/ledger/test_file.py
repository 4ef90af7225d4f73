import contextlib
import shutil
import signal
import sqlite3
from datetime import date
from pathlib import Path

import pytest

from gateway import ConfigError
from gateway.config.loading import parse_config, validated
from gateway.proxy.accounts.ledger.base import Balance, LedgerError, Posting, Sums
from gateway.proxy.accounts.ledger.file import UsageFile
from gateway.proxy.accounts.periods import Period
from tests.proxy.accounts.spending import BILLED, acme, recorded, rush
from tests.support.gateways import eventually

SAMPLES = sorted(Path(__file__).parent.glob("format-*.db"))  # as each release wrote them: never make one anew
DAY = date(2027, 1, 4)


def run(path, *statements):
    with contextlib.closing(sqlite3.connect(path, autocommit=True)) as db:
        return [db.execute(statement).fetchall() for statement in statements]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_every_released_format_is_read_and_added_to(sample, tmp_path):
    period, sums = Period("usd", "month", 4102444800), Sums(2, 24_680, 16_000, 2000, 61_700_000, 1)
    with contextlib.closing(UsageFile(Path(shutil.copy(sample, tmp_path)))) as file:
        assert list(file.rows(DAY, DAY)) == [("acme", "gpt-4o", sums)]
        posting = Posting("acme", 1, {period: 5}, {(DAY, "gpt-4o"): sums}, {period: 0})
        assert file.post([posting]) == [{period: Balance(61_700_005)}]
        assert list(file.rows(DAY, DAY)) == [("acme", "gpt-4o", sums.plus(sums))]


def test_the_format_that_is_written_has_a_sample(tmp_path):
    with contextlib.closing(UsageFile(tmp_path / "new.db")) as file:
        file.open()
    shape = ("PRAGMA user_version", "SELECT sql FROM sqlite_schema")
    assert run(tmp_path / "new.db", *shape) == run(shutil.copy(SAMPLES[-1], tmp_path), *shape)


def overwritten(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))


def foreign(path):
    path.unlink()
    run(path, "CREATE TABLE recipes (name)")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (overwritten, "it is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "it is damaged"),
        (lambda path: path.write_text("tenant,usd\n" * 100), "no usage file"),
        (lambda path: path.write_text("\n"), "no usage file"),
        (foreign, "no usage file"),
        (lambda path: run(path, "PRAGMA user_version = 99"), "a newer gateway wrote it, in format 99"),
    ],
)
async def test_a_file_that_cannot_be_trusted_is_named_and_left_alone(start, tmp_path, spoil, cause):
    spoil(path := shutil.copy(SAMPLES[0], tmp_path / "spent.db"))
    before = path.read_bytes()
    with pytest.raises(ConfigError, match=rf"spent\.db: .*{cause}"):
        await start(server={"usage_file": str(path)})
    with pytest.raises(LedgerError, match=cause):
        list(UsageFile(path).rows(DAY, DAY))
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


async def test_a_locked_file_delays_no_request_and_is_paid_later(start, upstream, tmp_path, monkeypatch):
    monkeypatch.setattr("gateway.proxy.accounts.ledger.file._LOCK_SECONDS", 0.01)
    keys = {"tenants": acme(tokens_per_month=3000), "server": {"usage_file": str(path := tmp_path / "spent.db")}}
    upstream.reply, gateway = BILLED, await start(**keys)
    with contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert await rush([gateway], 2) == {200: 2}
        [event] = await eventually(lambda: gateway.events("usage_file"))
        assert "spent.db: another program keeps it locked" in event["error"]
        assert await rush([gateway], 3) == {200: 1, 429: 2}
        assert await gateway.metric("gateway_usage_file_up") == 0
        with pytest.raises(ConfigError, match="locked"):
            await start(**keys)
    await eventually(lambda: gateway.metric("gateway_usage_file_up"))
    assert recorded(UsageFile(path)).requests == 3


def test_a_full_disk_is_named_and_loses_no_posting(tmp_path):
    posting = Posting("acme", 1, {}, {(DAY, f"model {number}"): Sums(1) for number in range(1000)}, {})
    with contextlib.closing(UsageFile(tmp_path / "spent.db")) as file:
        file.open()
        file._db.execute("PRAGMA max_page_count = 1")
        with pytest.raises(LedgerError, match=r"spent\.db: the disk is full"):
            file.post([posting])
        file._db.execute("PRAGMA max_page_count = 1000")
        file.post([posting])
        assert [sums.requests for *_, sums in file.rows(DAY, DAY)] == [1] * 1000


def test_a_file_that_is_deleted_in_use_is_missed(tmp_path):
    with contextlib.closing(UsageFile(tmp_path / "spent.db")) as file:
        file.open()
        (tmp_path / "spent.db").unlink()
        with pytest.raises(LedgerError, match="moved or deleted"):
            file.post([])


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
async def test_spending_outlives_the_process_and_binds_a_new_quota(spawn, config_for, upstream, tmp_path, how):
    upstream.reply, first = BILLED, await spawn(config_for(tenants=acme()))
    assert await rush([first], 2) == {200: 2}
    if how == signal.SIGKILL:
        await eventually(lambda: recorded(UsageFile(tmp_path / "usage.db")).requests == 2)
    first.process.send_signal(how)
    await first.process.wait()
    assert await rush([await spawn(config_for(tenants=acme(tokens_per_month=5000)))], 5) == {200: 3, 429: 2}


async def test_a_default_file_that_no_quota_needs_does_not_stop_the_start(spawn, config_for, tmp_path):
    (tmp_path / "usage.db").mkdir()
    gateway = await spawn(config_for(tenants=acme(tokens_per_day=5000)))
    assert await rush([gateway], 1) == {200: 1}
    assert "usage.db: it is a folder" in gateway.events("usage_file")[0]["error"]


def test_where_the_file_is(tmp_path, monkeypatch):
    def place(text):
        return parse_config(text, tmp_path / "gateway.yaml").usage_file

    assert place(b"tenants: {a: {}}") == tmp_path / "usage.db"
    assert place(b"chat: {}") is place(b"{tenants: {a: {}}, server: {quota_store: 'redis://store'}}") is None
    assert validated({"tenants": {"a": {}}}).usage_file is None
    assert validated({"tenants": acme(usd_per_day=1)}).usage_file == Path.cwd() / "usage.db"
    monkeypatch.setenv("GATEWAY_STATE_DIR", "/state")
    assert place(b"tenants: {a: {}}") == Path("/state/usage.db")
    assert place(b"server: {usage_file: spent.db}") == tmp_path / "spent.db"

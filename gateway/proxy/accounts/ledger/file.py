"""The ledger as a SQLite file."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from gateway.proxy.accounts.ledger.base import Balance, HandedOver, Ledger, LedgerError, Posting, Sums
from gateway.proxy.accounts.periods import Period

_APPLICATION_ID = int.from_bytes(b"GWAY")
# A new format must still open every older one. tests/proxy/accounts/ledger keeps a sample of each.
_FORMAT = 1
_LOCK_SECONDS = 2

_TABLES = (
    f"""CREATE TABLE IF NOT EXISTS usage (
        day TEXT, tenant TEXT, model TEXT, {", ".join(f"{name} INTEGER NOT NULL" for name in Sums._fields)},
        PRIMARY KEY (day, tenant, model)) WITHOUT ROWID""",
    """CREATE TABLE IF NOT EXISTS periods (
        ends INTEGER, tenant TEXT, quota TEXT, spent INTEGER NOT NULL,
        PRIMARY KEY (ends, tenant, quota)) WITHOUT ROWID""",
)
_ADD_ROW = f"""INSERT INTO usage VALUES (?, ?, ?{", ?" * len(Sums._fields)})
    ON CONFLICT DO UPDATE SET {", ".join(f"{name} = {name} + excluded.{name}" for name in Sums._fields)}"""
_SPEND = "INSERT INTO periods VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET spent = spent + excluded.spent"
_SPENT = "SELECT total(spent) FROM periods WHERE ends = ? AND tenant = ? AND quota = ?"
_HANDED = "handed_over:"  # before a quota's key, marks how much of it a store was told of
_HAND_OVER = f"""REPLACE INTO periods
    SELECT ends, tenant, '{_HANDED}' || quota, spent FROM periods WHERE quota NOT GLOB '{_HANDED}*'"""

_DAMAGED = "it is damaged; restore it from a backup, or move it away to start afresh"
_FOREIGN = "it is damaged, or is no usage file; restore it, move it away, or set another server.usage_file"
_UNWRITABLE = "it or its folder cannot be written; allow that, or set another server.usage_file"
_CAUSES = {
    sqlite3.SQLITE_BUSY: "another program keeps it locked; close that program",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _FOREIGN,
    sqlite3.SQLITE_FULL: "the disk is full; make room on it",
    sqlite3.SQLITE_IOERR: "the disk is full or failing",
    sqlite3.SQLITE_READONLY: _UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: _UNWRITABLE,
}


class UsageFile(Ledger):
    name = "usage_file"
    is_shared = False

    def __init__(self, path: Path) -> None:
        self.address = self._path = path
        self._db: sqlite3.Connection | None = None
        self._posted: dict[str, int] = {}  # each tenant's last number
        self._opened_as: os.stat_result | None = None

    def open(self) -> None:
        with self._explained():
            self._writable()

    def post(self, postings: Sequence[Posting]) -> list[dict[Period, Balance]]:
        new = [posting for posting in postings if posting.number > self._posted.get(posting.tenant, 0)]
        with self._explained():
            with self._writable() as db:
                for posting in new:
                    _add(db, posting)
            self._posted |= {posting.tenant: posting.number for posting in new}
            return [{period: _balance(db, posting.tenant, period) for period in posting.held} for posting in postings]

    def hand_over(self) -> HandedOver:
        with self._explained(), self._writable() as db:
            rows = db.execute("SELECT tenant, quota, ends, spent FROM periods WHERE quota GLOB ?", (f"{_HANDED}*",))
            before = {(tenant, quota.removeprefix(_HANDED), ends): spent for tenant, quota, ends, spent in rows}
            db.execute(_HAND_OVER)
        return before

    def rows(self, first: date, last: date) -> Iterator[tuple[str, str, Sums]]:
        with self._explained():
            if not self._path.exists():
                raise self._error("there is no such file; `gateway serve` makes it when it starts with this config")
            # SQLite cannot read without making its log beside the file, unless it is told that nobody writes.
            frozen = not os.access(self._path.parent, os.W_OK) and not Path(f"{self._path}-wal").exists()
            with contextlib.closing(self._connect("immutable=1" if frozen else "mode=rw")) as db:
                if self._has_tables(db):
                    query = f"SELECT tenant, model, {', '.join(Sums._fields)} FROM usage WHERE day BETWEEN ? AND ?"
                    for tenant, model, *sums in db.execute(query, (str(first), str(last))):
                        yield tenant, model, Sums(*sums)

    def close(self) -> None:
        if self._db:
            self._db.close()

    def _writable(self) -> sqlite3.Connection:
        if self._db and self._opened_as:
            # SQLite would go on writing to a file that nobody can find.
            if not (self._path.exists() and os.path.samestat(self._path.stat(), self._opened_as)):
                raise self._error("it was moved or deleted while in use; put it back, or restart the gateway")
            return self._db
        with contextlib.ExitStack() as on_failure:
            db = on_failure.enter_context(contextlib.closing(self._connect("mode=rwc")))
            if self._has_tables(db) and db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise self._error(_DAMAGED)
            # With this log no reader blocks the gateway, and a commit outlives a kill without waiting for the disk.
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            with db:
                db.execute("BEGIN IMMEDIATE")
                for statement in _TABLES:
                    db.execute(statement)
                db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {_FORMAT}")
            self._db, self._opened_as = db, self._path.stat()
            on_failure.pop_all()
        return db

    def _connect(self, option: str) -> sqlite3.Connection:
        if self._path.is_dir():
            raise self._error("it is a folder; set server.usage_file to a file")
        if not self._path.parent.is_dir():
            raise self._error("its folder does not exist; make it, or set another server.usage_file")
        return sqlite3.connect(
            f"{self._path.as_uri()}?{option}", timeout=_LOCK_SECONDS, uri=True, check_same_thread=False
        )

    def _has_tables(self, db: sqlite3.Connection) -> bool:
        """False for a new file. Raises LedgerError for one that must be left as it is."""
        application, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        # SQLite takes any file of one byte for an empty database.
        if (application != _APPLICATION_ID and (tables or application)) or self._path.stat().st_size == 1:
            raise self._error(_FOREIGN)
        if version > _FORMAT:
            raise self._error(f"a newer gateway wrote it, in format {version}; upgrade this one, which has {_FORMAT}")
        return bool(tables)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._error(_CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, str(error))) from None
        except OSError as error:
            raise self._error(str(error.strerror)) from None

    def _error(self, cause: str) -> LedgerError:
        return LedgerError(f"cannot use the usage file {self._path}: {cause}")


def _add(db: sqlite3.Connection, posting: Posting) -> None:
    tenant = posting.tenant
    db.executemany(_ADD_ROW, [(str(day), tenant, model, *sums) for (day, model), sums in posting.rows.items()])
    db.executemany(_SPEND, [(period.ends, tenant, period.key, spent) for period, spent in posting.spent.items()])
    db.execute("DELETE FROM periods WHERE ends < ?", (time.time() - 86400,))


def _balance(db: sqlite3.Connection, tenant: str, period: Period) -> Balance:
    return Balance(int(db.execute(_SPENT, (period.ends, tenant, period.key)).fetchone()[0]))

"""A ledger for the processes of one machine."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from .._wire import forks, own_files
from .._wire.errors import LedgerError
from .._wire.numbers import Number, add
from ._base import GRACE, SWEEP_BATCH, SWEEP_EVERY, VERSION, Cancelled, Ledger, new_id
from .bill import Bill, Payment, choose, debits_of

_SCHEMA = (
    "CREATE TABLE amla_ledger (version INTEGER NOT NULL, id TEXT NOT NULL)",
    "CREATE TABLE amla_ledger_trees (tree BLOB PRIMARY KEY, row_count INTEGER NOT NULL) WITHOUT ROWID",
    # `spent` is decimal text, since SQLite's own numbers would round.
    "CREATE TABLE amla_ledger_rows"
    " (key BLOB PRIMARY KEY, tree BLOB NOT NULL, spent TEXT NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE INDEX amla_ledger_expiry ON amla_ledger_rows (expires)",
    "CREATE INDEX amla_ledger_tree_expiry ON amla_ledger_rows (tree, expires)",
)


class SqliteLedger(Ledger):
    def __init__(self, path: str, quota: int, timeout: float) -> None:
        super().__init__(quota)
        self._path = os.path.abspath(path)
        self._claim = own_files.Claim(path, database=True)
        self._timeout = timeout
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._closed = False
        self._id = ""
        self._until_sweep = 0
        with _registry_lock:
            _open_ledgers.add(self)
        with self._connected():
            pass

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()
            self._claim.release()

    def _charge(self, bill: Bill, now: float, cancelled: Cancelled | None = None) -> list[Payment]:
        with self._connected() as db:
            db.execute("BEGIN IMMEDIATE")
            spent = _select(db, bill.rows())
            chosen = choose(bill, spent)
            debits = debits_of(chosen)
            if added := len(debits.keys() - spent.keys()):
                self._make_room(db, bill.tree, added, int(now) - GRACE)
            db.executemany(
                "INSERT INTO amla_ledger_rows VALUES (?, ?, ?, ?)"
                " ON CONFLICT (key) DO UPDATE SET spent = excluded.spent",
                [
                    (key, bill.tree, str(add(spent.get(key, 0), each.amount)), each.expires)
                    for key, each in debits.items()
                ],
            )
            db.execute("COMMIT")
        return chosen

    def _read(self, keys: Sequence[bytes]) -> dict[bytes, Number]:
        with self._connected() as db:
            db.execute("BEGIN")
            return _select(db, keys)

    def _make_room(self, db: sqlite3.Connection, tree: bytes, added: int, cutoff: int) -> None:
        self._until_sweep -= added
        if self._until_sweep < 0:
            self._until_sweep = SWEEP_EVERY
            _sweep(db, "expires <= ?", cutoff)
        db.execute(
            "INSERT INTO amla_ledger_trees VALUES (?, ?) ON CONFLICT (tree) DO UPDATE SET row_count = row_count + ?",
            (tree, added, added),
        )
        (rows,) = db.execute("SELECT row_count FROM amla_ledger_trees WHERE tree = ?", (tree,)).fetchone()
        while rows > self._quota:
            swept = _sweep(db, "tree = ? AND expires <= ?", tree, cutoff)
            if not swept:
                raise self._full()
            rows -= swept

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """The connection, for this thread alone. Whatever was not committed is rolled back."""
        if not self._lock.acquire(timeout=self._timeout):
            raise LedgerError(f"the ledger {self._path} stayed locked for {self._timeout:g} seconds")
        try:
            if self._closed:
                raise LedgerError("the ledger is closed")
            db = self._connection or self._connect()
            try:
                yield db
            finally:
                db.rollback()
        except (sqlite3.Error, ArithmeticError, UnicodeError) as error:
            self._disconnect()
            code = "ledger_full" if _error_code(error) == sqlite3.SQLITE_FULL else None
            raise LedgerError(f"the ledger {self._path} cannot be used: {error}", code) from None
        finally:
            self._lock.release()

    def _connect(self) -> sqlite3.Connection:
        # Only the first connection may create the file. A ledger that was deleted must not come back empty.
        uri = f"{Path(self._path).as_uri()}?mode={'rw' if self._id else 'rwc'}"
        db = sqlite3.connect(uri, timeout=self._timeout, isolation_level=None, check_same_thread=False, uri=True)
        try:
            found = self._identify(db)
            if self._id not in ("", found):
                raise LedgerError(f"{self._path} now holds another ledger than the one that was opened")
            # Each charge reaches the disk before the tool runs, so a power cut refills nothing.
            db.execute("PRAGMA synchronous = FULL")
            self._use_write_ahead_log(db)
            db.execute("PRAGMA schema_version").fetchall()  # The first read makes the side files.
            self._claim.look()
        except BaseException:
            db.close()
            raise
        self._id, self._connection = found, db
        return db

    def _identify(self, db: sqlite3.Connection) -> str:
        tables = "SELECT name FROM sqlite_master"
        if not db.execute(tables).fetchall():
            db.execute("BEGIN IMMEDIATE")
            if not db.execute(tables).fetchall():
                for statement in _SCHEMA:
                    db.execute(statement)
                db.execute("INSERT INTO amla_ledger VALUES (?, ?)", (VERSION, new_id()))
            db.execute("COMMIT")
        if ("amla_ledger",) not in db.execute(tables).fetchall():
            raise LedgerError(f"{self._path} is some other database, not a ledger")
        version, found = db.execute("SELECT version, id FROM amla_ledger").fetchone() or (None, "")
        if version != VERSION:
            raise LedgerError(f"the ledger {self._path} has version {version}, and this release reads {VERSION}")
        return str(found)

    def _use_write_ahead_log(self, db: sqlite3.Connection) -> None:
        # For this one statement SQLite does not wait its turn, and processes that start together collide on it.
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if _error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()


def _error_code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _select(db: sqlite3.Connection, keys: Sequence[bytes]) -> dict[bytes, Number]:
    spent: dict[bytes, Number] = {}
    for key in keys:
        for (text,) in db.execute("SELECT spent FROM amla_ledger_rows WHERE key = ?", (key,)):
            spent[key] = int(text) if text.isdecimal() else Decimal(text)
    return spent


def _sweep(db: sqlite3.Connection, condition: str, *values: object) -> int:
    """Delete one batch of expired rows, and say how many."""
    rows = db.execute(
        f"SELECT key, tree FROM amla_ledger_rows WHERE {condition} LIMIT {SWEEP_BATCH}", values
    ).fetchall()
    db.executemany("DELETE FROM amla_ledger_rows WHERE key = ?", [(key,) for key, _ in rows])
    for tree, count in Counter(tree for _, tree in rows).items():
        db.execute("UPDATE amla_ledger_trees SET row_count = row_count - ? WHERE tree = ?", (count, tree))
        db.execute("DELETE FROM amla_ledger_trees WHERE tree = ? AND row_count = 0", (tree,))
    return len(rows)


# A connection that crosses a fork makes the child believe in file locks that it does not hold, even through new
# connections. So all are closed first, and each side reconnects when it next counts.
_registry_lock = threading.Lock()
_open_ledgers: weakref.WeakSet[SqliteLedger] = weakref.WeakSet()
_paused: list[SqliteLedger] = []


def _before_fork() -> None:
    _registry_lock.acquire()
    for ledger in list(_open_ledgers):
        ledger._lock.acquire()
        _paused.append(ledger)
        ledger._disconnect()


def _after_fork() -> None:
    while _paused:
        _paused.pop()._lock.release()
    _registry_lock.release()


forks.around_fork(_before_fork, _after_fork)

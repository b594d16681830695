"""A ledger in a SQL database. `_sqlite.py` and `_postgres.py` add the little in which the two differ.

Whoever changes a tree's rows holds that tree's lock: in PostgreSQL its row in `amla_ledger_trees`, and in SQLite the
whole file. So charges under one root take turns. A tree's annex is stored as a second tree.
"""

from __future__ import annotations

import abc
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any, ClassVar

from .._wire.errors import LedgerError
from .._wire.numbers import Number, add, tidy
from ._base import Cancelled, Ledger, new_id
from ._sql import Database, DatabaseError, DiskFull, Session, Statement, inserts, marks
from ._sweeping import Reckoning, cutoff_at, refuse_if_swept
from .bill import Bill, Debit, Payment, choose, debits_of, missing_rows, still_due

_VERSION = 1
# A process sweeps after adding this many rows. It drops more than that, but few enough that no call waits long.
_SWEEP_EVERY = 64
_SWEEP_BATCH = 512
# In `amla_ledger_swept`, this stands for all trees.
_EVERY_TREE = b""

_TABLES = (
    "CREATE TABLE amla_ledger (version INTEGER NOT NULL, id TEXT NOT NULL)",
    "CREATE TABLE amla_ledger_trees (tree {bytes} PRIMARY KEY, row_count BIGINT NOT NULL) {keyed}",
    "CREATE TABLE amla_ledger_rows"
    " (key {bytes} PRIMARY KEY, tree {bytes} NOT NULL, spent {decimal} NOT NULL, expires BIGINT NOT NULL) {keyed}",
    "CREATE INDEX amla_ledger_expiry ON amla_ledger_rows (expires)",
    "CREATE INDEX amla_ledger_tree_expiry ON amla_ledger_rows (tree, expires)",
)
# A ledger of version 1 may lack these, and gains them when it is opened. Code that predates them can still use it.
_SWEEPING_TABLES = (
    "CREATE TABLE amla_ledger_swept (tree {bytes} PRIMARY KEY, swept_until BIGINT NOT NULL) {keyed}",
    "CREATE TABLE amla_ledger_clock (moment DOUBLE PRECISION, ticks DOUBLE PRECISION, doubted_for DOUBLE PRECISION)",
    "INSERT INTO amla_ledger_clock VALUES (NULL, NULL, NULL)",
)

_SET_TOTAL = "ON CONFLICT (key) DO UPDATE SET spent = excluded.spent"
_COUNT_ROWS = (
    "INSERT INTO amla_ledger_trees AS t VALUES (?, ?)"
    " ON CONFLICT (tree) DO UPDATE SET row_count = t.row_count + excluded.row_count"
)
_NOTE_SWEPT = (
    "INSERT INTO amla_ledger_swept AS s VALUES (?, ?)"
    " ON CONFLICT (tree) DO UPDATE SET swept_until = excluded.swept_until WHERE s.swept_until < excluded.swept_until"
)
_STATE = (
    "SELECT id, (SELECT row_count FROM amla_ledger_trees WHERE tree = ?),"
    " (SELECT swept_until FROM amla_ledger_swept WHERE tree = ?),"
    " (SELECT swept_until FROM amla_ledger_swept WHERE tree = ?) FROM amla_ledger"
)


class StoredLedger(Ledger):
    # The database's words for the gaps in the schema.
    _TYPES: ClassVar[dict[str, str]]
    # The clause that locks what a query finds, and skips what others have locked.
    _LOCKING_IF_FREE: ClassVar[str]

    def __init__(self, database: Database, quota: int) -> None:
        super().__init__(quota)
        self._database = database
        self._until_sweep = 0
        try:
            self._id = self._open()
        except BaseException:
            database.close()
            raise

    @abc.abstractmethod
    def _lock_tree(self, tree: bytes) -> list[Statement]:
        """What a transaction that writes must run to hold the lock of `tree`."""

    @abc.abstractmethod
    def _select_totals(self, keys: Sequence[bytes], *, locking: bool) -> list[Statement]:
        """Queries for the key and total of each of these rows that exists."""

    @abc.abstractmethod
    def _ticks(self, db: Session) -> float:
        """Seconds on a clock that all users of the ledger share, and that is apart from their time of day."""

    def close(self) -> None:
        self._database.close()

    def _charge(self, bill: Bill, now: float, cancelled: Cancelled | None = None) -> list[Payment]:
        # A tree is always locked before its annex, so two charges cannot wait for each other.
        owners = bill.owners()
        added = 0
        try:
            # There are two round trips: one locks and reads, and the other writes and commits.
            with self._database.transaction(write=True, cancelled=cancelled) as db:
                locking = [statement for owner in owners for statement in self._lock_tree(owner)]
                states: list[Statement] = [(_STATE, (owner, owner, _EVERY_TREE)) for owner in owners]
                found = db.batch([*locking, *states, *self._select_totals(bill.rows(), locking=True)])[len(locking) :]
                spent = self._totals(found[0], found[len(owners) :])

                chosen = choose(bill, spent)
                due = still_due(bill, chosen, spent)
                debits = debits_of(due)
                rows = [
                    (key, bill.owner(each), str(add(spent.get(key, 0), each.amount)), each.expires)
                    for key, each in debits.items()
                ]
                rows.sort()  # Keys are random, and a large batch goes into an index far faster in order.
                writing = inserts("amla_ledger_rows", rows, _SET_TOTAL)
                for owner, missing in missing_rows(bill, due, spent).items():
                    _, row_count, *swept_until = found[owners.index(owner)][0]
                    refuse_if_swept(missing.values(), max(-math.inf if end is None else end for end in swept_until))
                    if new := [row for key, row in missing.items() if key in debits]:
                        self._make_room(db, owner, (row_count or 0) + len(new), new[0], cutoff_at(now))
                        writing.append((_COUNT_ROWS, (owner, len(new))))
                        added += len(new)

                if cancelled is not None and cancelled():
                    raise LedgerError("the charge was cancelled")
                db.batch(writing, commit=True)
        except DatabaseError as error:
            raise as_ledger_error(error) from None

        self._until_sweep -= added
        if self._until_sweep < 0:
            self._until_sweep = _SWEEP_EVERY
            # The call is paid for, so a failure to sweep must not deny it.
            with suppress(DatabaseError), self._database.transaction(write=True, cancelled=cancelled) as db:
                self._sweep(db, now)
        return chosen

    def _read(self, keys: Sequence[bytes], cancelled: Cancelled | None = None) -> dict[bytes, Number]:
        try:
            with self._database.transaction(write=False, cancelled=cancelled) as db:
                reading = [("SELECT id FROM amla_ledger", ()), *self._select_totals(keys, locking=False)]
                state, *found = db.batch(reading, commit=True)
        except DatabaseError as error:
            raise as_ledger_error(error) from None
        return self._totals(state, found)

    def _totals(self, state: list[Any], found: Iterable[list[Any]]) -> dict[bytes, Number]:
        # The id is read with the rows, since the database may have been emptied under an open connection.
        if not state or state[0][0] != self._id:
            raise LedgerError(f"{self._database.name} is now another ledger than the one that was opened")
        try:
            return {key: _number(total) for rows in found for key, total in rows}
        except (InvalidOperation, TypeError):
            raise LedgerError(f"{self._database.name} is damaged: a total is not a number") from None

    def _make_room(self, db: Session, tree: bytes, rows: int, new: Debit, cutoff: int) -> None:
        """Drops ended rows of a tree whose lock is held, until its `rows`, `new` among them, are within its quota."""
        wanted = rows - self._quota_for(new)
        while wanted > 0:
            due = _ended_rows(db, [tree], cutoff)
            if not due:
                raise self._full(new)
            db.batch(_dropping(due, tree))
            wanted -= len(due)

    def _sweep(self, db: Session, now: float) -> None:
        """Drop one batch of ended rows. What another process is using is left for a later sweep."""
        stored = db.rows(f"SELECT moment, ticks, doubted_for FROM amla_ledger_clock {self._LOCKING_IF_FREE}")
        if not stored:
            return
        ticks = self._ticks(db)
        reckoning = Reckoning(now, ticks) if stored[0][0] is None else Reckoning(*stored[0]).after(now, ticks)
        cutoff = cutoff_at(reckoning.moment)
        trees = db.rows(
            "SELECT tree FROM amla_ledger_trees WHERE tree IN"
            f" (SELECT tree FROM amla_ledger_rows WHERE expires <= ? ORDER BY expires LIMIT {_SWEEP_BATCH})"
            f" {self._LOCKING_IF_FREE}",
            cutoff,
        )
        writing: list[Statement] = [("UPDATE amla_ledger_clock SET moment = ?, ticks = ?, doubted_for = ?", reckoning)]
        if trees and (due := _ended_rows(db, [tree for (tree,) in trees], cutoff)):
            writing += _dropping(due, _EVERY_TREE)
            # What is noted for all trees now covers these.
            covered = f"SELECT tree FROM amla_ledger_swept WHERE tree <> ? AND swept_until <= ? {self._LOCKING_IF_FREE}"
            writing.append((f"DELETE FROM amla_ledger_swept WHERE tree IN ({covered})", (_EVERY_TREE, due[-1][2])))
        db.batch(writing, commit=True)

    def _open(self) -> str:
        """The ledger's id. Missing tables are made first."""
        try:
            # A ledger that is complete opens without waiting for its writers.
            with self._database.transaction(write=False) as db:
                if db.has_table("amla_ledger") and db.has_table("amla_ledger_clock"):
                    return self._identify(db)
            with self._database.transaction(write=True, lock="amla_ledger") as db:
                if not db.has_table("amla_ledger"):
                    self._create(db, _TABLES)
                    db.insert("amla_ledger", [(_VERSION, new_id())])
                found = self._identify(db)
                if not db.has_table("amla_ledger_clock"):
                    self._add_sweeping_tables(db)
                return found
        except DatabaseError as error:
            raise as_ledger_error(error) from None

    def _add_sweeping_tables(self, db: Session) -> None:
        try:
            self._create(db, _SWEEPING_TABLES)
        except DatabaseError as error:
            advice = "it lacks amla_ledger_swept and amla_ledger_clock, so open it once as a user who may add tables"
            raise LedgerError(f"{error}; {advice}") from None

    def _create(self, db: Session, statements: Sequence[str]) -> None:
        db.batch([(statement.format_map(self._TYPES), ()) for statement in statements])

    def _identify(self, db: Session) -> str:
        version, found = next(iter(db.rows("SELECT version, id FROM amla_ledger")), (None, ""))
        if version != _VERSION:
            raise LedgerError(f"{self._database.name} has version {version}, and this release reads {_VERSION}")
        return str(found)


def as_ledger_error(error: DatabaseError) -> LedgerError:
    return LedgerError(str(error), "ledger_full" if isinstance(error, DiskFull) else None)


def _number(stored: str | Decimal) -> Number:
    return int(stored) if isinstance(stored, str) and stored.isdecimal() else tidy(Decimal(stored))


def _ended_rows(db: Session, trees: Sequence[bytes], cutoff: int) -> list[tuple[bytes, bytes, int]]:
    """The key, tree and end of one batch of rows, in the order of their ends."""
    return db.rows(
        f"SELECT key, tree, expires FROM amla_ledger_rows WHERE tree IN ({marks(trees)}) AND expires <= ?"
        f" ORDER BY expires LIMIT {_SWEEP_BATCH}",
        *trees,
        cutoff,
    )


def _dropping(rows: Sequence[tuple[bytes, bytes, int]], noted_for: bytes) -> list[Statement]:
    """The statements that drop `rows`, and that note the latest of their ends for the tree `noted_for`."""
    keys, trees, ends = zip(*rows, strict=True)
    counts = Counter(trees)
    statements: list[Statement] = [(f"DELETE FROM amla_ledger_rows WHERE key IN ({marks(keys)})", keys)]
    for count in set(counts.values()):
        alike = [tree for tree in counts if counts[tree] == count]
        lowering = f"UPDATE amla_ledger_trees SET row_count = row_count - ? WHERE tree IN ({marks(alike)})"
        statements.append((lowering, (count, *alike)))
    if noted_for == _EVERY_TREE:
        # A tree that is being charged keeps its row, because the row is its lock.
        emptied = f"DELETE FROM amla_ledger_trees WHERE row_count = 0 AND tree IN ({marks(list(counts))})"
        statements.append((emptied, list(counts)))
    return [*statements, (_NOTE_SWEPT, (noted_for, max(ends)))]

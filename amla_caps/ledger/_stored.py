"""A ledger in a SQL database. `_sqlite.py` and `_postgres.py` add the little in which the two differ.

Whoever changes a tree's rows holds that tree's lock: in PostgreSQL its row in `amla_ledger_trees`, and in SQLite the
whole file. So charges under one root take turns. A tree's annex is stored as a second tree.
"""

from __future__ import annotations

import abc
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import Any, ClassVar

from .._wire.errors import LedgerError
from .._wire.numbers import Number, tidy
from ._base import Cancelled, Ledger, new_id
from ._sheet import Sheet, Tree
from ._sql import Database, DatabaseError, DiskFull, Session, Statement, inserts, marks
from ._sweeping import Reckoning, cutoff_at
from .bill import Bill, Debit, Payment

TABLES = "amla_ledger"
_VERSION = 1
# A process sweeps after adding this many rows. It drops more than that, but few enough that no call waits long.
_SWEEP_EVERY = 64
_SWEEP_BATCH = 512
# In `amla_ledger_swept`, this stands for all trees.
_EVERY_TREE = b""

_TABLES = (
    "CREATE TABLE {t} (version INTEGER NOT NULL, id TEXT NOT NULL)",
    "CREATE TABLE {t}_trees (tree {bytes} PRIMARY KEY, row_count BIGINT NOT NULL) {keyed}",
    "CREATE TABLE {t}_rows"
    " (key {bytes} PRIMARY KEY, tree {bytes} NOT NULL, spent {decimal} NOT NULL, expires BIGINT NOT NULL) {keyed}",
    "CREATE INDEX {t}_expiry ON {t}_rows (expires)",
    "CREATE INDEX {t}_tree_expiry ON {t}_rows (tree, expires)",
)
# A ledger of version 1 may lack these, and gains them when it is opened. Code that predates them can still use it.
_SWEEPING_TABLES = (
    "CREATE TABLE {t}_swept (tree {bytes} PRIMARY KEY, swept_until BIGINT NOT NULL) {keyed}",
    "CREATE TABLE {t}_clock (moment DOUBLE PRECISION, ticks DOUBLE PRECISION, doubted_for DOUBLE PRECISION)",
    "INSERT INTO {t}_clock VALUES (NULL, NULL, NULL)",
)

_SET_TOTAL = "ON CONFLICT (key) DO UPDATE SET spent = excluded.spent"
_ADD_TO_COUNT = "ON CONFLICT (tree) DO UPDATE SET row_count = t.row_count + excluded.row_count"
_NOTE_SWEPT = (
    "INSERT INTO {t}_swept AS s VALUES (?, ?)"
    " ON CONFLICT (tree) DO UPDATE SET swept_until = excluded.swept_until WHERE s.swept_until < excluded.swept_until"
)
_STATE = (
    "SELECT id, (SELECT row_count FROM {t}_trees WHERE tree = ?),"
    " (SELECT swept_until FROM {t}_swept WHERE tree = ?),"
    " (SELECT swept_until FROM {t}_swept WHERE tree = ?) FROM {t}"
)


class StoredLedger(Ledger):
    # The database's words for the gaps in the schema.
    _TYPES: ClassVar[dict[str, str]]
    # The clause that locks what a query finds, and skips what others have locked.
    _LOCKING_IF_FREE: ClassVar[str]

    def __init__(self, database: Database, quota: int, tables: str = TABLES) -> None:
        """The names of its tables begin with `tables`."""
        super().__init__(quota)
        self._database = database
        self._tables = tables
        self._until_sweep = 0
        self._id = self._open()

    @abc.abstractmethod
    def _lock_trees(self, trees: Sequence[bytes]) -> list[Statement]:
        """What a transaction that writes must run to hold the locks of `trees`, taken in that order."""

    @abc.abstractmethod
    def _select_totals(self, keys: Sequence[bytes], *, locking: bool) -> list[Statement]:
        """Queries for the key and total of each of these rows that exists."""

    @abc.abstractmethod
    def _ticks(self, db: Session) -> float:
        """Seconds on a clock that all users of the ledger share, and that is apart from their time of day."""

    def close(self) -> None:
        self._database.close()

    def _charge(self, bill: Bill, now: float, cancelled: Cancelled | None = None) -> list[Payment]:
        with self._sheet(bill.owners(), bill.rows(), now, cancelled) as sheet:
            return sheet.charge(bill)

    @contextmanager
    def _sheet(
        self, owners: Iterable[bytes], keys: Sequence[bytes], now: float, cancelled: Cancelled | None = None
    ) -> Iterator[Sheet]:
        """The rows `keys`, under the locks of the trees `owners`. What is charged is committed when the block ends."""
        names = sorted(owners)  # Everyone locks in this order, so two charges cannot wait for each other.
        try:
            # There are two round trips: one locks and reads, and the other writes and commits.
            with self._database.transaction(write=True, cancelled=cancelled) as db:
                locking = self._lock_trees(names)
                states = [(_STATE.format(t=self._tables), (name, name, _EVERY_TREE)) for name in names]
                found = db.batch([*locking, *states, *self._select_totals(keys, locking=True)])[len(locking) :]
                spent = self._totals(found[0], found[len(names) :])
                trees = {name: _tree(*state[0][1:]) for name, state in zip(names, found, strict=False)}
                sheet = Sheet(spent, trees, partial(self._make_room, db, cutoff_at(now)))
                yield sheet
                if cancelled is not None and cancelled():
                    raise LedgerError("the charge was cancelled")
                writing = self._writing(sheet)
                if locking:
                    # Taking a tree's lock may have made its row, which no sweep would find while it stays empty.
                    empty = [name for name in names if not trees[name].row_count + sheet.added[name]]
                    writing += [(f"DELETE FROM {self._tables}_trees WHERE tree = ?", (name,)) for name in empty]
                db.batch(writing, commit=True)
        except DatabaseError as error:
            raise as_ledger_error(error) from None

        self._until_sweep -= sheet.added.total()
        if self._until_sweep < 0:
            self._until_sweep = _SWEEP_EVERY
            # The call is paid for, so a failure to sweep must not deny it.
            with suppress(DatabaseError), self._database.transaction(write=True, cancelled=cancelled) as db:
                self._sweep(db, now)

    def _writing(self, sheet: Sheet) -> list[Statement]:
        # Keys are random, and a large batch goes into an index far faster in order.
        rows = sorted((key, owner, str(sheet.spent[key]), end) for key, (owner, end) in sheet.changed.items())
        counts = inserts(f"{self._tables}_trees AS t", list(sheet.added.items()), _ADD_TO_COUNT)
        return [*inserts(f"{self._tables}_rows", rows, _SET_TOTAL), *counts, *sheet.also]

    def _read(self, keys: Sequence[bytes], cancelled: Cancelled | None = None) -> dict[bytes, Number]:
        try:
            with self._database.transaction(write=False, cancelled=cancelled) as db:
                reading = [(f"SELECT id FROM {self._tables}", ()), *self._select_totals(keys, locking=False)]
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

    def _make_room(self, db: Session, cutoff: int, name: bytes, tree: Tree, more: int, new: Debit) -> None:
        """Drops ended rows of a tree whose lock is held, until its quota has room for `more`, `new` among them."""
        while tree.row_count + more > self._quota_for(new):
            due = _ended_rows(db, self._tables, [name], cutoff)
            if not due:
                raise self._full(new)
            db.batch(_dropping(self._tables, due, name))
            tree.row_count -= len(due)
            tree.swept_until = max(tree.swept_until, due[-1][2])

    def _sweep(self, db: Session, now: float) -> None:
        """Drop one batch of ended rows. What another process is using is left for a later sweep."""
        stored = db.rows(f"SELECT moment, ticks, doubted_for FROM {self._tables}_clock {self._LOCKING_IF_FREE}")
        if not stored:
            return
        ticks = self._ticks(db)
        reckoning = Reckoning(now, ticks) if stored[0][0] is None else Reckoning(*stored[0]).after(now, ticks)
        cutoff = cutoff_at(reckoning.moment)
        trees = db.rows(
            f"SELECT tree FROM {self._tables}_trees WHERE tree IN"
            f" (SELECT tree FROM {self._tables}_rows WHERE expires <= ? ORDER BY expires LIMIT {_SWEEP_BATCH})"
            f" {self._LOCKING_IF_FREE}",
            cutoff,
        )
        writing: list[Statement] = [
            (f"UPDATE {self._tables}_clock SET moment = ?, ticks = ?, doubted_for = ?", reckoning)
        ]
        if trees and (due := _ended_rows(db, self._tables, [tree for (tree,) in trees], cutoff)):
            writing += _dropping(self._tables, due, _EVERY_TREE)
            # What is noted for all trees now covers these.
            covered = (
                f"SELECT tree FROM {self._tables}_swept WHERE tree <> ? AND swept_until <= ? {self._LOCKING_IF_FREE}"
            )
            writing.append((f"DELETE FROM {self._tables}_swept WHERE tree IN ({covered})", (_EVERY_TREE, due[-1][2])))
        db.batch(writing, commit=True)

    def _open(self) -> str:
        """The ledger's id. Missing tables are made first."""
        try:
            # A ledger that is complete opens without waiting for its writers.
            with self._database.transaction(write=False) as db:
                if db.has_table(self._tables) and db.has_table(f"{self._tables}_clock"):
                    return self._identify(db)
            with self._database.transaction(write=True, lock=self._tables) as db:
                if not db.has_table(self._tables):
                    self._create(db, _TABLES)
                    db.insert(self._tables, [(_VERSION, new_id())])
                found = self._identify(db)
                if not db.has_table(f"{self._tables}_clock"):
                    self._add_sweeping_tables(db)
                return found
        except DatabaseError as error:
            raise as_ledger_error(error) from None

    def _add_sweeping_tables(self, db: Session) -> None:
        try:
            self._create(db, _SWEEPING_TABLES)
        except DatabaseError as error:
            advice = (
                f"it lacks {self._tables}_swept and {self._tables}_clock, so open it once as a user who may add tables"
            )
            raise LedgerError(f"{error}; {advice}") from None

    def _create(self, db: Session, statements: Sequence[str]) -> None:
        db.batch([(statement.format(t=self._tables, **self._TYPES), ()) for statement in statements])

    def _identify(self, db: Session) -> str:
        version, found = next(iter(db.rows(f"SELECT version, id FROM {self._tables}")), (None, ""))
        if version != _VERSION:
            raise LedgerError(f"{self._database.name} has version {version}, and this release reads {_VERSION}")
        return str(found)


def as_ledger_error(error: DatabaseError) -> LedgerError:
    return LedgerError(str(error), "ledger_full" if isinstance(error, DiskFull) else None)


def _tree(row_count: int | None, *swept_until: int | None) -> Tree:
    return Tree(row_count or 0, max(-math.inf if end is None else end for end in swept_until))


def _number(stored: str | Decimal) -> Number:
    return int(stored) if isinstance(stored, str) and stored.isdecimal() else tidy(Decimal(stored))


def _ended_rows(db: Session, tables: str, trees: Sequence[bytes], cutoff: int) -> list[tuple[bytes, bytes, int]]:
    """The key, tree and end of one batch of rows, in the order of their ends."""
    return db.rows(
        f"SELECT key, tree, expires FROM {tables}_rows WHERE tree IN ({marks(trees)}) AND expires <= ?"
        f" ORDER BY expires LIMIT {_SWEEP_BATCH}",
        *trees,
        cutoff,
    )


def _dropping(tables: str, rows: Sequence[tuple[bytes, bytes, int]], noted_for: bytes) -> list[Statement]:
    """The statements that drop `rows`, and that note the latest of their ends for the tree `noted_for`."""
    keys, trees, ends = zip(*rows, strict=True)
    counts = Counter(trees)
    statements: list[Statement] = [(f"DELETE FROM {tables}_rows WHERE key IN ({marks(keys)})", keys)]
    for count in set(counts.values()):
        alike = [tree for tree in counts if counts[tree] == count]
        lowering = f"UPDATE {tables}_trees SET row_count = row_count - ? WHERE tree IN ({marks(alike)})"
        statements.append((lowering, (count, *alike)))
    if noted_for == _EVERY_TREE:
        # A tree that is being charged keeps its row, because the row is its lock.
        emptied = f"DELETE FROM {tables}_trees WHERE row_count = 0 AND tree IN ({marks(list(counts))})"
        statements.append((emptied, list(counts)))
    return [*statements, (_NOTE_SWEPT.format(t=tables), (noted_for, max(ends)))]

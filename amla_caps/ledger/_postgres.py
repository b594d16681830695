"""A ledger for many machines.

A charge locks its tree's row in `amla_ledger_trees`, and whoever changes a tree's rows holds that lock. So charges
under one root take turns, others run side by side, and there is no order of locks to get wrong.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from .._wire import forks
from .._wire.errors import LedgerError
from .._wire.numbers import Number, add, tidy
from ._base import GRACE, SWEEP_BATCH, SWEEP_EVERY, VERSION, Cancelled, Ledger, new_id
from .bill import Bill, Payment, Shortfall, choose, debits_of

_MAX_CONNECTIONS = 8

_SCHEMA = """
CREATE TABLE amla_ledger (version integer NOT NULL, id text NOT NULL);
CREATE TABLE amla_ledger_trees (tree bytea PRIMARY KEY, row_count bigint NOT NULL);
CREATE TABLE amla_ledger_rows (
    key bytea PRIMARY KEY, tree bytea NOT NULL, spent numeric NOT NULL, expires bigint NOT NULL
);
CREATE INDEX amla_ledger_expiry ON amla_ledger_rows (expires);
CREATE INDEX amla_ledger_tree_expiry ON amla_ledger_rows (tree, expires);
INSERT INTO amla_ledger VALUES (%(version)s, %(id)s)
"""
# The limits are set for each transaction, which also works behind a pooler. The second frees the lock of a client
# that froze while holding it.
_BEGIN = """
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL statement_timeout = {0};
SET LOCAL idle_in_transaction_session_timeout = {0};
"""
_LOCK = """
INSERT INTO amla_ledger_trees AS t VALUES (%(tree)s, 0)
ON CONFLICT (tree) DO UPDATE SET row_count = t.row_count RETURNING row_count;
"""
# The id is read with the rows, since the database may have been emptied under an open connection.
_SELECT = """
SELECT l.id, r.key, r.spent FROM amla_ledger l LEFT JOIN amla_ledger_rows r ON r.key = ANY(%(keys)s::bytea[])
"""
_WRITE = """
INSERT INTO amla_ledger_rows
SELECT key, %(tree)s, spent, expires
FROM unnest(%(keys)s::bytea[], %(totals)s::numeric[], %(expiries)s::bigint[]) AS w (key, spent, expires)
ON CONFLICT (key) DO UPDATE SET spent = excluded.spent;
"""
_COUNT = "UPDATE amla_ledger_trees SET row_count = %(rows)s WHERE tree = %(tree)s;"
_SWEEP_TREE = f"""
DELETE FROM amla_ledger_rows WHERE key IN (
    SELECT key FROM amla_ledger_rows WHERE tree = %(tree)s AND expires <= %(cutoff)s LIMIT {SWEEP_BATCH}
)
"""
_SWEEP = f"""
WITH due AS (
    SELECT key, tree FROM amla_ledger_rows WHERE expires <= %(cutoff)s ORDER BY expires LIMIT {SWEEP_BATCH}
), locked AS (
    SELECT tree FROM amla_ledger_trees WHERE tree IN (SELECT tree FROM due) FOR UPDATE SKIP LOCKED
), gone AS (
    DELETE FROM amla_ledger_rows WHERE key IN (SELECT key FROM due JOIN locked USING (tree)) RETURNING tree
)
UPDATE amla_ledger_trees t SET row_count = t.row_count - g.n
FROM (SELECT tree, count(*) AS n FROM gone GROUP BY tree) g WHERE t.tree = g.tree RETURNING t.tree
"""
_DROP_EMPTY = "DELETE FROM amla_ledger_trees WHERE tree = ANY(%(trees)s::bytea[]) AND row_count = 0; COMMIT"

_Cursor = psycopg.ClientCursor[Any]
_Result = TypeVar("_Result")


class _Connection(psycopg.Connection[Any]):
    """Gives up on a server that has frozen: it enforces no timeout of its own, and its kernel keeps TCP alive."""

    patience = math.inf

    def wait(self, gen: Generator[Any, Any, _Result], *args: Any, **kwargs: Any) -> _Result:
        return super().wait(_until(time.monotonic() + self.patience, gen), *args, **kwargs)


def _until(deadline: float, steps: Generator[Any, Any, _Result]) -> Generator[Any, Any, _Result]:
    """psycopg resumes an operation ten times a second even if nothing arrived, which lets this look at the clock."""
    try:
        awaited = next(steps)
        while True:
            ready = yield awaited
            if not ready and time.monotonic() > deadline:
                raise psycopg.OperationalError("the server does not answer")
            awaited = steps.send(ready)
    except StopIteration as done:
        result: _Result = done.value
        return result


class _Connections:
    """Those of one process. Unlike a pool with threads of its own, this can simply be dropped after a fork."""

    def __init__(self) -> None:
        self.generation = forks.generation
        self.slots = threading.BoundedSemaphore(_MAX_CONNECTIONS)
        self.idle: list[psycopg.Connection[Any]] = []


class PostgresLedger(Ledger):
    def __init__(self, url: str, quota: int, timeout: float) -> None:
        super().__init__(quota)
        milliseconds = math.ceil(timeout * 1000)
        defaults = {"connect_timeout": math.ceil(timeout), "tcp_user_timeout": milliseconds, "keepalives_idle": 10}
        try:
            self._settings: dict[str, Any] = {**defaults, **conninfo_to_dict(url)}
        except (psycopg.Error, ValueError):
            # libpq's own message would quote the password.
            raise LedgerError("the ledger's PostgreSQL URL is not valid") from None
        self._timeout = timeout
        self._begin = _BEGIN.format(milliseconds)
        self._connections = _Connections()
        self._closed = False
        self._until_sweep = 0
        try:
            self._id = self._identify()
        except LedgerError:
            self.close()
            raise

    def close(self) -> None:
        self._closed = True
        idle = self._own_connections().idle
        with suppress(IndexError):
            while True:
                idle.pop().close()

    def _identify(self) -> str:
        # The lock keeps processes that start together from each creating the tables.
        opening = "SELECT pg_advisory_xact_lock(hashtext('amla_ledger')); SELECT to_regclass('amla_ledger')"
        with self._transaction(opening, {}) as cursor:
            cursor.nextset()
            if cursor.fetchall() == [(None,)]:
                cursor.execute(_SCHEMA, {"version": VERSION, "id": new_id()})
            version, found = cursor.execute("SELECT version, id FROM amla_ledger; COMMIT").fetchone() or (None, "")
        if version != VERSION:
            raise LedgerError(f"the PostgreSQL ledger has version {version}, and this release reads {VERSION}")
        return str(found)

    def _charge(self, bill: Bill, now: float, cancelled: Cancelled | None = None) -> list[Payment]:
        values: dict[str, Any] = {"tree": bill.tree, "keys": bill.rows(), "cutoff": int(now) - GRACE}
        # Two round trips: lock and read, then write and commit.
        with self._transaction(_LOCK + _SELECT, values) as cursor:
            [(rows,)] = cursor.fetchall()
            cursor.nextset()
            spent = self._totals(cursor)
            chosen = choose(bill, spent)
            debits = debits_of(chosen)
            added = len(debits.keys() - spent.keys())
            while added and rows + added > self._quota:
                swept = cursor.execute(_SWEEP_TREE, values).rowcount
                if not swept:
                    raise self._full()
                rows -= swept
            values["keys"] = list(debits)
            values["totals"] = [str(add(spent.get(key, 0), debit.amount)) for key, debit in debits.items()]
            values["expiries"] = [debit.expires for debit in debits.values()]
            cursor.execute(_WRITE + (_COUNT if added else "") + "COMMIT", {**values, "rows": rows + added})
        self._until_sweep -= added
        if self._until_sweep < 0:
            self._until_sweep = SWEEP_EVERY
            # The call is paid for, so a failure to tidy up must not deny it.
            with suppress(LedgerError), self._transaction(_SWEEP, values) as cursor:
                cursor.execute(_DROP_EMPTY, {"trees": [each for (each,) in cursor.fetchall()]})
        return chosen

    def _read(self, keys: Sequence[bytes]) -> dict[bytes, Number]:
        with self._transaction(_SELECT + "; COMMIT", {"keys": list(keys)}) as cursor:
            return self._totals(cursor)

    def _totals(self, cursor: _Cursor) -> dict[bytes, Number]:
        rows = cursor.fetchall()
        if not rows or rows[0][0] != self._id:
            raise LedgerError("the database now holds another ledger than the one that was opened")
        return {key: tidy(spent) for _, key, spent in rows if key is not None}

    def _own_connections(self) -> _Connections:
        if self._connections.generation != forks.generation:
            # The parent goes on using those. psycopg closes a connection only in the process that made it.
            self._connections = _Connections()
        return self._connections

    @contextmanager
    def _transaction(self, opening: str, values: dict[str, Any]) -> Iterator[_Cursor]:
        """A cursor at the first result of `opening`. The caller commits; on any exception nothing is kept."""
        if self._closed:
            raise LedgerError("the ledger is closed")
        connections = self._own_connections()
        if not connections.slots.acquire(timeout=self._timeout):
            raise LedgerError(f"every connection to the PostgreSQL ledger stayed busy for {self._timeout:g} seconds")
        try:
            cursor = self._start(connections, opening, values)
            try:
                yield cursor
            except (Shortfall, LedgerError):
                cursor.execute("ROLLBACK")
                raise
            finally:
                if self._closed or cursor.connection.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                    cursor.connection.close()
                else:
                    connections.idle.append(cursor.connection)
        except psycopg.Error as error:
            code = "ledger_full" if isinstance(error, psycopg.errors.DiskFull) else None
            cause = str(error).partition("\n")[0]
            raise LedgerError(f"the PostgreSQL ledger cannot be used: {cause}", code) from None
        finally:
            connections.slots.release()

    def _connect(self) -> psycopg.Connection[Any]:
        connection = _Connection.connect(autocommit=True, prepare_threshold=None, **self._settings)
        connection.patience = self._timeout + 1  # A server that works reports its own timeout first.
        return connection

    def _start(self, connections: _Connections, opening: str, values: dict[str, Any]) -> _Cursor:
        while True:
            try:
                connection, reused = connections.idle.pop(), True
            except IndexError:
                connection, reused = self._connect(), False
            try:
                cursor = psycopg.ClientCursor(connection).execute(self._begin + opening, values)
            except BaseException as error:
                # The server may have restarted while the connection lay idle. Nothing is written yet, so try again.
                stale = reused and connection.broken and isinstance(error, psycopg.Error)
                connection.close()
                if not stale:
                    raise
            else:
                for _ in range(self._begin.count(";")):
                    cursor.nextset()
                return cursor

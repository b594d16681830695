"""What SQLite and PostgreSQL have in common: a few sessions that threads take turns with, and transactions on them."""

from __future__ import annotations

import abc
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ..._wire import forks
from ..._wire.errors import AmlaError

# A wait looks at its time limit, and asks whether it is cancelled, this many seconds apart.
POLL = 0.025
# This keeps a statement below SQLite's limit on values.
_ROWS_PER_INSERT = 500

Rows = list[Any]
Statement = tuple[str, Sequence[object]]
"""SQL in which "?" marks each value, and the values."""


class DatabaseError(AmlaError):
    """The database cannot be used now. The message names files or hosts, so it is for the operator."""

    code = "database_unavailable"


class DiskFull(DatabaseError):
    pass


class WrongDatabase(DatabaseError):
    """The path or URL does not lead to a database of the wanted kind, so trying again will not help."""


class Wait:
    """One wait, which ends when its time is up or `cancelled` gives True."""

    def __init__(self, seconds: float, cancelled: Callable[[], bool] | None) -> None:
        self._deadline = time.monotonic() + seconds
        self._cancelled = cancelled

    def check(self, name: str, complaint: str) -> None:
        """Raise if the wait for the database `name` is over. `complaint` is the cause to give if time ran out."""
        if self._cancelled is not None and self._cancelled():
            raise DatabaseError(f"the wait for {name} was cancelled")
        if time.monotonic() > self._deadline:
            raise DatabaseError(f"{name} cannot be used: {complaint}")


class Session(abc.ABC):
    """One connection, which is made when it is needed and made again after a failure. One thread uses it at a time."""

    @abc.abstractmethod
    def begin(self, *, write: bool, lock: str | None, cancelled: Callable[[], bool] | None) -> None:
        """Start a transaction. The arguments are those of `Database.transaction`."""

    @abc.abstractmethod
    def batch(self, statements: Sequence[Statement], *, commit: bool = False) -> list[Rows]:
        """Run `statements` in order, in one round trip. With `commit`, that trip also ends the transaction."""

    @abc.abstractmethod
    def end(self, *, commit: bool) -> None:
        """Commit or roll back, unless the transaction has ended already."""

    @abc.abstractmethod
    def disconnect(self) -> None:
        """Let go of the connection, and with it of whatever was not committed. This neither waits nor raises."""

    @abc.abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abc.abstractmethod
    def changes(self, statement: str, *values: object) -> int:
        """Run an INSERT, UPDATE or DELETE, and say how many rows it changed."""

    def run(self, statement: str, *values: object) -> None:
        self.batch([(statement, values)])

    def rows(self, statement: str, *values: object) -> Rows:
        return self.batch([(statement, values)])[0]

    def insert(self, table: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
        self.batch(inserts(table, rows, on_conflict))


class Database(abc.ABC):
    """Thread-safe. It holds at most `connections`, and each wait lasts at most `timeout` seconds."""

    def __init__(self, name: str, connections: int, timeout: float) -> None:
        self.name = name
        self._size = connections
        self._timeout = timeout
        self._closed = False
        self._start_afresh()

    @abc.abstractmethod
    def _new_session(self) -> Session: ...

    @contextmanager
    def transaction(
        self, *, write: bool, lock: str | None = None, cancelled: Callable[[], bool] | None = None
    ) -> Iterator[Session]:
        """A transaction that commits, durably, unless the block raises. Raises `DatabaseError`.

        One that only reads sees a single moment. Writers that name the same `lock` take turns, on every machine.
        Each wait asks `cancelled`, and ends once that gives True.
        """
        session = self._take(cancelled)
        try:
            session.begin(write=write, lock=lock, cancelled=cancelled)
            yield session
            session.end(commit=True)
        except BaseException as error:
            _abandon(session, error)
            raise
        finally:
            self._idle.put(session)
            if self._closed:
                self.disconnect()

    def disconnect(self) -> None:
        """Close the connections that are not in use. The next transaction makes a new one."""
        idle, sessions = self._own_sessions(), []
        with suppress(queue.Empty):
            while True:
                sessions.append(idle.get_nowait())
        for session in sessions:
            session.disconnect()
            idle.put(session)

    def close(self) -> None:
        """Refuse all later transactions. One that is under way may finish."""
        self._closed = True
        self.disconnect()

    def _take(self, cancelled: Callable[[], bool] | None) -> Session:
        idle, wait = self._own_sessions(), Wait(self._timeout, cancelled)
        while not self._closed:
            try:
                return idle.get(timeout=POLL)
            except queue.Empty:
                wait.check(self.name, f"other threads kept it locked for {self._timeout:g} seconds")
        raise DatabaseError(f"{self.name} is closed")

    def _own_sessions(self) -> queue.LifoQueue[Session]:
        if self._generation != forks.generation:
            # The parent goes on using the old sessions. psycopg closes a connection only in the process that made it.
            self._start_afresh()
        return self._idle

    def _start_afresh(self) -> None:
        # The session that was used last is taken first, so that a quiet process keeps to one connection.
        idle: queue.LifoQueue[Session] = queue.LifoQueue()
        for _ in range(self._size):
            idle.put(self._new_session())
        self._idle, self._generation = idle, forks.generation


def _abandon(session: Session, error: BaseException) -> None:
    """Undo a transaction. Its connection is kept only if the failure was the caller's own."""
    if isinstance(error, Exception) and not isinstance(error, DatabaseError):
        with suppress(Exception):
            session.end(commit=False)
            return
    session.disconnect()


def marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def inserts(table: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> list[Statement]:
    statements: list[Statement] = []
    for start in range(0, len(rows), _ROWS_PER_INSERT):
        some = rows[start : start + _ROWS_PER_INSERT]
        places = ", ".join([f"({marks(some[0])})"] * len(some))
        values = [value for row in some for value in row]
        statements.append((f"INSERT INTO {table} VALUES {places} {on_conflict}", values))
    return statements

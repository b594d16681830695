"""A SQLite database that the processes of one machine share."""

from __future__ import annotations

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from ..._wire import forks, own_files
from .base import POLL, Database, DatabaseError, DiskFull, Rows, Session, Statement, Wait, WrongDatabase

_Identity = tuple[int, int] | None


class SqliteDatabase(Database):
    """The file at `path`, which is refused unless it is empty or has the table `table`.

    Messages call it a `noun`. With `create`, the first connection makes the file if it is missing. No later one does,
    so that a database which was deleted does not come back empty.
    """

    def __init__(self, path: str, noun: str, table: str, *, create: bool, connections: int, timeout: float) -> None:
        self._files = _Files(os.path.abspath(path), noun, table, create)
        super().__init__(self._files.name, connections, timeout)
        with _registry_lock:
            _databases.add(self)

    def close(self) -> None:
        super().close()
        self._files.close()

    def pause_for_fork(self, until: ExitStack) -> None:
        """Close every connection, and allow no new one before `until` is closed."""
        sessions = [self._idle.get() for _ in range(self._size)]
        for session in sessions:
            session.disconnect()
        until.callback(self._resume, sessions)

    def _resume(self, sessions: list[Session]) -> None:
        if self._generation != forks.generation:
            self._start_afresh()
            return
        for session in sessions:
            self._idle.put(session)

    def _new_session(self) -> Session:
        return _Session(self._files, self._timeout)


class _Files:
    """Knows which files the connections have open, and refuses for good once the paths lead to others.

    SQLite would go on writing to a file that has lost its name. Other processes would not see those writes, and each
    would then count by itself.
    """

    def __init__(self, path: str, noun: str, table: str, create: bool) -> None:
        self.path, self.noun, self.table, self.may_create = path, noun, table, create
        self.name = f"the {noun} {path}"
        self._claim = own_files.Claim(path, database=True)
        self._lock = threading.Lock()
        self._connections = 0
        self._expected: dict[str, _Identity] = {}
        self._replaced: str | None = None
        self._closed = False

    def verify(self) -> None:
        with self._lock:
            self._look()
        if self._replaced is not None:
            raise DatabaseError(
                f"{self._replaced} was deleted or replaced while in use, and {self.path} may now be another {self.noun}"
            )

    def note_connect(self) -> None:
        with self._lock:
            if not self._connections:
                # SQLite keeps its side files beside the target of a symbolic link.
                real = os.path.realpath(self.path)
                for path in (self.path, f"{real}-wal", f"{real}-shm"):
                    self._expected.setdefault(path, _identity(path))
            self._connections += 1
            self.may_create = False
        self._claim.look()

    def disconnect(self, connection: sqlite3.Connection) -> None:
        with self._lock:
            with suppress(OSError):
                self._look()
            self._connections -= 1
            with suppress(sqlite3.Error):
                connection.close()
            if not self._connections:
                # The last process to leave deletes the side files, so only the database itself has to stay.
                self._expected = {self.path: self._expected[self.path]}
            self._release_if_unused()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._release_if_unused()

    def _release_if_unused(self) -> None:
        if self._closed and not self._connections:
            self._claim.release()

    def _look(self) -> None:
        # The files are never opened here: closing one would drop the locks that SQLite holds on it.
        for path, identity in self._expected.items():
            if self._replaced is None and _identity(path) != identity:
                self._replaced = path


def _identity(path: str) -> _Identity:
    try:
        found = os.stat(path)
    except FileNotFoundError:
        return None
    return found.st_dev, found.st_ino


class _Session(Session):
    def __init__(self, files: _Files, timeout: float) -> None:
        self._files = files
        self._timeout = timeout
        self._connection: sqlite3.Connection | None = None
        self._cancelled: Callable[[], bool] | None = None

    def begin(self, *, write: bool, lock: str | None, cancelled: Callable[[], bool] | None) -> None:
        # SQLite lets in one writer at a time, which serves for any `lock`.
        self._cancelled = cancelled
        try:
            if self._connection is None:
                self._files.verify()
                self._connect()
            self._execute(self._connection, "BEGIN IMMEDIATE" if write else "BEGIN")
            self._files.verify()  # This comes after the wait for the lock, during which anything may have happened.
        except _FAILURES as error:
            raise self._failure(error) from None

    def batch(self, statements: Sequence[Statement], *, commit: bool = False) -> list[Rows]:
        try:
            results = [self._execute(self._connection, text, values) for text, values in statements]
        except _FAILURES as error:
            raise self._failure(error) from None
        if commit:
            self.end(commit=True)
        return results

    def end(self, *, commit: bool) -> None:
        if self._connection is None or not self._connection.in_transaction:
            return
        try:
            self._execute(self._connection, "COMMIT" if commit else "ROLLBACK")
        except _FAILURES as error:
            raise self._failure(error) from None

    def disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            self._files.disconnect(connection)

    def changes(self, statement: str, *values: object) -> int:
        return int(self.batch([(statement, values), ("SELECT changes()", ())])[1][0][0])

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def _connect(self) -> None:
        files = self._files
        uri = f"{Path(files.path).as_uri()}?mode={'rwc' if files.may_create else 'rw'}"
        connection = sqlite3.connect(uri, timeout=POLL, isolation_level=None, check_same_thread=False, uri=True)
        try:
            # This comes before anything is written, so that a stranger's file is left as it was.
            tables = self._execute(connection, "SELECT name FROM sqlite_master")
            if tables and (files.table,) not in tables:
                raise WrongDatabase(f"{files.path} is some other database: it has no table {files.table}")
            # A commit must survive a power cut. On macOS a plain fsync leaves the data in the drive's own cache.
            self._execute(connection, "PRAGMA synchronous = FULL")
            self._execute(connection, "PRAGMA fullfsync = ON")
            self._execute(connection, "PRAGMA journal_mode = WAL")
            self._execute(connection, "PRAGMA schema_version")  # The first read makes the side files.
            files.note_connect()
        except BaseException:
            connection.close()
            raise
        self._connection = connection

    def _execute(self, connection: sqlite3.Connection | None, text: str, values: Sequence[object] = ()) -> Rows:
        """SQLite itself waits only `POLL` for a lock, since nothing can end that wait early. This tries again."""
        assert connection is not None
        wait = None
        while True:
            try:
                return connection.execute(text, values).fetchall()
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY:
                    raise
            wait = wait or Wait(self._timeout, self._cancelled)
            wait.check(self._files.name, f"it stayed locked for {self._timeout:g} seconds")
            time.sleep(0.001)  # For a few statements, such as the change of journal mode, SQLite does not wait at all.

    def _failure(self, error: Exception) -> DatabaseError:
        kind = DiskFull if _code(error) == sqlite3.SQLITE_FULL else DatabaseError
        return kind(f"{self._files.name} cannot be used: {error}")


# sqlite3 raises the last two for an integer or a text that it cannot store.
_FAILURES = (sqlite3.Error, OSError, OverflowError, UnicodeError)


def _code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


# A connection that crosses a fork makes the child believe in file locks that it does not hold, even through new
# connections. So all are closed before a fork, and each side connects again when it next needs to.
_registry_lock = threading.Lock()
_databases: weakref.WeakSet[SqliteDatabase] = weakref.WeakSet()
_paused = ExitStack()


def _before_fork() -> None:
    _registry_lock.acquire()
    for database in list(_databases):
        database.pause_for_fork(_paused)


def _after_fork() -> None:
    _paused.close()
    _registry_lock.release()


forks.around_fork(_before_fork, _after_fork)

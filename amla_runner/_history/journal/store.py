"""The database of runs, in SQLite or PostgreSQL. A run is a row, and numbered batches of events that it vouches for."""

from __future__ import annotations

import contextlib
import io
import os
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from amla_caps import PolicyError
from amla_caps._wire.showing import show
from amla_caps._wire.text import StrPath
from amla_caps.ledger._sql import Database, DatabaseError, Session, Statement, sqlite_path

from ..._errors import SandboxError
from .. import stream as _stream
from ..stream import Damaged, Event
from .events import SHAPES, Past, read_past
from .locks import AdvisoryLocks, FileLocks, Locks, Release

State = Literal["running", "suspended", "finished"]

_VERSION = 1
_TIMEOUT = 10.0
_CONNECTIONS = 4
# A server needs a moment to notice that a lock's holder was killed.
_LOCK_PATIENCE = 1.0
_PAGE = 500

_TABLES = (
    "CREATE TABLE amla_journal (version INTEGER NOT NULL)",
    "CREATE TABLE amla_journal_runs (key {bytes} PRIMARY KEY, owner {bytes} NOT NULL, id TEXT NOT NULL,"
    " state TEXT NOT NULL, updated BIGINT NOT NULL, batches BIGINT NOT NULL, digest {bytes} NOT NULL)",
    "CREATE INDEX amla_journal_ids ON amla_journal_runs (id)",
    "CREATE TABLE amla_journal_batches"
    " (key {bytes} NOT NULL, number BIGINT NOT NULL, events {bytes} NOT NULL, PRIMARY KEY (key, number))",
    "CREATE TABLE amla_journal_files (key {bytes} PRIMARY KEY, snapshot {bytes} NOT NULL)",
    f"INSERT INTO amla_journal VALUES ({_VERSION})",
)
_ADD_RUN = "INSERT INTO amla_journal_runs VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO NOTHING"
_ADVANCE = "UPDATE amla_journal_runs SET state = ?, updated = ?, batches = ?, digest = ? WHERE key = ? AND digest = ?"


class Listed(NamedTuple):
    owner: bytes
    id: str
    state: State
    updated: int


class Journal:
    """Thread-safe. Each method raises `SandboxError` if the database cannot be used."""

    def __init__(self, place: StrPath, *, create: bool = True) -> None:
        if not isinstance(place, str | os.PathLike):
            raise PolicyError(f"a journal is named by a path or a URL, not by {show(place)}")
        place = os.fspath(place)
        path = sqlite_path(place, "journal")
        with _as_sandbox_errors():
            self._database, self._locks = _postgres(place) if path is None else _sqlite(path, create)
        self.name = self._database.name
        weakref.finalize(self, _rest, self._database, self._locks)
        try:
            self._open("bytea" if path is None else "BLOB", create)
        except BaseException:
            self._database.close()
            raise

    def _open(self, bytes_type: str, create: bool) -> None:
        with self.transaction(write=False) as db:
            is_new = not db.has_table("amla_journal")
        if is_new and not create:
            raise SandboxError(f"{self.name} does not exist: no sandbox has used it yet")
        with self.transaction(write=is_new, lock="amla_journal") as db:
            if is_new and not db.has_table("amla_journal"):
                db.batch([(statement.format(bytes=bytes_type), ()) for statement in _TABLES])
            if (found := db.rows("SELECT version FROM amla_journal")) != [(_VERSION,)]:
                version = show(found[0][0]) if found else "none"
                raise SandboxError(f"{self.name} has version {version}, and this release reads {_VERSION}")

    @contextlib.contextmanager
    def transaction(self, *, write: bool, lock: str | None = None) -> Iterator[Session]:
        with _as_sandbox_errors(), self._database.transaction(write=write, lock=lock) as db:
            yield db

    def rest(self) -> None:
        """Closes the connections that are not in use. They are made again when they are needed."""
        _rest(self._database, self._locks)

    def hold(self, owner: bytes, run_id: str, is_over: Callable[[], bool] = lambda: False) -> Entry:
        """Takes the lock of a run, which need not exist yet. The caller must release it."""
        entry, deadline = Entry(self, owner, run_id), time.monotonic() + _LOCK_PATIENCE
        while not self.try_to_hold(entry):
            if time.monotonic() > deadline or is_over():
                raise SandboxError(f"the run {show(run_id)} is going on in another thread or process")
            time.sleep(0.02)
        return entry

    def try_to_hold(self, entry: Entry) -> bool:
        with _as_sandbox_errors():
            entry.unlock = self._locks.take(entry.key)
        return entry.unlock is not None

    def runs(self, run_id: str | None = None) -> Iterator[Listed]:
        """Every run, or those of all owners that have this id, in no useful order."""
        query = "SELECT key, owner, id, state, updated FROM amla_journal_runs WHERE key > ?"
        query += f"{'' if run_id is None else ' AND id = ?'} ORDER BY key LIMIT {_PAGE}"
        after = b""
        while True:
            with self.transaction(write=False) as db:
                rows = db.rows(query, after, *(() if run_id is None else [run_id]))
            for after, *row in rows:
                if tuple(map(type, (after, *row))) != (bytes, bytes, str, str, int):
                    raise Damaged(f"{self.name} is damaged: a run's row has values of the wrong types")
                yield Listed(*row)
            if len(rows) < _PAGE:
                return


class Entry:
    """One run's place in a journal."""

    def __init__(self, journal: Journal, owner: bytes, run_id: str) -> None:
        self.journal, self.owner, self.id = journal, owner, run_id
        self.key = sha256(owner + run_id.encode()).digest()
        self.unlock: Release | None = None
        self.state: State = "running"
        self._batches, self._digest = 0, self.key

    def read(self) -> Past | None:
        """None if the journal does not have the run."""
        with self.journal.transaction(write=False) as db:
            run, batches = db.batch(
                [
                    ("SELECT state, batches, digest FROM amla_journal_runs WHERE key = ?", (self.key,)),
                    ("SELECT events FROM amla_journal_batches WHERE key = ? ORDER BY number", (self.key,)),
                ]
            )
        if not run and not batches:
            return None
        digest, pieces = self.key, [data if isinstance(data, bytes) else b"" for (data,) in batches]
        for data in pieces:
            digest = sha256(digest + data).digest()
        if not run or not pieces or run[0][1:] != (len(pieces), digest):
            raise self.damaged("its events are not those that were written")
        self.state, self._batches, self._digest = run[0]
        try:
            file = io.BytesIO(b"".join([_stream.opening("journal"), *pieces]))
            return read_past(self.owner, list(_stream.read(file, "journal", SHAPES)))
        except (Damaged, ValueError) as error:
            raise self.damaged(str(error)) from None

    def snapshot(self, digest: bytes) -> bytes:
        """The files with which the run began."""
        with self.journal.transaction(write=False) as db:
            rows = db.rows("SELECT snapshot FROM amla_journal_files WHERE key = ?", self.key)
        found = rows[0][0] if rows else None
        if not isinstance(found, bytes) or sha256(found).digest() != digest:
            raise self.damaged("the files with which it began are missing or changed")
        return found

    def damaged(self, cause: str) -> Damaged:
        return Damaged(f"the run {show(self.id)} in {self.journal.name} is damaged: {cause}")

    def append(self, events: Sequence[Event], state: State, snapshot: bytes | None = None) -> None:
        """When this returns, the events are on the disk. A run that is finished needs its snapshot no more."""
        data, now = _stream.batch(events), int(time.time())
        digest, count = sha256(self._digest + data).digest(), self._batches + 1
        writing: list[Statement] = [("INSERT INTO amla_journal_batches VALUES (?, ?, ?)", (self.key, count, data))]
        if snapshot is not None:
            writing.append(("INSERT INTO amla_journal_files VALUES (?, ?)", (self.key, snapshot)))
        if state == "finished" and self._batches:
            writing.append(("DELETE FROM amla_journal_files WHERE key = ?", (self.key,)))
        with self.journal.transaction(write=True) as db:
            # A lock can be lost, as when a connection breaks. Whoever has written since then keeps the run.
            if self._batches:
                changed = db.changes(_ADVANCE, state, now, count, digest, self.key, self._digest)
            else:
                changed = db.changes(_ADD_RUN, self.key, self.owner, self.id, state, now, count, digest)
            if not changed:
                raise SandboxError(f"the run {show(self.id)} has been taken over by another process")
            db.batch(writing, commit=True)
        self.state, self._batches, self._digest = state, count, digest

    def remove(self) -> None:
        tables = ("amla_journal_runs", "amla_journal_batches", "amla_journal_files")
        with self.journal.transaction(write=True) as db:
            db.batch([(f"DELETE FROM {table} WHERE key = ?", (self.key,)) for table in tables], commit=True)

    def release(self) -> None:
        unlock, self.unlock = self.unlock, None
        if unlock is not None:
            unlock()

    def __enter__(self) -> Entry:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.release()


def _rest(database: Database, locks: Locks) -> None:
    database.disconnect()
    locks.rest()


@contextlib.contextmanager
def _as_sandbox_errors() -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        raise SandboxError(str(error)) from None


def _sqlite(path: str, create: bool) -> tuple[Database, Locks]:
    from amla_caps.ledger._sql.sqlite import SqliteDatabase

    if path in ("", ":memory:") or "\0" in path:
        raise PolicyError("a journal must outlast its process, so it needs a file's path")
    if create:
        # It holds tools' results, so only its owner may read it. SQLite gives its side files the same mode.
        with contextlib.suppress(OSError):
            os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    elif not os.path.exists(path):
        raise SandboxError(f"the journal {path} does not exist")
    database = SqliteDatabase(path, "journal", "amla_journal", create=create, connections=1, timeout=_TIMEOUT)
    return database, FileLocks(f"{os.path.realpath(path)}-locks")


def _postgres(url: str) -> tuple[Database, Locks]:
    try:
        from amla_caps.ledger._sql.postgres import PostgresDatabase
    except ImportError as error:
        advice = 'run `pip install ".[postgres]"` in a clone of amla'
        raise SandboxError(f"a PostgreSQL journal needs psycopg ({error}): {advice}") from None
    name = "the PostgreSQL journal"
    locks = AdvisoryLocks(PostgresDatabase(url, name, connections=1, timeout=_TIMEOUT))
    return PostgresDatabase(url, name, connections=_CONNECTIONS, timeout=_TIMEOUT), locks

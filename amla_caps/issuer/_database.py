"""Connections to SQLite and PostgreSQL behind one small face, and the schema that both share."""

from __future__ import annotations

import abc
import os
import re
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .._wire import own_files
from .._wire.errors import AmlaError, PolicyError

TIMEOUT = 5

# Step N takes a database from version N to N + 1. A released step never changes; a new release appends one.
MIGRATIONS: list[list[str]] = [
    [
        # One row. `horizon` is the latest expiry of any chain that was ever issued.
        "CREATE TABLE amla_issuer (version INTEGER NOT NULL, entries BIGINT NOT NULL, horizon BIGINT NOT NULL,"
        " list_number BIGINT NOT NULL)",
        "INSERT INTO amla_issuer VALUES (0, 0, 0, 0)",
        # `link_id` is the link that the client holds. `role_link_id` is the one above it, after a request for less.
        # In a renewal, `series` is the `link_id` of the first chain. `proof` makes each request single-use.
        "CREATE TABLE amla_issuer_log (entry {serial} PRIMARY KEY, issued_at BIGINT NOT NULL,"
        " expires_at BIGINT NOT NULL, client TEXT NOT NULL, role TEXT NOT NULL, credential TEXT NOT NULL,"
        " holder TEXT NOT NULL, link_id TEXT NOT NULL UNIQUE, role_link_id TEXT, policy TEXT NOT NULL,"
        " token TEXT NOT NULL, proof TEXT NOT NULL UNIQUE, series TEXT, revoked_at BIGINT)",
        "CREATE INDEX amla_issuer_log_client ON amla_issuer_log (client, entry)",
        "CREATE INDEX amla_issuer_log_live ON amla_issuer_log (client, expires_at)",
        "CREATE INDEX amla_issuer_log_role_link ON amla_issuer_log (role_link_id) WHERE role_link_id IS NOT NULL",
        "CREATE INDEX amla_issuer_log_series ON amla_issuer_log (series) WHERE series IS NOT NULL",
        # `quota` says whose quota a holder's revocation draws on.
        "CREATE TABLE amla_issuer_revoked (link_id TEXT PRIMARY KEY, expires_at BIGINT NOT NULL,"
        " revoked_at BIGINT NOT NULL, revoked_by TEXT NOT NULL, quota TEXT)",
        "CREATE INDEX amla_issuer_revoked_quota ON amla_issuer_revoked (quota) WHERE quota IS NOT NULL",
        # A disabled client, as "client:NAME", or a revoked API key, as "key:ID".
        "CREATE TABLE amla_issuer_blocked (subject TEXT PRIMARY KEY, blocked_at BIGINT NOT NULL,"
        " blocked_by TEXT NOT NULL)",
        # `live` is never below the client's count of unexpired chains, and is recounted when it meets the quota.
        "CREATE TABLE amla_issuer_clients (client TEXT PRIMARY KEY, live BIGINT NOT NULL)",
    ],
]


class Unavailable(AmlaError):
    """The database cannot be used now. The message is for the operator's log, not for callers."""

    code = "database_unavailable"


class Session:
    """Runs statements whose values are marked with "?"."""

    def __init__(self, connection: Any, mark: str) -> None:
        self.connection = connection
        self._mark = mark

    def run(self, statement: str, *values: object) -> int:
        """The number of rows changed."""
        return int(self.connection.execute(statement.replace("?", self._mark), values).rowcount)

    def rows(self, statement: str, *values: object) -> list[Any]:
        return list(self.connection.execute(statement.replace("?", self._mark), values).fetchall())

    def insert(self, table: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
        for start in range(0, len(rows), 500):
            some = rows[start : start + 500]
            values = ", ".join([f"({marks(some[0])})"] * len(some))
            self.run(f"INSERT INTO {table} VALUES {values} {on_conflict}", *(each for row in some for each in row))


def marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


class Database(abc.ABC):
    """Gives each thread a connection, and a new one after any failure."""

    _errors: type[Exception]
    _serial: str
    _has_tables: str

    def __init__(self) -> None:
        self._sessions: dict[int, Session] = {}

    @abc.abstractmethod
    def _connect(self) -> Session: ...

    @abc.abstractmethod
    def _begin(self, session: Session, *, write: bool) -> None:
        """Start a transaction. One that writes waits until it is the only one, on any replica."""

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Session]:
        """Commits, durably, unless the block raises. Raises `Unavailable`."""
        try:
            session = self._start(write)
            try:
                yield session
            except AmlaError:
                session.run("ROLLBACK")
                raise
            session.run("COMMIT")
        except AmlaError:
            raise
        except BaseException as error:
            self.disconnect()
            if isinstance(error, self._errors):
                raise Unavailable("the database cannot be used: " + str(error).partition("\n")[0]) from None
            raise

    def disconnect(self, thread: int | None = None) -> None:
        if (session := self._sessions.pop(thread or threading.get_ident(), None)) is not None:
            with suppress(self._errors):
                session.connection.close()

    def close(self) -> None:
        """For when no thread uses it any more."""
        for thread in list(self._sessions):
            self.disconnect(thread)

    def _start(self, write: bool) -> Session:
        if (session := self._sessions.get(threading.get_ident())) is not None:
            try:
                self._begin(session, write=write)
                return session
            except self._errors as error:
                if not self._went_stale(session, error):
                    raise
                self.disconnect()
        session = self._sessions[threading.get_ident()] = self._connect()
        try:
            self._migrate(session)
        except AmlaError:
            self.disconnect()
            raise
        self._begin(session, write=write)
        return session

    def _went_stale(self, session: Session, error: Exception) -> bool:
        """Whether the server went away while the connection lay idle, so that a new one may work."""
        return False

    def _migrate(self, session: Session) -> None:
        if self._version(session) == len(MIGRATIONS):
            return
        self._begin(session, write=True)
        for step in MIGRATIONS[self._version(session) :]:
            for statement in step:
                session.run(statement.replace("{serial}", self._serial))
        session.run("UPDATE amla_issuer SET version = ?", len(MIGRATIONS))
        session.run("COMMIT")

    def _version(self, session: Session) -> int:
        version = session.rows("SELECT version FROM amla_issuer")[0][0] if session.rows(self._has_tables) else 0
        if version > len(MIGRATIONS):
            raise PolicyError(f"the database has version {version}, and this release reads up to {len(MIGRATIONS)}")
        return int(version)


class Sqlite(Database):
    _errors = sqlite3.Error
    _serial = "INTEGER"
    _has_tables = "SELECT 1 FROM sqlite_master WHERE name = 'amla_issuer'"

    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = Path(path).absolute()
        self._claim = own_files.Claim(path, database=True)
        # An empty stand-in would sign lists that revoke nothing, so the file is never made unasked.
        if not self._path.is_file():
            raise PolicyError(
                f"there is no database at {self._path}: restore it, name another with --database, "
                "or make an empty file there to start with no log and no revocations"
            )

    def _connect(self) -> Session:
        uri = f"{self._path.as_uri()}?mode=rw"
        connection = sqlite3.connect(uri, timeout=TIMEOUT, isolation_level=None, check_same_thread=False, uri=True)
        try:
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            if tables and "amla_issuer" not in tables:
                raise PolicyError(f"{self._path} is some other database, not an issuer's")
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = FULL")
            self._claim.look()
        except BaseException:
            connection.close()
            raise
        return Session(connection, "?")

    def _begin(self, session: Session, *, write: bool) -> None:
        session.run("BEGIN IMMEDIATE" if write else "BEGIN")


class Postgres(Database):
    _serial = "BIGINT"
    _has_tables = "SELECT 1 FROM pg_tables WHERE tablename = 'amla_issuer' AND schemaname = ANY(current_schemas(false))"
    # Set for each transaction, which also works behind a pooler. The second frees the lock of a replica that froze.
    _LIMITS = (
        f"SET LOCAL statement_timeout = '{TIMEOUT}s'; SET LOCAL idle_in_transaction_session_timeout = '{TIMEOUT}s'"
    )
    _READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_LIMITS}"
    _WRITE = (
        f"BEGIN ISOLATION LEVEL READ COMMITTED; {_LIMITS};"
        " SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';"
        " SELECT pg_advisory_xact_lock(hashtext('amla_issuer'))"
    )

    def __init__(self, url: str) -> None:
        super().__init__()
        try:
            import psycopg
        except ImportError:
            raise PolicyError('PostgreSQL needs psycopg: run `pip install ".[postgres]"` in a clone of amla') from None
        self._errors = psycopg.Error
        self._open = psycopg.connect
        defaults = {"connect_timeout": TIMEOUT, "tcp_user_timeout": TIMEOUT * 1000, "keepalives_idle": 10}
        try:
            self._settings: dict[str, Any] = {**defaults, **psycopg.conninfo.conninfo_to_dict(url)}
        except (psycopg.Error, ValueError):
            # libpq's own message would quote the password.
            raise PolicyError("the database's PostgreSQL URL is not valid") from None
        # What follows a stray "@" or "/" in a password is taken for the host or port, which errors then quote.
        if "@" in self._settings.get("host", "")[1:] or not re.fullmatch(r"[0-9,]*", self._settings.get("port", "")):
            raise PolicyError("the database's PostgreSQL URL is not valid; percent-encode the password")

    def _connect(self) -> Session:
        return Session(self._open(autocommit=True, prepare_threshold=None, **self._settings), "%s")

    def _begin(self, session: Session, *, write: bool) -> None:
        session.connection.execute(self._WRITE if write else self._READ)

    def _went_stale(self, session: Session, error: Exception) -> bool:
        return bool(session.connection.broken)


def open_database(url: str | os.PathLike[str]) -> Database:
    """Connects to nothing yet."""
    place = os.fspath(url)
    if place.startswith(("postgresql://", "postgres://")):
        return Postgres(place)
    path = place.removeprefix("sqlite:///")
    # Not quoted: it may hold a password.
    if "://" in path or "password=" in path:
        raise PolicyError('a database is a path, "sqlite:///PATH" or "postgresql://..."')
    return Sqlite(path)

"""The issuer's tables, in SQLite or PostgreSQL."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from .._wire.errors import PolicyError
from ..ledger._base import DEFAULT_QUOTA
from ..ledger._postgres import PostgresLedger
from ..ledger._sql import Database, DatabaseError, Session, WrongDatabase, sqlite_path
from ..ledger._sql.sqlite import SqliteDatabase
from ..ledger._sqlite import SqliteLedger
from ..ledger._stored import StoredLedger

# The service has this many threads that use the database, so none of them waits for a connection.
_CONNECTIONS = 8
TIMEOUT = 5
# Runners may have rights to the tables of a shared ledger in the same database, so the issuer's own have other names.
_LEDGER_TABLES = "amla_issuer_ledger"
_IN_SQLITE = {"serial": "INTEGER", "ascii": "TEXT"}
_IN_POSTGRES = {"serial": "BIGINT", "ascii": 'TEXT COLLATE "C"'}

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
    [
        # The ids that have left the revocation list. They return to it if the clock turns out to have been ahead.
        "CREATE TABLE amla_issuer_unlisted (link_id TEXT PRIMARY KEY, expires_at BIGINT NOT NULL,"
        " revoked_at BIGINT NOT NULL, revoked_by TEXT NOT NULL, quota TEXT)",
        "CREATE INDEX amla_issuer_unlisted_expiry ON amla_issuer_unlisted (expires_at)",
    ],
    [
        "CREATE INDEX amla_issuer_log_time ON amla_issuer_log (issued_at)",
        # What was spent of one of a role's budgets in one period. `id` begins with the period's end, and sorts by it.
        "CREATE TABLE amla_issuer_usage (id {ascii} PRIMARY KEY, client TEXT NOT NULL, subject TEXT,"
        " budget TEXT NOT NULL, param TEXT, kept_by TEXT, starts_at BIGINT NOT NULL, ends_at BIGINT NOT NULL,"
        " most TEXT NOT NULL, spent TEXT NOT NULL)",
        "CREATE INDEX amla_issuer_usage_client ON amla_issuer_usage (client, id)",
    ],
]


class IssuerDatabase:
    """A database whose tables are made, or brought up to date, on first use. `is_file` is true of SQLite."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._migrated = False
        self._ledger: StoredLedger | None = None
        self.is_file = isinstance(database, SqliteDatabase)

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Session]:
        """Commits, durably, unless the block raises. Writers take turns, on all replicas. Raises `DatabaseError`."""
        if not self._migrated:
            self._migrate()
        with self._database.transaction(write=write, lock="amla_issuer") as db:
            yield db

    def ledger(self) -> StoredLedger:
        """The ledger that the issuer keeps. It shares these connections. Raises `DatabaseError` or `LedgerError`."""
        if self._ledger is None:
            if not self._migrated:
                self._migrate()
            kind = SqliteLedger if self.is_file else PostgresLedger
            self._ledger = kind(self._database, DEFAULT_QUOTA, _LEDGER_TABLES)
        return self._ledger

    def disconnect(self) -> None:
        """Close the connections. A later transaction makes a new one."""
        self._database.disconnect()

    def _migrate(self) -> None:
        try:
            with self._database.transaction(write=False) as db:
                outdated = _version(db) < len(MIGRATIONS)
        except WrongDatabase as error:
            raise PolicyError(str(error)) from None
        if outdated:
            with self._database.transaction(write=True, lock="amla_issuer") as db:
                for step in MIGRATIONS[_version(db) :]:
                    for statement in step:
                        db.run(statement.format_map(_IN_SQLITE if self.is_file else _IN_POSTGRES))
                db.run("UPDATE amla_issuer SET version = ?", len(MIGRATIONS))
        self._migrated = True


def _version(db: Session) -> int:
    version = db.rows("SELECT version FROM amla_issuer")[0][0] if db.has_table("amla_issuer") else 0
    if version > len(MIGRATIONS):
        raise PolicyError(f"the database has version {version}, and this release reads up to {len(MIGRATIONS)}")
    return int(version)


def open_database(url: str | os.PathLike[str]) -> IssuerDatabase:
    """Checks the path or URL, and connects to nothing yet."""
    place = os.fspath(url)
    path = sqlite_path(place, "database")
    return IssuerDatabase(_postgres(place) if path is None else _sqlite(path))


def _sqlite(path: str) -> Database:
    # A new, empty database would sign lists that revoke nothing, so the file is never made unasked.
    if not os.path.isfile(path):
        raise PolicyError(
            f"there is no database at {os.path.abspath(path)}: restore it, name another with --database, "
            "or make an empty file there to start with no log and no revocations"
        )
    return SqliteDatabase(path, "database", "amla_issuer", create=False, connections=_CONNECTIONS, timeout=TIMEOUT)


def _postgres(url: str) -> Database:
    try:
        from ..ledger._sql.postgres import PostgresDatabase
    except ImportError:
        raise PolicyError('PostgreSQL needs psycopg: run `pip install ".[postgres]"` in a clone of amla') from None
    try:
        return PostgresDatabase(url, "the database", connections=_CONNECTIONS, timeout=TIMEOUT)
    except DatabaseError as error:
        raise PolicyError(str(error)) from None

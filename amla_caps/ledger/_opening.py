"""Opens a stored ledger on connections of its own. A process that counts in memory never loads this."""

from __future__ import annotations

from .._wire.errors import LedgerError, PolicyError
from ._postgres import PostgresLedger
from ._sql import Database, DatabaseError, sqlite_path
from ._sqlite import SqliteLedger
from ._stored import TABLES, StoredLedger, as_ledger_error

_MAX_CONNECTIONS = 8


def open_stored(place: str, quota: int, timeout: float) -> StoredLedger:
    path = sqlite_path(place, "ledger")
    database = _postgres(place, timeout) if path is None else _sqlite(path, timeout)
    try:
        return (PostgresLedger if path is None else SqliteLedger)(database, quota)
    except BaseException:
        database.close()
        raise


def _sqlite(path: str, timeout: float) -> Database:
    if path in ("", ":memory:") or "\0" in path:
        raise PolicyError("a lasting ledger needs a file's path; to count in memory, use MemoryLedger()")
    from ._sql.sqlite import SqliteDatabase

    return SqliteDatabase(path, "ledger", TABLES, create=True, connections=1, timeout=timeout)


def _postgres(url: str, timeout: float) -> Database:
    try:
        from ._sql.postgres import PostgresDatabase
    except ImportError as error:
        advice = 'run `pip install ".[postgres]"` in a clone of amla'
        raise LedgerError(f"a PostgreSQL ledger needs psycopg ({error}): {advice}") from None
    try:
        return PostgresDatabase(url, "the PostgreSQL ledger", connections=_MAX_CONNECTIONS, timeout=timeout)
    except DatabaseError as error:
        raise as_ledger_error(error) from None

"""A ledger for many machines. Charges under different roots run side by side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ._sql import DatabaseError, Session, Statement
from ._sql.postgres import PostgresDatabase
from ._stored import StoredLedger, as_ledger_error

_MAX_CONNECTIONS = 8
_LOCK_TREE = "INSERT INTO amla_ledger_trees AS t VALUES (?, 0) ON CONFLICT (tree) DO UPDATE SET row_count = t.row_count"


class PostgresLedger(StoredLedger):
    _TYPES: ClassVar = {"bytes": "bytea", "decimal": "numeric", "keyed": ""}
    _LOCKING_IF_FREE = "FOR UPDATE SKIP LOCKED"

    def __init__(self, url: str, quota: int, timeout: float) -> None:
        try:
            database = PostgresDatabase(url, "the PostgreSQL ledger", connections=_MAX_CONNECTIONS, timeout=timeout)
        except DatabaseError as error:
            raise as_ledger_error(error) from None
        super().__init__(database, quota)

    def _lock_tree(self, tree: bytes) -> list[Statement]:
        return [(_LOCK_TREE, (tree,))]

    def _select_totals(self, keys: Sequence[bytes], *, locking: bool) -> list[Statement]:
        # A charge locks its rows as it reads them. So it waits, and can be cancelled, before its commit has been sent.
        query = "SELECT key, spent FROM amla_ledger_rows WHERE key = ANY(?::bytea[])"
        return [(f"{query} FOR UPDATE" if locking else query, (list(keys),))]

    def _ticks(self, db: Session) -> float:
        return float(db.rows("SELECT extract(epoch FROM clock_timestamp())")[0][0])

"""A ledger for many machines. Charges under different roots run side by side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from ._sql import Session, Statement, inserts
from ._stored import StoredLedger


class PostgresLedger(StoredLedger):
    _TYPES: ClassVar = {"bytes": "bytea", "decimal": "numeric", "keyed": ""}
    _LOCKING_IF_FREE = "FOR UPDATE SKIP LOCKED"

    def _lock_trees(self, trees: Sequence[bytes]) -> list[Statement]:
        locking = "ON CONFLICT (tree) DO UPDATE SET row_count = t.row_count"
        return inserts(f"{self._tables}_trees AS t", [(tree, 0) for tree in trees], locking)

    def _select_totals(self, keys: Sequence[bytes], *, locking: bool) -> list[Statement]:
        # A charge locks its rows as it reads them. So it waits, and can be cancelled, before its commit has been sent.
        query = f"SELECT key, spent FROM {self._tables}_rows WHERE key = ANY(?::bytea[])"
        return [(f"{query} FOR UPDATE" if locking else query, (list(keys),))]

    def _ticks(self, db: Session) -> float:
        return float(db.rows("SELECT extract(epoch FROM clock_timestamp())")[0][0])

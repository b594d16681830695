"""A ledger for the processes of one machine."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import ClassVar

from ._sql import Session, Statement
from ._stored import StoredLedger


class SqliteLedger(StoredLedger):
    # A total is stored as text, since SQLite's own numbers would round it.
    _TYPES: ClassVar = {"bytes": "BLOB", "decimal": "TEXT", "keyed": "WITHOUT ROWID"}
    # A transaction that writes has the whole file to itself, so nothing else needs a lock.
    _LOCKING_IF_FREE = ""

    def _lock_trees(self, trees: Sequence[bytes]) -> list[Statement]:
        return []

    def _select_totals(self, keys: Sequence[bytes], *, locking: bool) -> list[Statement]:
        # SQLite would build a temporary table for a list of keys, which costs more than a query for each.
        query = f"SELECT key, spent FROM {self._tables}_rows WHERE key = ?"
        return [(query, (key,)) for key in keys]

    def _ticks(self, db: Session) -> float:
        return time.monotonic()  # It is the same for all processes of a machine.

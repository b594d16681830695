"""A ledger for one process."""

from __future__ import annotations

import heapq
import threading
from collections.abc import Sequence

from .._wire import forks
from .._wire.errors import LedgerError
from .._wire.numbers import Number, add
from ._base import DEFAULT_QUOTA, GRACE, Cancelled, Ledger, new_id
from .bill import Bill, Debit, Payment, choose, debits_of


class MemoryLedger(Ledger):
    """Counts in this process, until it ends. A forked child is refused: its copy would count twice."""

    def __init__(self, *, quota: int = DEFAULT_QUOTA) -> None:
        super().__init__(quota)
        self._id = new_id()
        self._generation: int | None = forks.generation  # None once closed.
        self._lock = threading.Lock()
        self._spent: dict[bytes, Number] = {}
        self._rows: dict[bytes, int] = {}  # How many each tree has.
        self._by_expiry: list[tuple[int, bytes, bytes]] = []

    def close(self) -> None:
        self._generation = None

    def _charge(self, bill: Bill, now: float, cancelled: Cancelled | None = None) -> list[Payment]:
        if self._generation != forks.generation:
            raise self._unusable()
        with self._lock:
            spent = self._spent
            chosen = choose(bill, spent)
            debits = debits_of(chosen)
            if not debits.keys() <= spent.keys():
                self._add_rows(bill.tree, debits, now)
            for key, debit in debits.items():
                spent[key] = add(spent[key], debit.amount)
        return chosen

    def _read(self, keys: Sequence[bytes]) -> dict[bytes, Number]:
        if self._generation != forks.generation:
            raise self._unusable()
        with self._lock:
            return {key: self._spent[key] for key in keys if key in self._spent}

    def _add_rows(self, tree: bytes, debits: dict[bytes, Debit], now: float) -> None:
        while self._by_expiry and self._by_expiry[0][0] <= now - GRACE:
            _, key, owner = heapq.heappop(self._by_expiry)
            del self._spent[key]
            self._rows[owner] -= 1
            if not self._rows[owner]:
                del self._rows[owner]
        new = [(debit.expires, key, tree) for key, debit in debits.items() if key not in self._spent]
        rows = self._rows.get(tree, 0) + len(new)
        if rows > self._quota:
            raise self._full()
        self._rows[tree] = rows
        for row in new:
            self._spent[row[1]] = 0
            heapq.heappush(self._by_expiry, row)

    def _unusable(self) -> LedgerError:
        if self._generation is None:
            return LedgerError("the ledger is closed")
        return LedgerError("this MemoryLedger belongs to the process that forked this one; share open_ledger(path)")

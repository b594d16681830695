"""A ledger for one process."""

from __future__ import annotations

import heapq
import math
import threading
import time
from collections.abc import Sequence

from .._wire import forks
from .._wire.errors import LedgerError
from .._wire.numbers import Number, add
from ._base import DEFAULT_QUOTA, Cancelled, Ledger, new_id
from ._sweeping import Reckoning, cutoff_at, refuse_if_swept
from .bill import Bill, Debit, Payment, choose, debits_of, missing_rows, still_due

_POLL = 0.025


class _Tree:
    __slots__ = ("rows", "swept_until")

    def __init__(self, swept_until: float) -> None:
        self.rows: list[tuple[int, bytes]] = []  # A heap of each row's end and key.
        self.swept_until = swept_until


class MemoryLedger(Ledger):
    """Counts in this process, until it ends. A forked child is refused, because its copy would count twice."""

    def __init__(self, *, quota: int = DEFAULT_QUOTA) -> None:
        super().__init__(quota)
        self._id = new_id()
        self._generation: int | None = forks.generation  # It is None once the ledger is closed.
        self._lock = threading.Lock()
        self._spent: dict[bytes, Number] = {}
        self._trees: dict[bytes, _Tree] = {}
        self._visits: list[tuple[float, bytes]] = []  # A heap that says, once for each tree, when to sweep it next.
        self._swept_until = -math.inf  # This stands in for the trees that were dropped whole.
        self._reckoning: Reckoning | None = None

    def close(self) -> None:
        self._generation = None

    def _charge(self, bill: Bill, now: float, cancelled: Cancelled | None = None) -> list[Payment]:
        if self._generation != forks.generation:
            raise self._unusable()
        if not self._lock.acquire(False):
            self._wait_for_lock(cancelled)
        try:
            spent = self._spent
            chosen = choose(bill, spent)
            due = still_due(bill, chosen, spent)
            debits = debits_of(due)
            if missing := missing_rows(bill, due, spent):
                self._add_rows(missing, debits, now)
            for key, debit in debits.items():
                spent[key] = add(spent[key], debit.amount)
        finally:
            self._lock.release()
        return chosen

    def _read(self, keys: Sequence[bytes], cancelled: Cancelled | None = None) -> dict[bytes, Number]:
        if self._generation != forks.generation:
            raise self._unusable()
        with self._lock:
            return {key: self._spent[key] for key in keys if key in self._spent}

    def _wait_for_lock(self, cancelled: Cancelled | None) -> None:
        while not self._lock.acquire(timeout=_POLL):
            if cancelled is not None and cancelled():
                raise LedgerError("the wait for the ledger was cancelled")

    def _add_rows(self, missing: dict[bytes, dict[bytes, Debit]], debits: dict[bytes, Debit], now: float) -> None:
        ticks = time.monotonic()
        self._reckoning = Reckoning(now, ticks) if self._reckoning is None else self._reckoning.after(now, ticks)
        cutoff = cutoff_at(self._reckoning.moment)
        self._sweep_due_trees(cutoff)

        additions = []
        for name, rows in missing.items():
            tree = self._trees.get(name) or _Tree(self._swept_until)
            refuse_if_swept(rows.values(), tree.swept_until)
            if new := [row for key, row in rows.items() if key in debits]:
                self._make_room(tree, new, cutoff, now)
                additions.append((name, tree, new))

        for name, tree, new in additions:
            for debit in new:
                self._spent[debit.key] = 0
                heapq.heappush(tree.rows, (debit.expires, debit.key))
            if name not in self._trees:
                self._trees[name] = tree
                heapq.heappush(self._visits, (tree.rows[0][0], name))

    def _make_room(self, tree: _Tree, new: list[Debit], cutoff: int, now: float) -> None:
        room = self._quota_for(new[0]) - len(new)
        self._sweep(tree, cutoff)
        if len(tree.rows) > room:
            self._sweep(tree, cutoff_at(now))
        if len(tree.rows) > room:
            raise self._full(new[0])

    def _sweep_due_trees(self, cutoff: int) -> None:
        while self._visits and self._visits[0][0] <= cutoff:
            _, name = heapq.heappop(self._visits)
            tree = self._trees[name]
            self._sweep(tree, cutoff)
            next_visit = tree.rows[0][0] if tree.rows else tree.swept_until
            if next_visit > cutoff:
                heapq.heappush(self._visits, (next_visit, name))
            else:
                self._swept_until = max(self._swept_until, tree.swept_until)
                del self._trees[name]

    def _sweep(self, tree: _Tree, cutoff: int) -> None:
        while tree.rows and tree.rows[0][0] <= cutoff:
            end, key = heapq.heappop(tree.rows)
            tree.swept_until = max(tree.swept_until, end)
            del self._spent[key]

    def _unusable(self) -> LedgerError:
        if self._generation is None:
            return LedgerError("the ledger is closed")
        return LedgerError("this MemoryLedger belongs to the process that forked this one; share open_ledger(path)")

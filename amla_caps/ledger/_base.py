"""What every ledger does."""

from __future__ import annotations

import abc
import os
from collections.abc import Callable, Sequence
from typing import Self

from .._wire.errors import LedgerError, PolicyError
from .bill import ANNEX_QUOTAS, Bill, Debit, Payment, Receipt, Spent

DEFAULT_QUOTA = 100_000
DEFAULT_TIMEOUT = 10.0

Cancelled = Callable[[], bool]
"""A ledger asks this while it waits. Once it gives True, the ledger charges nothing and raises `LedgerError`."""


def new_id() -> str:
    return os.urandom(12).hex()


class Ledger(abc.ABC):
    """Counts budgets, and remembers the proofs and approvals that were used. Thread-safe.

    Make one with `MemoryLedger()` or `open_ledger()`. Each root link or pool may hold `quota` rows at a time.
    """

    _id: str

    def __init__(self, quota: int) -> None:
        if type(quota) is not int or quota < 1:
            raise PolicyError("quota must be a whole number of rows, at least 1")
        self._quota = quota

    @property
    def id(self) -> str:
        """Lasts as long as the counts do. A link that names it is refused by every other ledger."""
        return self._id

    @property
    def quota(self) -> int:
        """How many rows each root link or pool may hold, and how many values the sources of each conversation."""
        return self._quota

    @abc.abstractmethod
    def close(self) -> None:
        """Let go of files and connections. From then on, a call that must be counted is denied."""

    @abc.abstractmethod
    def _charge(self, bill: Bill, now: float, cancelled: Cancelled | None = None) -> list[Payment]:
        """`choose` the payments and add what is `still_due` to the rows, in one atomic step that `Shortfall` undoes."""

    @abc.abstractmethod
    def _read(self, keys: Sequence[bytes], cancelled: Cancelled | None = None) -> Spent:
        """The totals of those rows that exist."""

    def _quota_for(self, row: Debit) -> int:
        return self._quota * ANNEX_QUOTAS if row.in_annex else self._quota

    def _full(self, row: Debit) -> LedgerError:
        what = 'rows for sources, labels and "by"' if row.in_annex else "rows"
        what = "receipts of charges" if type(row) is Receipt else what
        message = f"the ledger is full for this chain's root: it holds its quota of {self._quota_for(row):,} {what}"
        return LedgerError(message, "ledger_full")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # A copy would count from where this one stood, under the same id.

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._id}>"

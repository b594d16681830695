"""What every ledger does, and the one function that decides whether a call can be paid for."""

from __future__ import annotations

import abc
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

from .._errors import LedgerError, PolicyError
from .._values import Number, add

DEFAULT_QUOTA = 100_000
DEFAULT_TIMEOUT = 10.0
# A row outlives its expiry by this many seconds, so that a verifier whose clock lags does not find it gone.
GRACE = 60

# Of the stored ledgers. Each sweeps out more expired rows than it adds, a batch at a time, so no call waits long.
VERSION = 1
SWEEP_EVERY = 64
SWEEP_BATCH = 512

# These are made on every call, so they are plain tuples.
Debit = tuple[bytes, Number, Number, int]  # A row's key, the amount to add, its limit, and when it expires.
Option = tuple[Any, Sequence[Debit]]  # One way for a link to pay: the caller's own tag, and all that it takes.
Choices = Sequence[Sequence[Option]]  # For each link, its options in order of preference.
Writes = dict[bytes, tuple[Number, int]]  # The new total and the expiry of each row.


class Shortfall(Exception):
    """Some link cannot pay. `spent` is what the rows held at that moment."""

    def __init__(self, spent: Mapping[bytes, Number]) -> None:
        self.spent = spent


def choose(choices: Choices, spent: Mapping[bytes, Number]) -> tuple[list[Option], Writes]:
    """Each link's first option that fits, and the rows as they would be afterwards. Raises `Shortfall`.

    Every total is reckoned from `spent`, so an approval that several links ask for is spent once.
    """
    picks = []
    writes: Writes = {}
    for options in choices:
        for option in options:
            if option[1]:
                totals = {}
                for key, amount, limit, expires in option[1]:
                    total = add(spent.get(key, 0), amount)
                    if total > limit:
                        break
                    totals[key] = total, expires
                else:
                    writes.update(totals)
                    break
            else:
                break
        else:
            raise Shortfall({key: spent[key] for key in keys_of(choices) if key in spent})
        picks.append(option)
    return picks, writes


def keys_of(choices: Choices) -> list[bytes]:
    return list({debit[0] for options in choices for _, debits in options for debit in debits})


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

    @abc.abstractmethod
    def close(self) -> None:
        """Let go of files and connections. From then on, a call that must be counted is denied."""

    @abc.abstractmethod
    def _charge(self, tree: bytes, choices: Choices, now: float) -> list[Option]:
        """`choose`, and store its writes, in one atomic step. On `Shortfall` nothing is stored."""

    @abc.abstractmethod
    def _read(self, keys: Sequence[bytes]) -> Mapping[bytes, Number]:
        """The totals of those rows that exist."""

    def _full(self) -> LedgerError:
        message = f"the ledger is full for this chain's root: it holds its quota of {self._quota:,} rows"
        return LedgerError(message, "ledger_full")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # A copy would count from where this one stood, under the same id.

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._id}>"

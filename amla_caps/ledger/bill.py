"""What a ledger is asked to charge, as plain data, and the one function that decides who pays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from .._wire.numbers import Number, add

Spent = Mapping[bytes, Number]
"""The total of each row, by its key. A row that is not there has a total of 0."""


@dataclass(slots=True)
class Debit:
    """Adds `amount` to the row `key`, whose total must then be at most `limit`. The row matters until `expires`."""

    key: bytes
    amount: Number
    limit: Number
    expires: int


@dataclass(slots=True)
class Payment:
    """One way to meet a demand, which takes all of these debits."""

    payer: int
    """The caller's own number for this way. A ledger only hands it back."""
    debits: Sequence[Debit]


@dataclass(slots=True)
class Bill:
    """What one call costs. It is charged whole or not at all."""

    tree: bytes
    """Whose quota the new rows count towards."""
    demands: Sequence[Sequence[Payment]]
    """Each demand must be met by one of its payments, which are in order of preference."""

    def is_free(self) -> bool:
        """Whether each demand's first payment takes nothing, so that no ledger need be asked."""
        for payments in self.demands:  # noqa: SIM110 - `all` with a generator takes twice as long
            if payments[0].debits:
                return False
        return True

    def rows(self) -> list[bytes]:
        """The keys of the rows that `choose` may look at."""
        return list({debit.key for payments in self.demands for payment in payments for debit in payment.debits})


class Shortfall(Exception):
    """Some demand of a bill cannot be met. `spent` is what its rows held at that moment."""

    def __init__(self, spent: Spent) -> None:
        self.spent = spent


def choose(bill: Bill, spent: Spent) -> list[Payment]:
    """For each demand, the first of its payments that fits. Raises `Shortfall` if a demand has none."""
    chosen = []
    for payments in bill.demands:
        for payment in payments:
            if not payment.debits or fits(payment.debits, spent):
                chosen.append(payment)
                break
        else:
            raise Shortfall({key: spent[key] for key in bill.rows() if key in spent})
    return chosen


def fits(debits: Iterable[Debit], spent: Spent) -> bool:
    for debit in debits:  # noqa: SIM110 - `all` with a generator takes twice as long
        if add(spent.get(debit.key, 0), debit.amount) > debit.limit:
            return False
    return True


def debits_of(chosen: Iterable[Payment]) -> dict[bytes, Debit]:
    """What to add to each row. A row is debited once, so one approval serves all the links that ask for it."""
    debits = {}
    for payment in chosen:
        for debit in payment.debits:
            debits[debit.key] = debit
    return debits

"""What a ledger is asked to charge, as plain data, and the one function that decides who pays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from .._wire.numbers import Number, add

ANNEX_QUOTAS = 20
"""A tree's annex may hold this many times as many rows as the tree itself."""

Spent = Mapping[bytes, Number]
"""The total of each row, by its key. A row that is not there has a total of 0."""


class Debit(NamedTuple):
    """Adds `amount` to the row `key`, whose total must then be at most `limit`. The row matters until `expires`."""

    key: bytes
    amount: Number
    limit: Number
    expires: int
    in_annex: bool = False
    """The row counts towards the quota of the tree's annex, so that it cannot crowd out the tree's own rows."""


class Condition(NamedTuple):
    """That the row of a debit exists, or that it does not. Nothing is added to it."""

    row: Debit
    exists: bool


class Payment(NamedTuple):
    """One way to meet a demand, which takes all of these debits."""

    payer: int
    """The caller's own number for this way. A ledger only hands it back."""
    debits: Sequence[Debit]
    condition: Condition | None = None
    """The way is open only while this is so."""


class Bill(NamedTuple):
    """What one call costs. It is charged whole or not at all."""

    tree: bytes
    """Whose quota the new rows count towards."""
    demands: Sequence[Sequence[Payment]]
    """Each demand must be met by one of its payments, which are in order of preference."""

    def is_free(self) -> bool:
        """Whether each demand's first payment takes nothing and is always open, so that no ledger need be asked."""
        for payments in self.demands:  # noqa: SIM110 - `all` with a generator takes twice as long
            if payments[0].debits or payments[0].condition:
                return False
        return True

    def rows(self) -> list[bytes]:
        """The keys of the rows that `choose` may look at."""
        return list({row.key for payments in self.demands for row in rows_of(payments)})

    def owner(self, row: Debit) -> bytes:
        """The name of the tree, or of its annex, whose quota `row` counts towards."""
        return self.tree + b"/annex" if row.in_annex else self.tree


def rows_of(payments: Iterable[Payment]) -> Iterator[Debit]:
    """Each row that these payments add to or rely on."""
    for payment in payments:
        yield from payment.debits
        if payment.condition is not None:
            yield payment.condition.row


class Shortfall(Exception):
    """Some demand of a bill cannot be met. `spent` is what its rows held at that moment."""

    def __init__(self, spent: Spent) -> None:
        self.spent = spent


def choose(bill: Bill, spent: Spent) -> list[Payment]:
    """For each demand, the first of its payments that fits. Raises `Shortfall` if a demand has none."""
    chosen = []
    for payments in bill.demands:
        for payment in payments:
            if can_pay(payment, spent):
                chosen.append(payment)
                break
        else:
            raise Shortfall({key: spent[key] for key in bill.rows() if key in spent})
    return chosen


def can_pay(payment: Payment, spent: Spent) -> bool:
    condition = payment.condition
    if condition is not None and (condition.row.key in spent) != condition.exists:
        return False
    return not payment.debits or fits(payment.debits, spent)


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


def missing_rows(bill: Bill, chosen: Iterable[Payment], spent: Spent) -> dict[bytes, dict[bytes, Debit]]:
    """The rows that the payments start, or whose absence they rely on, by their owner and then their key."""
    missing: dict[bytes, dict[bytes, Debit]] = {}
    for row in rows_of(chosen):
        if row.key not in spent:
            missing.setdefault(bill.owner(row), {})[row.key] = row
    return missing

"""What a ledger is asked to charge, as plain data, and the one function that decides who pays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Final, NamedTuple

from .._wire.cbor import encode
from .._wire.numbers import Number, add, subtract, tidy

ANNEX_QUOTAS = 20
"""A tree's annex may hold this many times as many rows as the tree itself."""

KEY_SIZE = 32
"""The size of a row's key. That of a counter which has periods is followed by the number of its period."""

Spent = Mapping[bytes, Number]
"""The total of each row, by its key. A row that is not there has a total of 0."""


class Debit:
    """Adds `amount` to the row `key`, whose total must then be at most `limit`. The row matters until `expires`.

    A row that is `in_annex` counts towards the quota of its tree's annex, so it cannot crowd out the tree's own rows.
    """

    __slots__ = ("amount", "expires", "in_annex", "key", "limit")

    def __init__(self, key: bytes, amount: Number, limit: Number, expires: int, in_annex: bool = False) -> None:
        self.key: Final = key
        self.amount: Final = amount
        self.limit: Final = limit
        self.expires: Final = expires
        self.in_annex: Final = in_annex


class Receipt(Debit):
    """A row which says that one charge has debited one other row. A tree's receipts have an annex to themselves."""

    __slots__ = ()


class Once(NamedTuple):
    """Names a charge that may be tried again. Until `until`, it debits each counter at most once."""

    id: bytes
    until: int

    def receipt(self, debit: Debit) -> Receipt:
        """It covers this amount alone, but in any period, since a new one may have begun before the next try."""
        counter, period = debit.key[:KEY_SIZE], debit.key[KEY_SIZE:]
        key = sha256(encode(["amla/receipt/1", self.id, counter, str(tidy(debit.amount))])).digest()
        return Receipt(key, 0, 0, self.until if period else min(debit.expires, self.until), in_annex=True)


class Condition(NamedTuple):
    """That the row of a debit exists, or that it does not. Nothing is added to it."""

    row: Debit
    exists: bool


class Payment:
    """One way to meet a demand, which takes all of `debits`. With a `condition`, it is open only while that is so.

    `payer` is the caller's own number for this way, which a ledger only hands back.
    """

    __slots__ = ("condition", "debits", "payer")

    def __init__(self, payer: int, debits: Sequence[Debit], condition: Condition | None = None) -> None:
        self.payer: Final = payer
        self.debits: Final = debits
        self.condition: Final = condition


class Bill:
    """What one call costs. Each of `demands` must be met by one of its payments, which are in order of preference.

    It is charged whole or not at all. Its new rows count towards the quota of `tree`.
    """

    __slots__ = ("demands", "once", "tree")

    def __init__(self, tree: bytes, demands: Sequence[Sequence[Payment]], once: Once | None = None) -> None:
        self.tree: Final = tree
        self.demands: Final = demands
        self.once: Final = once

    def is_free(self) -> bool:
        """Whether each demand's first payment takes nothing and is always open, so that no ledger need be asked."""
        for payments in self.demands:  # noqa: SIM110 - `all` with a generator takes twice as long
            if payments[0].debits or payments[0].condition:
                return False
        return True

    def rows(self) -> list[bytes]:
        """The keys of the rows that `choose` may look at."""
        return list({row.key for row in self._rows()})

    def owners(self) -> list[bytes]:
        """The tree, and then those of its annexes that the bill may touch."""
        return sorted({self.tree, *map(self.owner, self._rows())})

    def _rows(self) -> list[Debit]:
        rows = [row for payments in self.demands for row in rows_of(payments)]
        return rows if self.once is None else [*rows, *map(self.once.receipt, rows)]

    def owner(self, row: Debit) -> bytes:
        """The name of the tree, or of its annex, whose quota `row` counts towards."""
        if type(row) is Receipt:
            return self.tree + b"/receipts"
        return self.tree + b"/annex" if row.in_annex else self.tree


def rows_of(payments: Iterable[Payment]) -> list[Debit]:
    """Each row that these payments add to or rely on."""
    rows: list[Debit] = []
    for payment in payments:
        rows += payment.debits
        if payment.condition is not None:
            rows.append(payment.condition.row)
    return rows


class Shortfall(Exception):
    """Some demand of a bill cannot be met. `spent` is what its rows held at that moment."""

    def __init__(self, spent: Spent) -> None:
        self.spent = spent


def choose(bill: Bill, spent: Spent) -> list[Payment]:
    """For each demand, the first of its payments that fits. Raises `Shortfall` if a demand has none."""
    if bill.once is not None:
        spent = _before_first_try(bill, bill.once, spent)
    chosen = []
    for payments in bill.demands:
        for payment in payments:
            if can_pay(payment, spent):
                chosen.append(payment)
                break
        else:
            raise Shortfall({key: spent[key] for key in bill.rows() if key in spent})
    return chosen


def _before_first_try(bill: Bill, once: Once, spent: Spent) -> Spent:
    """The totals without what an earlier try of this very charge added to them."""
    totals = {key: spent[key] for key in bill.rows() if key in spent}
    for key, debit in debits_of(payment for payments in bill.demands for payment in payments).items():
        if key in spent and once.receipt(debit).key in spent:
            totals[key] = max(subtract(spent[key], debit.amount), 0)
    return totals


def still_due(bill: Bill, chosen: list[Payment], spent: Spent) -> list[Payment]:
    """What a ledger writes for `chosen`: the debits that no earlier try has made, each with its receipt."""
    if (once := bill.once) is None:
        return chosen
    due = []
    for payment in chosen:
        unpaid = [debit for debit in payment.debits if once.receipt(debit).key not in spent]
        due.append(Payment(payment.payer, [*unpaid, *map(once.receipt, unpaid)], payment.condition))
    return due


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

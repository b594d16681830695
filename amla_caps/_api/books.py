"""Where a chain is counted. `LedgerBooks` is the verifier's own ledger; `issuer_books.py` has the other kind."""

from __future__ import annotations

import abc
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from .._decide.call import CallBill, once
from .._decide.facts import Admitted, Question, Refusal
from .._decide.plan import NOBODY, Plan
from .._decide.prices import why_unpaid
from .._decide.rows import Counter, counters_of, label_row, room_for_sources, tree_of
from .._decide.sources import Questions, Returned, intake, returned_rows, rows_that_answer
from .._wire.errors import LedgerError
from .._wire.link import SignedLink
from .._wire.numbers import Number, subtract, tidy
from .._words.explain import Budget
from ..ledger._base import Cancelled, Ledger
from ..ledger.bill import Bill, Debit, Payment, Shortfall, Spent, choose
from .past import NO_LIMIT, PastCall, past_bill, past_tallies

# Only the values that another call adds at the same moment can make an attempt fail, and the room is finite.
_ATTEMPTS = 8


class Held(NamedTuple):
    """Whether its source holds each value, and the numbers of the links whose sources take no more."""

    answers: dict[Question, bool]
    full: frozenset[int]


class Books(abc.ABC):
    """Each method raises `LedgerError` if it cannot be done now."""

    @abc.abstractmethod
    def settle(
        self, plan: Plan, bill: CallBill, now: float, charge: bool, cancelled: Cancelled | None
    ) -> list[Payment] | Refusal:
        """Step C5. Without `charge` it is a dry run."""

    @abc.abstractmethod
    def spend_proof(self, chain: Admitted, proof: object, bill: Bill, now: float) -> bool:
        """Step R5. False if the proof was spent before."""

    @abc.abstractmethod
    def charge_past(self, plan: Plan, call: PastCall, links: Collection[int], now: float) -> None: ...

    @abc.abstractmethod
    def take_over(self, chain: Admitted, number: int, totals: Sequence[Number], now: float) -> None:
        """Raises the budgets of a delegated link that have no `by` to at least `totals`."""

    @abc.abstractmethod
    def look_up(self, chain: Admitted, questions: Questions, cancelled: Cancelled | None) -> Held:
        """A value is never taken out of a source, so what is held now is still held when the call is charged."""

    @abc.abstractmethod
    def report(self, plan: Plan, returned: Returned, now: float, cancelled: Cancelled | None) -> None: ...

    @abc.abstractmethod
    def budgets(self, chain: Admitted, now: float) -> list[Budget]: ...

    @abc.abstractmethod
    def raised_labels(self, chain: Admitted) -> tuple[str, ...]: ...

    @abc.abstractmethod
    def raise_label(self, chain: Admitted, name: str, now: float) -> None: ...


class LedgerBooks(Books):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def settle(
        self, plan: Plan, bill: CallBill, now: float, charge: bool, cancelled: Cancelled | None
    ) -> list[Payment] | Refusal:
        try:
            if charge:
                return self._ledger._charge(bill, now, cancelled)
            return choose(bill, self._ledger._read(bill.rows(), cancelled))
        except Shortfall as shortfall:
            return why_unpaid(plan, bill, shortfall.spent)

    def spend_proof(self, chain: Admitted, proof: object, bill: Bill, now: float) -> bool:
        try:
            self._ledger._charge(bill, now)
        except Shortfall:
            return False
        return True

    def charge_past(self, plan: Plan, call: PastCall, links: Collection[int], now: float) -> None:
        name = once(call.ticket, call.method, call.params, now)
        bill = past_bill(plan, past_tallies(plan, call, links), name, self._ledger.quota, call.time, now)
        if not bill.is_free():
            self._ledger._charge(bill, now)

    def take_over(self, chain: Admitted, number: int, totals: Sequence[Number], now: float) -> None:
        meters = meters_of([chain.links[number]])
        debits = topping_up(meters, totals, self._ledger._read([meter.row(now) for meter in meters]), now)
        self._ledger._charge(Bill(tree_of(chain.links[0]), [[Payment(NOBODY, debits)]]), now)

    def look_up(self, chain: Admitted, questions: Questions, cancelled: Cancelled | None) -> Held:
        quota = self._ledger.quota
        rows = {asked: rows_that_answer(chain, asked, value) for asked, value in questions.items()}
        declaring = {asked.link for asked in rows if asked.link is not None}
        room = {number: room_for_sources(chain.links[number], 0, quota).key for number in declaring}
        stored = self._ledger._read([*room.values(), *(key for keys in rows.values() for key in keys)], cancelled)
        answers = {asked: any(key in stored for key in keys) for asked, keys in rows.items()}
        return Held(answers, frozenset(number for number, key in room.items() if stored.get(key, 0) >= quota))

    def report(self, plan: Plan, returned: Returned, now: float, cancelled: Cancelled | None) -> None:
        """It takes one read and at most one write."""
        ledger = self._ledger
        rows = returned_rows(plan, returned, ledger.quota)
        room = [room_for_sources(plan.chain.links[number], 0, ledger.quota).key for number in rows]
        for _ in range(_ATTEMPTS):
            stored = ledger._read([*room, *(key for found in rows.values() for key in found)], cancelled)
            bill = intake(plan, rows, stored, ledger.quota)
            try:
                if bill.demands:
                    ledger._charge(bill, now, cancelled)
                return
            except Shortfall:
                continue
        raise LedgerError("the sources of this conversation have no room for the result", "ledger_full")

    def budgets(self, chain: Admitted, now: float) -> list[Budget]:
        meters = meters_of(chain.links)
        stored = self._ledger._read([meter.row(now) for meter in meters]) if meters else {}
        return [meter.budget(stored, now) for meter in meters]

    def raised_labels(self, chain: Admitted) -> tuple[str, ...]:
        labels = labels_of(chain)
        return raised_among(labels, self._ledger._read([row.key for row, _, _ in labels]))

    def raise_label(self, chain: Admitted, name: str, now: float) -> None:
        rows = [row for row, _, declared in labels_of(chain) if declared == name]
        self._ledger._charge(Bill(tree_of(chain.links[0]), [[Payment(NOBODY, rows)]]), now)


class Meter(NamedTuple):
    """One budget of a chain, and where to read it."""

    link: int
    name: str
    counter: Counter
    by: str | None

    def row(self, now: float) -> bytes:
        return self.counter.debit(0, now).key

    def budget(self, stored: Spent, now: float) -> Budget:
        spent, per = tidy(stored.get(self.row(now), 0)), self.counter.per
        renews_at = None if per is None else (int(now // per) + 1) * per
        limit = self.counter.limit
        return Budget(self.link, self.name, self.counter.path, limit, spent, left_of(limit, spent), per, renews_at)


def left_of(limit: Number, spent: Number) -> Number:
    return max(subtract(limit, spent), 0)  # A pool's limit may have been lowered below what was spent.


def meters_of(links: Sequence[SignedLink], *, with_by: bool = False) -> list[Meter]:
    """The budgets of these links, in the order of their rules."""
    return [
        Meter(link.number, rule.name, counter, rule.by)
        for link in links
        for rules in (link.grant.capabilities, link.grant.budgets)
        for position, rule in enumerate(rules)
        if rule.limits and (with_by or rule.by is None)
        for counter in counters_of(link, rule, position)
    ]


def topping_up(meters: Sequence[Meter], totals: Sequence[Number], stored: Spent, now: float) -> list[Debit]:
    """What brings each budget to its total, even past its limit."""
    lacking = (subtract(total, stored.get(meter.row(now), 0)) for meter, total in zip(meters, totals, strict=True))
    pairs = zip(meters, lacking, strict=True)
    return [meter.counter._replace(limit=NO_LIMIT).debit(amount, now) for meter, amount in pairs if amount > 0]


def labels_of(chain: Admitted) -> list[tuple[Debit, SignedLink, str]]:
    """The row, the link and the name of each label that the chain declares."""
    return [(label_row(link, label.name), link, label.name) for link in chain.links for label in link.grant.labels]


def raised_among(labels: Sequence[tuple[Debit, Any, str]], stored: Spent) -> tuple[str, ...]:
    return tuple(sorted({name for row, _, name in labels if row.key in stored}))

"""The ways in which a rule can be paid, for step C5, and which step failed if a ledger would not charge them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._wire.link import SignedLink
from .._wire.numbers import Number, add, exact
from .._wire.rules import DENY
from .._wire.values import Params
from ..ledger.bill import Bill, Condition, Debit, Payment, Spent, can_pay, fits
from .arguments import find
from .constraints import Test
from .facts import Refusal
from .plan import NOBODY, Clause, Plan
from .rows import room_for_values
from .statements import Sound

# This stands for an approval that was not given. Its amount is above its limit, so no ledger can pay it.
NO_APPROVAL = Debit(key=b"", amount=1, limit=0, expires=0)

# If several demands cannot be met, the first of these codes is given. An approval comes last, so that nobody is asked
# to approve a call that would fail anyway.
_BLAME = ("forbidden", "constraint_failed", "budget_exhausted", "ledger_full", "approval_required")


class Unpaid(NamedTuple):
    """The detail of a refusal at step C5: the payments that show its cause, and what the ledger's rows held."""

    payments: Sequence[Payment]
    spent: Spent


class Tally(NamedTuple):
    """All that the price of one rule takes from a call's arguments."""

    sums: Sequence[Number] = ()
    """One for each path of its `max_total`."""
    value: Any = None
    """The value of its `by`."""


Tallies = Mapping[Clause, Tally | None]
"""The capabilities that hold and the restrictions that are in play. None stands for one that nothing can pay."""

NOTHING_READ = Tally()


def tally(clause: Clause, params: Params, not_met: set[Test]) -> Tally | None:
    if clause.rule.kind == DENY or not not_met.isdisjoint(clause.summands):
        return None
    sums = [_sum(params, counter.path) for counter in clause.counters if counter.path is not None]
    if clause.rule.by is None:
        return Tally(sums)
    [value] = find(params, clause.rule.by)
    return Tally(sums, value) if _is_scalar(value) else None


def payments(
    clause: Clause, read: Tally | None, approved: Sequence[Sound], caller: SignedLink, quota: int, now: float
) -> list[Payment]:
    """The ways to pay with a rule: its budgets, and then one of the approvals if it needs one."""
    if read is None:
        return []
    sums = iter(read.sums)
    debits = [each.debit(1 if each.path is None else next(sums), now, read.value) for each in clause.counters]
    if clause.rule.by is not None:
        room = room_for_values(clause.counters[0], caller, len(debits), quota, now)
        known_value = Payment(clause.number, debits, Condition(debits[0], exists=True))
        new_value = Payment(clause.number, [*debits, room])  # Its counters take some of the caller's room.
        return [known_value, new_value]
    if not clause.rule.approvers:
        return [Payment(clause.number, debits)]
    uses = [approval.use for approval in approved if approval.signer in clause.rule.approvers]
    return [Payment(clause.number, [*debits, use]) for use in uses or [NO_APPROVAL]]


def _is_scalar(value: Any) -> bool:
    return type(value) in (str, bool) or exact(value) is not None


def _sum(params: Params, path: str) -> Number:
    """What a call adds to a counter. Its summands were tested, so each result at `path` is a number."""
    total: Number = 0
    for summand in find(params, path):
        total = add(total, exact(summand) or 0)
    return total


def why_unpaid(plan: Plan, bill: Bill, spent: Spent) -> Refusal:
    """The refusal of step C5, for a bill that the ledger would not charge."""
    unmet = [demand for demand in bill.demands if not any(can_pay(payment, spent) for payment in demand)]
    refusals = [_blame(plan, demand, spent) for demand in unmet]
    return min(refusals, key=lambda refusal: (_BLAME.index(refusal.code), refusal.link))


def _blame(plan: Plan, demand: Sequence[Payment], spent: Spent) -> Refusal:
    if demand[0].payer == NOBODY:
        raise AssertionError("raising a label costs nothing")
    first = plan.clauses[demand[0].payer]
    link, priced = first.link.number, demand[len(first.escapes) :]
    if not priced:
        return Refusal("forbidden" if first.rule.kind == DENY else "constraint_failed", link, Unpaid(demand, spent))

    # A payment's budgets come before its approval or its room among the debits.
    affordable = [each for each in priced if fits(each.debits[: len(plan.clauses[each.payer].counters)], spent)]
    if not affordable:
        return Refusal("budget_exhausted", link, Unpaid(priced, spent))
    lacks_room = first.rule.by is not None
    return Refusal("ledger_full" if lacks_room else "approval_required", link, Unpaid(affordable, spent))

"""What a resumed run's earlier calls cost a link that did not count them when they were made.

This allows nothing. The calls have been made, so they are counted even where that overdraws a budget.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import NamedTuple

from .._decide.arguments import completed
from .._decide.constraints import unmet
from .._decide.plan import Clause, Plan
from .._decide.prices import NO_APPROVAL, Tallies, payments, tally
from .._wire.rules import BUDGET
from .._wire.statements import Ticket
from .._wire.values import Params
from ..ledger.bill import Bill, Debit, Once, Payment

NO_LIMIT = Decimal("Infinity")


class PastCall(NamedTuple):
    ticket: Ticket
    method: str
    params: Params
    defaults: Params | None
    paid_by: Sequence[str]
    """The names of the capabilities that paid for it then."""
    time: float


def past_tallies(plan: Plan, call: PastCall, links: Collection[int]) -> Tallies:
    """For each of `links`, the capabilities most like the one that paid, and the shared budgets in play."""
    complete = completed(call.params, call.defaults) if call.defaults else call.params
    not_met = unmet(plan.tests, call.params, complete, {})

    def unlikeness(clause: Clause) -> tuple[bool, bool]:
        return clause.rule.name not in call.paid_by, not not_met.isdisjoint(clause.tests)

    paying = []
    for number in links:
        if clauses := plan.capabilities[number]:
            least = min(map(unlikeness, clauses))
            paying += [clause for clause in clauses if unlikeness(clause) == least]
    for clause in plan.restrictions:
        if clause.link.number in links and clause.rule.kind == BUDGET and not_met.isdisjoint(clause.tests):
            paying.append(clause)
    # The call is counted even if its summands are not fit to be added.
    return {clause: tally(clause, complete, set()) for clause in paying}


def past_bill(plan: Plan, tallies: Tallies, name: Once, quota: int, then: float, now: float) -> Bill:
    """A bill that a ledger can always pay, since each demand's last payment has no limit. It also raises labels."""

    def costs(clause: Clause) -> list[Debit]:
        ways = payments(clause, tallies[clause], (), plan.chain.links[-1], quota, then)
        debits = ways[0].debits if ways else ()
        return [each for each in debits if each is not NO_APPROVAL and each.amount > 0 and each.expires > now]

    def demand(clauses: Sequence[Clause]) -> list[Payment]:
        fitting = [Payment(clause.number, costs(clause)) for clause in clauses]
        anyway = [Debit(each.key, each.amount, NO_LIMIT, each.expires, each.in_annex) for each in fitting[0].debits]
        return [*fitting, Payment(clauses[0].number, anyway)]

    of_links = [[clause for clause in clauses if clause in tallies] for clauses in plan.capabilities]
    demands = [demand(clauses) for clauses in of_links if clauses]
    demands += [[*clause.escapes, *demand([clause])] for clause in plan.restrictions if clause in tallies]
    return Bill(plan.tree, [*demands, [plan.raising]], name)

"""Which rules of a chain bear on one method.

A plan depends on the chain and the method alone, and on no argument, time or ledger. So its caller may keep it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from .._wire import constraints as op
from .._wire.link import SignedLink
from .._wire.patterns import covers
from .._wire.rules import ALLOW, DENY, Rule
from ..ledger.bill import Condition, Payment
from .constraints import Tests, asks, conditions
from .facts import Admitted
from .rows import counters_of, label_row, tree_of
from .work import naming, rates

NOBODY = -1
"""The payer of a payment that is no rule's: one that raises labels, spends a proof or fills a source."""


class Clause:
    """One rule of one link, ready for judging calls. A payment names it by `number`, its place in `Plan.clauses`."""

    def __init__(self, number: int, link: SignedLink, rule: Rule, position: int, tests: Tests) -> None:
        self.number: Final = number
        self.link: Final = link
        self.rule: Final = rule

        stated, sums = tests.of_constraints(rule, link), tests.of_summands(rule, link)
        self.tests: Final = [*stated, *sums, *tests.of_names(rule)] if rule.kind == ALLOW else stated
        """A capability holds for a call that meets all of these. Any other rule is in play for such a call."""
        self.summands: Final = sums

        self.counters: Final = counters_of(link, rule, position)
        fixed = not (rule.kind == DENY or rule.approvers or rule.per or rule.by or sums)
        self.fixed_price: Final = [Payment(number, [each.debit(1, now=0) for each in self.counters])] if fixed else []
        """Its one way to pay, if that is the same for every call. The list is empty otherwise, and for a deny."""
        self.escapes: Final = [Payment(number, (), Condition(label_row(link, name), False)) for name in rule.after]
        """The ways to meet the rule for nothing: one for each label in `after`, while that label is not raised."""


class Plan:
    """All that a chain says about one method, which is given by its canonical name."""

    def __init__(self, chain: Admitted, method: str) -> None:
        self.chain: Final = chain
        self.method: Final = method
        self.tree: Final = tree_of(chain.links[0])
        self.clauses: Final = _clauses(chain.links, method)
        self.capabilities: Final = tuple(
            tuple(each for each in self.clauses if each.link is link and each.rule.kind == ALLOW)
            for link in chain.links
        )
        """For each link, those that match the method."""
        self.restrictions: Final = tuple(each for each in self.clauses if each.rule.kind != ALLOW)
        self.tests: Final = tuple({test for each in self.clauses for test in (*each.tests, *each.summands)})

        leaves = [(leaf, each.link) for each in self.clauses for leaf in op.leaves(conditions(each.rule))]
        named = [leaf for each in self.restrictions for leaf in naming(each.rule)]
        self.rates: Final = rates([leaf for leaf, _ in leaves] + named)
        self.asking: Final = tuple((leaf, link) for leaf, link in leaves if asks(leaf))
        """The constraints that consult a check or a source."""
        self.labels: Final = tuple(
            (link, label.name)
            for link in chain.links
            for label in link.grant.labels
            if any(covers(pattern, method) for pattern in label.method)
        )
        """Those that a call of the method raises."""
        self.raising: Final = Payment(NOBODY, [label_row(link, name) for link, name in self.labels])


def _clauses(links: Sequence[SignedLink], method: str) -> tuple[Clause, ...]:
    clauses: list[Clause] = []
    tests = Tests()
    for link in links:
        for rules in (link.grant.capabilities, *link.grant.restrictions):
            for position in rules.positions(method):
                clauses.append(Clause(len(clauses), link, rules[position], position, tests))
    return tuple(clauses)

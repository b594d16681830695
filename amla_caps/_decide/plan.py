"""Which rules of a chain bear on one method.

A plan depends on the chain and the method alone, and on no argument, time or ledger. So its caller may keep it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple

from .._wire import constraints as op
from .._wire.constraints import Leaf, Tree
from .._wire.link import SignedLink
from .._wire.patterns import covers
from .._wire.rules import ALLOW, Rule
from ..ledger.bill import Condition, Payment
from .constraints import Test, call_test, valued_paths
from .facts import Admitted
from .rows import Counter, counters_of, label_row, tree_of
from .verdicts import DOUBT, FAIL, PASS
from .work import rates

NOBODY = -1
"""The payer of a payment that is no rule's: one that raises labels, spends a proof or fills a source."""


class Clause(NamedTuple):
    """One rule of one link, ready for judging calls."""

    number: int
    """Its place in `Plan.clauses`. A payment names its rule by this."""
    link: SignedLink
    rule: Rule
    tests: tuple[Test, ...]
    """A capability holds for a call that meets all of these. Any other rule applies to such a call."""
    summands: tuple[Test, ...]
    """What a shared budget needs of a call that it applies to. A capability has these among its `tests`."""
    counters: tuple[Counter, ...]
    fixed_price: tuple[Payment] | None
    """Its one way to pay, if that is the same for every call."""
    escapes: tuple[Payment, ...]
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
        """A constraint that several rules repeat has one test, which is put once."""

        leaves = [(leaf, each.link) for each in self.clauses for leaf in op.leaves(conditions(each.rule))]
        self.rates: Final = rates(leaf for leaf, _ in leaves)
        self.asking: Final = tuple((leaf, link) for leaf, link in leaves if _asks(leaf))
        """The constraints that consult a check or a source."""
        self.labels: Final = tuple(
            (link, label.name)
            for link in chain.links
            for label in link.grant.labels
            if any(covers(pattern, method) for pattern in label.method)
        )
        """Those that a call of the method raises."""
        self.raising: Final = Payment(NOBODY, [label_row(link, name) for link, name in self.labels])


def conditions(rule: Rule) -> list[Tree]:
    """A rule's constraints, and then its summands."""
    return [*op.conjuncts(rule.constraints), *summands(rule)]


def summands(rule: Rule) -> list[Leaf]:
    """Each summand must be a number and not negative, since a negative one would refill the budget."""
    return [Leaf(op.GTE, limit.path, 0) for limit in rule.limits if limit.path is not None]


def _asks(leaf: Leaf) -> bool:
    return any(test.operator in (op.CHECK, op.FROM) for test in op.every_test([leaf]))


def _clauses(links: Sequence[SignedLink], method: str) -> tuple[Clause, ...]:
    clauses: list[Clause] = []
    made: dict[str, Test] = {}
    for link in links:
        for rules in (link.grant.capabilities, *link.grant.restrictions):
            for position in rules.positions(method):
                clauses.append(_clause(len(clauses), link, rules[position], position, made))
    return tuple(clauses)


def _clause(number: int, link: SignedLink, rule: Rule, position: int, made: dict[str, Test]) -> Clause:
    valued = valued_paths(conditions(rule))

    def test_of(tree: Tree, needs: int) -> Test:
        # A test is filed under all that it depends on. That is done as text, since Python holds True equal to 1.
        leaves = [(leaf.path in valued, _asks(leaf) and link.number) for leaf in op.leaves([tree])]
        return made.setdefault(repr([tree, needs, leaves]), call_test(tree, link, valued, needs))

    tests = [test_of(tree, PASS if rule.kind == ALLOW else DOUBT) for tree in op.conjuncts(rule.constraints)]
    sums = [test_of(leaf, PASS) for leaf in summands(rule)]
    if rule.kind == ALLOW:
        tests, sums = tests + sums, []
    if rule.allowed_params is not None:
        allowed = frozenset(rule.allowed_params)
        tests.append(Test(None, lambda sent, *_: PASS if allowed.issuperset(sent) else FAIL, PASS))

    counters = counters_of(link, rule, position)
    varies = rule.approvers or rule.per or rule.by or summands(rule)
    fixed_price = None if varies else (Payment(number, tuple(counter.debit(1, now=0) for counter in counters)),)
    escapes = [Payment(number, (), Condition(label_row(link, name), exists=False)) for name in rule.after]
    return Clause(number, link, rule, tuple(tests), tuple(sums), counters, fixed_price, tuple(escapes))

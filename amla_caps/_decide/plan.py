"""Which rules of a chain bear on one method, and where their budgets are counted.

A plan depends on the chain and the method alone, and on no argument, time or ledger. So its caller may keep it.
"""

from __future__ import annotations

from collections import Counter as Tally
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

from .._wire import constraints as op
from .._wire.capability import Capability
from .._wire.cbor import encode
from .._wire.constraints import Leaf, Tree
from .._wire.link import SignedLink
from .._wire.numbers import Number
from ..ledger.bill import Debit, Payment
from .constraints import Test, call_test, valued_paths
from .facts import Admitted

# These operators read the whole of a text, so their work grows with its length.
_SCANNING = (op.CONTAINS, op.PATH_UNDER, op.URL_UNDER)


class Counter(NamedTuple):
    """Where one budget is counted."""

    key: bytes
    path: str | None
    """The argument that is summed. None counts calls."""
    limit: Number
    per: int | None
    ends: int | None
    """When the counter's link ends. A pool's counter belongs to no one link, and has None."""

    def debit(self, amount: Number, now: float) -> Debit:
        """Adds `amount` to the row of the period in which `now` lies."""
        if self.per is None:
            return Debit(self.key, amount, self.limit, self.ends or 0)
        period = int(now // self.per)
        renews = (period + 1) * self.per
        return Debit(self.key + period.to_bytes(8, signed=True), amount, self.limit, min(renews, self.ends or renews))


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Rule:
    """One capability of one link, ready for judging calls."""

    number: int
    """Its place in `Plan.rules`. A payment names its rule by this."""
    link: int
    capability: Capability
    tests: tuple[Test, ...]
    """It holds for a call that passes all of these."""
    counters: tuple[Counter, ...]
    fixed_price: tuple[Payment] | None
    """Its one way to pay, if that is the same for every call."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Plan:
    """All that a chain says about one method."""

    chain: Admitted
    method: str
    rules: tuple[Rule, ...]
    by_link: tuple[tuple[Rule, ...], ...]
    """For each link, the rules whose pattern matches the method."""
    tests: tuple[Test, ...]
    """Those of all the rules. A constraint that several rules repeat has one test, which is put once."""
    costly: tuple[tuple[str, int], ...]
    """The paths whose tests take longer for a larger argument, each with the number of those tests."""
    tree: bytes


def plan_for(chain: Admitted, method: str) -> Plan:
    """`method` is a canonical name."""
    rules: list[Rule] = []
    by_link = []
    made: dict[str, Test] = {}
    for link in chain.links:
        first = len(rules)
        for position in link.grant.capabilities.positions(method):
            rules.append(_rule(len(rules), link, position, made))
        by_link.append(tuple(rules[first:]))
    leaves = op.leaves(tree for rule in rules for tree in conditions(rule.capability))
    costly = Tally(leaf.path for leaf in leaves if "*" in leaf.path or leaf.operator in _SCANNING)
    tests = tuple({test for rule in rules for test in rule.tests})
    return Plan(chain, method, tuple(rules), tuple(by_link), tests, tuple(costly.items()), tree_of(chain))


def conditions(capability: Capability) -> list[Tree]:
    """Its constraints, and that each summand is a number and not negative: a negative one would refill the budget."""
    summands = [Leaf(op.GTE, limit.path, 0) for limit in capability.limits if limit.path is not None]
    return [*op.conjuncts(capability.constraints), *summands]


def _rule(number: int, link: SignedLink, position: int, made: dict[str, Test]) -> Rule:
    capability = link.grant.capabilities[position]
    trees = conditions(capability)
    valued = valued_paths(trees)
    # A test is filed under all that it depends on. That is done as text, since Python holds True equal to 1.
    keys = [repr([tree, [leaf.path in valued for leaf in op.leaves([tree])]]) for tree in trees]
    tests = [made.setdefault(key, call_test(tree, valued)) for key, tree in zip(keys, trees, strict=True)]
    if capability.allowed_params is not None:
        allowed = frozenset(capability.allowed_params)
        tests.append(Test(None, lambda sent, _: allowed.issuperset(sent)))
    counters = counters_of(link, position)
    return Rule(number, link.number, capability, tuple(tests), counters, _fixed_price(number, capability, counters))


def _fixed_price(number: int, capability: Capability, counters: Sequence[Counter]) -> tuple[Payment] | None:
    if capability.approvers or capability.per is not None or any(counter.path for counter in counters):
        return None
    return (Payment(number, tuple(counter.debit(1, now=0) for counter in counters)),)


def counters_of(link: SignedLink, position: int) -> tuple[Counter, ...]:
    """A link's id is the same in every chain that passes through it, so all its descendants draw on these counters."""
    capability, pool = link.grant.capabilities[position], link.grant.pool
    owner = ["link", link.id, position] if pool is None else ["pool", pool, capability.name, capability.per]
    ends = link.ends if pool is None else None
    return tuple(Counter(_digest([*owner, path]), path, most, capability.per, ends) for path, most in capability.limits)


def tree_of(chain: Admitted) -> bytes:
    """Whose quota of ledger rows the chain draws on."""
    first = chain.links[0]
    return first.id if first.grant.pool is None else _digest(["pool", first.grant.pool])


def _digest(parts: list[Any]) -> bytes:
    return sha256(encode(parts)).digest()

"""Judges one call against a verified chain. Step numbers are those of specs/authorization.md.

This file decides; `_denials` only puts a refusal into words. Nothing that is kept here depends on a call's arguments,
the time or the ledger.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from hashlib import sha256
from typing import Any, NamedTuple

from . import _denials
from ._capability import ALLOWED_PARAMS, APPROVERS, CONSTRAINTS, PER, Fields, has_budget, limits_of, name_of
from ._cbor import encode
from ._decision import Allowed, Budget, Decision
from ._link import CAPABILITIES, Link
from ._operators import GTE, Test, conjuncts, find, params_test
from ._proofs import SignedCall
from ._values import Number, add, exact, subtract, tidy
from .ledger._base import Debit, Ledger, Option, Shortfall, choose, keys_of

# Stands for an approval that was not given: a debit that no ledger can meet.
_UNAPPROVED: Debit = (b"", 1, 0, 0)


class Counter(NamedTuple):
    key: bytes
    path: str | None  # What is summed. None counts calls.
    limit: Number


class Rule:
    """One capability of one link, prepared for judging calls."""

    __slots__ = ("approvers", "counters", "ends", "fields", "fixed", "name", "per", "tests")

    def __init__(self, link: Link, position: int) -> None:
        fields: Fields = link._fields[CAPABILITIES][position]
        self.fields = fields
        self.name = name_of(fields)
        self.per: int | None = fields.get(PER)
        self.approvers: list[bytes] = fields.get(APPROVERS, [])

        # A pool's counters belong to no one link, and so must not end with one.
        owner = ["link", link._id, position] if link.pool is None else ["pool", link.pool, self.name, self.per]
        self.ends = link._ends if link.pool is None else None
        self.counters = [Counter(_digest([*owner, path]), path, limit) for path, limit in limits_of(fields)]

        # A summand must be a number and not negative, or a call could refill its budget.
        summands = [[GTE, counter.path, 0] for counter in self.counters if counter.path is not None]
        self.tests: list[Test] = [params_test(wire) for wire in conjuncts(fields.get(CONSTRAINTS, [])) + summands]
        if ALLOWED_PARAMS in fields:
            self.tests.append(frozenset(fields[ALLOWED_PARAMS]).issuperset)

        # Most capabilities cost the same on every call.
        varies = summands or self.per is not None or self.approvers
        self.fixed = None if varies else self.options({}, (), 0)

    def options(self, params: dict[str, Any], approvals: Sequence[SignedCall], now: float) -> list[Option]:
        """The ways to pay with this capability: its budgets, and one of the approvals if it needs one."""
        period, expires = self.period(now)
        debits = [
            (key + period, 1 if path is None else _total(params, path), limit, expires)
            for key, path, limit in self.counters
        ]
        if not self.approvers:
            return [(self, debits)]
        usable: list[Debit] = [(each.id, 1, 1, each.expires) for each in approvals if each.signer in self.approvers]
        return [(self, [*debits, approval]) for approval in usable or [_UNAPPROVED]]

    def period(self, now: float) -> tuple[bytes, int]:
        """What the present period adds to a counter's key, and when that counter stops mattering."""
        if self.per is None:
            return b"", self.ends or 0
        index = int(now // self.per)
        renews = (index + 1) * self.per
        return index.to_bytes(8, signed=True), renews if self.ends is None else min(renews, self.ends)


def _total(params: dict[str, Any], path: str) -> Number:
    if "/" not in path and type(value := params[path]) is int:
        return value
    return reduce(add, [exact(each) or 0 for each in find(params, path)])


def _digest(parts: list[Any]) -> bytes:
    return sha256(encode(parts)).digest()


def _rule(link: Link, position: int) -> Rule:
    rule = link._rules.get(position)
    if rule is None:
        rule = link._rules[position] = Rule(link, position)
    return rule


class Plan(NamedTuple):
    """All that a chain says about one method."""

    method: str
    links: Sequence[Link]
    rules: list[list[Rule]]  # For each link, the capabilities whose pattern matches.
    tree: bytes


def plan_for(links: Sequence[Link], method: str) -> Plan:
    rules = [[_rule(link, position) for position in link._matching(method)] for link in links]
    return Plan(method, links, rules, tree_of(links[0]))


def tree_of(root: Link) -> bytes:
    """Whose quota of ledger rows a chain draws on."""
    return root._id if root.pool is None else _digest(["pool", root.pool])


def evaluate(
    plan: Plan, params: dict[str, Any], approvals: Sequence[SignedCall], ledger: Ledger | None, now: float, spend: bool
) -> Decision:
    """Steps C4 and C5. Raises `LedgerError` if the ledger fails."""
    # C4. Every link needs a capability that matches and holds.
    choices: list[list[Option]] = []
    counted = False
    for rules in plan.rules:
        options: list[Option] = []
        for rule in rules:
            for test in rule.tests:
                if not test(params):
                    break
            else:
                options += rule.fixed or rule.options(params, approvals, now)
        if not options:
            return _denials.nothing_holds(plan, len(choices), params)
        if options[0][1]:
            counted = True
        choices.append(options)

    # C5. In every link the first of those that can pay does, all in one step.
    if not counted:
        return Allowed(plan.method, [options[0] for options in choices])
    assert ledger is not None  # Step 9 refuses such a chain without one.
    try:
        if spend:
            return Allowed(plan.method, ledger._charge(plan.tree, choices, now))
        return Allowed(plan.method, choose(choices, ledger._read(keys_of(choices)))[0])
    except Shortfall as shortfall:
        return _denials.nothing_pays(plan, choices, shortfall.spent, now)


def budgets(links: Sequence[Link], ledger: Ledger | None, now: float) -> list[Budget]:
    """Every budget of a chain, in the order of its links and capabilities."""
    counters = [
        (link._index, rule, counter, counter.key + rule.period(now)[0])
        for link in links
        for position, capability in enumerate(link._fields[CAPABILITIES])
        if has_budget(capability)
        for rule in [_rule(link, position)]
        for counter in rule.counters
    ]
    if not counters or ledger is None:
        return []
    stored = ledger._read([key for *_, key in counters])
    found = []
    for index, rule, (_, path, limit), key in counters:
        spent = tidy(stored.get(key, 0))
        renews_at = None if rule.per is None else (int(now // rule.per) + 1) * rule.per
        # A pool's limit may have been lowered below what was spent.
        found.append(Budget(index, rule.name, path, limit, spent, max(subtract(limit, spent), 0), rule.per, renews_at))
    return found

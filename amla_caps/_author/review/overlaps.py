"""Rules that undo one another. Allows are alternatives, so the loosest one that fits a call is the one that counts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..._wire import constraints as op
from ..._wire.constraints import Leaf, Tree
from ..._wire.rules import ALLOW, ASK, BUDGET, Rule
from ..._wire.showing import show
from ..._words.bounds import AMONG, Bounds, members, reach, tightest
from ..._words.limits import is_unlimited
from ..rules import RuleEntry
from .subject import ADVICE, MISTAKE, WARNING, Finding, Subject, firm_tests, title_of

# A method may have thousands of allows. Each is compared with those that have the fewest tests, so the work is linear.
_MOST_COMPARED = 32


class _Allow(NamedTuple):
    entry: RuleEntry
    rule: Rule
    bounds: Bounds
    rest: list[Tree]


def review_allows(subject: Subject) -> Iterator[Finding]:
    allows = [_Allow(entry, rule, *tightest(rule.constraints)) for entry, rule in subject.rules if rule.kind == ALLOW]
    rivals: dict[str, list[int]] = {}
    for position, mine in enumerate(allows):
        for pattern in mine.rule.patterns:
            if pattern not in rivals:
                covering = subject.allows.positions(pattern)
                rivals[pattern] = sorted(covering, key=lambda n: len(allows[n].rule.constraints))[:_MOST_COMPARED]
            others = [(allows[n], n < position) for n in rivals[pattern] if n != position]
            voided = (_voided(subject, mine, other, pattern) for other, _ in others)
            summed = (
                _added_up(subject, mine, other, pattern)
                for other, is_earlier in others
                if is_earlier or pattern not in other.rule.patterns
            )
            if finding := next(filter(None, voided), None) or next(filter(None, summed), None):
                yield finding


def _takes_in(broad: _Allow, narrow: _Allow) -> bool:
    """Whether all arguments that pass `narrow` surely pass `broad`."""
    names, fewer = broad.rule.allowed_params, narrow.rule.allowed_params
    if names is not None and (fewer is None or not {*fewer} <= {*names}):
        return False
    for key, bound in broad.bounds.items():
        if (own := narrow.bounds.get(key)) is None:
            return False
        if not (members(own).keys() <= members(bound).keys() if key[1] == AMONG else reach(own) <= reach(bound)):
            return False
    return all(any(_implies(own, test) for own in narrow.rest) for test in broad.rest)


def _implies(own: Tree, test: Tree) -> bool:
    if isinstance(own, Leaf) and isinstance(test, Leaf) and own[:2] == test[:2] and own.operator == op.PATH_UNDER:
        return f"{own.operand}/".startswith(test.operand.rstrip("/") + "/") and own.operand[0] == test.operand[0]
    return own == test


def _voided(subject: Subject, mine: _Allow, other: _Allow, pattern: str) -> Finding | None:
    own, theirs = mine.rule, other.rule
    if theirs.approvers and theirs.approvers != own.approvers:
        return None
    is_whole = _takes_in(other, mine)
    # Two allows that name the same method are tiers. One that takes it in by a wildcard has more likely forgotten it.
    if not is_whole and (pattern in theirs.patterns or not _both_reach(subject, mine, other, pattern)):
        return None
    # Beside a budget for the same method, a further allow is a way to go on once that budget is spent.
    if theirs.limits and pattern in theirs.patterns:
        return None
    further = {rule.kind for rule in subject.further.matching(pattern) if not rule.constraints and not rule.after}
    if own.approvers and not theirs.approvers and ASK not in further:
        lost, table = "approval", "an [[ask]]"
    elif own.limits and not theirs.limits and BUDGET not in further:
        lost, table = "budget", "a [[budget]]"
    elif is_whole and not _takes_in(mine, other) and not (theirs.limits and own.limits):
        lost, table = "tests", "a [[deny]]"
    else:
        return None
    calls = "the same calls" if is_whole else "some of the same calls"
    problem = f"{title_of(other.entry)} allows {calls} of {pattern} without this rule's {lost}"
    mend = f"take {pattern} out of that rule, or state the {lost} as {table} (version 2), which no allow can void"
    # Two lists of grants that were joined may overlap harmlessly, with each stating limits of its own.
    is_sure = is_whole and (lost != "tests" or is_unlimited(theirs))
    return Finding(MISTAKE if is_sure else WARNING, "voided", mine.entry, problem, mend)


def _both_reach(subject: Subject, one: _Allow, other: _Allow, pattern: str) -> bool:
    """Whether some call of a known tool is likely to pass both allows."""
    if not one.rule.needs_ledger or _are_apart(one, other):
        return False
    return any(other.rule in subject.admitting(method) for method in subject.matched(pattern))


def _added_up(subject: Subject, mine: _Allow, other: _Allow, pattern: str) -> Finding | None:
    counted = {limit.path for limit in mine.rule.limits} & {limit.path for limit in other.rule.limits}
    for rule in subject.further.matching(pattern) if counted else ():
        counted -= set() if rule.constraints or rule.after or rule.by else {limit.path for limit in rule.limits}
    if not counted or _are_apart(mine, other):
        return None
    what = "calls" if None in counted else show(min(filter(None, counted)))
    problem = f"this rule and {title_of(other.entry)} each have a budget for {what} of {pattern}, and the two add up"
    mend = "state the limit of both together as a [[budget]] (version 2), which every call is charged to"
    return Finding(WARNING, "budgets_add_up", mine.entry, problem, mend)


def _are_apart(one: _Allow, other: _Allow) -> bool:
    """Whether two allows are for different things, such as two currencies or two folders."""
    for key in one.bounds.keys() & other.bounds.keys():
        if key[1] == AMONG and members(one.bounds[key]).keys().isdisjoint(members(other.bounds[key])):
            return True
    places = (op.PATH_UNDER, op.URL_UNDER, op.HOST, op.EMAIL_DOMAIN, op.STARTS_WITH)
    return any(
        a[:2] == b[:2] and not (_implies(a, b) or _implies(b, a))
        for a in one.rest
        if a.operator in places
        for b in other.rest
    )


def review_budgets(subject: Subject) -> Iterator[Finding]:
    """A script can invent values for `by`, and each would bring a fresh budget."""
    for entry, budget in subject.rules:
        if budget.by is None:
            continue
        methods = subject.matched(*budget.patterns) if subject.tools else list(budget.patterns)
        if loose := next((method for method in methods if _has_endless_values(subject, budget.by, method)), None):
            problem = f"each new value of {show(budget.by)} in {loose} brings a fresh budget, and any value passes"
            mend = f"allow only a list or a source of values for {show(budget.by)}, or add a [[budget]] without by"
            yield Finding(WARNING if subject.tools else ADVICE, "unbounded_by", entry, problem, mend)


def _has_endless_values(subject: Subject, by: str, method: str) -> bool:
    def bounds(rule: Rule) -> bool:
        if rule.limits and rule.by is None and (rule.kind == ALLOW or not (rule.constraints or rule.after)):
            return True
        tests = op.every_test(leaf for leaf in firm_tests(rule) if leaf.path == by)
        return any(test.operator in (op.EQ, op.IN, op.FROM, op.CHECK) for test in tests)

    if method in subject.tools:
        spot = subject.spot(method, by)
        if spot.fault or spot.choices or spot.types == {"boolean"}:
            return False
        allows = subject.admitting(method)
    else:
        allows = subject.allows.matching(method)
    return not any(map(bounds, subject.further.matching(method))) and not all(map(bounds, allows))

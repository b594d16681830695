"""Whether a call's arguments meet a constraint.

Doubt always counts against the call. A capability's constraint is met only if each result of its path passes. That of a
deny, an ask or a shared budget is met, and so helps to make the rule apply, unless each result fails.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Final

from .._wire import constraints as op
from .._wire.constraints import Group, Leaf, Tree
from .._wire.link import SignedLink
from .._wire.rules import ALLOW, Rule
from .._wire.values import Params
from .arguments import find
from .facts import Answers
from .operators import value_test
from .verdicts import DOUBT, FAIL, PASS, Verdict


class Test:
    """A constraint as a function. It is met if the verdict is at least `needs`."""

    __slots__ = ("argument", "needs", "verdict")

    def __init__(self, argument: str | None, verdict: Callable[..., Verdict], needs: Verdict) -> None:
        self.argument: Final = argument
        self.verdict: Final = verdict
        """It is given the value of `argument`, or else both `sent` and `complete`; and then the answers."""
        self.needs: Final = needs


def unmet(tests: Iterable[Test], sent: Params, complete: Params, answers: Answers) -> set[Test]:
    """The tests that a call does not meet. `complete` is the arguments that were `sent`, with the tool's defaults."""
    found = set()
    for test in tests:
        judge, argument = test.verdict, test.argument
        verdict = judge(sent, complete, answers) if argument is None else judge(complete.get(argument), answers)
        if verdict < test.needs:
            found.add(test)
    return found


def call_test(tree: Tree, link: SignedLink, valued: Collection[str], needs: Verdict) -> Test:
    """`needs` is PASS or DOUBT, as the top of this file says. `valued` is `valued_paths` of the constraint's rule."""
    if isinstance(tree, Group):
        parts = [call_test(part, link, valued, needs) for part in tree.parts]
        spare = 0 if tree.operator == op.ALL else len(parts) - 1
        return Test(None, lambda *call: PASS if len(unmet(parts, *call)) <= spare else FAIL, needs)

    path, test, combine = tree.path, value_test(tree, link), max if needs == DOUBT else min

    def of_results(params: Params, answers: Answers) -> Verdict:
        return combine(test(result, answers) for result in find(params, path))

    def of_absence(sent: Params, complete: Params, answers: Answers) -> Verdict:
        # In "absent or false", leaving the argument out must not slip a default of true past the rule.
        is_empty = combine(PASS if result in (None, []) else test(result, answers) for result in find(complete, path))
        return min(of_results(sent, answers), is_empty)

    if tree.operator == op.NOT_EXISTS and path in valued:
        return Test(None, of_absence, needs)
    if tree.operator in (op.EXISTS, op.NOT_EXISTS):
        return Test(None, lambda sent, _, answers: of_results(sent, answers), needs)
    if "/" in path or path == "*":
        return Test(None, lambda _, complete, answers: of_results(complete, answers), needs)
    return Test(path, test, needs)


def valued_paths(trees: Iterable[Tree]) -> set[str]:
    """The paths at which, or below which, these constraints test a value and not only its presence."""
    paths = [leaf.path.split("/") for leaf in op.leaves(trees) if leaf.operator not in (op.EXISTS, op.NOT_EXISTS)]
    return {"/".join(segments[:length]) for segments in paths for length in range(1, len(segments) + 1)}


def conditions(rule: Rule) -> list[Tree]:
    """A rule's constraints, and then its summands."""
    return [*op.conjuncts(rule.constraints), *summands(rule)]


def summands(rule: Rule) -> list[Leaf]:
    """Each summand must be a number and not negative, since a negative one would refill the budget."""
    return [Leaf(op.GTE, limit.path, 0) for limit in rule.limits if limit.path is not None]


def asks(leaf: Leaf) -> bool:
    """Whether the constraint consults a check or a source."""
    return any(test.operator in (op.CHECK, op.FROM) for test in op.every_test([leaf]))


class Tests:
    """Makes the tests of one plan's rules. A constraint that several repeat gets one test, which is put once."""

    def __init__(self) -> None:
        self._made: dict[str, Test] = {}

    def of_constraints(self, rule: Rule, link: SignedLink) -> list[Test]:
        valued, needs = valued_paths(conditions(rule)), PASS if rule.kind == ALLOW else DOUBT
        return [self._test(tree, link, valued, needs) for tree in op.conjuncts(rule.constraints)]

    def of_summands(self, rule: Rule, link: SignedLink) -> list[Test]:
        return [self._test(leaf, link, (), PASS) for leaf in summands(rule)]

    def of_names(self, rule: Rule) -> list[Test]:
        """The test of `allowed_params`, if the rule has them."""
        if rule.allowed_params is None:
            return []
        allowed = frozenset(rule.allowed_params)
        return [Test(None, lambda sent, *_: PASS if allowed.issuperset(sent) else FAIL, PASS)]

    def _test(self, tree: Tree, link: SignedLink, valued: Collection[str], needs: Verdict) -> Test:
        # A test is filed under all that it depends on. That is done as text, since Python holds True equal to 1.
        leaves = [(leaf.path in valued, link.number if asks(leaf) else None) for leaf in op.leaves([tree])]
        return self._made.setdefault(repr([tree, needs, leaves]), call_test(tree, link, valued, needs))

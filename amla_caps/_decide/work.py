"""Counts the work of judging a call, before any of it is done. A holder chooses both the rules and the arguments."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from .._wire import constraints as op
from .._wire.constraints import Leaf
from .._wire.rules import Rule
from .._wire.values import Params
from .arguments import find

MAX_WORK = 2_000_000
_PARTS = 64  # Work is counted in these fractions of a step, so that the sums are whole numbers.
_READING = (op.PATH_UNDER, op.URL_UNDER, op.EMAIL_DOMAIN, op.HOST, op.EARLIER, op.UNTIL, op.LATER, op.SINCE)


class Rate(NamedTuple):
    """What all the tests of one path cost: for each result that it finds, and for each character of those results."""

    path: str
    per_result: int
    per_character: int
    is_checked: bool
    """A check reads the whole of an array or an object, so what those hold counts too."""


def naming(rule: Rule) -> list[Leaf]:
    """To name each counter, the value of `by` is hashed. That costs as much as a search of it."""
    return [] if rule.by is None else [Leaf(op.CONTAINS, rule.by)] * len(rule.limits)


def rates(leaves: Iterable[Leaf]) -> tuple[Rate, ...]:
    """One rate for each path whose tests take longer for a larger argument."""
    found: dict[str, Rate] = {}
    for leaf in leaves:
        steps, per_character = _cost(leaf, in_links=False)
        if per_character or "*" in leaf.path:
            path, so_far = leaf.path, found.get(leaf.path, Rate(leaf.path, 0, 0, False))
            per_result = (steps + path.count("/")) * _PARTS
            is_checked = so_far.is_checked or any(test.operator == op.CHECK for test in op.every_test([leaf]))
            found[path] = Rate(path, so_far.per_result + per_result, so_far.per_character + per_character, is_checked)
    return tuple(found.values())


def _cost(leaf: Leaf, in_links: bool) -> tuple[int, int]:
    """The steps for each result and the parts of a step for each character, of a test with those within it."""
    if leaf.operator == op.CHECK:
        steps, per_character = 256, 4 * _PARTS
    elif leaf.operator == op.FROM:
        steps, per_character = 64, _PARTS // 4
    elif leaf.operator == op.GLOB:
        steps, per_character = 16, (leaf.operand.count("/") + 1) * _PARTS
    elif leaf.operator in (op.LINKS, op.NO_LINKS):
        steps, per_character = 16, _PARTS
    elif leaf.operator in _READING:
        steps, per_character = 16, _PARTS // 4
    else:
        steps, per_character = 1, int(leaf.operator == op.CONTAINS)
    if leaf.operator in (op.PATH_UNDER, op.URL_UNDER, op.GLOB):  # These read their operand again for each result.
        steps += 16 * (len(leaf.operand) // 64)
    if in_links:  # The test is put to each link of the text, and there may be one for every few characters.
        steps, per_character = 0, per_character + steps * _PARTS // 16
    for inner in leaf.operand if leaf.operator in op.NESTING else ():
        more_steps, more_per_character = _cost(inner, in_links or leaf.operator == op.LINKS)
        steps, per_character = steps + more_steps, per_character + more_per_character
    return steps, per_character


def is_too_costly(costs: Iterable[Rate], params: Params) -> bool:
    work = 0
    for rate in costs:
        results = find(params, rate.path)
        characters = sum(_size(result) for result in results if rate.is_checked or type(result) is str)
        work += rate.per_result * len(results) + rate.per_character * characters
        if work > MAX_WORK * _PARTS:
            return True
    return False


def _size(value: Any) -> int:
    """The characters in a value, with one more for each member and each element."""
    if type(value) is dict:
        return sum(1 + len(key) + _size(member) for key, member in value.items())
    if type(value) is list:
        return sum(1 + _size(element) for element in value)
    return len(value) if type(value) is str else 0

"""Boils constraints down to the tightest bounds and sets that they put on each argument."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._wire import constraints as op
from .._wire.constraints import Group, Leaf, Scalar, Tree

UPPER, LOWER, AMONG = "upper", "lower", "among"
_KINDS = {op.LT: UPPER, op.LTE: UPPER, op.GT: LOWER, op.GTE: LOWER, op.EQ: AMONG, op.IN: AMONG}

Bounds = dict[tuple[str, str], Leaf]
"""The tightest constraint for each pair of a path and a kind of bound."""


def tightest(trees: Iterable[Tree]) -> tuple[Bounds, list[Tree]]:
    """Constraints that must all hold, as the tightest bounds and set of each path, and the rest."""
    bounds: Bounds = {}
    rest = []
    for tree in op.conjuncts(trees):
        if isinstance(tree, Group) or tree.operator not in _KINDS:
            rest.append(tree)
            continue
        key = tree.path, _KINDS[tree.operator]
        if key not in bounds:
            bounds[key] = tree
        elif key[1] == AMONG:
            others = members(bounds[key])
            bounds[key] = Leaf(
                op.IN, tree.path, tuple(value for each, value in members(tree).items() if each in others)
            )
        else:
            bounds[key] = min(bounds[key], tree, key=reach)
    return bounds, rest


def members(leaf: Leaf) -> dict[tuple[type, Scalar], Scalar]:
    """The values that an `==` or an `in` allows. Each is filed with its type, since Python holds True equal to 1."""
    return {(type(each), each): each for each in (leaf.operand if leaf.operator == op.IN else [leaf.operand])}


def reach(leaf: Leaf) -> tuple[Any, bool]:
    """Orders the bounds on one side: the greater lets more through."""
    bound = leaf.operand
    if _KINDS[leaf.operator] == LOWER:
        bound = -bound if isinstance(bound, int) else bound.copy_negate()
    return bound, leaf.operator in (op.LTE, op.GTE)

"""The form of a constraint. In a token it is `[operator, path, operand]`, or `[ALL or ANY, constraint, ...]`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from . import places
from .cbor import Reader, array, integer
from .errors import PolicyError
from .numbers import Number, number_from_wire
from .showing import show

LT, LTE, GT, GTE, EQ, NE, IN, NOT_IN, STARTS_WITH, ENDS_WITH, CONTAINS = range(1, 12)
EXISTS, NOT_EXISTS, MAX_LENGTH, PATH_UNDER, URL_UNDER, EMAIL_DOMAIN, ALL, ANY = range(12, 20)

MAX_NESTING = 16
_MAX_PATH_SEGMENTS = 16
_PATH = re.compile(rf"(?:\*|[^*/]+)(?:/(?:\*|[^*/]+)){{0,{_MAX_PATH_SEGMENTS - 1}}}")

Scalar = Number | str | bool


class Leaf(NamedTuple):
    """Puts one test to each value that `path` finds in a call's arguments."""

    operator: int
    path: str
    operand: Any = None


class Group(NamedTuple):
    """All, or any, of several constraints."""

    operator: int
    parts: tuple[Leaf | Group, ...]


Tree = Leaf | Group


def read_path(path: Any) -> str:
    if type(path) is not str or len(path) > 256 or not _PATH.fullmatch(path):
        raise PolicyError(
            f'{show(path)} is not a parameter path such as "amount", "address/country" or "items/*/price" '
            f"(at most {_MAX_PATH_SEGMENTS} segments and 256 characters)"
        )
    return path


def _read_scalar(operand: Any) -> Scalar:
    return operand if type(operand) is str or type(operand) is bool else number_from_wire(operand)


def _read_text(operand: Any) -> str:
    if type(operand) is not str or not operand:
        raise PolicyError("expected text that is not empty")
    return operand


# How each operator's operand is read. None means that it has no operand.
_OPERANDS: dict[int, Reader[Any] | None] = {
    **dict.fromkeys((LT, LTE, GT, GTE), number_from_wire),
    **dict.fromkeys((EQ, NE), _read_scalar),
    **dict.fromkeys((IN, NOT_IN), array(_read_scalar, 1)),
    **dict.fromkeys((STARTS_WITH, ENDS_WITH, CONTAINS), _read_text),
    **dict.fromkeys((EXISTS, NOT_EXISTS), None),
    MAX_LENGTH: integer(),
    PATH_UNDER: places.read_folder,
    URL_UNDER: places.read_base_url,
    EMAIL_DOMAIN: places.read_domain,
}


def read_constraint(wire: Any, depth: int = 1) -> Tree:
    if type(wire) is not list or len(wire) < 2 or type(wire[0]) is not int:
        raise PolicyError("expected a constraint")
    operator = wire[0]
    if operator in _OPERANDS:
        path, read_operand = read_path(wire[1]), _OPERANDS[operator]
        if len(wire) != (2 if read_operand is None else 3):
            raise PolicyError("a constraint has the wrong number of operands")
        return Leaf(operator, path, None if read_operand is None else read_operand(wire[2]))
    if operator not in (ALL, ANY) or len(wire) < 3:
        raise PolicyError("a constraint's operator is unknown, or combines fewer than two constraints")
    if depth >= MAX_NESTING:
        raise PolicyError(f"constraints nest deeper than the limit of {MAX_NESTING}")
    return Group(operator, tuple(read_constraint(part, depth + 1) for part in wire[1:]))


def conjuncts(trees: Iterable[Tree]) -> Iterator[Tree]:
    """Constraints that must all hold, with any ALL among them opened up."""
    for tree in trees:
        if isinstance(tree, Group) and tree.operator == ALL:
            yield from conjuncts(tree.parts)
        else:
            yield tree


def leaves(trees: Iterable[Tree]) -> Iterator[Leaf]:
    for tree in trees:
        if isinstance(tree, Group):
            yield from leaves(tree.parts)
        else:
            yield tree

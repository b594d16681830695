"""The form of a constraint.

In a token it is `[operator, path, operand]`, or `[ALL or ANY, constraint, ...]`. Some operators take tests for their
operands. A test is written as a constraint is, but without the path.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from . import places
from .cbor import Reader, array, integer
from .errors import PolicyError
from .moments import read_bound
from .numbers import Number, number_from_wire
from .showing import show

LT, LTE, GT, GTE, EQ, NE, IN, NOT_IN, STARTS_WITH, ENDS_WITH, CONTAINS = range(1, 12)
EXISTS, NOT_EXISTS, MAX_LENGTH, PATH_UNDER, URL_UNDER, EMAIL_DOMAIN, ALL, ANY = range(12, 20)
NOT, OPTIONAL, ALL_OF, ANY_OF, GLOB, HOST, LINKS, NO_LINKS = range(20, 28)
EARLIER, UNTIL, LATER, SINCE, CHECK, FROM = range(28, 34)

MAX_NESTING = 16
_MAX_PATH_SEGMENTS = 16
_PATH = re.compile(rf"(?:\*|[^*/]+)(?:/(?:\*|[^*/]+)){{0,{_MAX_PATH_SEGMENTS - 1}}}")

Scalar = Number | str | bool


class Leaf(NamedTuple):
    """Puts one test to each value that `path` finds in a call's arguments."""

    operator: int
    path: str
    operand: Any = None
    """For an operator of `NESTING`, a tuple of leaves that have the same path."""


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


def read_name(name: Any) -> str:
    """The name of a check, a source or a label."""
    if type(name) is not str or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        raise PolicyError(f'{show(name)} is not a name: it takes a letter, then up to 63 letters, digits, "_" and "-"')
    return name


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
    **dict.fromkeys((EXISTS, NOT_EXISTS, NO_LINKS), None),
    MAX_LENGTH: integer(),
    PATH_UNDER: places.read_folder,
    URL_UNDER: places.read_base_url,
    EMAIL_DOMAIN: places.read_domain,
    GLOB: places.read_glob,
    HOST: places.read_host,
    **dict.fromkeys((EARLIER, UNTIL, LATER, SINCE), read_bound),
    **dict.fromkeys((CHECK, FROM), read_name),
}
NESTING = (NOT, OPTIONAL, LINKS, ALL_OF, ANY_OF)


def read_constraint(wire: Any, depth: int = 1) -> Tree:
    if type(wire) is not list or len(wire) < 2 or type(wire[0]) is not int:
        raise PolicyError("expected a constraint")
    if wire[0] not in (ALL, ANY):
        return _read_test([wire[0], *wire[2:]], read_path(wire[1]), depth)
    if len(wire) < 3:
        raise PolicyError("a constraint combines fewer than two constraints")
    return Group(wire[0], tuple(read_constraint(part, _deeper(depth)) for part in wire[1:]))


def _read_test(wire: Any, path: str, depth: int, in_links: bool = False) -> Leaf:
    if type(wire) is not list or not wire or type(wire[0]) is not int:
        raise PolicyError("expected a test")
    operator, operands = wire[0], wire[1:]
    if in_links and operator in (LINKS, NO_LINKS):
        raise PolicyError("a test of links cannot stand within another")
    if operator in NESTING:
        if not (len(operands) >= 2 if operator in (ALL_OF, ANY_OF) else len(operands) == 1):
            raise PolicyError("a constraint has the wrong number of operands")
        tests = (_read_test(each, path, _deeper(depth), in_links or operator == LINKS) for each in operands)
        return Leaf(operator, path, tuple(tests))
    if operator not in _OPERANDS:
        raise PolicyError("a constraint's operator is unknown")
    read_operand = _OPERANDS[operator]
    if len(operands) != (0 if read_operand is None else 1):
        raise PolicyError("a constraint has the wrong number of operands")
    return Leaf(operator, path, None if read_operand is None else read_operand(operands[0]))


def _deeper(depth: int) -> int:
    if depth >= MAX_NESTING:
        raise PolicyError(f"constraints nest deeper than the limit of {MAX_NESTING}")
    return depth + 1


def conjuncts(trees: Iterable[Tree]) -> Iterator[Tree]:
    """Constraints that must all hold, with any ALL among them opened up."""
    for tree in trees:
        if isinstance(tree, Group) and tree.operator == ALL:
            yield from conjuncts(tree.parts)
        else:
            yield tree


def leaves(trees: Iterable[Tree]) -> Iterator[Leaf]:
    """The constraints that have a path of their own."""
    for tree in trees:
        if isinstance(tree, Group):
            yield from leaves(tree.parts)
        else:
            yield tree


def every_test(trees: Iterable[Tree]) -> Iterator[Leaf]:
    """The leaves, and the tests within them."""
    for leaf in leaves(trees):
        yield leaf
        if leaf.operator in NESTING:
            yield from every_test(leaf.operand)

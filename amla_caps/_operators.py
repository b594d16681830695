"""What a constraint means. In a token it is `[operator, path, operand]`, or `[ALL or ANY, constraint, ...]`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

from . import _places
from ._cbor import Check, array, integer
from ._errors import PolicyError
from ._values import exact, number_from_wire, show

LT, LTE, GT, GTE, EQ, NE, IN, NOT_IN, STARTS_WITH, ENDS_WITH, CONTAINS = range(1, 12)
EXISTS, NOT_EXISTS, MAX_LENGTH, PATH_UNDER, URL_UNDER, EMAIL_DOMAIN, ALL, ANY = range(12, 20)

MAX_NESTING = 16
_MAX_PATH_SEGMENTS = 16

Wire = list[Any]
Test = Callable[[Any], bool]

# What a path finds where the arguments have another shape than it expects. It fails every test, `not_exists` too.
MISSHAPEN = object()


def check_path(path: Any) -> None:
    if type(path) is not str or len(path) > 256 or not _is_path(path):
        raise PolicyError(
            f'{show(path)} is not a parameter path such as "amount", "address/country" or "items/*/price" '
            f"(at most {_MAX_PATH_SEGMENTS} segments and 256 characters)"
        )


@lru_cache(maxsize=1024)
def _is_path(path: str) -> bool:
    segments = path.split("/")
    return len(segments) <= _MAX_PATH_SEGMENTS and all(s == "*" or (s and "*" not in s) for s in segments)


def find(params: dict[str, Any], path: str) -> list[Any]:
    """The values at `path`: never none, and several only through "*". A missing one is None, as a null one is."""
    values: list[Any] = [params]
    for segment in path.split("/"):
        index = int(segment) if segment.isascii() and segment.isdigit() and str(int(segment)) == segment else None
        parents, values = values, []
        for parent in parents:
            if parent is None:
                values.append(None)
            elif segment == "*":
                values += parent if type(parent) is list and parent else [MISSHAPEN]
            elif type(parent) is dict:
                values.append(parent.get(segment))
            elif type(parent) is list and index is not None:
                values.append(parent[index] if index < len(parent) else None)
            else:
                values.append(MISSHAPEN)
    return values


def _check_scalar(operand: Any) -> None:
    if type(operand) is not str and type(operand) is not bool:
        number_from_wire(operand)


def _check_text(operand: Any) -> None:
    if type(operand) is not str or not operand:
        raise PolicyError("expected text that is not empty")


def scalar_from_wire(operand: Any) -> Any:
    return operand if type(operand) in (str, bool) else number_from_wire(operand)


def _comparison(compare: Callable[[Any, Any], bool], operand: Any) -> Test:
    bound = number_from_wire(operand)

    def accepts(value: Any) -> bool:
        if type(value) is not int and (value := exact(value)) is None:
            return False
        return compare(value, bound)

    return accepts


def _membership(wanted: bool, operands: list[Any]) -> Test:
    """A value of a type that no member has fails either way: ["root"] is no name, so it is not "not root"."""
    # Python holds True equal to 1, so each type has a set of its own.
    texts = {each for each in operands if type(each) is str}
    bools = {each for each in operands if type(each) is bool}
    numbers = {number_from_wire(each) for each in operands if type(each) not in (str, bool)}

    def accepts(value: Any) -> bool:
        members: set[Any]
        if type(value) is str:
            members = texts
        elif type(value) is bool:
            members = bools
        elif (value := exact(value)) is not None:
            members = numbers
        else:
            return False
        return (value in members) is wanted and len(members) > 0

    return accepts


def _text_test(test: Callable[[str, str], bool], operand: str) -> Test:
    return lambda value: type(value) is str and test(value, operand)


def _max_length(most: int) -> Test:
    return lambda value: type(value) in (str, list) and len(value) <= most


class Operator(NamedTuple):
    words: str
    check: Check | None  # Of the operand. None if there is no operand.
    build: Callable[..., Test]


OPERATORS = {
    LT: Operator("<", number_from_wire, partial(_comparison, operator.lt)),
    LTE: Operator("<=", number_from_wire, partial(_comparison, operator.le)),
    GT: Operator(">", number_from_wire, partial(_comparison, operator.gt)),
    GTE: Operator(">=", number_from_wire, partial(_comparison, operator.ge)),
    EQ: Operator("==", _check_scalar, lambda operand: _membership(True, [operand])),
    NE: Operator("!=", _check_scalar, lambda operand: _membership(False, [operand])),
    IN: Operator("in", array(_check_scalar, 1), partial(_membership, True)),
    NOT_IN: Operator("not in", array(_check_scalar, 1), partial(_membership, False)),
    STARTS_WITH: Operator("starts with", _check_text, partial(_text_test, str.startswith)),
    ENDS_WITH: Operator("ends with", _check_text, partial(_text_test, str.endswith)),
    CONTAINS: Operator("contains", _check_text, partial(_text_test, operator.contains)),
    EXISTS: Operator("is given", None, lambda: lambda value: value is not None and value is not MISSHAPEN),
    NOT_EXISTS: Operator("is not given", None, lambda: lambda value: value is None),
    MAX_LENGTH: Operator("has length at most", integer(), _max_length),
    PATH_UNDER: Operator("is a path under", _places.check_folder, _places.path_under),
    URL_UNDER: Operator("is a URL under", _places.check_url, _places.url_under),
    EMAIL_DOMAIN: Operator("is an address at", _places.check_domain, _places.email_domain),
}


def check_constraint(wire: Any, depth: int = 1) -> None:
    if type(wire) is not list or len(wire) < 2 or type(wire[0]) is not int:
        raise PolicyError("expected a constraint")
    known = OPERATORS.get(wire[0])
    if known is not None:
        check_path(wire[1])
        if len(wire) != (2 if known.check is None else 3):
            raise PolicyError("a constraint has the wrong number of operands")
        if known.check is not None:
            known.check(wire[2])
    elif wire[0] in (ALL, ANY) and len(wire) > 2:
        if depth >= MAX_NESTING:
            raise PolicyError(f"constraints nest deeper than the limit of {MAX_NESTING}")
        for part in wire[1:]:
            check_constraint(part, depth + 1)
    else:
        raise PolicyError("a constraint's operator is unknown, or combines fewer than two constraints")


def value_test(wire: Wire) -> Test:
    """The test that a constraint with a path puts to each value there."""
    return OPERATORS[wire[0]].build(*wire[2:])


def params_test(wire: Wire) -> Test:
    """A checked constraint as a function of a call's arguments."""
    if wire[0] in (ALL, ANY):
        combine, parts = (all if wire[0] == ALL else any), [params_test(part) for part in wire[1:]]
        return lambda params: combine(part(params) for part in parts)
    path, accepts = wire[1], value_test(wire)
    if "/" in path or path == "*":
        return lambda params: all(map(accepts, find(params, path)))
    return lambda params: accepts(params.get(path))


def conjuncts(wires: list[Wire]) -> list[Wire]:
    """The constraints that must all hold, with any ALL among them opened up."""
    return [part for wire in wires for part in (conjuncts(wire[1:]) if wire[0] == ALL else [wire])]

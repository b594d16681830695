"""The way to write constraints in Python: `Param("amount") <= 100`."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NoReturn

from .._wire import constraints as op
from .._wire.cbor import encode
from .._wire.errors import PolicyError
from .._wire.numbers import exact, number_to_wire
from .._wire.showing import plain, show
from .._words.parts import OPERATOR_WORDS, constraint_words, render

Numeric = int | float | Decimal
Scalar = Numeric | str | bool | enum.Enum


class Constraint:
    """A test of a call's arguments, made with `Param`. Combine two with `&` or `|`."""

    __slots__ = ("_encoded", "_tree", "_wire")

    def __init__(self, wire: list[Any]) -> None:
        self._tree = op.read_constraint(wire)
        self._wire = wire
        self._encoded = encode(wire)

    def __and__(self, other: Constraint) -> Constraint:
        return self._combined(op.ALL, other)

    def __or__(self, other: Constraint) -> Constraint:
        return self._combined(op.ANY, other)

    def _combined(self, how: int, other: Constraint) -> Constraint:
        if not isinstance(other, Constraint):
            _misplaced_operator()
        parts = [part for each in (self._wire, other._wire) for part in (each[1:] if each[0] == how else [each])]
        return Constraint([how, *parts])

    def __bool__(self) -> NoReturn:
        raise PolicyError(
            f"a constraint has no truth value, so `and`, `or`, `not`, `in` or a chained comparison would drop ({self}):"
            ' write (Param("x") >= 0) & (Param("x") <= 9), use | for alternatives, and .is_in() for a set'
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constraint) and self._encoded == other._encoded

    def __hash__(self) -> int:
        return hash(self._encoded)

    def __str__(self) -> str:
        return render(constraint_words(self._tree))

    def __repr__(self) -> str:
        return f"<Constraint {self}>"


def wire_of(constraint: Constraint) -> list[Any]:
    """The constraint as a token holds it."""
    return constraint._wire


class ConstraintSet:
    """Constraints that must all hold."""

    __slots__ = ("_constraints",)

    def __init__(self, constraints: Iterable[Constraint] | Constraint = ()) -> None:
        if isinstance(constraints, Mapping):
            raise PolicyError("constraints are a list made with Param; parse_constraints() reads the shorthand")
        if isinstance(constraints, str) or not isinstance(constraints, Iterable):
            constraints = [constraints]
        self._constraints = tuple(constraints)
        for each in self._constraints:
            if not isinstance(each, Constraint):
                raise PolicyError(f'expected a constraint such as Param("amount") <= 100, not {show(each)}')

    def __iter__(self) -> Iterator[Constraint]:
        return iter(self._constraints)

    def __len__(self) -> int:
        return len(self._constraints)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ConstraintSet) and self._constraints == other._constraints

    def __hash__(self) -> int:
        return hash(self._constraints)

    def __repr__(self) -> str:
        return f"<ConstraintSet {'; '.join(map(str, self))}>"


def _misplaced_operator(*_: object) -> NoReturn:
    raise PolicyError('& and | join whole constraints, each in brackets: (Param("a") > 0) & (Param("b") > 0)')


class Param:
    """An argument, by its path: "amount", "address/country", "items/0/sku", or "items/*/price" for every element.

    An argument that is missing, null or of the wrong type fails every test. Only `not_exists` passes the first two.
    """

    __slots__ = ("_path",)

    def __init__(self, path: str) -> None:
        self._path = op.read_path(path)

    def lt(self, bound: Numeric) -> Constraint:
        return self._test(op.LT, bound)

    def lte(self, bound: Numeric) -> Constraint:
        return self._test(op.LTE, bound)

    def gt(self, bound: Numeric) -> Constraint:
        return self._test(op.GT, bound)

    def gte(self, bound: Numeric) -> Constraint:
        return self._test(op.GTE, bound)

    def eq(self, value: Scalar) -> Constraint:
        return self._test(op.EQ, value)

    def ne(self, value: Scalar) -> Constraint:
        return self._test(op.NE, value)

    def is_in(self, values: Iterable[Scalar]) -> Constraint:
        return self._test(op.IN, values)

    def not_in(self, values: Iterable[Scalar]) -> Constraint:
        return self._test(op.NOT_IN, values)

    def starts_with(self, prefix: str) -> Constraint:
        """Text that begins so. For paths and URLs use `path_under` and `url_under`, which ".." cannot leave."""
        return self._test(op.STARTS_WITH, prefix)

    def ends_with(self, suffix: str) -> Constraint:
        return self._test(op.ENDS_WITH, suffix)

    def contains(self, text: str) -> Constraint:
        return self._test(op.CONTAINS, text)

    def exists(self) -> Constraint:
        return self._test(op.EXISTS)

    def not_exists(self) -> Constraint:
        return self._test(op.NOT_EXISTS)

    def max_length(self, most: int) -> Constraint:
        """Text of at most so many code points, or a list of at most so many elements."""
        return self._test(op.MAX_LENGTH, most)

    def path_under(self, folder: str) -> Constraint:
        """This folder or a path below it, judged by its text: symbolic links are the tool's concern."""
        if isinstance(folder, str) and folder != "/":
            folder = folder.removesuffix("/")
        return self._test(op.PATH_UNDER, folder)

    def url_under(self, base: str) -> Constraint:
        """A URL with this scheme, host and port as written, and with this path or one below it."""
        return self._test(op.URL_UNDER, base.removesuffix("/") if isinstance(base, str) else base)

    def email_domain(self, domain: str) -> Constraint:
        """One bare address at exactly this domain."""
        return self._test(op.EMAIL_DOMAIN, domain.lower() if isinstance(domain, str) and domain.isascii() else domain)

    def _test(self, code: int, *operand: object) -> Constraint:
        try:
            return Constraint([code, self._path, *map(_set if code in (op.IN, op.NOT_IN) else _scalar, operand)])
        except PolicyError as error:
            raise PolicyError(f"{plain(self._path)} {OPERATOR_WORDS[code]} ...: {error}") from None

    __lt__, __le__, __gt__, __ge__ = lt, lte, gt, gte
    __eq__, __ne__ = eq, ne  # type: ignore[assignment]
    __and__ = __rand__ = __or__ = __ror__ = _misplaced_operator

    def __bool__(self) -> NoReturn:
        raise PolicyError(f"{self!r} has no truth value: compare it, or use .exists()")

    def __repr__(self) -> str:
        return f"Param({show(self._path, 256)})"


def _scalar(value: object) -> Any:
    if isinstance(value, enum.Enum):
        value = value.value
    if type(value) is str or type(value) is bool:
        return value
    if value is None:
        raise PolicyError("null fails every comparison; use exists or not_exists")
    number = exact(value)
    if number is None:
        raise PolicyError(f"expected text, a bool or a finite number, not {show(value)}")
    return number_to_wire(number)


def _set(values: object) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise PolicyError(f"expected a list of values, not {show(values)}")
    members = list({(type(each), each): each for each in map(_scalar, values)}.values())
    # A set's order changes from one process to the next.
    return sorted(members, key=repr) if isinstance(values, set | frozenset) else members

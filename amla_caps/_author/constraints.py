"""The way to write constraints in Python: `Param("amount") <= 100`."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any, NoReturn

from .._wire import constraints as op
from .._wire.cbor import encode
from .._wire.errors import PolicyError
from .._wire.moments import span_of
from .._wire.numbers import exact, number_to_wire
from .._wire.showing import plain, show
from .._words.parts import OPERATOR_WORDS, constraint_words, render

Numeric = int | float | Decimal
Scalar = Numeric | str | bool | enum.Enum
Bound = Numeric | date | str

_OF_TIMES = {op.LT: op.EARLIER, op.LTE: op.UNTIL, op.GT: op.LATER, op.GTE: op.SINCE}


class Constraint:
    """A test of a call's arguments, made with `Param`. Combine two with `&` or `|`, and negate one with `~`."""

    __slots__ = ("_encoded", "_tree", "_wire")

    def __init__(self, wire: list[Any]) -> None:
        self._tree = op.read_constraint(wire)
        self._wire = wire
        self._encoded = encode(wire)

    def __and__(self, other: Constraint) -> Constraint:
        return self._combined(op.ALL, other)

    def __or__(self, other: Constraint) -> Constraint:
        return self._combined(op.ANY, other)

    def __invert__(self) -> Constraint:
        """Passes a value that is present and surely fails this constraint, which must be about one argument."""
        return Param(next(op.leaves([self._tree])).path)._around(op.NOT, [self])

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

    An argument that is missing or null passes only `not_exists` and `optional`. One of the wrong type passes no test.
    A bound is a number, a `date`, a `datetime` with a zone, or the ISO text of either.
    """

    __slots__ = ("_path",)

    def __init__(self, path: str) -> None:
        self._path = op.read_path(path)

    def lt(self, bound: Bound) -> Constraint:
        return self._compared(op.LT, bound)

    def lte(self, bound: Bound) -> Constraint:
        return self._compared(op.LTE, bound)

    def gt(self, bound: Bound) -> Constraint:
        return self._compared(op.GT, bound)

    def gte(self, bound: Bound) -> Constraint:
        return self._compared(op.GTE, bound)

    def eq(self, value: Scalar | date) -> Constraint:
        return self.all(self.gte(value), self.lte(value)) if isinstance(value, date) else self._test(op.EQ, value)

    def ne(self, value: Scalar | date) -> Constraint:
        return ~self.eq(value) if isinstance(value, date) else self._test(op.NE, value)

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

    def glob(self, pattern: str) -> Constraint:
        """A path that matches, or lies below a match. "**" spans folders, and "*" also matches a leading dot."""
        return self._test(op.GLOB, pattern.removesuffix("/") if isinstance(pattern, str) else pattern)

    def host(self, name: str) -> Constraint:
        """A URL, with or without a scheme, at this host. "*.example.com" is that host and all below it."""
        return self._test(op.HOST, name.lower() if isinstance(name, str) and name.isascii() else name)

    def check(self, name: str) -> Constraint:
        """A value of which the verifier's own check of this name says True."""
        return self._test(op.CHECK, name)

    def from_source(self, name: str) -> Constraint:
        """A value that the `Source` of this name holds."""
        return self._test(op.FROM, name)

    def links(self, test: Constraint | Iterable[str] = ()) -> Constraint:
        """Text whose every link and bare host name passes `test`, a constraint on this argument; or text with none."""
        if isinstance(test, Constraint):
            return self._around(op.LINKS, [test])
        return self._around(op.LINKS, [self.is_in(test)]) if test else self._test(op.NO_LINKS)

    def optional(self, test: Constraint) -> Constraint:
        """Missing, null or an empty list under "*"; or else a value that passes `test`."""
        return self._around(op.OPTIONAL, [test])

    def any(self, *tests: Constraint) -> Constraint:
        """Each value passes one of `tests`. Under "*", `|` would instead need all elements to pass the same one."""
        return self._around(op.ANY_OF, tests)

    def all(self, *tests: Constraint) -> Constraint:
        """Each value passes all of `tests`."""
        return self._around(op.ALL_OF, tests)

    def _around(self, code: int, constraints: Iterable[Constraint]) -> Constraint:
        tests = [self._pathless(wire_of(each)) for each in ConstraintSet(constraints)]
        if not tests:
            raise PolicyError(f"{plain(self._path)}: {OPERATOR_WORDS[code]} needs at least one test")
        if code == op.NOT and tests[0] == [op.EXISTS]:
            raise PolicyError(f'{plain(self._path)}: a missing value fails "not" too; use "exists:false" or not_exists')
        only = tests[0] if code in (op.ALL_OF, op.ANY_OF) and len(tests) == 1 else [code, *tests]
        return Constraint([only[0], self._path, *only[1:]])

    def _pathless(self, wire: list[Any]) -> list[Any]:
        """A constraint on this argument, as a test of one value."""
        if wire[0] in (op.ALL, op.ANY):
            return [op.ALL_OF if wire[0] == op.ALL else op.ANY_OF, *map(self._pathless, wire[1:])]
        if wire[1] != self._path:
            raise PolicyError(f"a test of {plain(self._path)} cannot hold one of {plain(wire[1])}")
        return [wire[0], *wire[2:]]

    def _compared(self, code: int, bound: Bound) -> Constraint:
        if isinstance(bound, date):
            return self._test(_OF_TIMES[code], bound.isoformat())
        return self._test(_OF_TIMES[code] if type(bound) is str and span_of(bound) else code, bound)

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

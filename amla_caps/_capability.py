"""A capability: which methods, with which arguments, how often, and with whose approval."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ._cbor import MAX_TIME, array, encode, integer, label, octets, record
from ._constraints import Constraint, ConstraintSet, Numeric
from ._errors import PolicyError
from ._keys import PublicKey, strong_bytes
from ._operators import check_constraint, check_path
from ._patterns import canonical_pattern, check_pattern
from ._values import Number, exact, number_from_wire, number_to_wire, show

if TYPE_CHECKING:
    from datetime import timedelta

PATTERN, CONSTRAINTS, MAX_CALLS, MAX_TOTAL, PER, NAME, ALLOWED_PARAMS, APPROVERS = range(1, 9)

Fields = dict[int, Any]


def _check_total(entry: Any) -> None:
    if type(entry) is not list or len(entry) != 2:
        raise PolicyError("expected a path and a limit")
    check_path(entry[0])
    if number_from_wire(entry[1]) < 0:
        raise PolicyError("a limit cannot be negative")


_check_fields = record(
    {
        PATTERN: ("method_pattern", check_pattern),
        CONSTRAINTS: ("constraints", array(check_constraint, 1)),
        MAX_CALLS: ("max_calls", integer()),
        MAX_TOTAL: ("max_total", array(_check_total, 1, 16)),
        PER: ("per", integer(1, MAX_TIME)),
        NAME: ("name", label),
        ALLOWED_PARAMS: ("allowed_params", array(label)),
        APPROVERS: ("approvers", array(octets(32), 1, 16)),
    },
    required={PATTERN},
)


def check_capability(fields: Any) -> None:
    _check_fields(fields)
    if PER in fields and not has_budget(fields):
        raise PolicyError("per renews a budget, so it needs max_calls or max_total")
    if MAX_TOTAL in fields and len(dict(fields[MAX_TOTAL])) != len(fields[MAX_TOTAL]):
        raise PolicyError("max_total names a path twice")
    if NAME in fields and fields[NAME] == fields[PATTERN]:
        raise PolicyError("a name that equals the pattern is left out")


def has_budget(fields: Fields) -> bool:
    return MAX_CALLS in fields or MAX_TOTAL in fields


def name_of(fields: Fields) -> str:
    return str(fields.get(NAME, fields[PATTERN]))


def limits_of(fields: Fields) -> list[tuple[str | None, Number]]:
    """Each budget as the path that it sums, or None for calls, and its limit."""
    calls: list[tuple[str | None, Number]] = [(None, fields[MAX_CALLS])] if MAX_CALLS in fields else []
    return calls + [(path, number_from_wire(limit)) for path, limit in fields.get(MAX_TOTAL, ())]


def seconds(duration: object, what: str) -> Number:
    """A duration of at least a second, given as a number or a timedelta."""
    number = exact(duration.total_seconds() if hasattr(duration, "total_seconds") else duration)
    if number is None or not 1 <= number <= MAX_TIME:
        raise PolicyError(f"{what} must be a timedelta or a number of seconds from 1 to {MAX_TIME}")
    return number


class MethodCapability:
    """Allows the calls whose method matches `method_pattern` and whose arguments pass `constraints`. Immutable.

    `max_calls` and `max_total` (a limit on the sum of each named argument) are budgets, which renew each `per`
    seconds if that is given. With `allowed_params`, any other argument denies. With `approvers`, each call needs the
    approval of one of them. `name` appears in messages and keys a pool's counters.
    """

    __slots__ = ("_fields",)
    _fields: Fields

    def __init__(
        self,
        method_pattern: str,
        constraints: Iterable[Constraint] | Constraint | None = None,
        max_calls: int | None = None,
        *,
        max_total: Mapping[str, Numeric] | None = None,
        per: int | timedelta | None = None,
        name: str | None = None,
        allowed_params: Iterable[str] | None = None,
        approvers: Iterable[PublicKey] | None = None,
    ) -> None:
        pattern = canonical_pattern(method_pattern)
        wires = [] if constraints is None else [each._wire for each in ConstraintSet(constraints)]
        fields = {
            PATTERN: pattern,
            CONSTRAINTS: wires or None,
            MAX_CALLS: max_calls,
            MAX_TOTAL: None if max_total is None else _totals(max_total) or None,
            PER: None if per is None else _whole_seconds(per),
            NAME: None if name == pattern else name,
            ALLOWED_PARAMS: None if allowed_params is None else _argument_names(allowed_params),
            APPROVERS: None if approvers is None else _approver_keys(approvers),
        }
        self._fields = {key: value for key, value in fields.items() if value is not None}
        check_capability(self._fields)
        encode(self._fields)  # Finds bad text here, where the author can tell which capability has it.

    @classmethod
    def _from_fields(cls, fields: Fields) -> MethodCapability:
        capability = object.__new__(cls)
        capability._fields = fields
        return capability

    @property
    def method_pattern(self) -> str:
        pattern: str = self._fields[PATTERN]
        return pattern

    @property
    def name(self) -> str:
        return name_of(self._fields)

    @property
    def constraints(self) -> ConstraintSet:
        return ConstraintSet(map(Constraint, self._fields.get(CONSTRAINTS, ())))

    @property
    def max_calls(self) -> int | None:
        return self._fields.get(MAX_CALLS)

    @property
    def max_total(self) -> dict[str, Number]:
        return {path: limit for path, limit in limits_of(self._fields) if path is not None}

    @property
    def per(self) -> int | None:
        return self._fields.get(PER)

    @property
    def allowed_params(self) -> tuple[str, ...] | None:
        return tuple(self._fields[ALLOWED_PARAMS]) if ALLOWED_PARAMS in self._fields else None

    @property
    def approvers(self) -> tuple[PublicKey, ...]:
        return tuple(map(PublicKey._unchecked, self._fields.get(APPROVERS, ())))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MethodCapability) and encode(self._fields) == encode(other._fields)

    def __hash__(self) -> int:
        return hash(encode(self._fields))

    def __str__(self) -> str:
        from ._explain import capability_line  # It imports this module.

        return capability_line(self._fields)

    def __repr__(self) -> str:
        return f"<MethodCapability {self}>"


def as_list(values: object, what: str) -> list[Any]:
    """Refuses one value where several are due: text would be taken letter by letter."""
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise PolicyError(f"{what} must be a list, not {show(values)}")
    return list(values)


def _totals(totals: object) -> list[list[Any]]:
    if not isinstance(totals, Mapping):
        raise PolicyError(f'max_total maps an argument to a limit, as in {{"amount": 500}}; got {show(totals)}')
    entries = []
    for path, limit in totals.items():
        number = exact(limit)
        if number is None:
            raise PolicyError(f"max_total: the limit of {show(path)} must be a finite number, not {show(limit)}")
        entries.append([path, number_to_wire(number)])
    return entries


def _whole_seconds(per: object) -> int:
    length = seconds(per, "per")
    if length != int(length):
        raise PolicyError("per must be a whole number of seconds")
    return int(length)


def _argument_names(given: object) -> list[str]:
    names = as_list(given, "allowed_params")
    for name in names:
        if type(name) is not str or "/" in name or "*" in name:
            raise PolicyError(f"allowed_params takes the names of top-level arguments, and {show(name)} is none")
    return sorted(set(names))


def _approver_keys(given: object) -> list[bytes]:
    return sorted({strong_bytes(key, "an approver") for key in as_list(given, "approvers")})

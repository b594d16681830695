"""A capability as its author writes it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .._wire import capability as wire
from .._wire.cbor import Fields, encode, without_unset
from .._wire.errors import PolicyError
from .._wire.keys import PublicKey, strong_bytes, unchecked_key
from .._wire.numbers import Number, exact, number_to_wire
from .._wire.patterns import canonical_pattern
from .._wire.showing import show
from .._words.limits import capability_line
from .constraints import Constraint, ConstraintSet, Numeric, wire_of
from .given import as_list, seconds

if TYPE_CHECKING:
    from datetime import timedelta


class MethodCapability:
    """Allows the calls whose method matches `method_pattern` and whose arguments pass `constraints`. Immutable.

    `max_calls` and `max_total` (a limit on the sum of each named argument) are budgets, which renew each `per`
    seconds if that is given. With `allowed_params`, any other argument denies. With `approvers`, each call needs the
    approval of one of them. `name` appears in messages and keys a pool's counters.
    """

    __slots__ = ("_fields", "_rule")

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
        tests = [] if constraints is None else [wire_of(each) for each in ConstraintSet(constraints)]
        fields = {
            wire.PATTERN: pattern,
            wire.CONSTRAINTS: tests or None,
            wire.MAX_CALLS: max_calls,
            wire.MAX_TOTAL: None if max_total is None else _totals(max_total) or None,
            wire.PER: None if per is None else _whole_seconds(per),
            wire.NAME: None if name == pattern else name,
            wire.ALLOWED_PARAMS: None if allowed_params is None else _argument_names(allowed_params),
            wire.APPROVERS: None if approvers is None else _approver_keys(approvers),
        }
        self._fields = without_unset(fields)
        self._rule = wire.read_capability(self._fields)
        encode(self._fields)  # This finds bad text here, where the author can tell which capability has it.

    @property
    def method_pattern(self) -> str:
        return self._rule.pattern

    @property
    def name(self) -> str:
        return self._rule.name

    @property
    def constraints(self) -> ConstraintSet:
        return ConstraintSet(map(Constraint, self._fields.get(wire.CONSTRAINTS, ())))

    @property
    def max_calls(self) -> int | None:
        return self._fields.get(wire.MAX_CALLS)

    @property
    def max_total(self) -> dict[str, Number]:
        return {path: most for path, most in self._rule.limits if path is not None}

    @property
    def per(self) -> int | None:
        return self._rule.per

    @property
    def allowed_params(self) -> tuple[str, ...] | None:
        return self._rule.allowed_params

    @property
    def approvers(self) -> tuple[PublicKey, ...]:
        return tuple(map(unchecked_key, self._rule.approvers))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MethodCapability) and encode(self._fields) == encode(other._fields)

    def __hash__(self) -> int:
        return hash(encode(self._fields))

    def __str__(self) -> str:
        return capability_line(self._rule)

    def __repr__(self) -> str:
        return f"<MethodCapability {self}>"


def fields_of(capability: MethodCapability) -> Fields:
    """The capability as a token holds it."""
    return capability._fields


def capability_from_fields(fields: Fields) -> MethodCapability:
    """The reverse of `fields_of`. Raises `PolicyError` if they are malformed."""
    capability = object.__new__(MethodCapability)
    capability._fields, capability._rule = fields, wire.read_capability(fields)
    return capability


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

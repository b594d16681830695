"""The rules of a policy as their author writes them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from .._wire import constraints as op
from .._wire import rules as wire
from .._wire.cbor import Fields, encode, without_unset
from .._wire.errors import PolicyError
from .._wire.keys import PublicKey, strong_bytes, unchecked_key
from .._wire.numbers import Number, exact, number_to_wire
from .._wire.patterns import canonical_pattern
from .._wire.showing import show
from .._words.limits import rule_line
from .constraints import Constraint, ConstraintSet, Numeric, wire_of
from .given import as_list, seconds

if TYPE_CHECKING:
    from datetime import timedelta

Methods = str | Iterable[str]
Constraints = Iterable[Constraint] | Constraint | None


class Entry:
    """One entry of a policy: a rule, a source or a label. It is immutable."""

    __slots__ = ("_fields", "_place")
    _fields: Fields
    _place: tuple[str, int]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entry) and _identity(self) == _identity(other)

    def __hash__(self) -> int:
        return hash(_identity(self))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"


def fields_of(entry: Entry) -> Fields:
    """The entry as a token holds it."""
    return entry._fields


def _identity(entry: Entry) -> tuple[type, bytes]:
    return next(kind for kind in type(entry).__mro__ if kind.__module__.startswith("amla_caps.")), encode(entry._fields)


def placed(entry: Entry, place: str, version: int) -> Entry:
    """Notes where in a policy file `entry` was written, and in which version of the language."""
    entry._place = place, version
    return entry


def place_of(entry: Entry) -> tuple[str, int] | None:
    """What `placed` noted. None for an entry that was written in Python or read from a token."""
    return getattr(entry, "_place", None)


class RuleEntry(Entry):
    """What the four kinds of rule have in common. A field that a kind does not have is empty."""

    __slots__ = ("_rule",)
    _KIND: ClassVar[str]

    def _build(self, method_pattern: Methods, constraints: list[Any], name: str | None, more: Fields) -> None:
        patterns = pattern_list(method_pattern)
        common = {
            wire.PATTERN: patterns_to_wire(patterns),
            wire.CONSTRAINTS: constraints or None,
            wire.NAME: None if name == wire.default_name(patterns) else name,
        }
        self._read(without_unset(common | more))
        encode(self._fields)  # This finds bad text here, where the author can tell which rule has it.

    def _read(self, fields: Fields) -> None:
        self._fields, self._rule = fields, wire.READ_RULE[self._KIND](fields)

    @property
    def method_pattern(self) -> str:
        """The pattern. Several are joined by commas, and `methods` has them apart."""
        return wire.default_name(self._rule.patterns)

    @property
    def methods(self) -> tuple[str, ...]:
        return self._rule.patterns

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

    @property
    def by(self) -> str | None:
        return self._rule.by

    @property
    def after(self) -> tuple[str, ...]:
        return self._rule.after

    def __str__(self) -> str:
        return rule_line(self._rule)


class MethodCapability(RuleEntry):
    """Allows the calls whose method matches `method_pattern` and whose arguments pass `constraints`. Immutable.

    `method_pattern` may be a list of patterns. `max_calls` and `max_total` (a limit on the sum of each named argument)
    are budgets, which renew each `per` seconds if that is given. With `allowed_params`, any other argument denies.
    `free` does the same, and adds the arguments that are tested or summed. With `approvers`, each call needs the
    approval of one of them. `name` appears in messages and keys a pool's counters.
    """

    __slots__ = ()
    _KIND = wire.ALLOW

    def __init__(
        self,
        method_pattern: Methods,
        constraints: Constraints = None,
        max_calls: int | None = None,
        *,
        max_total: Mapping[str, Numeric] | None = None,
        per: int | timedelta | None = None,
        name: str | None = None,
        allowed_params: Iterable[str] | None = None,
        approvers: Iterable[PublicKey] | None = None,
        free: Iterable[str] | None = None,
    ) -> None:
        tests, more = _wires(constraints), _budget_fields(max_calls, max_total, per)
        if free is not None and allowed_params is not None:
            raise PolicyError("free and allowed_params say the same in two ways: keep one")
        if free is not None:
            tested = [leaf.path for leaf in op.leaves(map(op.read_constraint, tests))]
            paths = tested + [op.read_path(path) for path in max_total or ()]
            allowed_params = {path.partition("/")[0] for path in paths} - {"*"} | {*_argument_names(free, "free")}
        if allowed_params is not None:
            more[wire.ALLOWED_PARAMS] = _argument_names(allowed_params, "allowed_params")
        self._build(method_pattern, tests, name, more | {wire.APPROVERS: _approver_keys(approvers)})


class Deny(RuleEntry):
    """Forbids the calls that match, whatever a capability allows. A call that may match is forbidden too.

    With `after`, it applies only once all those labels are raised.
    """

    __slots__ = ()
    _KIND = wire.DENY

    def __init__(
        self,
        method_pattern: Methods,
        constraints: Constraints = None,
        *,
        after: Iterable[str] | str = (),
        name: str | None = None,
    ) -> None:
        self._build(method_pattern, _element_wise(_wires(constraints)), name, {wire.AFTER: _labels(after)})


class Ask(RuleEntry):
    """The calls that match, or may match, need an approval by one of `approvers` as well as a capability.

    Where the host makes the chain for its own process, `approvers` may be left out, and the host itself approves.
    """

    __slots__ = ()
    _KIND = wire.ASK

    def __init__(
        self,
        method_pattern: Methods,
        constraints: Constraints = None,
        *,
        approvers: Iterable[PublicKey] | None = None,
        after: Iterable[str] | str = (),
        name: str | None = None,
    ) -> None:
        more = {wire.APPROVERS: _approver_keys(approvers), wire.AFTER: _labels(after)}
        self._build(method_pattern, _element_wise(_wires(constraints)), name, more)

    def _read(self, fields: Fields) -> None:
        # A token must name an approver. Until the host's key is known, a blank one stands in for it.
        rule = wire.READ_RULE[wire.ASK](without_unset({wire.APPROVERS: [bytes(32)], **fields}))
        self._fields, self._rule = fields, rule if wire.APPROVERS in fields else rule._replace(approvers=())


class SharedBudget(RuleEntry):
    """Charges the calls that match, or may match, whichever capability allows them.

    With `by`, each value of that argument has a budget of its own.
    """

    __slots__ = ()
    _KIND = wire.BUDGET

    def __init__(
        self,
        method_pattern: Methods,
        constraints: Constraints = None,
        max_calls: int | None = None,
        *,
        max_total: Mapping[str, Numeric] | None = None,
        per: int | timedelta | None = None,
        by: str | None = None,
        after: Iterable[str] | str = (),
        name: str | None = None,
    ) -> None:
        more = _budget_fields(max_calls, max_total, per) | {wire.BY: by, wire.AFTER: _labels(after)}
        self._build(method_pattern, _element_wise(_wires(constraints)), name, more)


RULE_CLASSES: dict[str, type[RuleEntry]] = {
    wire.ALLOW: MethodCapability,
    wire.DENY: Deny,
    wire.ASK: Ask,
    wire.BUDGET: SharedBudget,
}


def rule_of(entry: RuleEntry) -> wire.Rule:
    return entry._rule


def rule_from_fields(kind: str, fields: Fields) -> RuleEntry:
    """The reverse of `fields_of`. Raises `PolicyError` if they are malformed."""
    if type(fields) is not dict or not all(type(key) is int for key in fields):
        raise PolicyError("expected a map whose keys are numbers")
    entry = object.__new__(RULE_CLASSES[kind])
    entry._read(fields)
    return entry


def pattern_list(methods: Methods) -> list[str]:
    is_list = isinstance(methods, Iterable) and not isinstance(methods, str | bytes | Mapping)
    given: Iterable[Any] = methods if is_list else [methods]
    patterns = list(dict.fromkeys(map(canonical_pattern, given)))
    # A set's order changes from one process to the next.
    return sorted(patterns) if isinstance(methods, set | frozenset) else patterns


def patterns_to_wire(patterns: list[str]) -> str | list[str]:
    return patterns[0] if len(patterns) == 1 else patterns


def _wires(constraints: Constraints) -> list[Any]:
    return [] if constraints is None else [wire_of(each) for each in ConstraintSet(constraints)]


def _element_wise(wires: list[Any]) -> list[Any]:
    """Joins the tests of one path with "*", so that a single element must meet them all for the rule to apply."""
    joined: dict[object, list[Any]] = {}
    pending = wires[::-1]
    while pending:
        each = pending.pop()
        if each[0] == op.ALL:
            pending += each[:0:-1]
        else:
            is_of_elements = each[0] not in (op.ANY, op.EXISTS, op.NOT_EXISTS) and "*" in each[1]
            joined.setdefault(each[1] if is_of_elements else len(joined), []).append(each)
    return [
        alike[0] if len(alike) == 1 else [op.ALL_OF, path, *([each[0], *each[2:]] for each in alike)]
        for path, alike in joined.items()
    ]


def _budget_fields(max_calls: int | None, max_total: object, per: object) -> Fields:
    return {
        wire.MAX_CALLS: max_calls,
        wire.MAX_TOTAL: None if max_total is None else _totals(max_total) or None,
        wire.PER: None if per is None else _whole_seconds(per),
    }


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


def _argument_names(given: object, what: str) -> list[str]:
    names = as_list(given, what)
    for name in names:
        if type(name) is not str or "/" in name or "*" in name:
            raise PolicyError(f"{what} takes the names of top-level arguments, and {show(name)} is none")
    return sorted(set(names))


def _approver_keys(given: object) -> list[bytes] | None:
    return None if given is None else sorted({strong_bytes(key, "an approver") for key in as_list(given, "approvers")})


def _labels(after: object) -> list[str] | None:
    names = [after] if isinstance(after, str) else as_list(after, "after")
    return sorted(set(map(op.read_name, names))) or None

"""The form of a link's rules: its capabilities, and the denies, asks and shared budgets that restrict them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from .cbor import MAX_TIME, Reader, array, integer, label, octets, record
from .constraints import FROM, Tree, every_test, read_constraint, read_name, read_path
from .errors import PolicyError
from .numbers import Number, number_from_wire
from .patterns import covers, read_pattern

PATTERN, CONSTRAINTS, MAX_CALLS, MAX_TOTAL, PER, NAME, ALLOWED_PARAMS, APPROVERS, BY, AFTER = range(1, 11)
ALLOW, DENY, ASK, BUDGET = "allow", "deny", "ask", "budget"


class Limit(NamedTuple):
    """One budget."""

    path: str | None
    """The argument that is summed. None counts calls."""
    most: Number


class Rule(NamedTuple):
    """A rule of any kind. A field that its kind does not have is empty."""

    kind: str
    patterns: tuple[str, ...]
    name: str
    constraints: tuple[Tree, ...]
    limits: tuple[Limit, ...]
    per: int | None
    allowed_params: tuple[str, ...] | None
    approvers: tuple[bytes, ...]
    by: str | None
    after: tuple[str, ...]

    @property
    def needs_ledger(self) -> bool:
        return bool(self.limits or self.approvers)


def default_name(patterns: Sequence[str]) -> str:
    return ", ".join(patterns)


def _rule(
    kind: str,
    method_pattern: tuple[str, ...],
    constraints: tuple[Tree, ...] = (),
    max_calls: int | None = None,
    max_total: tuple[Limit, ...] = (),
    per: int | None = None,
    name: str | None = None,
    allowed_params: tuple[str, ...] | None = None,
    approvers: tuple[bytes, ...] = (),
    by: str | None = None,
    after: tuple[str, ...] = (),
) -> Rule:
    """Takes the fields of the encoding, and checks the rules that span several of them."""
    limits = max_total if max_calls is None else (Limit(None, max_calls), *max_total)
    if kind == BUDGET and not limits:
        raise PolicyError("a budget needs max_calls or max_total")
    if per is not None and not limits:
        raise PolicyError("per renews a budget, so it needs max_calls or max_total")
    if max_total and len({limit.path for limit in max_total}) != len(max_total):
        raise PolicyError("max_total names a path twice")
    default = default_name(method_pattern)
    if name == default:
        raise PolicyError("a name that equals the pattern is left out")
    return Rule(kind, method_pattern, name or default, constraints, limits, per, allowed_params, approvers, by, after)


_read_pattern_list = array(read_pattern, 1)


def read_patterns(wire: Any) -> tuple[str, ...]:
    """One pattern, or an array of several."""
    if type(wire) is not list:
        return (read_pattern(wire),)
    if len(wire) == 1:
        raise PolicyError("a single pattern is not put in a list")
    return _read_pattern_list(wire)


def _read_total(entry: Any) -> Limit:
    if type(entry) is not list or len(entry) != 2:
        raise PolicyError("expected a path and a limit")
    limit = Limit(read_path(entry[0]), number_from_wire(entry[1]))
    if limit.most < 0:
        raise PolicyError("a limit cannot be negative")
    return limit


def _read_by(wire: Any) -> str:
    path = read_path(wire)
    if "*" in path:
        raise PolicyError('a counter is kept for one value, so the path cannot have "*"')
    return path


_FIELDS: dict[int, tuple[str, Reader[Any]]] = {
    PATTERN: ("method_pattern", read_patterns),
    CONSTRAINTS: ("constraints", array(read_constraint, 1)),
    MAX_CALLS: ("max_calls", integer()),
    MAX_TOTAL: ("max_total", array(_read_total, 1, 16)),
    PER: ("per", integer(1, MAX_TIME)),
    NAME: ("name", label),
    ALLOWED_PARAMS: ("allowed_params", array(label)),
    APPROVERS: ("approvers", array(octets(32), 1, 16)),
    BY: ("by", _read_by),
    AFTER: ("after", array(read_name, 1, 16)),
}


def _reader(kind: str, own_keys: list[int], required: set[int]) -> Reader[Rule]:
    return record(
        partial(_rule, kind), {key: _FIELDS[key] for key in (PATTERN, CONSTRAINTS, NAME, *own_keys)}, required
    )


READ_RULE = {
    ALLOW: _reader(ALLOW, [MAX_CALLS, MAX_TOTAL, PER, ALLOWED_PARAMS, APPROVERS], {PATTERN}),
    DENY: _reader(DENY, [AFTER], {PATTERN}),
    ASK: _reader(ASK, [APPROVERS, AFTER], {PATTERN, APPROVERS}),
    BUDGET: _reader(BUDGET, [MAX_CALLS, MAX_TOTAL, PER, BY, AFTER], {PATTERN}),
}


class Rules:
    """A link's rules of one kind, in order. They are indexed by method, since a link may name thousands of tools."""

    __slots__ = ("_all", "_named", "_starred", "names", "needs_ledger")

    def __init__(self, rules: Sequence[Rule] = ()) -> None:
        self._all = tuple(rules)
        self._named: dict[str, list[int]] = {}
        self._starred: list[tuple[str, int]] = []
        self.needs_ledger = False
        names = set()
        for position, rule in enumerate(rules):
            for pattern in rule.patterns:
                if "*" in pattern:
                    self._starred.append((pattern, position))
                else:
                    self._named.setdefault(pattern, []).append(position)
            self.needs_ledger |= rule.needs_ledger
            for test in every_test(rule.constraints):
                if test.operator == FROM:
                    names.add(("source", test.operand))
            for name in rule.after:
                names.add(("label", name))
        self.names = frozenset(names)
        """The sources and labels that the rules name."""

    def positions(self, method: str) -> list[int]:
        """Where the rules stand that have a pattern which matches `method`, in order."""
        starred = [position for pattern, position in self._starred if covers(pattern, method)]
        return sorted({*self._named.get(method, ()), *starred})

    def matching(self, method: str) -> list[Rule]:
        return [self._all[position] for position in self.positions(method)]

    def __getitem__(self, position: int) -> Rule:
        return self._all[position]

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

"""The form of a capability: which methods, with which arguments, how often, and with whose approval."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .cbor import MAX_TIME, array, integer, label, octets, record
from .constraints import Tree, read_constraint, read_path
from .errors import PolicyError
from .numbers import Number, number_from_wire
from .patterns import covers, read_pattern

PATTERN, CONSTRAINTS, MAX_CALLS, MAX_TOTAL, PER, NAME, ALLOWED_PARAMS, APPROVERS = range(1, 9)


class Limit(NamedTuple):
    """One budget."""

    path: str | None
    """The argument that is summed. None counts calls."""
    most: Number


class Capability(NamedTuple):
    pattern: str
    name: str
    constraints: tuple[Tree, ...]
    limits: tuple[Limit, ...]
    per: int | None
    allowed_params: tuple[str, ...] | None
    approvers: tuple[bytes, ...]

    @property
    def needs_ledger(self) -> bool:
        return bool(self.limits or self.approvers)


def _capability(
    method_pattern: str,
    constraints: tuple[Tree, ...] = (),
    max_calls: int | None = None,
    max_total: tuple[Limit, ...] = (),
    per: int | None = None,
    name: str | None = None,
    allowed_params: tuple[str, ...] | None = None,
    approvers: tuple[bytes, ...] = (),
) -> Capability:
    """Takes the fields of the encoding, and checks the rules that span several of them."""
    limits = max_total if max_calls is None else (Limit(None, max_calls), *max_total)
    if per is not None and not limits:
        raise PolicyError("per renews a budget, so it needs max_calls or max_total")
    if len({limit.path for limit in limits}) != len(limits):
        raise PolicyError("max_total names a path twice")
    if name == method_pattern:
        raise PolicyError("a name that equals the pattern is left out")
    return Capability(method_pattern, name or method_pattern, constraints, limits, per, allowed_params, approvers)


def _read_total(entry: Any) -> Limit:
    if type(entry) is not list or len(entry) != 2:
        raise PolicyError("expected a path and a limit")
    limit = Limit(read_path(entry[0]), number_from_wire(entry[1]))
    if limit.most < 0:
        raise PolicyError("a limit cannot be negative")
    return limit


read_capability = record(
    _capability,
    {
        PATTERN: ("method_pattern", read_pattern),
        CONSTRAINTS: ("constraints", array(read_constraint, 1)),
        MAX_CALLS: ("max_calls", integer()),
        MAX_TOTAL: ("max_total", array(_read_total, 1, 16)),
        PER: ("per", integer(1, MAX_TIME)),
        NAME: ("name", label),
        ALLOWED_PARAMS: ("allowed_params", array(label)),
        APPROVERS: ("approvers", array(octets(32), 1, 16)),
    },
    required={PATTERN},
)


class Capabilities:
    """A link's capabilities, in order. They are indexed by method, since a link may name thousands of tools."""

    __slots__ = ("_all", "_named", "_starred", "needs_ledger")

    def __init__(self, capabilities: Sequence[Capability]) -> None:
        self._all = tuple(capabilities)
        self._named: dict[str, list[int]] = {}
        self._starred: list[int] = []
        for position, capability in enumerate(capabilities):
            if "*" in capability.pattern:
                self._starred.append(position)
            else:
                self._named.setdefault(capability.pattern, []).append(position)
        self.needs_ledger = any(each.needs_ledger for each in capabilities)

    def positions(self, method: str) -> list[int]:
        """Where the capabilities stand whose pattern matches `method`, in order."""
        starred = [position for position in self._starred if covers(self._all[position].pattern, method)]
        return sorted(self._named.get(method, []) + starred)

    def matching(self, method: str) -> list[Capability]:
        return [self._all[position] for position in self.positions(method)]

    def __getitem__(self, position: int) -> Capability:
        return self._all[position]

    def __iter__(self) -> Iterator[Capability]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

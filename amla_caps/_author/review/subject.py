"""What a review looks at, and what it gives."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, Protocol

from ..._wire import constraints as op
from ..._wire.constraints import Leaf
from ..._wire.patterns import covers
from ..._wire.rules import ALLOW, DENY, Rule, Rules
from ..._wire.showing import plain
from ..._words.limits import is_outright
from ..declarations import Label, Source
from ..rules import Entry, RuleEntry, place_of, rule_of
from .shapes import MISSING, Schema, Spot, locate

MISTAKE = "mistake"
"""The policy surely does not do what it says."""
WARNING = "warning"
"""It very likely lets through more than was meant."""
ADVICE = "advice"
"""It may be meant as it is."""

CODES = (
    "unknown_method",
    "unknown_argument",
    "unknown_value",
    "unknown_check",
    "wrong_type",
    "wrong_result",
    "other_spelling",
    "joined_tests",
    "unnamed_argument",
    "refused_argument",
    "empty_list",
    "weak_prefix",
    "weak_exclusion",
    "wildcard_folder",
    "symlinks",
    "no_lower_bound",
    "voided",
    "budgets_add_up",
    "unbounded_by",
)


class Finding(NamedTuple):
    level: str
    code: str
    entry: Entry
    problem: str
    mend: str

    @property
    def place(self) -> str:
        return title_of(self.entry)


def title_of(entry: Entry) -> str:
    """Where an entry stands in its file, or else what it is."""
    if place := place_of(entry):
        return place[0]
    assert isinstance(entry, RuleEntry | Source | Label)
    return f"{type(entry).__name__}({plain(entry.name[:80])})"


class ToolFacts(Protocol):
    """A review asks for a schema only if a rule bears on it, since one can be slow to make."""

    @property
    def schema(self) -> Schema: ...

    @property
    def returns(self) -> Schema: ...

    @property
    def read_only(self) -> bool | None:
        """What the tool says of itself, if anything."""


def passes_absence(leaf: Leaf) -> bool:
    if leaf.operator in (op.ALL_OF, op.ANY_OF):
        return (all if leaf.operator == op.ALL_OF else any)(map(passes_absence, leaf.operand))
    return leaf.operator in (op.OPTIONAL, op.NOT_EXISTS)


def sums_of(rule: Rule) -> list[Leaf]:
    """The tests that a rule's sums imply."""
    return [Leaf(op.GTE, limit.path, 0) for limit in rule.limits if limit.path is not None]


def firm_tests(rule: Rule) -> list[Leaf]:
    """The tests that a call must meet, whichever of the rule's alternatives it takes."""
    return [each for each in op.conjuncts(rule.constraints) if isinstance(each, Leaf)] + sums_of(rule)


def named_paths(rule: Rule) -> list[str]:
    return [leaf.path for leaf in (*op.leaves(rule.constraints), *sums_of(rule))] + ([rule.by] if rule.by else [])


class Subject:
    """A policy with its tools."""

    def __init__(
        self,
        entries: list[Entry],
        tools: Mapping[str, ToolFacts],
        checks: Collection[str],
        all_tools: bool,
        beside: list[Entry],
    ) -> None:
        self.entries, self.tools, self.checks, self.all_tools = entries, tools, checks, all_tools
        self.rules = [(each, rule_of(each)) for each in entries if isinstance(each, RuleEntry)]
        self.allows = Rules([rule for _, rule in self.rules if rule.kind == ALLOW])
        others = [rule_of(each) for each in beside if isinstance(each, RuleEntry)]
        self.further = Rules([*(rule for _, rule in self.rules if rule.kind != ALLOW), *others])
        """The rules that bind a call whichever of this link's allows pays for it."""
        self._matched: dict[str, list[str]] = {}
        self._admitting: dict[str, list[Rule]] = {}

    def matched(self, *patterns: str) -> list[str]:
        """The tools that one of `patterns` matches."""
        for pattern in patterns:
            if pattern not in self._matched:
                candidates = self.tools if "*" in pattern else [pattern] * (pattern in self.tools)
                self._matched[pattern] = [method for method in candidates if covers(pattern, method)]
        return list(dict.fromkeys(method for pattern in patterns for method in self._matched[pattern]))

    def spot(self, method: str, path: str) -> Spot:
        return locate(self.tools[method].schema, path)

    def is_forbidden(self, method: str) -> bool:
        return any(rule.kind == DENY and is_outright(rule) for rule in self.further.matching(method))

    def lacked(self, allow: Rule, method: str) -> list[str]:
        """The paths that `allow` insists on, and the tool does not have."""
        needed = (leaf.path for leaf in firm_tests(allow) if not passes_absence(leaf))
        return [path for path in needed if self.spot(method, path).fault == MISSING]

    def refused(self, allow: Rule, method: str) -> list[str]:
        """The arguments that the tool insists on, and `allow` does not take."""
        if allow.allowed_params is None:
            return []
        return [name for name in self.spot(method, "").required if name not in allow.allowed_params]

    def admitting(self, method: str) -> list[Rule]:
        """The allows under which the tool can be called at all."""
        if method not in self._admitting:
            allows = [] if self.is_forbidden(method) else self.allows.matching(method)
            self._admitting[method] = [
                each for each in allows if not self.lacked(each, method) and not self.refused(each, method)
            ]
        return self._admitting[method]

    def reached(self, allow: Rule) -> Iterator[str]:
        """The tools that can be called under `allow`."""
        for method in self.matched(*allow.patterns):
            if not (self.is_forbidden(method) or self.lacked(allow, method) or self.refused(allow, method)):
                yield method

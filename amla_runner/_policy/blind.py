"""A policy in the form in which a log can be judged by it.

A log cannot answer every test: it holds no results to fill sources, no checks' answers, and no redacted values. Each
such test becomes a check of its own, which either goes the call's way or is in doubt, as the trial chooses.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from amla_caps import Label, PublicKey
from amla_caps._author.review.subject import passes_absence
from amla_caps._author.rules import Entry, RuleEntry, fields_of, rule_from_fields, rule_of
from amla_caps._wire import constraints as op
from amla_caps._wire import rules as wire
from amla_caps._wire.cbor import without_unset
from amla_caps._wire.patterns import covers
from amla_caps._wire.showing import plain


class Unknown(NamedTuple):
    """A test that a check stands in for."""

    wanted: bool
    """The answer that goes the call's way."""
    why: str
    written: str
    kind: str


class BlindPolicy:
    def __init__(self, policy: Iterable[Entry], hidden: Collection[str], approver: PublicKey) -> None:
        """`hidden` names the arguments whose values the log lacks. `approver` stands in for every approver."""
        self._hidden, self._approver = hidden, approver
        self.checks: dict[str, Unknown] = {}
        self.uncounted: list[tuple[wire.Rule, str]] = []
        """The rules with a budget that cannot be replayed, and why."""
        self._kind = wire.ALLOW
        """The kind of the rule that is being rewritten."""
        self.entries: list[Entry] = []
        for entry in policy:
            if isinstance(entry, Label):
                self.entries.append(entry)
            elif isinstance(entry, RuleEntry) and (rule := self._rule(entry)) is not None:
                self.entries.append(rule)

    def _rule(self, entry: RuleEntry) -> RuleEntry | None:
        rule, fields = rule_of(entry), dict(fields_of(entry))
        self._kind = rule.kind
        if rule.approvers or rule.kind == wire.ASK:
            fields[wire.APPROVERS] = [self._approver.to_bytes()]
        if rule.constraints:
            fields[wire.CONSTRAINTS] = [
                self._constraint(each, rule.kind == wire.ALLOW) for each in fields[wire.CONSTRAINTS]
            ]
        paths = [path for path in (rule.by, *(limit.path for limit in rule.limits)) if path and self._hidden_part(path)]
        if paths:
            self.uncounted.append((rule, f"a budget counts {plain(paths[0])}, and the log does not have its values"))
            fields[wire.MAX_TOTAL] = [each for each in fields.get(wire.MAX_TOTAL, ()) if each[0] not in paths]
            if not fields[wire.MAX_TOTAL]:
                del fields[wire.MAX_TOTAL]
            if rule.by in paths or fields.keys().isdisjoint((wire.MAX_TOTAL, wire.MAX_CALLS)):
                if rule.kind == wire.BUDGET:
                    return None
                fields.pop(wire.PER, None)
        return rule_from_fields(rule.kind, without_unset(fields))

    def _hidden_part(self, path: str) -> str | None:
        """The start of `path` that leads to a hidden value, if any does."""
        segments = path.split("/")
        end = next((n for n, segment in enumerate(segments, 1) if segment in self._hidden), None)
        return None if end is None else "/".join(segments[:end])

    def _constraint(self, tree: list[Any], wanted: bool) -> list[Any]:
        """`wanted` is whether the call gains if the constraint is met."""
        if tree[0] in (op.ALL, op.ANY):
            return [tree[0], *(self._constraint(part, wanted) for part in tree[1:])]
        if (path := self._hidden_part(tree[1])) is None:
            operator, *operands = self._test([tree[0], *tree[2:]], wanted)
            return [operator, tree[1], *operands]
        leaf = op.read_constraint(tree)
        assert isinstance(leaf, op.Leaf)
        check = self._check(wanted, f"the log does not have the values of {plain(path)}")
        return [op.OPTIONAL, path, [op.CHECK, check]] if passes_absence(leaf) else [op.CHECK, path, check]

    def _test(self, test: list[Any], wanted: bool) -> list[Any]:
        if test[0] in op.NESTING:
            return [test[0], *(self._test(part, wanted != (test[0] == op.NOT)) for part in test[1:])]
        if test[0] not in (op.CHECK, op.FROM):
            return test
        written = f"{'check' if test[0] == op.CHECK else 'from'}:{test[1]}"
        return [op.CHECK, self._check(wanted, f"the log cannot answer {written}", written)]

    def _check(self, wanted: bool, unknown: str, written: str = "its test") -> str:
        name = f"unknown-{len(self.checks)}-"
        self.checks[name] = Unknown(wanted, unknown, written, self._kind)
        return name

    def as_written(self, words: str) -> str:
        """A rule's words, with the names that its author used."""

        def written(found: re.Match[str]) -> str:
            return self.checks[found[1]].written if found[1] in self.checks else found[0]

        return re.sub(r"the check (unknown-\d+-)", written, words)

    def labels_raised_by(self, method: str) -> list[str]:
        labels = (entry for entry in self.entries if isinstance(entry, Label))
        return [label.name for label in labels if any(covers(pattern, method) for pattern in label.methods)]

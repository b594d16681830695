"""Judges a log's calls by another policy, in the log's own order and times.

What the log cannot tell is bracketed. Each call is judged at best, where every unknown goes its way and only the calls
that surely passed have been charged. It is also judged at worst, where every unknown is in doubt and all that may have
passed have been charged. If the two agree, the unknowns do not matter.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from amla_caps import Authority, Decision, Denied, SigningKey, approve
from amla_caps._api.authority import in_process, tested_paths
from amla_caps._author.review.subject import named_paths
from amla_caps._author.rules import Entry, RuleEntry, rule_of
from amla_caps._decide.arguments import completed, find
from amla_caps._wire.rules import ALLOW, ASK, BUDGET, Rules
from amla_caps._wire.showing import plain

from ..tools._schema_values import SchemaValues
from ..tools._tool import Tool
from .blind import BlindPolicy, Unknown
from .calls import ALLOWED, APPROVED, ASKED, DENIED, UNJUDGED, Call, Raising, hidden_names

UNKNOWN = "unknown"

_EARLIER = "it depends on earlier calls, which may or may not have been charged or raised a label"
_A_CENTURY = 100 * 365 * 86400


class Change(NamedTuple):
    call: Call
    now: str
    """ALLOWED, ASKED, DENIED or UNKNOWN."""
    why: str


class Trial:
    def __init__(self, policy: list[Entry], tools: Mapping[str, Tool], *, shared: bool) -> None:
        """`tools` give their defaults. With `shared`, all chains draw on one set of budgets."""
        self._policy, self._tools, self._shared = policy, tools, shared
        self._rules = Rules([rule_of(entry) for entry in policy if isinstance(entry, RuleEntry)])
        self._approver = SigningKey.generate()
        self._worlds: dict[str, tuple[Authority, Authority]] = {}
        """For each chain in the logs: the authority at best, and the one at worst."""
        self._unsure: set[tuple[str, int]] = set()
        """The budgets whose true count may no longer lie between the two."""
        self._now, self._hopeful = 0.0, True
        self._consulted: dict[Unknown, None] = {}
        self.changes: list[Change] = []
        self.judged = self.unjudged = self.delegated = 0
        self.assumed: Counter[tuple[str, str]] = Counter()
        """How often a call left out a tested path, for which no default is known."""

    def run(self, events: list[Call | Raising]) -> None:
        calls = [each for each in events if isinstance(each, Call)]
        hidden = {name for call in calls for name in hidden_names([call.params, call.defaults])}
        self._blind = BlindPolicy(self._policy, hidden, self._approver.public_key)
        self._uncounted = Rules([rule for rule, _ in self._blind.uncounted])
        for event in events:
            self._now = event.time
            if isinstance(event, Raising):
                for authority in self._world(event.root):
                    for label in authority.labels().keys() & event.labels:
                        authority.raise_label(label)
            elif event.outcome == UNJUDGED:
                self.unjudged += 1
            else:
                self.judged += 1
                self.delegated += event.is_delegated
                now, why = self._judge(event) if event.params is not None else self._judge_summary(event)
                if now != (ASKED if event.outcome == APPROVED else event.outcome):
                    self.changes.append(Change(event, now, self._blind.as_written(why)))

    @property
    def separate_budgets(self) -> int:
        """How many times over the policy's budgets were granted."""
        return len(self._worlds) if not self._shared and any(rule.limits for rule in self._rules) else 1

    def _world(self, root: str) -> tuple[Authority, Authority]:
        if root not in self._worlds:
            checks = {name: partial(self._answer, each) for name, each in self._blind.checks.items()}
            if self._shared and self._worlds:
                best, worst = (each.new_conversation(_A_CENTURY) for each in next(iter(self._worlds.values())))
            else:
                best, worst = (in_process(self._blind.entries, checks, lambda: self._now) for _ in range(2))
            self._worlds[root] = best, worst
        return self._worlds[root]

    def _answer(self, unknown: Unknown, value: object) -> bool | None:
        self._consulted[unknown] = None
        return unknown.wanted if self._hopeful else None

    def _judge_summary(self, call: Call) -> tuple[str, str]:
        rules = self._rules.matching(call.method)
        reads_arguments = any(named_paths(rule) or rule.allowed_params is not None for rule in rules)
        if not reads_arguments or not self._world(call.root)[0].permits(call.method):
            return self._judge(call)
        self._may_have_passed(call, {})
        return UNKNOWN, "the log has only a summary of its arguments"

    def _judge(self, call: Call) -> tuple[str, str]:
        best, worst = self._world(call.root)
        params, defaults = call.params or {}, self._defaults(call, best)
        self._consulted, self._hopeful = {}, False
        at_worst = worst.check(call.method, params, defaults=defaults)
        self._hopeful = True
        at_best = best.check(call.method, params, defaults=defaults)
        verdict, unknowns, consulted = _verdict(at_best), [], list(self._consulted)
        if verdict != _verdict(at_worst):
            is_by_earlier = _verdict(worst.check(call.method, params, defaults=defaults)) != verdict
            unknowns = [_EARLIER] if is_by_earlier else list(dict.fromkeys(each.why for each in consulted))
        elif verdict != DENIED or at_best.code == "budget_exhausted":
            unknowns = [self._blind.uncounted[n][1] for n in self._uncounted.positions(call.method)]
            unknowns += [_EARLIER] * (not self._unsure.isdisjoint(self._budgets(call)))
        # Where an unknown chooses which rule is charged, neither ledger is a bound on the true one any more.
        kinds = {each.kind for each in consulted}
        has_a_choice = sum(rule.kind == ALLOW for rule in self._rules.matching(call.method)) > 1
        if verdict != DENIED and (BUDGET in kinds or (ALLOW in kinds and has_a_choice)):
            self._unsure |= self._budgets(call)
        # The log shows what the approver said only where the old policy asked too.
        if not unknowns and (verdict == ALLOWED or (verdict, call.outcome) == (ASKED, APPROVED)):
            self._charge(best, call, defaults)
            self._charge(worst, call, defaults)
        elif (unknowns or verdict != DENIED) and (verdict, call.outcome) != (ASKED, ASKED):
            self._may_have_passed(call, defaults)
        if unknowns:
            return UNKNOWN, "; ".join(unknowns)
        return verdict, f"{at_best.code}: {at_best.rule}" if not at_best and at_best.rule else at_best.code

    def _budgets(self, call: Call) -> set[tuple[str, int]]:
        """The rules with a budget that the call may draw on, each as its chain and its position."""
        positions = self._rules.positions(call.method)
        return {("" if self._shared else call.root, n) for n in positions if self._rules[n].limits}

    def _may_have_passed(self, call: Call, defaults: dict[str, Any]) -> None:
        worst = self._world(call.root)[1]
        if call.params is None or not self._charge(worst, call, defaults):
            self._unsure |= self._budgets(call)
            for label in self._blind.labels_raised_by(call.method):
                worst.raise_label(label)

    def _charge(self, authority: Authority, call: Call, defaults: dict[str, Any]) -> bool:
        approvals = []
        if any(rule.approvers or rule.kind == ASK for rule in self._rules.matching(call.method)):
            approvals = [approve(self._approver, authority.chain, call.method, call.params, clock=lambda: self._now)]
        try:
            authority.authorize(call.method, call.params, approvals, defaults=defaults)
        except Denied:
            return False
        return True

    def _defaults(self, call: Call, authority: Authority) -> dict[str, Any]:
        if call.method in self._tools:
            stated = SchemaValues(self._tools[call.method].schema).defaults(call.params or {})
            merged: dict[str, Any] = completed(call.defaults, stated)
            return merged
        complete = call.complete
        absent = {path for path in tested_paths(authority, call.method) if _is_left_out(complete, path)}
        self.assumed.update((call.method, plain(path)) for path in absent)
        return call.defaults


def _is_left_out(params: dict[str, Any], path: str) -> bool:
    parent, _, name = path.rpartition("/")
    parents = find(params, parent) if parent else [params]
    return name != "*" and any(type(each) is dict and name not in each for each in parents)


def _verdict(decision: Decision) -> str:
    return ALLOWED if decision else ASKED if decision.code == "approval_required" else DENIED

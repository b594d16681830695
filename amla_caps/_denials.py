"""Puts a refusal into words: which link, which rule, which value, and what would be allowed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from . import _operators as op
from ._capability import ALLOWED_PARAMS, CONSTRAINTS, limits_of
from ._decision import Refused
from ._keys import PublicKey
from ._link import Link
from ._values import Number, add, plain, show, subtract
from ._words import Sensitive, Words, constraint_words, joined, listing, period_words, time_words

if TYPE_CHECKING:
    from ._evaluator import Plan, Rule
    from .ledger._base import Option

_MAX_ALTERNATIVES = 4


def refused(code: str, method: str, why: str, link: Link | None = None, rule: str | None = None) -> Refused:
    """A refusal that has nothing to do with the arguments' values."""
    index = None if link is None else link._index
    opening = "the call is denied: " if code == "invalid_call" and not method else _opening(method, link)
    return Refused(code, method, [opening, why], index, None if rule is None else [rule])


def _opening(method: str, link: Link | None) -> str:
    return f"{method or 'every call'} is denied{'' if link is None else f' by {link._title()}'}: "


def _advice(links: Sequence[Link], method: str) -> Words:
    from ._explain import limit_words, methods_in_effect  # Only a message that is read needs these.

    if all(link._matching(method) for link in links):
        return [". Allowed: ", *limit_words(links, method)]
    methods = methods_in_effect(links)
    return [f". Allowed methods: {listing(methods, 20)}"] if methods else []


def nothing_holds(plan: Plan, index: int, params: dict[str, Any]) -> Refused:
    link, rules = plan.links[index], plan.rules[index]
    opening, advice = _opening(plan.method, link), partial(_advice, plan.links, plan.method)
    if not rules:
        why = "none of its capabilities matches this method"
        return Refused("method_not_allowed", plan.method, [opening, why], index, ["method_pattern"], advice)
    faults = [_fault(rule, params) for rule in rules[:_MAX_ALTERNATIVES]]
    words = [opening, *joined("; or else ", [[*found, ", but the rule is ", *rule] for found, rule in faults])]
    return Refused("constraint_failed", plan.method, words, index, joined(" or ", [f[1] for f in faults]), advice)


def _fault(rule: Rule, params: dict[str, Any]) -> tuple[Words, Words]:
    """What was found, and the first test of `rule` that it fails."""
    for wire in op.conjuncts(rule.fields.get(CONSTRAINTS, [])):
        if not op.params_test(wire)(params):
            found = {tuple(words): words for words in _offenders(wire, params)}
            return joined(" and ", found.values()), constraint_words(wire, brief=True)
    for path, _ in limits_of(rule.fields):
        if path is not None and (offenders := _offenders([op.GTE, path, 0], params)):
            return offenders[0], [f"{plain(path)} >= 0, since it counts towards max_total"]
    allowed = rule.fields[ALLOWED_PARAMS]
    extra = [show(name) for name in params if name not in allowed]
    return [f"the call has {listing(extra, 5)}"], [f"allowed_params [{listing(list(map(show, allowed)), 20)}]"]


def _offenders(wire: op.Wire, params: dict[str, Any]) -> list[Words]:
    if wire[0] in (op.ALL, op.ANY):
        return [words for part in wire[1:] for words in _offenders(part, params)]
    path, accepts = wire[1], op.value_test(wire)
    for value in op.find(params, path):
        if accepts(value):
            continue
        if value is None:
            return [[f"{plain(path)} is missing"]]
        if value is op.MISSHAPEN:
            return [[f"{plain(path)} leads into an empty list or a value of another shape"]]
        return [[f"{plain(path)} is ", Sensitive(path, show(value))]]
    return []


def nothing_pays(plan: Plan, choices: Sequence[Sequence[Option]], spent: Mapping[bytes, Number], now: float) -> Refused:
    """A budget is blamed before an approval, so that nobody is asked to approve a call that would fail anyway."""
    advice = partial(_advice, plan.links, plan.method)
    affordable = []
    for link, options in zip(plan.links, choices, strict=True):
        shortages = [_shortage(option, spent, now) for option in options]
        if all(shortages):
            words, rule = shortages[0] or ([], [])
            words = [_opening(plan.method, link), *words]
            return Refused("budget_exhausted", plan.method, words, link._index, rule, advice)
        affordable.append([option for option, shortage in zip(options, shortages, strict=True) if not shortage])
    for link, options in zip(plan.links, affordable, strict=True):
        if not any(all(add(spent.get(d[0], 0), d[1]) <= d[2] for d in debits) for _, debits in options):
            keys = tuple(map(PublicKey._unchecked, dict.fromkeys(key for each, _ in options for key in each.approvers)))
            used = "; the one that was given has been used" if any(debits[-1][0] for _, debits in options) else ""
            why = f"it needs an approval from {' or '.join(map(str, keys))}{used}"
            words = [_opening(plan.method, link), why]
            return Refused("approval_required", plan.method, words, link._index, ["approvers"], advice, keys)
    raise AssertionError("the ledger refused a call that every link can pay for")


def _shortage(option: Option, spent: Mapping[bytes, Number], now: float) -> tuple[Words, Words] | None:
    rule, debits = option
    for (_, path, limit), (key, amount, _, _) in zip(rule.counters, debits, strict=False):
        used = spent.get(key, 0)
        if add(used, amount) <= limit:
            continue
        budget = "max_calls" if path is None else f"max_total {plain(path)}"
        budget += f" {show(limit)} {period_words(rule.per)}"
        renews = "" if rule.per is None else f"; it renews at {time_words((int(now // rule.per) + 1) * rule.per)}"
        if path is None:
            return [f"the budget of {plain(rule.name)}, {budget}, is used up{renews}"], [budget]
        left = show(max(subtract(limit, used), 0))
        rest = f", but only {left} is left of the budget of {plain(rule.name)}, {budget}{renews}"
        return [f"{plain(path)} is ", Sensitive(path, show(amount)), rest], [budget]
    return None

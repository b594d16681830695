"""A second evaluator, as naive as can be: the specification's words, with fractions and regular expressions.

It judges the maps that the forge signs. It knows nothing of signatures, expiry or quotas.
"""

import re
from fractions import Fraction
from typing import NamedTuple

from tests.caps import forge as f
from tests.caps import model_text
from tests.caps.model_text import DOUBT, FAIL, PASS

MISSING, EMPTY, MISSHAPEN = object(), object(), object()
CAPABILITIES, DENIES, ASKS, BUDGETS, SOURCES, LABELS, CONVERSATION, ORIGINAL = 4, *range(11, 18)
PATTERNS, CONSTRAINTS, MAX_CALLS, MAX_TOTAL, PER, NAME, ALLOWED_PARAMS, APPROVERS, BY, AFTER = range(1, 11)
RENEWAL = 20
POOL, GIVEN, ORIGINS, RESULT, RAISED_BY = 10, 2, 3, 2, 2

TEXT_TESTS = {
    f.STARTS_WITH: lambda text, operand: PASS if text.startswith(operand) else FAIL,
    f.ENDS_WITH: lambda text, operand: PASS if text.endswith(operand) else FAIL,
    f.CONTAINS: lambda text, operand: PASS if operand in text else FAIL,
    f.PATH_UNDER: model_text.path_under,
    f.GLOB: model_text.glob,
    f.URL_UNDER: model_text.url_under,
    f.HOST: model_text.host,
    f.EMAIL_DOMAIN: model_text.email_domain,
    f.SINCE: model_text.since,
    f.UNTIL: model_text.until,
    f.EARLIER: lambda text, operand: PASS - model_text.since(text, operand),
    f.LATER: lambda text, operand: PASS - model_text.until(text, operand),
    f.NO_LINKS: lambda text: FAIL if model_text.links(text) else PASS,
}


def listed(patterns):
    return [patterns] if isinstance(patterns, str) else patterns


def matches(patterns, method):
    return any(model_text.segments_match(each.split("/"), method.split("/")) for each in listed(patterns))


def typed(value):
    if isinstance(value, bool):
        return "bool", value
    if isinstance(value, int | float | bytes):
        return "number", Fraction(value.decode() if isinstance(value, bytes) else repr(value))
    return type(value).__name__, value


def find(value, path):
    if value is None:
        return [MISSING]
    if not path:
        return [value]
    first, _, rest = path.partition("/")
    if first == "*":
        return (
            ([found for each in value for found in find(each, rest)] or [EMPTY]) if type(value) is list else [MISSHAPEN]
        )
    if type(value) is dict:
        return find(value.get(first), rest)
    if type(value) is list and re.fullmatch("0|[1-9][0-9]*", first):
        return find(dict(enumerate(value)).get(int(first)), rest)
    return [MISSHAPEN]


def verdict(test, found, ask=None):
    """`ask(operator, name, value)` gives the verdict of a check or a source."""
    code, *operands = test
    absent = found is MISSING or found is EMPTY
    if code in (f.ALL_OF, f.ANY_OF):
        return (min if code == f.ALL_OF else max)(verdict(each, found, ask) for each in operands)
    if code == f.NOT:
        return FAIL if absent else PASS - verdict(operands[0], found, ask)
    if code == f.OPTIONAL:
        return PASS if absent else verdict(operands[0], found, ask)
    if absent:
        return FAIL if code != f.NOT_EXISTS else PASS if found is MISSING else DOUBT
    if found is MISSHAPEN:
        return DOUBT
    kind, value = typed(found)

    def decided(is_for_it, passes):
        return DOUBT if not is_for_it else PASS if passes() else FAIL

    if code in (f.LT, f.LTE, f.GT, f.GTE):
        bound = typed(operands[0])[1]
        return decided(
            kind == "number", lambda: [value < bound, value <= bound, value > bound, value >= bound][code - f.LT]
        )
    if code in (f.EQ, f.NE, f.IN, f.NOT_IN):
        members = [typed(each) for each in (operands[0] if code in (f.IN, f.NOT_IN) else operands)]
        return decided(kind in dict(members), lambda: ((kind, value) in members) == (code in (f.EQ, f.IN)))
    if code in (f.EXISTS, f.NOT_EXISTS):
        return PASS if code == f.EXISTS else FAIL
    if code == f.MAX_LENGTH:
        return decided(kind in ("str", "list"), lambda: len(value) <= operands[0])
    if code == f.CHECK or (code == f.FROM and kind in ("str", "number")):
        return ask(code, operands[0], found)
    if kind != "str":
        return DOUBT
    if code == f.LINKS:
        return min((verdict(operands[0], each, ask) for each in model_text.links(value)), default=PASS)
    return TEXT_TESTS[code](value, *operands)


def completed(sent, defaults):
    if type(sent) is type(defaults) is dict:
        return defaults | {key: completed(value, defaults.get(key)) for key, value in sent.items()}
    if type(sent) is type(defaults) is list:
        return [completed(value, dict(enumerate(defaults)).get(index)) for index, value in enumerate(sent)]
    return sent


def with_paths(constraints):
    for each in constraints:
        yield from with_paths(each[1:]) if each[0] in (f.ALL, f.ANY) else [each]


def summands(rule):
    return [[f.GTE, path, 0] for path, _ in rule.get(MAX_TOTAL, [])]


class Call(NamedTuple):
    method: str
    sent: dict
    defaults: dict | None = None
    approvals: tuple = ()  # Each is a pair of an id and a signer.

    @property
    def whole(self):
        return completed(self.sent, self.defaults)


def is_met(constraint, rule, call, restricting=False, ask=None):
    if constraint[0] in (f.ALL, f.ANY):
        return (all if constraint[0] == f.ALL else any)(
            is_met(each, rule, call, restricting, ask) for each in constraint[1:]
        )
    code, path, *operands = constraint

    def met(verdicts):
        return max(verdicts) != FAIL if restricting else min(verdicts) == PASS

    arguments = call.sent if code in (f.EXISTS, f.NOT_EXISTS) else call.whole
    if not met([verdict([code, *operands], each, ask) for each in find(arguments, path)]):
        return False
    others = [
        each
        for each in with_paths(rule.get(CONSTRAINTS, []) + summands(rule))
        if each[0] not in (f.EXISTS, f.NOT_EXISTS)
    ]
    if code == f.NOT_EXISTS and any((each[1] + "/").startswith(path + "/") for each in others):
        return met([PASS if each == [] else verdict([code], each) for each in find(call.whole, path)])
    return True


def is_summable(rule, call):
    by = typed(find(call.whole, rule[BY])[0])[0] if BY in rule else "str"
    return by in ("str", "number", "bool") and all(is_met(each, rule, call) for each in summands(rule))


def limits(rule):
    calls = [(None, rule[MAX_CALLS])] if MAX_CALLS in rule else []
    return calls + [(path, typed(limit)[1]) for path, limit in rule.get(MAX_TOTAL, [])]


class Link(NamedTuple):
    id: bytes
    fields: dict

    def all(self, kind):
        return self.fields.get(kind, [])


class Placed(NamedTuple):
    """A rule, and where it stands in its chain."""

    index: int
    kind: int
    position: int
    rule: dict


def rules(links, *kinds):
    return [
        Placed(index, kind, *each)
        for index, link in enumerate(links)
        for kind in kinds
        for each in enumerate(link.all(kind))
    ]


def identity(links, index):
    """Whatever makes two links the same one to a ledger."""
    if index and RENEWAL in links[0].fields:
        return links[0].fields[POOL], links[index - 1].fields[1], repr(links[index].fields)
    return links[index].fields.get(ORIGINAL, {1: links[index].id})[1]


def conversation(links, index):
    signer = links[index - 1].fields[1] if index else "any root"
    return *links[index].fields[CONVERSATION].values(), signer


class Model:
    """Keeps lists of all that happened, and goes through them again for each call. A chain is a list of `Link`."""

    def __init__(self, checks=None):
        self.checks, self.payments, self.spent_approvals, self.raised, self.stored = checks or {}, [], [], [], []

    def decide(self, links, call, now, pay=False):
        """The code, and the link that refused."""

        def in_play(each):
            def ask(code, name, value):
                return self._check(name, value) if code == f.CHECK else self._from(links, each.index, name, value)

            constraints = each.rule.get(CONSTRAINTS, [])
            return matches(each.rule[PATTERNS], call.method) and all(
                is_met(constraint, each.rule, call, each.kind != CAPABILITIES, ask) for constraint in constraints
            )

        def holds(each):
            known = set(call.sent) <= set(each.rule.get(ALLOWED_PARAMS, call.sent))
            return in_play(each) and is_summable(each.rule, call) and known

        def applies(each):
            return all((conversation(links, each.index), name) in self.raised for name in each.rule.get(AFTER, []))

        def debits(each):
            for path, limit in limits(each.rule):
                amount = sum(typed(n)[1] for n in find(call.whole, path)) if path else 1
                yield self.counter(links, each, path, now, call), amount, limit

        def is_affordable(each):
            return all(self.spent(counter) + amount <= limit for counter, amount, limit in debits(each))

        def approvals(each):
            fresh = [approval for approval in call.approvals if approval not in self.spent_approvals]
            return [approval for approval in fresh if approval[1] in each.rule.get(APPROVERS, [])]

        def is_approved(each):
            return APPROVERS not in each.rule or approvals(each)

        def without(capabilities):
            return [index for index in range(len(links)) if index not in [each.index for each in capabilities]]

        holding = list(filter(holds, rules(links, CAPABILITIES)))
        for index in without(holding):
            matched = any(matches(each[PATTERNS], call.method) for each in links[index].all(CAPABILITIES))
            return "constraint_failed" if matched else "method_not_allowed", index
        denies, asks, budgets = (
            list(filter(applies, filter(in_play, rules(links, kind)))) for kind in (DENIES, ASKS, BUDGETS)
        )
        unsummable = [each for each in budgets if not is_summable(each.rule, call)]
        for late in (False, True):
            for code, objecting in (("forbidden", denies), ("constraint_failed", unsummable)):
                if found := [each.index for each in objecting if (AFTER in each.rule) == late]:
                    return code, found[0]
        for code, test in (("budget_exhausted", is_affordable), ("approval_required", is_approved)):
            holding = list(filter(test, holding))
            if found := without(holding) + [each.index for each in asks + budgets if not test(each)]:
                return code, min(found)
        if pay:
            paying = (
                [next(each for each in holding if each.index == index) for index in range(len(links))] + asks + budgets
            )
            self.spent_approvals += [approval for each in paying for approval in approvals(each)[:1]]
            self.payments += [(counter, amount) for each in paying for counter, amount, _ in debits(each)]
            self.raise_labels(links, lambda label: matches(label.get(RAISED_BY, []), call.method))
        return "allowed", None

    def counter(self, links, placed, path, now, call=None):
        link, rule = links[placed.index], placed.rule
        value = typed(find(call.whole, rule[BY])[0]) if BY in rule else None
        which = placed.kind, rule.get(BY), value, path, now // rule.get(PER, 2**62)
        if POOL in link.fields:
            return link.fields[POOL], rule.get(NAME, ", ".join(listed(rule[PATTERNS]))), rule[PER], *which
        return identity(links, placed.index), placed.position, *which

    def spent(self, counter):
        return sum(amount for paid_into, amount in self.payments if paid_into == counter)

    def raise_labels(self, links, chosen):
        self.raised += [
            (conversation(links, each.index), each.rule[1]) for each in rules(links, LABELS) if chosen(each.rule)
        ]

    def labels(self, links):
        """A name counts as raised if it is in any link."""
        found = [
            (each.rule[1], (conversation(links, each.index), each.rule[1]) in self.raised)
            for each in rules(links, LABELS)
        ]
        return dict(sorted(found))

    def report(self, links, method, result):
        for index, _, _, source in rules(links, SOURCES):
            under = None if index == len(links) - 1 else identity(links, len(links) - 1)
            for origin in source.get(ORIGINS, []):
                values = map(typed, find(result, origin.get(RESULT, "")) if matches(origin[PATTERNS], method) else [])
                self.stored += [
                    (conversation(links, index), source[1], under, each)
                    for each in values
                    if each[0] in ("str", "number")
                ]

    def _from(self, links, index, name, value):
        [source] = [each for each in links[index].all(SOURCES) if each[1] == name]
        places = [None, *(identity(links, below) for below in range(index + 1, len(links)))]
        stored = any((conversation(links, index), name, under, typed(value)) in self.stored for under in places)
        if stored or typed(value) in map(typed, source.get(GIVEN, [])):
            return PASS
        return DOUBT if ORIGINS in source else FAIL

    def _check(self, name, value):
        try:
            return {True: PASS, False: FAIL, None: DOUBT}[self.checks[name](value)]
        except Exception:
            return DOUBT

"""Rules whose arguments do not fit their tools' own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._wire import constraints as op
from ..._wire.constraints import Leaf
from ..._wire.rules import ALLOW, BUDGET, DENY, Rule
from ..._wire.showing import show
from ..rules import RuleEntry
from .names import PATH, RECIPIENT, URL, is_near, listed, nearest, role_of
from .shapes import MISSING, NOT_A_LIST, TYPE_WORDS, Spot, type_of, type_words
from .subject import ADVICE, MISTAKE, WARNING, Finding, Subject, firm_tests, named_paths, passes_absence, sums_of

_TAKES = {
    **dict.fromkeys((op.LT, op.LTE, op.GT, op.GTE), frozenset({"number"})),
    **dict.fromkeys((op.EXISTS, op.NOT_EXISTS, op.CHECK), frozenset(TYPE_WORDS)),
    op.MAX_LENGTH: frozenset({"string", "array"}),
    op.FROM: frozenset({"string", "number"}),
}
_ROLE_OF_TEST = {op.PATH_UNDER: PATH, op.GLOB: PATH, op.URL_UNDER: URL, op.HOST: URL, op.EMAIL_DOMAIN: RECIPIENT}
_SHAPE_TESTS = {op.EXISTS, op.NOT_EXISTS, op.MAX_LENGTH, *op.NESTING}
_SIDES = ((op.LT, op.LTE), (op.GT, op.GTE)), ((op.EARLIER, op.UNTIL), (op.LATER, op.SINCE))
_SCALARS = {"string", "number", "boolean"}


def review_arguments(subject: Subject) -> Iterator[Finding]:
    for entry, rule in subject.rules:
        if not named_paths(rule) and rule.allowed_params is None:
            continue
        methods = [each for each in subject.matched(*rule.patterns) if not subject.is_forbidden(each)]
        if not methods:
            continue
        misfits = [
            each for path in dict.fromkeys(named_paths(rule)) for each in _misfits(subject, entry, rule, methods, path)
        ]
        yield from misfits
        if rule.kind != ALLOW:
            yield from _other_spellings(subject, entry, rule, methods)
            yield from () if misfits else _joined_tests(subject, entry, rule, methods)
            yield from _empty_ranges(entry, rule)
            yield from () if misfits or rule.kind == BUDGET else _other_recipients(subject, entry, rule, methods)
        # A misspelt name also leaves the right one unnamed, which is no second finding.
        elif not any(each.level == MISTAKE for each in misfits):
            yield from _refusals(subject, entry, rule, methods)
            for method in subject.reached(rule):
                yield from _unnamed(subject, entry, rule, method)


def _misfits(subject: Subject, entry: RuleEntry, rule: Rule, methods: list[str], path: str) -> Iterator[Finding]:
    """A rule for several tools may fit only some of them on purpose, unless it names one that it does not fit."""
    firm = [leaf for leaf in firm_tests(rule) if leaf.path == path]
    is_counted = path == rule.by or any(leaf.path == path for leaf in sums_of(rule))
    is_needed = is_counted or (rule.kind == ALLOW and not all(map(passes_absence, firm)))
    found = {method: _misfit(subject, entry, rule, method, path, firm) for method in methods}
    sees_all = subject.all_tools or all(pattern in subject.tools for pattern in rule.patterns)
    fits_none = all(found.values())
    for method, finding in found.items():
        if finding is None:
            continue
        is_absent = finding.code == "unknown_argument"
        if fits_none and (finding.level == MISTAKE or not is_absent):
            # Without a better name to offer, a test of what is never sent may be a precaution.
            yield finding if sees_all or is_absent else finding._replace(level=WARNING)
        elif fits_none:
            yield finding._replace(level=MISTAKE if is_needed else WARNING) if sees_all else finding
        elif rule.kind == ALLOW:
            if method in rule.patterns and (is_needed or not is_absent):
                yield finding._replace(level=MISTAKE, mend=f"{finding.mend}, in a rule of its own for {method}")
        elif subject.admitting(method) and (not is_absent or (is_counted and not rule.constraints)):
            level = MISTAKE if is_counted and not rule.constraints else WARNING
            yield finding._replace(level=level, mend=f"leave {method} out of this rule, or give it one of its own")
        if fits_none:
            return


def _misfit(subject: Subject, entry: RuleEntry, rule: Rule, method: str, path: str, firm: list[Leaf]) -> Finding | None:
    spot = subject.spot(method, path)
    if spot.fault == MISSING:
        problem = f"{method} has no argument {show(spot.below(spot.segment))}"
        if meant := _meant(subject, rule, method, path, spot):
            return Finding(MISTAKE, "unknown_argument", entry, problem, f"write {show(meant, 256)}")
        mend = f"name one that it has: {listed(map(spot.below, spot.members))}"
        return Finding(ADVICE, "unknown_argument", entry, problem, mend)
    # One of several alternatives may be there for a shape that this tool does not use.
    if not firm and path != rule.by:
        return None
    is_a = f"{show(spot.path)} of {method} is {type_words(spot.types)}"
    if spot.fault is not None:
        rest = path.removeprefix(spot.path)
        if spot.fault == NOT_A_LIST:
            meant = spot.path + rest.removeprefix("/*")
        else:
            meant = f"{spot.path}/*{rest}" if "array" in spot.types else spot.path
        return Finding(MISTAKE, "wrong_type", entry, f"{is_a}, so {show(path)} finds nothing", f"write {show(meant)}")
    wanted = [types for leaf in firm for types in _wanted(leaf)] + [_SCALARS] * (path == rule.by)
    if unfit := next((types for types in wanted if not types & spot.types), None):
        if "array" in spot.types and path != rule.by:
            mend = f"test each element, as {show(path + '/*')}"
        else:
            mend = f"use a test for {type_words(spot.types)}"
        return Finding(MISTAKE, "wrong_type", entry, f"{is_a}, but the rule is for {type_words(unfit)}", mend)
    choices = [each for each in spot.choices or () if type(each) is str]
    for value in (value for test in op.every_test(firm) for value in values_of(test)):
        if type(value) is str and value not in choices and (meant := nearest(value, choices)):
            problem = f"{show(path)} of {method} is never {show(value)}"
            return Finding(MISTAKE, "unknown_value", entry, problem, f"write {show(meant)}")
    return None


def values_of(test: Leaf) -> tuple[op.Scalar, ...]:
    """The values that a test compares with, if it is one of equality."""
    if test.operator in (op.IN, op.NOT_IN):
        return tuple(test.operand)
    return (test.operand,) if test.operator in (op.EQ, op.NE) else ()


def _wanted(test: Leaf) -> list[set[str]]:
    """Sets of types. A value must have one of each, or the test cannot tell anything about it."""
    if test.operator in op.NESTING and test.operator != op.LINKS:
        inner = [types for part in test.operand for types in _wanted(part)]
        return [set().union(*inner)] if test.operator == op.ANY_OF else inner
    return [{type_of(each) for each in values_of(test)} or set(_TAKES.get(test.operator, {"string"}))]


def _meant(subject: Subject, rule: Rule, method: str, path: str, spot: Spot) -> str | None:
    """A path that the tool has, and that the author is likely to have meant."""
    slashed = path.replace("[]", "/*").replace("[*]", "/*").replace(".", "/")
    if slashed != path and subject.spot(method, slashed).fault is None:
        return slashed
    named = {f"{each}/" for each in named_paths(rule)}
    free = [name for name in spot.members if not any(each.startswith(f"{spot.below(name)}/") for each in named)]
    if near := nearest(spot.segment, free):
        meant = spot.below(near) + path.removeprefix(spot.below(spot.segment))
        return f"{meant}/*" if subject.spot(method, meant).types == {"array"} and _is_plural(near, path) else meant
    deeper = (f"{spot.below(name)}/{spot.segment}" for name in spot.members)
    return next(
        (each for each in deeper if spot.segment in subject.spot(method, each.rpartition("/")[0]).members), None
    )


def _is_plural(name: str, path: str) -> bool:
    return name == path.rpartition("/")[2] + "s"


def _role(rule: Rule, path: str, method: str) -> str | None:
    leaves = [leaf for leaf in op.leaves(rule.constraints) if leaf.path == path]
    tests = [test.operator for test in op.every_test(leaves)]
    by_test = None if op.LINKS in tests else next(filter(None, map(_ROLE_OF_TEST.get, tests)), None)
    return by_test or role_of(path, method)


def _is_named(path: str, paths: list[str]) -> bool:
    return any(f"{each}/".startswith(f"{path}/") for each in paths)


def _spelt_for_test(subject: Subject, method: str, path: str) -> str:
    return show(f"{path}/*" if subject.spot(method, path).types == {"array"} else path)


def _other_spellings(subject: Subject, entry: RuleEntry, rule: Rule, methods: list[str]) -> Iterator[Finding]:
    """A restriction does not apply to a tool that lacks its argument, though that tool may do the same harm."""
    for path in dict.fromkeys(leaf.path for leaf in op.leaves(rule.constraints)):
        spots = {method: subject.spot(method, path) for method in methods}
        fitting = [method for method, spot in spots.items() if spot.fault is None]
        # An argument that stands beside the named one in some tool is another thing.
        distinct = {name for method in fitting for name in subject.spot(method, "").members}
        for method, spot in spots.items():
            if not fitting or spot.fault != MISSING:
                continue
            alike = [each for each in subject.further.matching(method) if each.kind in (rule.kind, DENY)]
            named = [each for other in alike for each in named_paths(other)]
            role = _role(rule, path, fitting[0])
            for name in spot.members:
                other, top = spot.below(name), spot.below(name).partition("/")[0]
                can_be_sent = (
                    each.allowed_params is None or top in each.allowed_params for each in subject.admitting(method)
                )
                is_same = is_near(spot.segment, name) and name[:1].lower() == spot.segment[:1].lower()
                is_alike = role is not None and role == role_of(other, method)
                if (is_same or is_alike) and other not in distinct and not _is_named(other, named) and any(can_be_sent):
                    problem = (
                        f"{method} is allowed and has {show(other)} but no {show(path)}, so this rule passes it by"
                    )
                    mend = f"repeat the rule for {method}, with {_spelt_for_test(subject, method, other)}"
                    yield Finding(MISTAKE if is_same else WARNING, "other_spelling", entry, problem, mend)


def _joined_tests(subject: Subject, entry: RuleEntry, rule: Rule, methods: list[str]) -> Iterator[Finding]:
    """A restriction applies only if all its tests are met, though a list of them reads like "any of these"."""
    firm = (each for each in op.conjuncts(rule.constraints) if isinstance(each, Leaf))
    paths = list(dict.fromkeys(leaf.path for leaf in firm if not passes_absence(leaf)))
    if len(paths) < 2:
        return
    mend = "give each argument a table of its own"
    recipients = {path.removesuffix("/*") for path in paths if role_of(path, methods[0]) == RECIPIENT}
    if all(any(subject.spot(method, path).fault == MISSING for path in paths) for method in methods):
        is_sure = subject.all_tools or all(pattern in subject.tools for pattern in rule.patterns)
        problem = f"this rule applies only to a call that has all of {listed(paths)}, and no tool has them all"
        yield Finding(MISTAKE if is_sure else WARNING, "joined_tests", entry, problem, mend)
    elif len(recipients) > 1:
        problem = f"this rule applies only if the tests of {listed(sorted(recipients))} are all met, and not just one"
        yield Finding(WARNING, "joined_tests", entry, problem, mend)


def _empty_ranges(entry: RuleEntry, rule: Rule) -> Iterator[Finding]:
    """A range such as "<0, >100" reads like all that is outside, and is nothing."""
    # Under "*", each bound may be met by another element.
    tests = [test for test in firm_tests(rule) if "*" not in test.path]
    for uppers, lowers in _SIDES:
        ends = {test.path: _bound(test) for test in tests if test.operator in uppers}
        for test in tests:
            if test.operator in lowers and test.path in ends and ends[test.path] < _bound(test):
                problem = f"this rule applies only if {show(test.path)} is within both bounds, and no value is"
                yield Finding(MISTAKE, "joined_tests", entry, problem, "join the two with { any = [...] }")


def _bound(test: Leaf) -> Any:
    """The number, or for a date or a time the end at which it takes in most."""
    if test.operator in (op.EARLIER, op.UNTIL):
        return test.operand.last
    return test.operand.first if test.operator in (op.LATER, op.SINCE) else test.operand


def _other_recipients(subject: Subject, entry: RuleEntry, rule: Rule, methods: list[str]) -> Iterator[Finding]:
    """A restriction on `to` does not apply to a mail that has the same address in `bcc`."""
    for method in methods:
        tested = {leaf.path for leaf in op.leaves(rule.constraints) if role_of(leaf.path, method) == RECIPIENT}
        # Joined tests are a finding already, and a rule against having a `bcc` is about no address.
        if len(tested) != 1 or all(test.operator in _SHAPE_TESTS for test in op.every_test(rule.constraints)):
            continue
        [path] = tested
        if subject.spot(method, path).fault is not None:
            continue
        further = subject.further.matching(method)
        named = [name for each in further if each.kind in (rule.kind, DENY, ALLOW) for name in named_paths(each)]
        parent = subject.spot(method, path.removesuffix("/*").rpartition("/")[0])
        loose = [
            other
            for other in map(parent.below, parent.members)
            if role_of(other, method) == RECIPIENT
            and not _is_named(other, named)
            and any(_leaves_free(allow, other) for allow in subject.admitting(method))
        ]
        if loose:
            problem = f"this rule tests {show(path)} of {method}, but the same address passes in {listed(loose)}"
            mend = f"repeat the rule with {_spelt_for_test(subject, method, loose[0])}, or close the allow"
            yield Finding(WARNING, "other_spelling", entry, problem, mend)


def _leaves_free(allow: Rule, path: str) -> bool:
    can_be_sent = allow.allowed_params is None or path.partition("/")[0] in allow.allowed_params
    return can_be_sent and not _is_named(path, named_paths(allow))


def _refusals(subject: Subject, entry: RuleEntry, allow: Rule, methods: list[str]) -> Iterator[Finding]:
    if allow.allowed_params is None:
        return
    tops = {method: subject.spot(method, "") for method in methods}
    for name in allow.allowed_params:
        if all(subject.spot(method, name).fault == MISSING for method in methods):
            others = (each for top in tops.values() for each in top.members if each not in allow.allowed_params)
            if meant := nearest(name, others):
                problem = f"no tool of this rule has an argument {show(name)}"
                yield Finding(MISTAKE, "unknown_argument", entry, problem, f"write {show(meant)}")
                return
    is_dead = subject.all_tools and not any(subject.reached(allow))
    for method in methods:
        if (refused := subject.refused(allow, method)) and not subject.lacked(allow, method):
            is_sure = is_dead or method in allow.patterns
            if is_sure or not subject.admitting(method):
                problem = f"{method} requires {listed(refused)}, which this rule refuses, so it allows no call of it"
                mend = f"test {listed(refused)}, or list it in free (in allowed_params, if the rule has that)"
                yield Finding(MISTAKE if is_sure else ADVICE, "refused_argument", entry, problem, mend)


def _unnamed(subject: Subject, entry: RuleEntry, allow: Rule, method: str) -> Iterator[Finding]:
    """Arguments that may be anything, beside one that is tested. A closed allow closes only the top level."""
    tested = [leaf.path for leaf in op.leaves(allow.constraints)]
    named = named_paths(allow) + [path for rule in subject.further.matching(method) for path in named_paths(rule)]
    closed = [rule.allowed_params for rule in subject.further.matching(method) if rule.allowed_params is not None]
    roles = {_role(allow, path, method): path for path in tested}
    parents = {"/".join(path.split("/")[:length]) for path in tested for length in range(path.count("/") + 1)}
    for parent in sorted(parents):
        spot = subject.spot(method, parent)
        if spot.fault is not None or (not parent and allow.allowed_params is not None):
            continue
        alike, optional, required = [], [], spot.required
        for name in spot.members:
            path = spot.below(name)
            if _is_named(path, named) or any(path.partition("/")[0] not in names for names in closed):
                continue
            if (role := role_of(path, method)) is not None and role in roles:
                alike.append(path)
            elif name not in required and subject.spot(method, path).types != {"number"}:
                optional.append(path)
        if loose := alike or optional:
            problem = f"no rule names {listed(loose)} of {method}, so any value passes there"
            if alike:
                problem += f", though {show(roles[role_of(alike[0], method)])} is tested"
            closing = "" if parent else "; or close the rule, with version = 2, free or allowed_params"
            mend = f'test {_spelt_for_test(subject, method, loose[0])} too, or forbid it with "exists:false"{closing}'
            yield Finding(WARNING if alike else ADVICE, "unnamed_argument", entry, problem, mend)

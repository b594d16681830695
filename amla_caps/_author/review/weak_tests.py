"""Tests that fit their argument, but let through what they are there to stop."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ..._wire import constraints as op
from ..._wire.constraints import Group, Leaf
from ..._wire.rules import ALLOW, BUDGET, Rule
from ..._wire.showing import show
from ..rules import RuleEntry
from .arguments import values_of
from .names import PATH, SQL, listed, nearest, role_of, seems_to_write
from .subject import ADVICE, MISTAKE, WARNING, Finding, Subject, sums_of

_PLACES = {op.PATH_UNDER, op.GLOB, op.URL_UNDER, op.HOST, op.EMAIL_DOMAIN, op.CHECK}
_ALTERNATIVES = {op.EQ, op.IN, op.STARTS_WITH, op.ENDS_WITH, *_PLACES} - {op.CHECK}
_FLOORS = {op.GT, op.GTE, op.EQ, op.IN, op.FROM, op.CHECK}
_SQL_WORD = r"(?i)\s*(select|insert|update|delete|drop|alter)\b"


def review_tests(subject: Subject) -> Iterator[Finding]:
    for entry, rule in subject.rules:
        by_path: dict[str, list[tuple[Leaf, bool]]] = {}
        for test, admits in _signed(op.leaves(rule.constraints), rule.kind == ALLOW):
            by_path.setdefault(test.path, []).append((test, admits))
        for path, tests in by_path.items():
            is_guarded = rule.kind == ALLOW and any(test.operator in _PLACES for test, _ in tests)
            for test, admits in tests:
                yield from _wrong_operand(subject, entry, test)
                if rule.kind != BUDGET:
                    yield from () if is_guarded else _weak_prefix(entry, test, admits)
                    yield from _weak_exclusion(subject, entry, rule, test, admits)
                    yield from () if admits else _narrow_exclusion(entry, test)
            if rule.kind == ALLOW:
                admitting = [test for test, admits in tests if admits]
                yield from _symlinks(subject, entry, rule, admitting)
                yield from _no_lower_bound(subject, entry, rule, path, admitting)
        if rule.kind == ALLOW:
            yield from _empty_lists(entry, rule)
        else:
            yield from _joined_alternatives(entry, rule)


def _signed(tests: Iterable[Leaf], admits: bool) -> Iterator[tuple[Leaf, bool]]:
    """Each simple test and each test of links, and whether passing it speaks for the call."""
    for test in tests:
        if test.operator not in op.NESTING or test.operator == op.LINKS:
            yield test, admits
        if test.operator in op.NESTING:
            yield from _signed(test.operand, admits != (test.operator == op.NOT))


def _wrong_operand(subject: Subject, entry: RuleEntry, test: Leaf) -> Iterator[Finding]:
    if test.operator == op.CHECK and test.operand not in subject.checks:
        meant = nearest(test.operand, subject.checks)
        mend = (
            f'write "check:{meant}"' if meant else f"the host must pass it in checks=; it has {listed(subject.checks)}"
        )
        problem = f"there is no check {test.operand}, so the test counts against every call"
        yield Finding(MISTAKE, "unknown_check", entry, problem, mend)
    elif test.operator in (op.PATH_UNDER, op.URL_UNDER) and "*" in test.operand:
        name = "path_under" if test.operator == op.PATH_UNDER else "url_under"
        folder = test.operand.partition("*")[0].rpartition("/")[0] or "/"
        problem = f'{name} takes "*" as a letter, so {show(test.operand)} is no pattern'
        yield Finding(MISTAKE, "wildcard_folder", entry, problem, f"write {show(f'{name}:{folder}')}, for all below it")


def _weak_prefix(entry: RuleEntry, test: Leaf, admits: bool) -> Iterator[Finding]:
    if test.operator not in (op.STARTS_WITH, op.ENDS_WITH, op.CONTAINS):
        return
    text, role, name = test.operand, role_of(test.path), show(test.path)
    if re.match(_SQL_WORD, text) and (role == SQL or test.path.endswith(("query", "statement"))):
        problem = f"SQL in {name} is judged by its letters, so lower case, a comment or a second statement misleads it"
        yield Finding(WARNING, "weak_prefix", entry, problem, 'allow it with "check:read_only_sql" instead')
    elif test.operator == op.ENDS_WITH and admits and re.fullmatch(r"@[a-z0-9.-]+", text):
        problem = f"{name} passes with several addresses in one text, such as {show('a@evil.test,b' + text)}"
        yield Finding(WARNING, "weak_prefix", entry, problem, f"write {show('email_domain:' + text[1:])}")
    elif test.operator != op.STARTS_WITH:
        return
    elif url := re.fullmatch(r"[A-Za-z]+://[^/]+(/.*)?", text):
        # A prefix that ends just after the host pins the host, and claims no more.
        if not (admits and url[1] == "/"):
            way = text.rstrip("/") + ("/../other" if url[1] else ".evil.test")
            problem = f"{name} passes with {show(way)}" if admits else f"another spelling of {name} slips by the prefix"
            yield Finding(MISTAKE, "weak_prefix", entry, problem, f"write {show('url_under:' + text.rstrip('/'))}")
    elif (role == PATH and "/" in text) or re.fullmatch(r"/.+/.*", text):
        way = text.rstrip("/") + "/../.env"
        problem = f"{name} passes with {show(way)}" if admits else f'a "./" or ".." in {name} slips by the prefix'
        mend = f"write {show('path_under:' + (text.rstrip('/') or '/'))}"
        yield Finding(MISTAKE if role == PATH else WARNING, "weak_prefix", entry, problem, mend)


def _weak_exclusion(subject: Subject, entry: RuleEntry, rule: Rule, test: Leaf, admits: bool) -> Iterator[Finding]:
    texts = [each for each in values_of(test) if type(each) is str]
    if admits != (test.operator in (op.NE, op.NOT_IN)):
        return
    paths = [each for each in texts if re.search(r"[./]", each)] if role_of(test.path) == PATH else []
    flags = [each for each in texts if re.match(r"--?[A-Za-z]", each)]
    methods = subject.matched(*rule.patterns) if paths or flags else []
    if methods and all(subject.spot(method, test.path).choices for method in methods):
        return
    if paths:
        problem = f"{show(test.path)} is compared as text, so {show(paths[0] + '/')} and other spellings of it pass"
        glob = paths[0].rstrip("/") if paths[0].startswith("/") else f"**/{paths[0].removeprefix('./').rstrip('/')}"
        mend = f"rule it out with {show(f'glob:{glob}*')} in a deny or an ask (version 2)"
        yield Finding(MISTAKE, "weak_exclusion", entry, problem, mend)
    elif flags:
        problem = f"ruling out {show(flags[0])} in {show(test.path)} lets its variants and abbreviations pass"
        yield Finding(WARNING, "weak_exclusion", entry, problem, "allow a list of the flags that are needed instead")


def _narrow_exclusion(entry: RuleEntry, test: Leaf) -> Iterator[Finding]:
    """Tests that rule out less than they seem to."""
    if test.operator == op.GLOB and re.fullmatch(r"(\.|\*(?!\*))[^/]*", test.operand):
        problem = f"{show('glob:' + test.operand)} matches only at the top, so the same name in a folder passes"
        yield Finding(WARNING, "weak_exclusion", entry, problem, f"write {show('glob:**/' + test.operand)}")
    elif test.operator == op.LINKS:
        problem = f"this is met only if every link in {show(test.path)} is, so one harmless link spares the call"
        mend = "write { not = { links = { not = TEST } } }, which one link that meets TEST is enough for"
        yield Finding(WARNING, "weak_exclusion", entry, problem, mend)
    elif test.operator == op.CHECK and test.operand in ("no_symlinks", "read_only_sql"):
        problem = f"this rules out the values that pass {test.operand}, which are the harmless ones"
        yield Finding(MISTAKE, "weak_exclusion", entry, problem, f'write {{ not = "check:{test.operand}" }}')
    elif test.operator == op.EMAIL_DOMAIN:
        problem = f"ruling out {test.operand} lets addresses at its subdomains pass"
        yield Finding(ADVICE, "weak_exclusion", entry, problem, "allow the domains that are needed instead")


def _symlinks(subject: Subject, entry: RuleEntry, allow: Rule, tests: list[Leaf]) -> Iterator[Finding]:
    place = next((test for test in tests if test.operator in (op.PATH_UNDER, op.GLOB)), None)
    if place is None or any(test.operator == op.CHECK for test in tests):
        return
    writers = []
    for method in subject.reached(allow):
        read_only, further = subject.tools[method].read_only, _further_tests(subject, method, place.path)
        # The check takes only absolute paths, so a relative one is worth a word only where files are plainly written.
        writes = (seems_to_write(method) and not read_only) or (read_only is False and place.operand.startswith("/"))
        if writes and op.CHECK not in further:
            writers.append(method)
    if writers:
        problem = f"{listed(writers)} can write outside {show(place.operand)} through a symbolic link in it"
        mend = f'test {show(place.path)} with "check:no_symlinks" as well (version 2; it takes absolute paths)'
        yield Finding(WARNING, "symlinks", entry, problem, mend)


def _further_tests(subject: Subject, pattern: str, path: str) -> set[int]:
    """The operators that the other rules for all of `pattern` put to `path`. A lower bound of any kind is GTE."""
    found = set()
    for rule in subject.further.matching(pattern):
        for test, admits in _signed(op.leaves(rule.constraints), rule.kind == ALLOW):
            if test.path == path and admits == (test.operator not in (op.LT, op.LTE)):
                found.add(op.GTE if test.operator in (op.LT, op.LTE) else test.operator)
        found |= {op.GTE for test in sums_of(rule) if test.path == path}
    return found


def _no_lower_bound(subject: Subject, entry: RuleEntry, allow: Rule, path: str, tests: list[Leaf]) -> Iterator[Finding]:
    operators = {test.operator for test in (*tests, *sums_of(allow)) if test.path == path}
    if operators.isdisjoint((op.LT, op.LTE)) or operators & _FLOORS:
        return
    unfloored = [each for each in subject.reached(allow) if not subject.spot(each, path).has_minimum]
    for method in unfloored if subject.tools else allow.patterns:
        if not _further_tests(subject, method, path) & _FLOORS:
            problem = f"{show(path)} has an upper bound and no lower one, so a negative value passes"
            yield Finding(ADVICE, "no_lower_bound", entry, problem, 'add one, such as ">=0"')
            return


def _empty_lists(entry: RuleEntry, allow: Rule) -> Iterator[Finding]:
    for group in op.conjuncts(allow.constraints):
        parts = list(op.leaves([group])) if isinstance(group, Group) else []
        for path in (leaf.path for leaf in parts if leaf.operator == op.NOT_EXISTS):
            if {leaf.path for leaf in parts if leaf.operator != op.NOT_EXISTS} == {f"{path}/*"}:
                problem = f"{show(path)} may be left out, but an empty list there is denied"
                yield Finding(ADVICE, "empty_list", entry, problem, f"write Param({show(path + '/*')}).optional(...)")


def _joined_alternatives(entry: RuleEntry, rule: Rule) -> Iterator[Finding]:
    """Two tests of one kind on one argument are nearly always meant as either, and a restriction needs both."""
    tests = [each for each in op.conjuncts(rule.constraints) if isinstance(each, Leaf)]
    tests += [inner for each in tests if each.operator == op.ALL_OF for inner in each.operand]
    seen = set()
    for test in (each for each in tests if each.operator in _ALTERNATIVES):
        # A folder and a name within it, as in "/repo/**" and "**/.env", do go together.
        kind = test.path, test.operator, test.operator == op.GLOB and test.operand.startswith("**")
        if kind in seen:
            problem = f"this rule applies only to a value of {show(test.path)} that meets both tests at once"
            yield Finding(WARNING, "joined_tests", entry, problem, "join the two with { any = [...] }")
        seen.add(kind)

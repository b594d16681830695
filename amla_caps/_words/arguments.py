"""Says what a rule found in a call's arguments, and how the call could be mended."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from .._decide.arguments import find
from .._decide.facts import Answers
from .._decide.links import links_in
from .._decide.operators import question, value_test
from .._decide.plan import Plan
from .._decide.sources import questions_of
from .._decide.verdicts import DOUBT, EMPTY, FAIL, MISSHAPEN, PASS
from .._wire import constraints as op
from .._wire.constraints import Leaf, Tree
from .._wire.link import SignedLink
from .._wire.numbers import exact
from .._wire.showing import plain, show
from .._wire.values import Params
from .parts import Sensitive, Words, joined

_MAX_TOOLS = 16  # A source may have thousands, and each of thousands of tests may name it.
_PLAIN_PATH = 'write a path in full and as it is spelt on disk, with no "..", "//", "\\" or wildcard'
_PLAIN_URL = "write a URL with a plain host name and no user name, port, escape or dot segment"
_WITH_ZONE = "write a date as 2026-01-31, or a time with its zone, as 2026-01-31T09:00:00Z"
# What to try when a test of text is in doubt.
_MENDS = {
    **dict.fromkeys((op.PATH_UNDER, op.GLOB), _PLAIN_PATH),
    **dict.fromkeys((op.URL_UNDER, op.HOST), _PLAIN_URL),
    **dict.fromkeys((op.EARLIER, op.UNTIL, op.LATER, op.SINCE), _WITH_ZONE),
    op.EMAIL_DOMAIN: "write one bare address, with no name or brackets",
}


class Seen(NamedTuple):
    """A call as the decision saw it."""

    sent: Params
    complete: Params
    answers: Answers
    troubles: Mapping[str, str]
    """Why a check gave no answer, by its name."""
    full: frozenset[int]
    """The links whose sources have no room for more values."""


class Finding(NamedTuple):
    what: Words
    mends: list[str]
    is_doubt: bool


def offenders(trees: list[Tree], link: SignedLink, seen: Seen, *, restricting: bool) -> Finding:
    """For each test within `trees`, the first value that does not pass it; or, if `restricting`, does not fail it."""
    found: dict[object, Words] = {}
    mends: list[str] = []
    is_doubt = False
    for leaf in op.leaves(trees):
        test, params = value_test(leaf, link), seen.sent if leaf.operator == op.EXISTS else seen.complete
        for value in find(params, leaf.path):
            verdict = test(value, seen.answers)
            if verdict != (FAIL if restricting else PASS):
                was_sent = params is seen.sent or any(each is value for each in find(seen.sent, leaf.path))
                words = _bad_link(leaf, link, value, seen) or _finding(leaf.path, value, was_sent)
                found[tuple(words)] = words
                mends += _mends(leaf, link, value, seen) if verdict == DOUBT and not _is_long(value) else []
                is_doubt = is_doubt or verdict == DOUBT
                break
    return Finding(joined(" and ", list(found.values())[:5]), list(dict.fromkeys(mends)), is_doubt)


def _is_long(value: object) -> bool:
    """Finding a mend tests the value again at each level of a constraint, which the limit on work does not count."""
    return type(value) is str and len(value) > 20_000


def _finding(path: str, value: object, was_sent: bool) -> Words:
    if value is None:
        return [f"{plain(path)} is missing"]
    if value is MISSHAPEN and not was_sent:
        return [f"{plain(path)} is left out and has a default that cannot be judged"]
    if value is MISSHAPEN or value is EMPTY:
        return [f"{plain(path)} leads into an empty list or a value of another shape"]
    return [f"{plain(path)} is ", Sensitive(path, show(value)), "" if was_sent else " by default"]


def _links_that_do_not_pass(leaf: Leaf, link: SignedLink, value: object, seen: Seen) -> Iterator[tuple[Leaf, str]]:
    for each in op.every_test([leaf]):
        if each.operator in (op.LINKS, op.NO_LINKS) and type(value) is str:
            inner = value_test(each.operand[0], link) if each.operand else lambda *_: FAIL
            yield from ((each, found) for found in links_in(value) if inner(found, seen.answers) != PASS)


def _bad_link(leaf: Leaf, link: SignedLink, value: object, seen: Seen) -> Words:
    for _, found in _links_that_do_not_pass(leaf, link, value, seen):
        return [f"{plain(leaf.path)} has the link ", Sensitive(leaf.path, show(found))]
    return []


def _mends(leaf: Leaf, link: SignedLink, value: Any, seen: Seen) -> Iterator[str]:
    """What would settle the doubt that `leaf` has about `value`."""
    if leaf.operator == op.LINKS:
        for _, found in _links_that_do_not_pass(leaf, link, value, seen):
            yield from _mends(leaf.operand[0], link, found, seen)
            return
    elif leaf.operator in op.NESTING:
        for inner in leaf.operand:
            if value_test(inner, link)(value, seen.answers) == DOUBT:
                yield from _mends(inner, link, value, seen)
    elif leaf.operator == op.FROM and question(leaf, link, value):
        source = next(each for each in link.grant.sources if each.name == leaf.operand)
        patterns = islice((pattern for origin in source.origins for pattern in origin.method), _MAX_TOOLS)
        tools = " or ".join(patterns).replace("/", ".")
        if link.number in seen.full:
            yield f"the source {source.name} has reached its quota of values, so it takes no more in this conversation"
        else:
            yield f"look the value up with {tools} first, and pass it exactly as it was returned"
    elif leaf.operator == op.CHECK and leaf.operand in seen.troubles:
        yield f"the check {leaf.operand} {seen.troubles[leaf.operand]}"
    elif leaf.operator in _MENDS and type(value) is str:
        yield _MENDS[leaf.operator]


def unsourced(plan: Plan, seen: Seen) -> tuple[tuple[str, Any], ...]:
    """The path and the value of each argument that a rule looked for in sources, and that none of those holds."""
    # Values are filed as text, since a script can choose numbers that all have one hash.
    missing, held = {}, set()
    for leaf, link in plan.asking:
        given = {source.name: source.given for source in link.grant.sources}
        for asked, value in questions_of(leaf, link, find(seen.complete, leaf.path)):
            if asked.operator == op.FROM:
                missing[leaf.path, asked.value] = leaf.path, value
                if seen.answers.get(asked) or (value if type(value) is str else exact(value)) in given[asked.name]:
                    held.add((leaf.path, asked.value))
    return tuple(found for key, found in missing.items() if key not in held)

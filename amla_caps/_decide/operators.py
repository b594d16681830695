"""What each operator says of one result of a path. A test is made into a function once, for many calls."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from .._wire import constraints as op
from .._wire.constraints import Leaf, Scalar
from .._wire.link import SignedLink
from .._wire.moments import Span, span_of
from .._wire.numbers import Number, exact
from . import places
from .facts import Answers, Question
from .links import links_in
from .verdicts import DOUBT, EMPTY, FAIL, MISSHAPEN, PASS, Verdict, is_absent, unfit

ValueTest = Callable[[Any, Answers], Verdict]


def value_test(leaf: Leaf, link: SignedLink) -> ValueTest:
    """The test of `leaf`, which stands in `link`."""
    if leaf.operator in op.NESTING:
        return _NESTING[leaf.operator](*[value_test(part, link) for part in leaf.operand])
    if leaf.operator == op.CHECK:
        return partial(_check, leaf, link)
    if leaf.operator == op.FROM:
        return _from_source(leaf, link)
    return _PLAIN[leaf.operator](leaf.operand)


def question(leaf: Leaf, link: SignedLink, value: Any) -> Question | None:
    """What the check or the source of `leaf` must be asked about `value`. None if there is nothing to ask."""
    if leaf.operator == op.CHECK:
        return None if is_absent(value) or value is MISSHAPEN else Question(op.CHECK, leaf.operand, None, repr(value))
    is_holdable = type(value) is str or exact(value) is not None
    return Question(op.FROM, leaf.operand, link.number, repr(value)) if is_holdable else None


def _check(leaf: Leaf, link: SignedLink, value: Any, answers: Answers) -> Verdict:
    asked = question(leaf, link, value)
    if asked is None:
        return unfit(value)
    return DOUBT if asked not in answers else PASS if answers[asked] else FAIL


def _from_source(leaf: Leaf, link: SignedLink) -> ValueTest:
    source = next(each for each in link.grant.sources if each.name == leaf.operand)

    def test(value: Any, answers: Answers) -> Verdict:
        asked = question(leaf, link, value)
        if asked is None:
            return unfit(value)
        if (value if type(value) is str else exact(value)) in source.given or answers.get(asked):
            return PASS
        # A source that tools fill may lack a value only because the script did not look it up.
        return DOUBT if source.origins else FAIL

    return test


def _comparison(compare: Callable[[Number, Number], bool], bound: Number) -> ValueTest:
    def test(value: Any, _: Answers) -> Verdict:
        number = value if type(value) is int else exact(value)
        return unfit(value) if number is None else PASS if compare(number, bound) else FAIL

    return test


def _membership(wanted: bool, members: Collection[Scalar]) -> ValueTest:
    """A value of a type that no member has is in doubt: ["root"] is no name, so it is not "not root"."""
    # Python holds True equal to 1, so each type has a set of its own.
    texts = {each for each in members if type(each) is str}
    bools = {each for each in members if type(each) is bool}
    numbers = {each for each in members if type(each) not in (str, bool)}

    def test(value: Any, _: Answers) -> Verdict:
        alike: set[Any]
        if type(value) is str:
            alike = texts
        elif type(value) is bool:
            alike = bools
        elif (number := exact(value)) is not None:
            value, alike = number, numbers
        else:
            return unfit(value)
        return DOUBT if not alike else PASS if (value in alike) is wanted else FAIL

    return test


def _of_text(judge: Callable[[str, Any], Verdict], operand: Any) -> ValueTest:
    return lambda value, _: judge(value, operand) if type(value) is str else unfit(value)


def _plainly(holds: Callable[[str, Any], bool]) -> Callable[[Any], ValueTest]:
    """For the tests of text that leave no doubt."""
    return partial(_of_text, lambda text, operand: PASS if holds(text, operand) else FAIL)


def _max_length(most: int) -> ValueTest:
    return lambda value, _: unfit(value) if type(value) not in (str, list) else PASS if len(value) <= most else FAIL


def _exists(value: Any, _: Answers) -> Verdict:
    return unfit(value) if is_absent(value) or value is MISSHAPEN else PASS


def _not_exists(value: Any, _: Answers) -> Verdict:
    return PASS if value is None else DOUBT if value is EMPTY or value is MISSHAPEN else FAIL


def _since(text: str, bound: Span) -> Verdict:
    span = span_of(text)
    return DOUBT if span is None else PASS if span.first >= bound.first else FAIL if span.last < bound.first else DOUBT


def _until(text: str, bound: Span) -> Verdict:
    span = span_of(text)
    return DOUBT if span is None else PASS if span.last <= bound.last else FAIL if span.first > bound.last else DOUBT


def _not(inner: ValueTest) -> ValueTest:
    return lambda value, answers: FAIL if is_absent(value) else PASS - inner(value, answers)


def _optional(inner: ValueTest) -> ValueTest:
    return lambda value, answers: PASS if is_absent(value) else inner(value, answers)


def _combined(combine: Callable[[list[Verdict]], Verdict], *parts: ValueTest) -> ValueTest:
    return lambda value, answers: combine([part(value, answers) for part in parts])


def _links(inner: ValueTest) -> ValueTest:
    def test(value: Any, answers: Answers) -> Verdict:
        if type(value) is not str:
            return unfit(value)
        return min([inner(link, answers) for link in set(links_in(value))], default=PASS)

    return test


_PLAIN: dict[int, Callable[[Any], ValueTest]] = {
    op.LT: partial(_comparison, operator.lt),
    op.LTE: partial(_comparison, operator.le),
    op.GT: partial(_comparison, operator.gt),
    op.GTE: partial(_comparison, operator.ge),
    op.EQ: lambda member: _membership(True, [member]),
    op.NE: lambda member: _membership(False, [member]),
    op.IN: partial(_membership, True),
    op.NOT_IN: partial(_membership, False),
    op.STARTS_WITH: _plainly(str.startswith),
    op.ENDS_WITH: _plainly(str.endswith),
    op.CONTAINS: _plainly(operator.contains),
    op.EXISTS: lambda _: _exists,
    op.NOT_EXISTS: lambda _: _not_exists,
    op.MAX_LENGTH: _max_length,
    op.PATH_UNDER: partial(_of_text, places.path_under),
    op.URL_UNDER: partial(_of_text, places.url_under),
    op.EMAIL_DOMAIN: partial(_of_text, places.email_domain),
    op.GLOB: partial(_of_text, places.glob),
    op.HOST: partial(_of_text, places.host),
    op.NO_LINKS: lambda _: _links(lambda *_: FAIL),
    op.SINCE: partial(_of_text, _since),
    op.UNTIL: partial(_of_text, _until),
    op.EARLIER: lambda bound: _not(_of_text(_since, bound)),
    op.LATER: lambda bound: _not(_of_text(_until, bound)),
}
_NESTING: dict[int, Callable[..., ValueTest]] = {
    op.NOT: _not,
    op.OPTIONAL: _optional,
    op.LINKS: _links,
    op.ALL_OF: partial(_combined, min),
    op.ANY_OF: partial(_combined, max),
}

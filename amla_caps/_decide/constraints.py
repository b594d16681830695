"""What a constraint means. Each is turned into a function once, since it is then asked about many calls."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from .._wire import constraints as op
from .._wire import places
from .._wire.constraints import Group, Leaf, Scalar, Tree
from .._wire.numbers import Number, exact
from .._wire.values import Params
from .arguments import MISSHAPEN, find

ValueTest = Callable[[Any], bool]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Test:
    """A constraint as a function."""

    argument: str | None
    passes: Callable[..., bool]
    """It is given the value of `argument`. If that is None, it is given `sent` and `complete`."""


def failing(tests: Iterable[Test], sent: Params, complete: Params) -> set[Test]:
    """The tests that a call does not pass. `complete` is the arguments that were `sent`, with the tool's defaults."""
    failed = set()
    for test in tests:
        passes = test.passes
        if not (passes(sent, complete) if test.argument is None else passes(complete.get(test.argument))):
            failed.add(test)
    return failed


def call_test(tree: Tree, valued: Collection[str]) -> Test:
    """`valued` is `valued_paths` of the rule in which the constraint stands."""
    if isinstance(tree, Group):
        parts = [call_test(part, valued) for part in tree.parts]
        may_fail = 0 if tree.operator == op.ALL else len(parts) - 1
        return Test(None, lambda sent, complete: len(failing(parts, sent, complete)) <= may_fail)
    path, passes = tree.path, value_test(tree)
    if tree.operator == op.NOT_EXISTS and path in valued:
        return Test(None, partial(_is_left_empty, path))
    if tree.operator in (op.EXISTS, op.NOT_EXISTS):
        return Test(None, lambda sent, _: all(map(passes, find(sent, path))))
    if "/" in path or path == "*":
        return Test(None, lambda _, complete: all(map(passes, find(complete, path))))
    return Test(path, passes)


def _is_left_empty(path: str, sent: Params, complete: Params) -> bool:
    """In "absent or false", leaving the argument out must not slip a default of true past the rule."""
    return all(each is None for each in find(sent, path)) and all(each in (None, []) for each in find(complete, path))


def valued_paths(trees: Iterable[Tree]) -> set[str]:
    """The paths at which, or below which, these constraints test a value and not only its presence."""
    paths = [leaf.path.split("/") for leaf in op.leaves(trees) if leaf.operator not in (op.EXISTS, op.NOT_EXISTS)]
    return {"/".join(segments[:length]) for segments in paths for length in range(1, len(segments) + 1)}


def value_test(leaf: Leaf) -> ValueTest:
    """The test that `leaf` puts to each result of its path."""
    return _TESTS[leaf.operator](leaf.operand)


def _comparison(compare: Callable[[Number, Number], bool], bound: Number) -> ValueTest:
    def passes(value: Any) -> bool:
        number = value if type(value) is int else exact(value)
        return number is not None and compare(number, bound)

    return passes


def _membership(wanted: bool, members: Collection[Scalar]) -> ValueTest:
    """A value of a type that no member has passes neither way: ["root"] is no name, so it is not "not root"."""
    # Python holds True equal to 1, so each type has a set of its own.
    texts = {each for each in members if type(each) is str}
    bools = {each for each in members if type(each) is bool}
    numbers = {each for each in members if type(each) not in (str, bool)}

    def passes(value: Any) -> bool:
        alike: set[Any]
        if type(value) is str:
            alike = texts
        elif type(value) is bool:
            alike = bools
        elif (value := exact(value)) is not None:
            alike = numbers
        else:
            return False
        return len(alike) > 0 and (value in alike) is wanted

    return passes


def _text_test(test: Callable[[str, str], bool], operand: str) -> ValueTest:
    return lambda value: type(value) is str and test(value, operand)


def _is_path_under(path: str, folder: str) -> bool:
    return (path == folder or path.startswith(folder.removesuffix("/") + "/")) and places.is_plain_path(path)


def _url_under(base: str) -> ValueTest:
    origin, folder = places.plain_url(base) or ("", "")

    def passes(value: Any) -> bool:
        url = places.plain_url(value) if type(value) is str else None
        return url is not None and url.origin == origin and (url.path + "/").startswith(folder + "/")

    return passes


_TESTS: dict[int, Callable[[Any], ValueTest]] = {
    op.LT: partial(_comparison, operator.lt),
    op.LTE: partial(_comparison, operator.le),
    op.GT: partial(_comparison, operator.gt),
    op.GTE: partial(_comparison, operator.ge),
    op.EQ: lambda member: _membership(True, [member]),
    op.NE: lambda member: _membership(False, [member]),
    op.IN: partial(_membership, True),
    op.NOT_IN: partial(_membership, False),
    op.STARTS_WITH: partial(_text_test, str.startswith),
    op.ENDS_WITH: partial(_text_test, str.endswith),
    op.CONTAINS: partial(_text_test, operator.contains),
    op.EXISTS: lambda _: lambda value: value is not None and value is not MISSHAPEN,
    op.NOT_EXISTS: lambda _: lambda value: value is None,
    op.MAX_LENGTH: lambda most: lambda value: type(value) in (str, list) and len(value) <= most,
    op.PATH_UNDER: partial(_text_test, _is_path_under),
    op.URL_UNDER: _url_under,
    op.EMAIL_DOMAIN: partial(_text_test, lambda address, domain: places.domain_of_address(address) == domain),
}

"""Holds a new sandbox's chain against its tools, once for each pair of them.

This file only remembers what has been seen. The review itself is imported when there is something new to look at.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from types import FunctionType, MethodType
from weakref import WeakKeyDictionary, ref

from amla_caps import Authority, Chain, Label, Source
from amla_caps._api.authority import checks_of, written_here
from amla_caps._author.declarations import label_of, source_of
from amla_caps._author.rules import Entry, RuleEntry, place_of, rule_of

from ..tools._tool import Tool
from ..tools._toolbox import Toolbox

_MOST_KEPT = 64


class _Seen:
    """What is known about one policy."""

    def __init__(self) -> None:
        self.tools: dict[Hashable, list[tuple[str, Callable[[], object]]]] = {}
        """For each list of tools' names, the origins of those schemas that the review read."""
        self.said: set[str] = set()


_OF_AUTHORITY: WeakKeyDictionary[Authority, tuple[Chain, _Seen]] = WeakKeyDictionary()


def check_at_start(authority: Authority, toolbox: Toolbox, may_log: Callable[[], bool] = lambda: True) -> None:
    """Raises `PolicyError` for a mistake in a policy of the new language, and logs the other findings."""
    tools = toolbox.tools
    if not tools:
        return
    chain, seen = _OF_AUTHORITY.get(authority) or (None, None)
    if seen is None or chain is not authority.chain:  # An issuer's client renews an authority in place.
        seen = _seen(_meaning(authority))
        _OF_AUTHORITY[authority] = authority.chain, seen
    names = toolbox.handler is None, *tools
    origins = seen.tools.get(names)
    if origins is not None and all(_origin(tools[method]) is origin() for method, origin in origins):
        return
    from .checking import enforce

    read = enforce(authority, toolbox, seen.said, may_log)
    if len(seen.tools) >= _MOST_KEPT:
        seen.tools.clear()
    seen.tools[names] = [(method, _held(_origin(tools[method]))) for method in read]


@lru_cache(maxsize=_MOST_KEPT)
def _seen(meaning: Hashable) -> _Seen:
    return _Seen()


def _meaning(authority: Authority) -> Hashable:
    """Equal for two chains that were made from the same policies, though each has keys of its own."""
    written = written_here(authority)
    links = (
        tuple((_content(entry), place_of(entry)) for entry in written[number]) if number in written else link.id
        for number, link in enumerate(authority.chain.links)
    )
    return frozenset(checks_of(authority)), *links


def _content(entry: Entry) -> Hashable:
    if isinstance(entry, RuleEntry):
        return rule_of(entry)
    if isinstance(entry, Label):
        return label_of(entry)
    assert isinstance(entry, Source)
    # Given values differ from one task to the next, and no finding is about them.
    return source_of(entry).origins


def _origin(tool: Tool) -> object:
    """What a tool's schema is made from. Unlike a `Tool` or a bound method, it is not new for each sandbox."""
    function = tool._function
    if tool._schema is not None:
        return tool._schema
    if isinstance(function, MethodType):
        return function.__func__
    is_its_own = isinstance(function, (FunctionType, partial)) or hasattr(function, "__wrapped__")
    return function if is_its_own else type(function)


def _held(origin: object) -> Callable[[], object]:
    """A function is held weakly, since its closure may keep a whole request alive. A schema cannot be."""
    try:
        return ref(origin)
    except TypeError:
        return lambda: origin

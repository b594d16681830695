"""A sandbox's tools by their canonical names. It grants nothing: the gate decides each call."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from amla_caps import PolicyError, canonical_method
from amla_caps._api.link import signed_link

from ._collect import collect
from ._names import example_of, is_bare, javascript_name
from ._prepared import Params
from ._tool import PassThrough, Tool, with_handler

if TYPE_CHECKING:
    from amla_caps import Authority, Chain, Link

Entries = list[dict[str, Any]]

_MAX_PASS_THROUGH = 256


class Toolbox:
    """One is made for each sandbox, so nothing is read from a function until it is called or described."""

    def __init__(self, tools: Any, handler: Callable[[str, Params], Any] | None) -> None:
        if handler is not None and not callable(handler):
            raise PolicyError(f"tool_handler must be a function of method and params, not a {type(handler).__name__}")
        self.handler = handler
        self.tools: dict[str, Tool] = {}
        self._passed_through: dict[str, Tool] = {}
        self._catalogs: WeakKeyDictionary[Authority, tuple[Chain, dict[str, Entries]]] | None = None
        if tools is None:
            return
        for name, tool in collect(tools):
            method = canonical_method(name)
            if method in self.tools:
                raise PolicyError(f'two tools are named {method}: rename one, as in tools={{"other_name": ...}}')
            self.tools[method] = tool if handler is None else with_handler(tool, handler, method)

    def find(self, method: str) -> Tool | None:
        tool = self.tools.get(method)
        if tool is None and self.handler is not None:
            tool = self._passed_through.get(method)
            if tool is None:
                if len(self._passed_through) >= _MAX_PASS_THROUGH:
                    self._passed_through.clear()
                tool = self._passed_through[method] = PassThrough(self.handler, method)
        return tool

    def names(self, authority: Authority) -> bytes:
        """What the guest defines, as JSON. It has the forbidden tools too, so that calling one is a logged denial."""
        is_open = self.handler is not None or not self.tools
        return _names(tuple(self.tools), authority.chain if is_open else None)

    def permitted(self, authority: Authority) -> dict[str, Tool]:
        """The tools that the chain allows, with those of the handler's that it names in full."""
        tools = dict(self.tools)
        if self.handler is not None:
            for pattern in _patterns(authority):
                if "*" not in pattern and pattern not in tools:
                    tools[pattern] = PassThrough(self.handler, pattern)
        return {method: tool for method, tool in tools.items() if authority.permits(method)}

    def open_patterns(self, authority: Authority) -> list[str]:
        """The patterns under which the handler answers to names that nobody listed, as far as every link agrees."""
        if self.handler is None:
            return []
        # One invented name is tried in place of all those that the stars match.
        return [each for each in _patterns(authority) if "*" in each and authority.permits(example_of(each))]

    def catalog(self, authority: Authority, name: str) -> Entries:
        """For the shell's `tools` and `tool`: every allowed tool if `name` is empty, else that one in full, or none."""
        if self._catalogs is None:
            self._catalogs = WeakKeyDictionary()
        chain, known = self._catalogs.get(authority) or (None, {})
        if chain is not authority.chain:  # An issuer's client renews an authority in place.
            known = {}
            self._catalogs[authority] = authority.chain, known
        if name in known:
            return known[name]
        from ._description import catalog_entries, catalog_entry

        if not name:
            return known.setdefault(
                name, catalog_entries(self.permitted(authority), self.open_patterns(authority), authority)
            )
        try:
            method = canonical_method(name)
        except PolicyError:
            return []
        tool = self.find(method)
        if tool is None or not authority.permits(method):
            return []
        # A script can ask for any number of names and spellings, so only so many answers are kept.
        if len(known) > len(self.tools) + _MAX_PASS_THROUGH:
            known.clear()
        return known.setdefault(name, [catalog_entry(method, tool, authority)])

    def suggest(self, authority: Authority, method: str) -> str:
        """The message for a call of a tool that does not exist."""
        import difflib

        from ._typescript import clipped

        close = difflib.get_close_matches(method[:256], list(self.permitted(authority)), 3)
        advice = f"did you mean {' or '.join(map(javascript_name, close))}? " if close else ""
        name = clipped(method.replace("/", "."), 256)
        return f"there is no tool named {name}; {advice}`tools` in the shell lists those that are allowed"


@lru_cache(maxsize=64)
def _names(methods: tuple[str, ...], opening: Chain | None) -> bytes:
    """Any name that `opening` may allow can be called as well. Many sandboxes share their tools and their chain."""
    firsts = dict.fromkeys(method.partition("/")[0] for method in methods)
    starts = [pattern.partition("/")[0] for link in (opening.links if opening else ()) for pattern in _allowed(link)]
    opened = dict.fromkeys("" if "*" in start else start for start in starts)
    listed = [method.replace("/", ".") for method in methods]
    bare = [first for first in firsts | opened if is_bare(first)]
    return json.dumps({"listed": listed, "open": list(opened), "bare": bare}).encode()


def _patterns(authority: Authority) -> dict[str, None]:
    return dict.fromkeys(pattern for link in authority.chain.links for pattern in _allowed(link))


def _allowed(link: Link) -> list[str]:
    """The patterns of a link's capabilities. Its other rules name methods too, but grant none."""
    return [pattern for rule in signed_link(link).grant.capabilities for pattern in rule.patterns]

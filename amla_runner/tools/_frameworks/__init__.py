"""Reads the tools of agent frameworks. A framework is imported only when one of its tools is met."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from amla_caps import PolicyError

from .context import framework_of

if TYPE_CHECKING:
    from .native import Native

# Their tools' own methods, such as `forward`, would take arguments that no policy was written for.
_NOT_READ = frozenset({"crewai", "smolagents", "llama_index", "autogen_core", "semantic_kernel", "strands", "agno"})


def natives_of(thing: object) -> list[Native] | None:
    """One for a framework's tool, several for a set of them, and None if `thing` belongs to no framework."""
    kind = type(thing)
    if framework := framework_of(kind):
        natives: list[Native] = import_module(f"{__name__}.{framework}").read(thing)
        return natives
    if any(base.__module__.partition(".")[0] in _NOT_READ for base in kind.__mro__):
        raise PolicyError(f"a {kind.__name__} belongs to a framework: pass its function")
    return None

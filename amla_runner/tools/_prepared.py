"""A call whose arguments have been converted, and what every kind of tool needs to make one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, Self

Params = dict[str, Any]
Schema = dict[str, Any]

UNKNOWN = object()
"""Stands for a default that has no sure JSON form. Since it is not JSON, it fails every test of its value."""


class Prepared(tuple[Params, Callable[[], Any]]):
    """A pair: the arguments as the authority judges them, and a call of the tool with those very values."""

    defaults: Params | None = None
    """What the tool will use for the arguments that were left out, in a tree of the same shape."""
    call_with: Callable[[Params], Any] | None = None
    """For a tool whose schema only claims a default: calls it with the part of `defaults` that was judged."""

    def with_defaults(self, defaults: Params, call_with: Callable[[Params], Any] | None = None) -> Self:
        self.defaults, self.call_with = defaults or None, call_with
        return self


class Parameters(Protocol):
    """What a tool takes. It holds no reference to the function, so that it can be cached under it."""

    @property
    def schema(self) -> Schema: ...

    def bind(self, function: Callable[..., Any], params: Params) -> Prepared: ...

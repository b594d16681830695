"""The function behind a tool: what it does with a keyword that it is given, or is not."""

from __future__ import annotations

import inspect
import sys
import types
import typing
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from inspect import Parameter
from typing import Any

from .._context import CallContext
from ._frameworks.context import framework_that_fills

_UNIONS = (typing.Union, types.UnionType)
_SCALARS = frozenset({str, int, float, bool, type(None)})


class Callee:
    """For a function whose tool has a schema of its own, which need not agree with the signature."""

    def __init__(self, function: Callable[..., Any], is_injected: Callable[[Any], bool] | None = None) -> None:
        inner, self.fixed = unwrapped(function)
        """The keywords that a partial has fixed."""
        self.injected: set[str] = set()
        """The parameters that are the host's to fill, never a script's."""
        self.named: dict[str, Parameter] = {}
        self.takes_any = False
        """Whether it has `**kwargs`."""
        try:
            parameters = inspect.signature(function).parameters
        except (TypeError, ValueError):  # Some built-ins, such as `dict`, have no signature.
            parameters, self.takes_any = types.MappingProxyType({}), True
        for name, parameter in parameters.items():
            if parameter.kind is Parameter.VAR_KEYWORD:
                self.takes_any = True
            elif parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
                self.named[name] = parameter
                try:
                    annotation = resolved(parameter.annotation, inner)
                except Exception:  # It may name a type that is imported for type checkers alone.
                    annotation = parameter.annotation
                if (
                    CallContext in alternatives(annotation)
                    or filler_of(annotation)
                    or (is_injected and is_injected(annotation))
                ):
                    self.injected.add(name)


def default_form(default: Any) -> Any:
    """A function's default as the authority judges it. The usual ones do not need pydantic, which is slow to load."""
    if type(default) in _SCALARS:
        return default
    if type(default) in (list, tuple) and _SCALARS.issuperset(map(type, default)):
        return list(default)
    from ._json_form import whole_form

    return whole_form(default)


def unwrapped(function: Any) -> tuple[Any, set[str]]:
    """The function that holds the annotations, and the keywords that partials on the way have fixed."""
    fixed: set[str] = set()
    while True:
        if isinstance(function, partial):
            fixed.update(function.keywords)
            function = function.func
        elif hasattr(function, "__wrapped__"):
            function = inspect.unwrap(function, stop=lambda each: isinstance(each, partial))
        else:
            return function, fixed


def resolved(annotation: Any, function: Any) -> Any:
    if annotation is Parameter.empty:
        return Any
    if isinstance(annotation, type):
        return annotation
    module = sys.modules.get(getattr(function, "__module__", ""))
    names = getattr(function, "__globals__", None) or getattr(module, "__dict__", {})
    # CallContext is often imported for type checkers alone; a class local to a factory may be in the closure.
    local: dict[str, Any] = {} if "CallContext" in names else {"CallContext": CallContext}
    for name, cell in zip(_free_names(function), getattr(function, "__closure__", None) or (), strict=False):
        with suppress(ValueError):
            if isinstance(cell.cell_contents, type):
                local[name] = cell.cell_contents
    holder = types.SimpleNamespace(__annotations__={"it": annotation})
    return typing.get_type_hints(holder, names, local, include_extras=True)["it"]


def _free_names(function: Any) -> tuple[str, ...]:
    return getattr(getattr(function, "__code__", None), "co_freevars", ())


def filler_of(annotation: Any) -> str | None:
    """The framework that fills a parameter of this type with its context, if any."""
    if typing.get_origin(annotation) is typing.Annotated:
        annotation = annotation.__origin__
    return next(filter(None, map(framework_that_fills, alternatives(annotation))), None)


def alternatives(annotation: Any) -> tuple[Any, ...]:
    return typing.get_args(annotation) if typing.get_origin(annotation) in _UNIONS else (annotation,)

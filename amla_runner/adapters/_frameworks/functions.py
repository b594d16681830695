"""Plain functions behind the gate."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from amla_caps import PolicyError

from ..._context import CallContext
from ..._errors import ToolError
from ..._gate.direct import NotCalled
from ...tools._callee import Callee, alternatives, resolved, unwrapped
from ...tools._frameworks.native import refuse_generator
from ...tools._prepared import Params
from ...tools._tool import Tool, is_async
from .guard import Guard

_SCALARS = (str, int, float, bool, type(None))


def tools_in(function: Callable[..., Any]) -> list[Tool]:
    tool = Tool(function)
    refuse_generator(function, tool.name)
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.VAR_POSITIONAL:
            raise PolicyError(f"{tool.name} takes *{each.name}, and a rule can test only arguments that have names")
        if CallContext in alternatives(resolved(each.annotation, unwrapped(function)[0])):
            raise PolicyError(f"no framework would fill the {each.name} of {tool.name}: use current_call() instead")
    return [tool]


def guarded(function: Callable[..., Any], guard: Guard) -> Callable[..., Any]:
    name, callee, signature = Tool(function).name, Callee(function, _is_langchains), inspect.signature(function)
    # A caller must not override what a partial fixes: think of partial(query, tenant="acme").
    signature = signature.replace(parameters=[p for p in signature.parameters.values() if p.name not in callee.fixed])

    def ready(positional: tuple[Any, ...], keywords: Params) -> tuple[Guard, bytes]:
        if fixed := callee.fixed.intersection(keywords):
            raise TypeError(f"{name} got an unexpected keyword argument {min(fixed)!r}")
        given, defaults = split(signature.bind(*positional, **keywords), callee.injected)
        invoke = functools.partial(function, *positional, **keywords)
        return guard.settled(name, given, defaults, invoke, is_async(function))

    def call(*positional: Any, **keywords: Any) -> Any:
        own, arguments = ready(positional, keywords)
        with _as_tool_error():
            return own.call(name, arguments)

    async def call_async(*positional: Any, **keywords: Any) -> Any:
        own, arguments = ready(positional, keywords)
        with _as_tool_error():
            return await own.call_async(name, arguments)

    wrapper = call_async if is_async(function) else call
    # No `__wrapped__`: a framework that followed it would reach the function without the gate.
    vars(wrapper)["__signature__"] = signature.replace(
        parameters=[
            each.replace(annotation=_resolved(each.annotation, function)) for each in signature.parameters.values()
        ],
        return_annotation=_resolved(signature.return_annotation, function),
    )
    shown = inspect.signature(wrapper)
    hints = {key: each.annotation for key, each in shown.parameters.items()} | {"return": shown.return_annotation}
    wrapper.__annotations__ = {key: hint for key, hint in hints.items() if hint is not shown.empty}
    wrapper.__name__ = wrapper.__qualname__ = name
    wrapper.__doc__ = inspect.getdoc(unwrapped(function)[0])
    return wrapper


def _is_langchains(annotation: Any) -> bool:
    if "langchain_core.tools" not in sys.modules:
        return False
    from ...tools._frameworks.langchain import is_injected

    return is_injected(annotation)


def _resolved(annotation: Any, function: Callable[..., Any]) -> Any:
    return annotation if annotation is inspect.Parameter.empty else resolved(annotation, unwrapped(function)[0])


def split(bound: inspect.BoundArguments, contexts: set[str]) -> tuple[Params, Params]:
    """The arguments that were given, and the defaults of the others."""
    given: Params = {}
    defaults: Params = {}
    for name, each in bound.signature.parameters.items():
        value = bound.arguments.get(name, each.default)
        if name in contexts or value is each.empty:
            continue
        if each.kind is each.VAR_KEYWORD:
            if not isinstance(value, Mapping) or not value.keys().isdisjoint(bound.signature.parameters):
                raise TypeError(f"**{name} repeats the name of another argument")
            given.update(value)
        # Frameworks fill in the defaults, which a policy that lists the allowed arguments must not take for given.
        elif value is each.default or (type(value) is type(each.default) in _SCALARS and value == each.default):
            defaults[name] = value
        else:
            given[name] = value
    return given, defaults


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except NotCalled as refusal:
        raise ToolError(str(refusal), code=refusal.code) from None

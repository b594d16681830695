"""Everything that `tools=` takes, as named tools."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, ValuesView
from functools import partialmethod
from types import FunctionType, MethodType, ModuleType
from typing import Any

from amla_caps import PolicyError

from ._frameworks import natives_of
from ._tool import Tool, name_of_object

# A base class from one of these brings methods such as `model_dump` and `clear`, which nobody meant as tools.
_PLUMBING = frozenset({"builtins", "abc", "collections", "typing", "pydantic"})


def collect(tools: Any, name: str | None = None) -> Iterator[tuple[str, Tool]]:
    """`name` is a mapping's key: it renames a function or an object, and is put before the names in a collection."""
    if isinstance(tools, Tool):
        yield tools.name if name is None else name, tools
    elif isinstance(tools, FunctionType | MethodType):
        yield from collect(Tool(tools, name=name))
    elif isinstance(tools, dict | Mapping):
        if name is None and ("input_schema" in tools or tools.get("type") == "function"):
            raise PolicyError("this is a tool's definition: pass it through from_openai_tools or from_anthropic_tools")
        for key, each in tools.items():
            if not isinstance(key, str):
                raise PolicyError(f"a tool is named by text, not by {key!r}")
            yield from collect(each, key if name is None else f"{name}/{key}")
    elif isinstance(tools, list | tuple | set | frozenset | ValuesView | Iterator):
        for each in tools:
            for inner, tool in collect(each):
                yield inner if name is None else f"{name}/{inner}", tool
    else:
        yield from _of_object(tools, name)


def _of_object(thing: Any, name: str | None) -> Iterator[tuple[str, Tool]]:
    if isinstance(thing, type):
        raise PolicyError(f"{thing.__name__} is a class: pass an instance of it, or a function")
    if isinstance(thing, ModuleType):
        raise PolicyError(f"{thing.__name__} is a module: pass a list of the functions that are meant as tools")
    if (natives := natives_of(thing)) is not None:
        tools = [native.for_scripts() for native in natives]
        yield from collect(tools if hasattr(thing, "get_tools") else tools[0], name)
        return
    if callable(thing):
        yield from collect(Tool(thing, name=name))
        return
    methods = _public_methods(type(thing))
    if not methods:
        raise PolicyError(
            f"a value of type {type(thing).__name__} is not a tool: "
            "pass a function, a Tool, or an object with public methods"
        )
    prefix = name_of_object(thing) if name is None else name
    for method in methods:
        yield from collect(Tool(getattr(thing, method), name=f"{prefix}/{method}"))


def _public_methods(kind: type) -> list[str]:
    """Read from the classes, so that no property runs and no attribute that happens to be callable is offered."""
    members: dict[str, object] = {}
    for base in reversed(kind.__mro__):
        if base.__module__.partition(".")[0] not in _PLUMBING:
            members.update(vars(base))
    return [name for name, member in members.items() if not name.startswith("_") and _is_method(member)]


def _is_method(member: object) -> bool:
    if isinstance(member, FunctionType | staticmethod | classmethod | partialmethod):
        return True
    return callable(member) and hasattr(member, "__wrapped__")  # Under a decorator such as functools.cache.

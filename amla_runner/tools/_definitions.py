"""Tools from the definitions that the OpenAI and Anthropic APIs take."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from amla_caps import PolicyError

from ._tool import Tool

Definition = Mapping[str, Any]
Handlers = Mapping[str, Callable[..., Any]]


def from_openai_tools(definitions: Iterable[Definition], handlers: Handlers | None = None) -> list[Tool]:
    """Tools from function definitions, in the form of Chat Completions or of Responses.

    `handlers` maps a name to a function that takes the arguments as keywords. The other tools go to the sandbox's
    `tool_handler`.
    """
    functions = []
    for definition in _checked(definitions):
        if definition.get("type", "function") != "function":
            raise PolicyError(f"only function tools can be called from a sandbox, not {definition['type']!r}")
        if "input_schema" in definition:
            raise PolicyError("this definition has an input_schema: pass it to from_anthropic_tools")
        functions.append(definition.get("function", definition))
    return _tools(_checked(functions), "parameters", handlers or {})


def from_anthropic_tools(definitions: Iterable[Definition], handlers: Handlers | None = None) -> list[Tool]:
    """Tools from definitions with a `name` and an `input_schema`. `handlers` is as for `from_openai_tools`."""
    checked = _checked(definitions)
    for definition in checked:
        if "input_schema" not in definition:
            raise PolicyError(f"the tool {definition.get('name')!r} has no input_schema")
    return _tools(checked, "input_schema", handlers or {})


def _checked(definitions: Iterable[Definition]) -> list[Definition]:
    checked = [definitions] if isinstance(definitions, Mapping) else list(definitions)
    for definition in checked:
        if not isinstance(definition, Mapping):
            raise PolicyError(f"a tool's definition is a mapping, not a value of type {type(definition).__name__}")
    return checked


def _tools(definitions: list[Definition], schema_key: str, handlers: Handlers) -> list[Tool]:
    tools = []
    for definition in definitions:
        name = definition.get("name")
        if not isinstance(name, str):
            raise PolicyError(f"a tool's definition has no name, only {', '.join(map(str, definition)) or 'nothing'}")
        schema = definition.get(schema_key) or {"type": "object", "properties": {}}
        tools.append(
            Tool(handlers.get(name), name=name, description=definition.get("description") or "", schema=schema)
        )
    if strays := handlers.keys() - {tool.name for tool in tools}:
        raise PolicyError(f"handlers names {', '.join(sorted(strays))}, which no definition does")
    return tools

"""Tools from LangChain's. `tools=` also takes them as they are."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, overload

from amla_caps import PolicyError

from ._extras import require
from ._tool import Tool

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


@overload
def from_langchain(tools: BaseTool) -> Tool: ...
@overload
def from_langchain(tools: Iterable[BaseTool]) -> list[Tool]: ...
def from_langchain(tools: BaseTool | Iterable[BaseTool]) -> Tool | list[Tool]:
    """A `Tool` for one LangChain tool, or a list for several. Each keeps its name, schema and async form."""
    require("langchain_core", "langchain")
    from langchain_core.tools import BaseTool

    if isinstance(tools, BaseTool) or not isinstance(tools, Iterable):
        return _converted(tools)
    return [_converted(tool) for tool in tools]


def _converted(tool: BaseTool) -> Tool:
    from langchain_core.tools import BaseTool

    from ._frameworks.langchain import read

    if not isinstance(tool, BaseTool):
        raise PolicyError(f"from_langchain takes LangChain's tools, not a value of type {type(tool).__name__}")
    return read(tool)[0].for_scripts()

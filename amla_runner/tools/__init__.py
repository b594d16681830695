"""Tools, and ways to make them from other libraries' tools. Importing this loads none of those libraries."""

from typing import TYPE_CHECKING, Any

from ._definitions import from_anthropic_tools, from_openai_tools
from ._langchain import from_langchain
from ._mcp import from_mcp
from ._tool import Tool

if TYPE_CHECKING:
    from ..adapters._subagent import subagent_tool

__all__ = ["Tool", "from_anthropic_tools", "from_langchain", "from_mcp", "from_openai_tools", "subagent_tool"]


def __getattr__(name: str) -> Any:
    # This tool makes a sandbox, so it lives in a higher layer and is loaded only for those who ask for it.
    if name == "subagent_tool":
        from ..adapters._subagent import subagent_tool

        return subagent_tool
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

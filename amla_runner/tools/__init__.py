"""Tools, and ways to make them from other libraries' tools. Importing this loads none of those libraries."""

from ._definitions import from_anthropic_tools, from_openai_tools
from ._langchain import from_langchain
from ._mcp import from_mcp
from ._subagent import subagent_tool
from ._tool import Tool

__all__ = ["Tool", "from_anthropic_tools", "from_langchain", "from_mcp", "from_openai_tools", "subagent_tool"]

"""Tools, and ways to make them from other libraries' tools. Importing this loads none of those libraries."""

from ._definitions import from_anthropic_tools, from_openai_tools
from ._tool import Tool

__all__ = ["Tool", "from_anthropic_tools", "from_openai_tools"]

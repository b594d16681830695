"""A `SandboxTool` as an MCP server's only tool."""

from __future__ import annotations

from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

if TYPE_CHECKING:
    from ._sandbox_tool import SandboxTool


async def serve_stdio(tool: SandboxTool) -> None:
    """Until the client closes standard input."""
    definition = types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema)

    async def list_tools(context: Any, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[definition])

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        reply = await tool.dispatch_async({"type": "tool_use", "name": params.name, "input": params.arguments})
        content = types.TextContent(type="text", text=reply["content"])
        return types.CallToolResult(content=[content], is_error=reply["is_error"])

    server: Server[Any] = Server("amla", version=version("amla"), on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())

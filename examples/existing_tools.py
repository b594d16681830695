"""Tools written for LangChain, OpenAI, Anthropic and MCP, in one script. Needs the langchain and mcp extras."""

import asyncio

from langchain_core.tools import tool as langchain_tool
from mcp import Client
from mcp.server import MCPServer

from amla_runner import create_sandbox_tool
from amla_runner.tools import from_anthropic_tools, from_langchain, from_mcp, from_openai_tools

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
server = MCPServer("maths")


@server.tool()
def square(n: int) -> int:
    return n * n


@langchain_tool
async def double(n: int) -> int:
    """Twice n."""
    return 2 * n


async def main():
    async with Client(server) as client:
        tools = [
            from_langchain(double),
            from_openai_tools([{"type": "function", "name": "negate", "parameters": NUMBER}], {"negate": lambda n: -n}),
            from_anthropic_tools([{"name": "next", "input_schema": NUMBER}], {"next": lambda n: n + 1}),
            await from_mcp(client, prefix="maths"),
        ]
        with create_sandbox_tool(tools) as tool:
            print(await tool.run_async("return Promise.all([double, negate, next, maths.square].map(f => f({n: 7})))"))


asyncio.run(main())

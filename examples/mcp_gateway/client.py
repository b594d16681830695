"""Plays the MCP client of `amla mcp`, which stands in front of the two servers here. Needs the mcp extra."""

import asyncio
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

SCRIPT = """
for (const order of await orders.list_late()) {
  try {
    const text = await orders.refund({order: order.id, amount: order.total});
    console.log(await mail.send({to: order.email, text}));
  } catch (error) {
    console.log(`${order.id}: ${error.message}`);
  }
}
"""


async def main():
    gateway = StdioServerParameters(
        command=sys.executable,
        args=["-m", "amla_runner.cli", "mcp", "servers.json", "--policy", "policy.toml"],
        env={"PYTHON": sys.executable},
        cwd=Path(__file__).parent,
    )
    async with Client(gateway) as client:
        print("Tools:", [tool.name for tool in (await client.list_tools()).tools])
        print((await client.call_tool("sandbox", {"code": SCRIPT})).content[0].text)


asyncio.run(main())

"""Makes the largest calls that the limits allow, in a process whose memory is capped. Prints one line of JSON for each.

python -m tests.tools.large typed|schema|mcp
"""

import asyncio
import json
import resource
import sys
import time

from pydantic import create_model

from amla_runner import Limits, MethodCapability, Sandbox, Tool
from amla_runner._values import MAX_CONTAINERS, MAX_VALUES
from amla_runner.tools import from_mcp

CAP = 10**9
REQUIRED = {f"field{number}": (int, ...) for number in range(10)}
Item = create_model("Item", **REQUIRED)
Loose = create_model("Loose", **dict.fromkeys(REQUIRED, (int, 0)))
Basket = create_model("Basket", items=(list[Item], ...))


def order(items: list[Item] = (), loose: list[Loose] = (), basket: Basket = None, ids: list[int] = (), text: str = ""):
    return len(items) + len(loose) + len(ids) + len(text)


OBJECTS, VALUES, SIZE = MAX_CONTAINERS - 5, MAX_VALUES - 20, Limits().call_size - 100
# Each is the JSON of a call's arguments, as an expression of JavaScript, and whether the call is right.
CALLS = {
    "most values": (f"""`{{"ids":[${{"1,".repeat({VALUES})}}1]}}`""", True),
    "most objects": (f"""`{{"loose":[${{"{{}},".repeat({OBJECTS})}}{{}}]}}`""", True),
    "longest text": (f"""`{{"text":"${{"[,".repeat({SIZE // 2})}}"}}`""", True),
    "too many objects": (f"""`{{"items":[${{"{{}},".repeat({SIZE // 3})}}{{}}]}}`""", False),
    "too many values": (f"""`{{"ids":[${{"1,".repeat({SIZE // 2})}}1]}}`""", False),
    "wrong objects": (f"""`{{"items":[${{"{{}},".repeat({OBJECTS})}}{{}}]}}`""", False),
    "wrong objects in a model": (f"""`{{"basket":{{"items":[${{"{{}},".repeat({OBJECTS})}}{{}}]}}}}`""", False),
    "wrong values": (f"""`{{"ids":[${{'"x",'.repeat({VALUES})}}1]}}`""", False),
    "one huge wrong object": (f"""`{{"items":[{{"x":[${{'"x",'.repeat({VALUES})}}1]}}]}}`""", False),
    "unknown keys": (f"""`{{${{Array.from({{length: {VALUES // 2}}}, (_, n) => `"k${{n}}":1`)}}}}`""", False),
}


async def measure(tools):
    for name, (arguments, is_right) in CALLS.items():
        # The shell passes the JSON on as it is, so the guest holds no objects and the memory is the host's own.
        script = f"fs.writeFileSync('f', {arguments}); await shell('tool order < f')"
        with Sandbox(capabilities=[MethodCapability("order")], tools=tools, limits=Limits(timeout=300)) as box:
            began, longest_pause = time.process_time(), 0.0
            task = asyncio.ensure_future(box.execute_async(script))
            while not task.done():
                before = time.process_time()
                await asyncio.sleep(0.01)
                longest_pause = max(longest_pause, time.process_time() - before)
            (call,) = task.result().calls
        facts = {"name": name, "is_right": is_right, "outcome": call.outcome, "code": call.code, "said": call.message}
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(
            json.dumps(facts | {"cpu": time.process_time() - began, "pause": longest_pause, "peak": peak}), flush=True
        )


async def main(kind):
    schema = Tool(order).schema
    if kind != "mcp":
        return await measure([order if kind == "typed" else Tool(order, schema=schema)])
    from mcp import Client
    from mcp.server import Server
    from mcp.types import CallToolResult, ListToolsResult, TextContent
    from mcp.types import Tool as Definition

    async def list_tools(context, params):
        return ListToolsResult(tools=[Definition(name="order", input_schema=schema)])

    async def call_tool(context, params):
        return CallToolResult(content=[TextContent(type="text", text=str(order(**params.arguments)))])

    async with Client(Server("shop", on_list_tools=list_tools, on_call_tool=call_tool)) as client:
        await measure(await from_mcp(client))


if __name__ == "__main__":
    # This counts writable memory alone, and so leaves out the address space that wasmtime reserves.
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    asyncio.run(main(sys.argv[1]))

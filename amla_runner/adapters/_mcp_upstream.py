"""Connections to the MCP servers that `amla mcp` stands in front of."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from ..tools import Tool, from_mcp
from ..tools._toolbox import Toolbox
from ._mcp_config import ServerEntry


@asynccontextmanager
async def connected(
    servers: Sequence[ServerEntry], env: Mapping[str, str], timeout: float, warn: Callable[[str], None]
) -> AsyncIterator[dict[str, list[Tool]]]:
    """The tools of each server that came up within `timeout` seconds. `env` is added to each command's."""
    loop = asyncio.get_running_loop()
    ready: dict[str, asyncio.Future[list[Tool] | None]] = {server.name: loop.create_future() for server in servers}
    leave = asyncio.Event()

    # A task each: the SDK reports a broken transport by cancelling the task that opened it, and only that one may end.
    async def hold(server: ServerEntry) -> None:
        outcome = ready[server.name]
        try:
            async with asyncio.timeout(timeout) as limit, AsyncExitStack() as stack:
                client = await stack.enter_async_context(Client(await _transport(server, env, stack)))
                tools = await from_mcp(client, prefix=server.name)
                Toolbox(tools, None)  # A server whose names collide is left out, rather than stopping them all.
                limit.reschedule(None)
                outcome.set_result(tools)
                await leave.wait()
        except Exception as error:
            what = "was lost" if outcome.done() else "is left out"
            warn(f"the MCP server {server.name} {what}: {_cause(error, timeout)}")
        finally:
            if not outcome.done():
                outcome.set_result(None)

    holders = {server.name: asyncio.create_task(hold(server)) for server in servers}
    try:
        yield {name: tools for name, outcome in ready.items() if (tools := await asyncio.shield(outcome)) is not None}
    finally:
        leave.set()
        for name, holder in holders.items():
            if not ready[name].done():
                holder.cancel()
        await asyncio.gather(*holders.values(), return_exceptions=True)


async def _transport(server: ServerEntry, env: Mapping[str, str], stack: AsyncExitStack) -> Any:
    if server.transport == "stdio":
        # The SDK passes on only a few harmless variables, so no server sees AMLA_KEY or another's secrets.
        return StdioServerParameters(
            command=server.command, args=server.args, env={**server.env, **env}, cwd=server.cwd
        )
    if server.transport == "sse":
        return sse_client(server.url, headers=server.headers)
    # The run's own deadline bounds a slow answer.
    http = httpx2.AsyncClient(headers=server.headers, timeout=httpx2.Timeout(30, read=None))
    await stack.enter_async_context(http)
    return streamable_http_client(server.url, http_client=http, keep_open_on_network_error=True)


def _cause(error: BaseException, timeout: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"it did not answer within {timeout:g} s"
    if isinstance(error, httpx2.HTTPStatusError):  # Its message holds the URL, which may hold a key.
        return f"it answered with HTTP status {error.response.status_code}"
    return str(error) or type(error).__name__

"""Tools from an MCP server's."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

from amla_caps import AmlaError, PolicyError, parse_json

from .._errors import ToolError
from ._extras import require
from ._tool import ForeignTool, Tool

if TYPE_CHECKING:
    from mcp import Client, ClientSession

_MAX_PAGES = 1000
_UNFIT = re.compile(r"[^A-Za-z0-9_./-]|(?<![A-Za-z0-9_-])[./]|[./]$")


async def from_mcp(client: Client | ClientSession, *, prefix: str | None = None) -> list[Tool]:
    """The tools of a connected `mcp.Client` or `ClientSession`, named `prefix.name` if a prefix is given.

    They work while the connection is open and its event loop is running.
    """
    require("mcp", "mcp")
    from ._callee import Callee
    from ._json_schema import SchemaParameters

    tools: list[Tool] = []
    for definition in await _definitions(client):
        returns = definition.get("outputSchema") or {}
        is_wrapped = _wraps_a_plain_value(returns)
        if is_wrapped:
            inner = returns["properties"]["result"]
            # Text that holds JSON is parsed, so a tool that is declared to give text may give anything.
            returns = {} if inner.get("type") == "string" else {"$defs": returns.get("$defs", {}), **inner}
        name = _UNFIT.sub("_", definition["name"]) or "_"
        call = _caller(client, definition["name"], is_wrapped, f"the MCP server {prefix or ''}".strip())
        tools.append(
            ForeignTool(
                call,
                SchemaParameters(definition["inputSchema"], Callee(call), json_only=True),
                read_only=definition.get("annotations", {}).get("readOnlyHint"),
                name=name if prefix is None else f"{prefix}.{name}",
                description=definition.get("description") or definition.get("title") or "",
                schema=definition["inputSchema"],
                returns=returns,
            )
        )
    return tools


async def _definitions(client: Any) -> list[dict[str, Any]]:
    from mcp.types import PaginatedRequestParams

    session = getattr(client, "session", client)
    definitions, cursor = [], None
    for _ in range(_MAX_PAGES):
        page = _wire(await session.list_tools(params=None if cursor is None else PaginatedRequestParams(cursor=cursor)))
        definitions += page["tools"]
        if not (cursor := page.get("nextCursor")):
            return definitions
    raise PolicyError(f"the MCP server's list of tools has not ended after {_MAX_PAGES:,} pages")


def _caller(client: Any, name: str, is_wrapped: bool, server: str) -> Callable[..., Awaitable[Any]]:
    import asyncio

    import anyio

    home = asyncio.get_running_loop()
    gone = f"{server} cannot be reached: the connection to it is lost"

    async def call(**arguments: Any) -> Any:
        if home.is_closed():
            raise ToolError(gone, code="server_unavailable")
        try:
            # The connection belongs to one event loop, and `execute` runs async tools on another.
            answer = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(ask(arguments), home))
        except (anyio.ClosedResourceError, anyio.BrokenResourceError) as error:
            raise ToolError(gone, code="server_unavailable") from error
        except Exception as error:
            report: Any = getattr(error, "error", None)  # The SDK's versions name their exceptions differently.
            if not hasattr(report, "code"):
                raise
            if type(error).__name__ == "ConnectionClosedError" or report.message == "Connection closed":
                raise ToolError(gone, code="server_unavailable") from error
            raise ToolError(f"{server} answered: {report.message}") from error
        return _value(_wire(answer), is_wrapped)

    async def ask(arguments: dict[str, Any]) -> Any:
        try:
            getattr(client, "session", None)
        except RuntimeError:  # A Client whose `async with` has ended has no session.
            raise ToolError(gone, code="server_unavailable") from None
        return await client.call_tool(name, arguments)

    return call


def _wire(message: Any) -> dict[str, Any]:
    """A message's fields under the protocol's own names. The SDK's names for them differ between its versions."""
    fields: dict[str, Any] = message.model_dump(mode="json", by_alias=True, exclude_none=True)
    return fields


def _wraps_a_plain_value(schema: Mapping[str, Any]) -> bool:
    """Structured content must be an object, so SDKs put any other result under "result"."""
    properties = schema.get("properties")
    return isinstance(properties, dict) and list(properties) == ["result"] and isinstance(properties["result"], dict)


def _value(answer: dict[str, Any], is_wrapped: bool) -> Any:
    blocks = answer.get("content", [])
    if answer.get("isError"):
        raise ToolError("\n".join(block["text"] for block in blocks if block["type"] == "text") or "the tool failed")
    structured = answer.get("structuredContent")
    if is_wrapped and isinstance(structured, dict):
        inner = structured.get("result")
        return _parsed(inner) if isinstance(inner, str) else inner
    if structured is not None:
        return structured
    values = [_parsed(block["text"]) if block["type"] == "text" else block for block in blocks]
    return values[0] if len(values) == 1 else values or None


def _parsed(text: str) -> Any:
    """The object or array that `text` holds, or else the text: "02134" and "true" are more often meant as text."""
    if text.lstrip().startswith(("{", "[")):
        try:
            return parse_json(text)
        except AmlaError:
            return text
    return text

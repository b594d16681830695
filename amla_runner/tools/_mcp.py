"""Tools from an MCP server's."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any

from amla_caps import PolicyError, canonical_method

from .._errors import ToolError
from ._extras import require
from ._mcp_results import declared_result, script_value
from ._tool import ForeignTool, Tool

if TYPE_CHECKING:
    from mcp import Client, ClientSession

Definition = dict[str, Any]
"""A tool as its server lists it."""
Warn = Callable[[str], None]

_MAX_PAGES = 1000
_UNFIT = re.compile(r"[^A-Za-z0-9_./-]|(?<![A-Za-z0-9_-])[./]|[./]$")
# How the SDK begins its complaints about a result that has arrived.
_MISFIT = re.compile(r"Invalid (structured content|schema for tool)|Tool .* (has an output schema|ran, but)")


async def from_mcp(client: Client | ClientSession, *, prefix: str | None = None) -> list[Tool]:
    """The tools of a connected `mcp.Client` or `ClientSession`, named `prefix.name` if a prefix is given.

    They work while the connection is open and its event loop is running.
    """
    require("mcp", "mcp")
    import logging

    server = f"the MCP server {prefix or ''}".strip()

    def warn(message: str) -> None:
        logging.getLogger("amla_runner").warning("%s: %s", server, message)

    session = getattr(client, "session", client)
    named = by_name(await definitions_of(session, warn), prefix, warn)
    return [tool_of(name, each, _caller(client, each, server)) for name, each in named.items()]


def tool_of(name: str, definition: Definition, call: Callable[..., Awaitable[Any]]) -> Tool:
    from ._callee import Callee
    from ._mcp_arguments import McpParameters

    return ForeignTool(
        call,
        McpParameters(definition["inputSchema"], Callee(call), json_only=True),
        read_only=definition.get("annotations", {}).get("readOnlyHint"),
        name=name,
        description=definition.get("description") or definition.get("title") or "",
        schema=definition["inputSchema"],
        returns=declared_result(definition),
    )


async def definitions_of(session: Any, warn: Warn) -> list[Definition]:
    """Reads every page. The empty text is a cursor like any other, but some servers mean the end by it."""
    from mcp.types import PaginatedRequestParams

    definitions: dict[str, Definition] = {}
    cursor, seen = None, set()
    for _ in range(_MAX_PAGES):
        try:
            page = await session.list_tools(params=None if cursor is None else PaginatedRequestParams(cursor=cursor))
        except Exception as error:
            if cursor == "" and _report_in(error) and not _is_closed(error):
                break
            raise
        listed = wire(page)
        for each in listed["tools"]:
            if definitions.setdefault(each["name"], each) != each:
                warn(f"two tools are named {each['name']!r:.100}, and the second is left out")
        if (cursor := listed.get("nextCursor")) is None or cursor in seen:
            if cursor:
                warn("its list of tools repeats a cursor, so later tools may be missing")
            break
        seen.add(cursor)
    else:
        raise PolicyError(f"the MCP server's list of tools has not ended after {_MAX_PAGES:,} pages")
    return list(definitions.values())


def by_name(definitions: Iterable[Definition], prefix: str | None, warn: Warn) -> dict[str, Definition]:
    """Each tool under the name that scripts and policies use, which does not depend on the order of the list."""
    fitted = [(_UNFIT.sub("_", each["name"]) or "_", each) for each in definitions]
    rivals: dict[str, list[str]] = {}
    for name, each in fitted:
        rivals.setdefault(name.replace(".", "/"), []).append(each["name"])
    owners = {key: min(filter(_is_fit, names), default=None) for key, names in rivals.items()}
    named: dict[str, Definition] = {}
    methods: set[str] = set()
    for name, each in fitted:
        key = name.replace(".", "/")
        is_renamed = len(rivals[key]) > 1 and each["name"] != owners[key]
        name = f"{name}_{short_hash(each['name'])}" if is_renamed else name
        name = name if prefix is None else f"{prefix}.{name}"
        try:
            if (method := canonical_method(name)) in methods:
                raise PolicyError(f"another is called {method} too")
        except PolicyError as error:
            if prefix is not None:
                canonical_method(prefix)  # A wrong prefix is the caller's mistake.
            warn(f"the tool {each['name']!r:.100} is left out: {error}")
            continue
        if is_renamed:
            warn(f"the tool {each['name']!r:.100} is called {method}, since another has the same plain name")
        named[name] = each
        methods.add(method)
    return named


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _is_fit(name: str) -> bool:
    return not _UNFIT.search(name)


def _caller(client: Any, definition: Definition, server: str) -> Callable[..., Awaitable[Any]]:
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
            if isinstance(error, RuntimeError) and _MISFIT.match(str(error)):
                message = "the tool ran, but its result does not fit the output schema that its server declares"
                raise ToolError(message, code="invalid_result") from error
            if (report := _report_in(error)) is None:
                raise
            if _is_closed(error):
                raise ToolError(gone, code="server_unavailable") from error
            raise ToolError(f"{server} answered: {report.message}") from error
        return script_value(wire(answer), definition)

    async def ask(arguments: dict[str, Any]) -> Any:
        try:
            getattr(client, "session", None)
        except RuntimeError:  # A Client whose `async with` has ended has no session.
            raise ToolError(gone, code="server_unavailable") from None
        return await client.call_tool(definition["name"], arguments)

    return call


def _report_in(error: Exception) -> Any:
    """The protocol's error in an exception, if any. The SDK's versions name their exceptions differently."""
    report = getattr(error, "error", None)
    return report if hasattr(report, "code") else None


def _is_closed(error: Exception) -> bool:
    return type(error).__name__ == "ConnectionClosedError" or _report_in(error).message == "Connection closed"


def wire(message: Any) -> dict[str, Any]:
    """A message's fields under the protocol's own names. The SDK's names for them differ between its versions."""
    fields: dict[str, Any] = message.model_dump(mode="json", by_alias=True, exclude_none=True)
    return fields

"""All the servers' tools as they are now, and the news of each change to them."""

from __future__ import annotations

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any, NamedTuple

from mcp.shared.dispatcher import ProgressFnT

from amla_caps import PolicyError, canonical_method

from .._errors import ToolError
from ..tools import Tool
from ..tools._mcp import Definition, Warn, tool_of
from ..tools._mcp_results import script_value
from ..tools._toolbox import Toolbox
from .config import ServerEntry
from .upstream import Upstream

PROGRESS: ContextVar[ProgressFnT | None] = ContextVar("amla_progress", default=None)
"""Takes the progress of the direct call that this task is making."""

Listing = dict[str, Definition]


class Offer(NamedTuple):
    """The tools at one moment, by their methods. It is never changed, so identity tells whether it is the latest."""

    for_scripts: Toolbox
    for_clients: Toolbox
    """The same tools, giving their servers' results unchanged."""
    definitions: dict[str, Definition]
    """A tool of `--tools` has none."""


class Catalog:
    def __init__(
        self,
        servers: Sequence[ServerEntry],
        env: Mapping[str, str],
        timeout: float,
        warn: Warn,
        own_tools: Any = None,
        check: Callable[[Toolbox], None] = lambda toolbox: None,
        report: Callable[[list[dict[str, Any]]], None] = lambda changes: None,
    ) -> None:
        """`check` raises `PolicyError` if the policy does not fit the tools. `report` logs their changes."""
        self.servers = {each.name: Upstream(each, env, timeout, warn, self._take_news) for each in servers}
        self.late: set[str] = set()
        """The servers that were not up when the first client was greeted."""
        self.failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        """Why the gateway cannot start: no server is up, or the policy does not fit their tools."""
        self._own_tools, self._warn, self._check, self._report = own_tools, warn, check, report
        self._has_started = False
        self._seen: dict[str, Listing] = {}
        self._offered: dict[str, Listing] = {}
        self.offer = self._offer_of({})

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(server.run()) for server in self.servers.values()]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def wait(self, seconds: float | None = None, names: Iterable[str] | None = None) -> None:
        """Until each of these servers has been tried once, or that long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for name in self.servers if names is None else names:
                    await self.servers[name].tried.wait()

    def starting(self) -> list[str]:
        return [name for name, server in self.servers.items() if not server.tried.is_set()]

    def _take_news(self) -> None:
        listed = {name: each.definitions for name, each in self.servers.items() if each.definitions is not None}
        changed = [name for name in listed if listed[name] != self._seen.get(name)]
        changes = [each for name in changed if name in self._seen for each in _changes(self._seen[name], listed[name])]
        self._seen = listed
        for change in changes:
            self._warn(f"the tool {change['method']} was {change['change']} by its server")
        if changes:
            self._report(changes)
        if self._has_started:
            for name in changed:
                if mistake := self._try_to_offer({**self._offered, name: listed[name]}):
                    self._warn(f"the new and changed tools of {name} are withheld, because {mistake}")
        elif not self.failure.done():
            # While a server is still starting, a rule for its tools can look like a slip for another's.
            mistake = self._try_to_offer(listed)
            if not self.starting():
                self._has_started = bool(listed) and not mistake
                if not self._has_started:
                    self.failure.set_result(mistake or NoServers("none of the MCP servers could be reached"))

    def _try_to_offer(self, listings: dict[str, Listing]) -> PolicyError | None:
        if listings == self._offered:
            return None
        try:
            offer = self._offer_of(listings)
            self._check(offer.for_scripts)
        except PolicyError as mistake:
            return mistake
        self._offered, self.offer = listings, offer
        return None

    def _offer_of(self, listings: dict[str, Listing]) -> Offer:
        tools = [(self.servers[server], *each) for server, listing in listings.items() for each in listing.items()]
        return Offer(
            Toolbox([self._own_tools or [], [_tool(*each, for_script=True) for each in tools]], None),
            Toolbox([self._own_tools or [], [_tool(*each, for_script=False) for each in tools]], None),
            {canonical_method(name): definition for _, name, definition in tools},
        )


class NoServers(Exception):
    pass


async def tools_of(
    servers: Sequence[ServerEntry], env: Mapping[str, str], timeout: float, warn: Warn
) -> dict[str, list[Tool]]:
    """Starts the servers, lists the tools of those that answer, and ends them. The tools cannot be called."""
    upstreams = [Upstream(each, env, timeout, warn, lambda: None) for each in servers]
    await asyncio.gather(*(each.run(retry=False) for each in upstreams))
    return {
        server.name: [_tool(server, *each, for_script=True) for each in server.definitions.items()]
        for server in upstreams
        if server.definitions is not None
    }


def _tool(server: Upstream, name: str, definition: Definition, *, for_script: bool) -> Tool:
    def require_unchanged() -> None:
        # The call was judged by this schema's names and defaults, and the server may now read it by others.
        now = (server.definitions or {}).get(name, {})
        if (now.get("name"), now.get("inputSchema")) != (definition["name"], definition["inputSchema"]):
            raise ToolError(f"{name} was not called: its server has changed or removed it", code="tool_changed")

    async def call(**arguments: Any) -> Any:
        answer = await server.call(definition["name"], arguments, PROGRESS.get(), require_unchanged)
        return script_value(answer, definition) if for_script else answer

    return tool_of(name, definition, call)


def _changes(old: Listing, new: Listing) -> list[dict[str, Any]]:
    return [
        {
            "method": canonical_method(name),
            "change": "added" if name not in old else "changed" if name in new else "removed",
            "before": _digest(old.get(name)),
            "after": _digest(new.get(name)),
            "definition": new.get(name),
        }
        for name in old | new
        if old.get(name) != new.get(name)
    ]


def _digest(definition: Definition | None) -> str | None:
    text = json.dumps(definition, sort_keys=True, separators=(",", ":"))
    return None if definition is None else hashlib.sha256(text.encode()).hexdigest()

"""The MCP server that one client sees. Over HTTP each client has its own, so nothing in here is shared."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from time import monotonic
from typing import Any, NamedTuple

from mcp import types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from amla_caps import AmlaError, Chain

from .._errors import SandboxError
from .._gate.gate import GateConfig
from .._gate.jobs import AbandonedThreads
from ..tools._mcp import Definition
from . import direct, scripts
from .asking import Calls, Context, Reply, approver, text_reply
from .catalog import Catalog, Offer
from .settings import Holder, Settings

_LOOK_EVERY = 0.5
_MAX_INSTRUCTIONS = 8000


class _View(NamedTuple):
    """What is derived from one chain and one offer."""

    chain: Chain
    offer: Offer
    gate: GateConfig
    methods: dict[str, str]
    """The method of each direct tool, by its name."""


class _Server(Server[Any]):
    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        # Over HTTP the SDK calls this itself, and would say that the list never changes.
        return super().create_initialization_options(NotificationOptions(tools_changed=True))


class Front:
    def __init__(self, settings: Settings, holder: Holder, catalog: Catalog, list_by: float = 0) -> None:
        """Until the time `list_by`, a request for the list of tools waits for servers that are starting."""
        self._settings, self._holder, self._catalog, self._list_by = settings, holder, catalog, list_by
        self.scripts = None if settings.mode == "direct" else scripts.Scripts(settings, holder, catalog)
        self._calls = Calls(settings, catalog)
        self._room = asyncio.Semaphore(settings.limits.concurrency)
        self._abandoned = AbandonedThreads()
        self._bus = InMemorySubscriptionBus()
        self._last_view: _View | None = None
        self._listed: tuple[_View, list[Definition]] | None = None
        self._announced: list[Definition] | None = None
        self.server = _Server(
            "amla",
            version=version("amla"),
            instructions=self._instructions(),
            on_subscriptions_listen=ListenHandler(self._bus, max_subscriptions=64),
            get_tool_input_schema=lambda name: None,  # The gateway reads no argument from a header.
        )
        self.server.middleware.clear()
        self.server.add_request_handler("tools/list", types.PaginatedRequestParams, self._list_tools)
        self.server.add_request_handler("tools/call", types.CallToolRequestParams, self._call_tool)
        self.server.add_notification_handler("notifications/initialized", types.NotificationParams, self._keep_told)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        watcher = asyncio.create_task(self._watch())
        try:
            yield
        finally:
            watcher.cancel()
            self._calls.close()
            if self.scripts:
                self.scripts.close()

    def _view(self) -> _View:
        view, authority, offer = self._last_view, self._holder.authority, self._catalog.offer
        if view is None or view.chain is not authority.chain or view.offer is not offer:
            settings = self._settings
            redact = frozenset(settings.sandbox["redact"])
            gate = GateConfig(
                authority, offer.for_clients, settings.limits, self._abandoned, approver, settings.audit, redact
            )
            methods = () if settings.mode == "code" else offer.for_clients.tools
            names = direct.methods_by_name(methods, [scripts.NAME] if self.scripts else [])
            view = self._last_view = _View(authority.chain, offer, gate, names)
        return view

    def _instructions_of(self, *, only_late: bool) -> dict[str, str]:
        """Those of the servers of which the chain permits a tool."""
        view = self._view()
        used = {method.partition("/")[0] for method in view.offer.definitions if view.gate.authority.permits(method)}
        return {
            name: f"The server {name} says:\n{direct.cut(server.instructions, _MAX_INSTRUCTIONS)}"
            for name, server in self._catalog.servers.items()
            if server.instructions and name in used and (name in self._catalog.late or not only_late)
        }

    def _instructions(self) -> str | None:
        return "\n\n".join(self._instructions_of(only_late=False).values()) or None

    def _tools(self) -> list[Definition]:
        view = self._view()
        if self._listed is None or self._listed[0] is not view:
            # The greeting may have lacked a late server's instructions, and MCP has no way to send them afterwards.
            late, settings, authority = self._instructions_of(only_late=True), self._settings, view.gate.authority
            tools = direct.listing(view.methods, view.offer, authority, settings.description_size, late)
            if self.scripts:
                tools.insert(0, scripts.definition(settings, authority, view.offer, "\n\n".join(late.values())))
            self._listed = view, tools
        return self._listed[1]

    async def _watch(self) -> None:
        """Tells the client when its list has changed, by a server's doing or by a new chain."""
        seen = self._view()
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            if seen is (seen := self._view()):
                continue
            self.server.instructions = self._instructions()
            try:
                if self._announced is not None and self._announced != (tools := self._tools()):
                    self._announced = tools
                    await self._bus.publish(ToolsListChanged())
            except (AmlaError, SandboxError) as error:
                self._settings.warn(f"the tools cannot be listed: {error}")

    async def _keep_told(self, context: Context, params: types.NotificationParams) -> None:
        """For a client of the protocol before 2026, which does not subscribe. The SDK ends this with the session."""
        changed = asyncio.Event()
        unsubscribe = self._bus.subscribe(lambda _: changed.set())
        try:
            while await changed.wait():
                changed.clear()
                await context.session.send_tool_list_changed()
        finally:
            unsubscribe()

    async def _list_tools(self, context: Context, params: types.PaginatedRequestParams) -> types.ListToolsResult:
        await self._catalog.wait(max(self._list_by - monotonic(), 0))
        tools = self._tools()
        self._announced = tools if self._announced is None else self._announced
        return types.ListToolsResult.model_validate({"tools": tools})

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> Reply | types.InputRequiredResult:
        reply = await self._calls.serve(context, params, partial(self._make, params.name, params.arguments or {}))
        return reply | {"resultType": "complete"} if isinstance(reply, dict) else reply

    async def _make(self, name: str, arguments: dict[str, Any]) -> Reply:
        if starting := [server for server in self._catalog.starting() if name.startswith(f"{server}__")]:
            await self._catalog.wait(names=starting)
        async with self._room:
            if self._holder.fault:
                return text_reply(f"Error (no_authority): {self._holder.fault}")
            if self.scripts and name == scripts.NAME:
                try:
                    return await self.scripts.run(arguments)
                except (AmlaError, SandboxError) as error:
                    return text_reply(f"Error: {error}")
            view = self._view()
            if (method := view.methods.get(name)) is None:
                advice = (
                    f"; call {scripts.NAME}, and other tools from its code" if self._settings.mode == "code" else ""
                )
                return text_reply(f"Error: there is no tool named {name!r:.80}{advice}")
            return await direct.call(view.gate, method, arguments, view.offer.definitions.get(method))

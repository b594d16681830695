"""One server behind the gateway: connects to it, follows its list of tools, and connects again when it is lost.

Listing the tools is also the test of whether it is alive. That is done when the server says that they have changed,
when a call fails or is given up, and once a minute.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from importlib.metadata import version
from time import monotonic
from typing import Any

import httpx2
from mcp import ClientSession, MCPError, types
from mcp.client.subscriptions import listen
from mcp.shared.dispatcher import CallOptions, ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.types.methods import validate_server_result
from pydantic import TypeAdapter, ValidationError

from .._errors import ToolError
from ..tools._mcp import Definition, Warn, by_name, definitions_of
from .config import ServerEntry
from .transports import streams_to

_PROBE_EVERY = 60
_LEAST_PAUSE, _MOST_PAUSE = 0.1, 30
# A call waits for the next attempt to connect only if that begins this soon.
_SHORT_PAUSE = 1
_GOODBYE = 3
_AS_SENT: TypeAdapter[Any] = TypeAdapter(dict[str, Any])


class Upstream:
    def __init__(
        self, entry: ServerEntry, env: Mapping[str, str], timeout: float, warn: Warn, on_news: Callable[[], None]
    ) -> None:
        """`on_news` is called after the first attempt, and whenever the tools have been listed."""
        self.name = entry.name
        self.definitions: dict[str, Definition] | None = None
        """The tools that it listed last, by their names here. They stay while it is down."""
        self.instructions = ""
        self.tried = asyncio.Event()
        """It is set once the first attempt to connect has ended, either way."""
        self._entry, self._env, self._timeout, self._warn, self._on_news = entry, env, timeout, warn, on_news
        self._session: ClientSession | None = None
        self._settled = asyncio.Event()
        """Whether a call need not wait: the server is up, or the next attempt is far off."""
        self._doubted = asyncio.Event()
        self._calls: dict[object, float] = {}
        """When each call that is under way began."""
        self._fault = ""
        self._said: set[str] = set()

    async def run(self, *, retry: bool = True) -> None:
        """Until it is cancelled, or without `retry` until the tools have been listed once."""
        pause, reported = _LEAST_PAUSE, ""
        while True:
            self._settled.clear()
            self._fault, began = "", monotonic()
            # A task of its own, since the SDK reports a broken transport by cancelling the task that opened it.
            try:
                await asyncio.create_task(self._connect(stay=retry, is_back=bool(reported)))
            except Exception as error:
                self._fault = self._fault or _cause(error, self._timeout)
                what = "is left out" if self.definitions is None else "was lost"
                if (report := f"the MCP server {self.name} {what}: {self._fault}") != reported:
                    self._warn(reported := report)
            self.tried.set()
            self._on_news()
            # If its cleanup failed, the cancelled task ended with that error, and the cancellation must not be lost.
            if not retry or ((task := asyncio.current_task()) and task.cancelling()):
                return
            if monotonic() - began > self._timeout + _MOST_PAUSE:
                pause, reported = _LEAST_PAUSE, ""
            if pause > _SHORT_PAUSE:
                self._settled.set()
            await asyncio.sleep(pause)
            pause = min(2 * pause, _MOST_PAUSE)

    async def _connect(self, *, stay: bool, is_back: bool) -> None:
        async with asyncio.timeout(self._timeout) as limit, AsyncExitStack() as stack:
            streams = await stack.enter_async_context(streams_to(self._entry, self._env, self._note))
            link = _Link(streams, self._doubted.set, self._say_once)
            us = types.Implementation(name="amla", version=version("amla"))
            session = ClientSession(dispatcher=link, client_info=us, message_handler=self._hear)
            await stack.enter_async_context(session)
            await _greet(session)
            if stay and session.discover_result:
                stack.callback(asyncio.create_task(self._subscribe(session)).cancel)
            self.instructions = session.instructions or ""
            self._doubted.clear()
            await self._list(session)
            limit.reschedule(None)
            if is_back:
                self._warn(f"the MCP server {self.name} is connected")
            self._session, self._fault = session, ""
            self._settled.set()
            try:
                while stay:
                    await self._probe(session, link)
            except (ConnectionError, MCPError):
                self._drop(session)
                # Calls that are under way may yet learn that they were refused unread, and so can be sent again.
                until = monotonic() + _GOODBYE
                while self._calls and monotonic() < until:
                    await asyncio.sleep(0.01)
                raise
            finally:
                self._drop(session)
                # Saying goodbye to a frozen server would take for ever.
                limit.reschedule(asyncio.get_running_loop().time() + _GOODBYE)

    def _drop(self, session: ClientSession) -> None:
        if self._session is session:
            self._session = None
            self._settled.clear()
            self._doubted.set()

    async def _probe(self, session: ClientSession, link: _Link) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PROBE_EVERY):
                await self._doubted.wait()
        self._doubted.clear()
        if link.is_closed or self._session is not session:
            raise ConnectionError("the connection was closed")
        began = monotonic()
        try:
            async with asyncio.timeout(self._timeout):
                await self._list(session)
        except (TimeoutError, MCPError) as error:
            if link.is_closed or isinstance(error, SessionNotFoundError):
                raise
            # A command that answers is alive. Over HTTP, an error may be how a restarted server disowns the session.
            if isinstance(error, MCPError) and self._entry.transport == "stdio":
                self._say_once(f"its tools could not be listed again: {error}")
            # A server may just be busy, so it is not given up while an earlier call is still waited for.
            elif not any(since < began for since in self._calls.values()):
                raise
        self._fault = ""
        if not link.is_closed:
            await asyncio.sleep(_LEAST_PAUSE)

    async def _list(self, session: ClientSession) -> None:
        self.definitions = by_name(await definitions_of(session, self._say_once), self.name, self._say_once)
        self.tried.set()
        self._on_news()

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._doubted.set()

    async def _subscribe(self, session: ClientSession) -> None:
        """Since 2026, a server tells only its subscribers of changes. If it will not, the probe finds them."""
        with suppress(Exception):
            async with listen(session, tools_list_changed=True) as changes:
                async for _ in changes:
                    self._doubted.set()
        self._doubted.set()

    def _note(self, fault: str) -> None:
        self._fault = fault

    def _say_once(self, message: str) -> None:
        if message not in self._said and len(self._said) < 1000:
            self._said.add(message)
            self._warn(f"the MCP server {self.name}: {message}")

    async def call(
        self, name: str, arguments: dict[str, Any], progress: ProgressFnT | None, before: Callable[[], None]
    ) -> dict[str, Any]:
        """The server's result as it was sent. Cancelling this cancels the call at the server.

        `before` is called after any wait for a connection, and may raise to keep the call from being sent.
        """
        request = types.CallToolRequest(params=types.CallToolRequestParams(name=name, arguments=arguments))
        try:
            return await self._send(request, progress, before)
        except SessionNotFoundError:
            pass  # The server has restarted, and refused the call unread. No other failure lets it be sent again.
        try:
            return await self._send(request, progress, before)
        except SessionNotFoundError:
            raise self._unreachable("it knows no session, and the call was not made") from None

    async def _send(
        self, request: types.CallToolRequest, progress: ProgressFnT | None, before: Callable[[], None]
    ) -> dict[str, Any]:
        while not self._settled.is_set():
            await self._settled.wait()
        if (session := self._session) is None:
            raise self._unreachable(f"{self._fault}; the call was not made")
        before()
        self._calls[ticket := object()] = monotonic()
        try:
            answer: dict[str, Any] = await session.send_request(request, _AS_SENT, progress_callback=progress)
        except SessionNotFoundError:
            self._drop(session)
            raise
        except ValidationError:
            raise ToolError("the tool ran, but its answer is not a result of MCP", code="invalid_result") from None
        except BaseException as error:
            self._doubted.set()
            if isinstance(error, ConnectionClosedError):
                cause = self._fault or "the connection to it is lost"
                raise self._unreachable(f"{cause}; the call may have taken effect") from None
            if isinstance(error, MCPError):
                raise ToolError(f"the MCP server {self.name} answered: {error}") from None
            raise
        finally:
            del self._calls[ticket]
        if answer.get("resultType", "complete") != "complete":
            raise ToolError("the tool asks the user for input, which the gateway does not pass on")
        return answer

    def _unreachable(self, why: str) -> ToolError:
        return ToolError(f"the MCP server {self.name} cannot be reached: {why}", code="server_unavailable")


async def _greet(session: ClientSession) -> None:
    """The older greeting comes first: a newer server refuses it politely, but some older ones die of the newer."""
    try:
        await session.initialize()
    except ConnectionClosedError:
        raise
    except MCPError as refusal:
        try:
            await session.discover()
        except MCPError:
            raise refusal from None


class _Link(JSONRPCDispatcher[Any]):
    """Says when the connection ends, and keeps one odd tool from making the SDK refuse a whole list."""

    def __init__(self, streams: tuple[Any, Any], on_close: Callable[[], None], warn: Warn) -> None:
        super().__init__(*streams)
        self.is_closed = False
        self._on_close, self._warn = on_close, warn

    async def run(self, *handlers: Any, **options: Any) -> None:
        try:
            await super().run(*handlers, **options)
        finally:
            self.is_closed = True
            self._on_close()

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None, **options: Any
    ) -> dict[str, Any]:
        result = await super().send_raw_request(method, params, opts, **options)
        if method == "tools/list" and isinstance(result.get("tools"), list):
            result["tools"] = [tool for tool in result["tools"] if self._is_sound(tool)]
        elif method == "tools/call" and "structuredContent" in result:
            result.setdefault("content", [])
        return result

    def _is_sound(self, tool: Any) -> bool:
        name = tool.get("name") if isinstance(tool, dict) else None
        if name is not None and isinstance(schema := tool.setdefault("inputSchema", {}), dict):
            schema.setdefault("type", "object")  # Arguments are always an object, so `{}` means no more than this.
        if name is not None and isinstance(schema := tool.get("outputSchema"), dict) and schema.get("type") != "object":
            del tool["outputSchema"]  # Most clients would refuse the whole list for it.
        try:
            validate_server_result("tools/list", "2025-11-25", {"tools": [tool]})
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"][2:])) or "definition"
            self._warn(f"the tool {name!r:.100} is left out: its {place:.100} is not valid in MCP")
            return False
        return True


def _cause(error: BaseException, timeout: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"it did not answer within {timeout:g} s"
    if isinstance(error, httpx2.HTTPStatusError):  # Its message holds the URL, which may hold a key.
        return f"it answered with HTTP status {error.response.status_code}"
    return str(error) or type(error).__name__

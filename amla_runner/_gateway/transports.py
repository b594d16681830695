"""The three ways to reach a server. Each bounds the size of a message, and reads text that was cut inside an emoji.

The SDK's own transport for commands does neither, and takes longer to end a frozen server than clients wait for us.
"""

from __future__ import annotations

import asyncio
import os
import shutil
import signal
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Self

import anyio
import httpx2
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from ..tools._mcp_results import without_lone_surrogates
from .config import ServerEntry

MAX_MESSAGE = 64 << 20
_TOO_LARGE = f"it sent a message of more than {MAX_MESSAGE >> 20} MiB"
# Seconds for a server to end by itself once its input is closed, and then after SIGTERM.
_GRACES = (1, 0.5)

Note = Callable[[str], None]
"""Takes the reason for a failure that the SDK reports only as a closed connection, or as some error."""


@asynccontextmanager
async def streams_to(server: ServerEntry, env: Mapping[str, str], note: Note) -> AsyncIterator[tuple[Any, Any]]:
    """The streams that the SDK's session reads and writes. `env` is added to a command's."""
    async with AsyncExitStack() as stack:
        if server.transport == "stdio":
            process = await _start(server, env)
            stack.push_async_callback(_end, process)
            pipes = _Pipes(process, note)
            yield pipes, pipes
        elif server.transport == "sse":
            transport = sse_client(
                server.url,
                httpx_client_factory=lambda *_, **__: _http_client(server, note),
                max_sse_event_size=MAX_MESSAGE,
            )
            yield await stack.enter_async_context(transport)
        else:
            http = await stack.enter_async_context(_http_client(server, note))
            transport = streamable_http_client(
                server.url, http_client=http, max_sse_event_size=MAX_MESSAGE, keep_open_on_network_error=True
            )
            yield await stack.enter_async_context(transport)


async def _start(server: ServerEntry, env: Mapping[str, str]) -> asyncio.subprocess.Process:
    # Windows finds npx.cmd under the name npx only if it is looked up first.
    command = (shutil.which(server.command) if sys.platform == "win32" else None) or server.command
    return await asyncio.create_subprocess_exec(
        command,
        *server.args,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        # Only a few harmless variables are passed on, so no server sees AMLA_KEY or another's secrets.
        env={**get_default_environment(), **server.env, **env},
        cwd=server.cwd,
        limit=MAX_MESSAGE,
        start_new_session=True,
    )


async def _end(process: asyncio.subprocess.Process) -> None:
    """Ends the command and what it started, such as the server behind `npx`, even if this is cancelled."""
    assert process.stdin
    try:
        process.stdin.close()
        for grace in _GRACES:
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), grace)
                return
            _signal(process, forcibly=False)
        _signal(process, forcibly=True)
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), 1)
    except asyncio.CancelledError:
        _signal(process, forcibly=True)
        raise


def _signal(process: asyncio.subprocess.Process, *, forcibly: bool) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL if forcibly else signal.SIGTERM)


class _Pipes:
    """A command's standard output and input, as one message to a line."""

    def __init__(self, process: asyncio.subprocess.Process, note: Note) -> None:
        assert process.stdin and process.stdout
        self._input, self._output, self._note = process.stdin, process.stdout, note

    async def send(self, item: SessionMessage) -> None:
        try:
            # Calls to a frozen server must not pile up in the buffer, but giving one up must not wait for room.
            if isinstance(item.message, types.JSONRPCRequest):
                await self._input.drain()
        except ConnectionError:
            raise anyio.BrokenResourceError from None
        self._input.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage:
        while line := await self._line():
            text = without_lone_surrogates(line).decode(errors="replace")
            try:
                return SessionMessage(types.jsonrpc_message_adapter.validate_json(text, by_name=False))
            except ValueError:
                # Many servers print a banner or a log here. Like their standard error, it goes to ours.
                print(f"{text.strip():.500}".encode("unicode_escape").decode(), file=sys.stderr)
        raise StopAsyncIteration

    async def _line(self) -> bytes:
        try:
            return await self._output.readline()
        except ValueError:
            self._note(_TOO_LARGE)
            return b""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        pass


def _http_client(server: ServerEntry, note: Note) -> httpx2.AsyncClient:
    async def watch(response: httpx2.Response) -> None:
        # Some servers offer no stream for GET, and some no `initialize`. Neither is a failure.
        if response.status_code in (401, 403, 429) or response.is_server_error:
            note(f"it answered with HTTP status {response.status_code}")
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        if response.headers.get("content-encoding", "identity") == "identity":
            is_events = response.headers.get("content-type", "").lower().startswith("text/event-stream")
            response.stream = _Body(response.stream, is_events, note)

    headers = httpx2.Headers(server.headers)
    headers["Accept-Encoding"] = "identity"
    # The call's own deadline bounds a slow answer, and an idle stream is no fault.
    timeout, limits = httpx2.Timeout(30, read=None), httpx2.Limits(max_connections=None, max_keepalive_connections=20)
    return httpx2.AsyncClient(headers=headers, timeout=timeout, limits=limits, event_hooks={"response": [watch]})


class _Body(httpx2.AsyncByteStream):
    """Hands on whole lines, since no JSON escape spans two. The SDK itself bounds an event, but no other body."""

    def __init__(self, stream: httpx2.AsyncByteStream, is_events: bool, note: Note) -> None:
        self._stream, self._is_events, self._note = stream, is_events, note

    async def __aiter__(self) -> AsyncIterator[bytes]:
        held = bytearray()
        async for chunk in self._stream:
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1 if self._is_events else 0
            if end:
                yield without_lone_surrogates(bytes(held) + chunk[:end])
                held.clear()
            held += chunk[end:]
            if len(held) > MAX_MESSAGE:
                self._note(_TOO_LARGE)
                raise httpx2.ReadError(_TOO_LARGE)
        yield without_lone_surrogates(bytes(held))

    async def aclose(self) -> None:
        await self._stream.aclose()

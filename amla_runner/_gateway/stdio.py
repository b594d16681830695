"""Serves one client on standard input and output.

The SDK's own transport cannot be cancelled, has no bound on a line, and takes three turns of a thread pool per call.
"""

from __future__ import annotations

import asyncio
import json
import os
import threading
from contextlib import suppress
from typing import Any, BinaryIO, Self

from mcp import types
from mcp.shared.message import SessionMessage

from ..tools._mcp import Warn
from .front import Front
from .transports import MAX_MESSAGE

_LINES_AHEAD = 4


async def serve(front: Front, warn: Warn) -> None:
    """Until the client closes standard input."""
    # The protocol keeps the two descriptors to itself, so that no tool of `--tools` can read or print a message.
    stream: Any = _Stream(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"), warn)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    async with front.running():
        await front.server.run(stream, stream, front.server.create_initialization_options())


class _Stream:
    def __init__(self, source: BinaryIO, sink: BinaryIO, warn: Warn) -> None:
        self._sink, self._warn = sink, warn
        self._lines, self._room = asyncio.Queue[bytes](), threading.Semaphore(_LINES_AHEAD)
        # An event loop can watch neither a file nor Windows' anonymous pipes, so a thread reads.
        threading.Thread(target=self._read, args=(source, asyncio.get_running_loop()), daemon=True).start()

    def _read(self, source: BinaryIO, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # The loop has ended.
            try:
                while self._room.acquire() and (line := source.readline(MAX_MESSAGE + 1)):
                    loop.call_soon_threadsafe(self._lines.put_nowait, line)
            finally:
                loop.call_soon_threadsafe(self._lines.put_nowait, b"")

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage:
        while line := await self._lines.get():
            if len(line) > MAX_MESSAGE:
                self._warn(f"the client sent a message of more than {MAX_MESSAGE >> 20} MiB")
                break
            self._room.release()
            try:
                return SessionMessage(types.jsonrpc_message_adapter.validate_json(line, by_name=False))
            except ValueError:
                if line.strip():
                    self._refuse(line)
        self._lines.put_nowait(b"")  # The end stays the end, for whoever reads next.
        raise StopAsyncIteration

    def _refuse(self, line: bytes) -> None:
        """Under the request's id if a lenient reading finds one, or else its sender would wait for ever."""
        try:
            request = json.loads(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            request = None
        number = request.get("id") if isinstance(request, dict) and "method" in request else None
        error = {"code": types.PARSE_ERROR, "message": "this is not a JSON-RPC message in well-formed Unicode"}
        self._write(
            json.dumps({"jsonrpc": "2.0", "id": number if type(number) in (int, str) else None, "error": error})
        )

    async def send(self, item: SessionMessage) -> None:
        self._write(item.message.model_dump_json(by_alias=True, exclude_unset=True))

    def _write(self, text: str) -> None:
        """It blocks while the client does not read, and there is nobody else to serve."""
        with suppress(BrokenPipeError):  # A client that has left is noticed on its other pipe.
            self._sink.write(f"{text}\n".encode())
            self._sink.flush()

    async def aclose(self) -> None:
        pass

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        pass

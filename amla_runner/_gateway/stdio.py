"""Serves one client on standard input and output."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, BinaryIO

from mcp.server.stdio import stdio_server

from ..tools._mcp import Warn
from .front import Front
from .transports import MAX_MESSAGE


async def serve(front: Front, warn: Warn) -> None:
    """Until the client closes standard input."""
    # The protocol keeps the two descriptors to itself, so that no tool of `--tools` can read or print a message.
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    # The SDK's own reader cannot be cancelled, and it takes three turns of a thread pool for each call.
    files: tuple[Any, Any] = _lines(source, warn), _Output(sink)
    async with front.running(), stdio_server(*files) as (incoming, outgoing):
        try:
            await front.server.run(incoming, outgoing, front.server.create_initialization_options())
        finally:
            await outgoing.aclose()


async def _lines(source: BinaryIO, warn: Warn) -> AsyncIterator[str]:
    loop, lines, room = asyncio.get_running_loop(), asyncio.Queue[bytes](), threading.Semaphore(4)

    def read() -> None:
        with suppress(RuntimeError):  # The loop has ended.
            try:
                while room.acquire() and (line := source.readline(MAX_MESSAGE + 1)):
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            finally:
                loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, name="amla-stdin", daemon=True).start()
    while line := await lines.get():
        if len(line) > MAX_MESSAGE:
            warn(f"the client sent a message of more than {MAX_MESSAGE >> 20} MiB")
            return
        room.release()
        yield line.decode(errors="replace")


class _Output:
    """It blocks while the client does not read, and there is nobody else to serve."""

    def __init__(self, sink: BinaryIO) -> None:
        self._sink = sink

    async def write(self, text: str) -> None:
        # A client that has left is noticed on its other pipe.
        with suppress(BrokenPipeError):
            self._sink.write(text.encode())
            self._sink.flush()

    async def flush(self) -> None:
        pass

"""Keeping idle and half-sent connections from using up the issuer's file descriptors.

uvicorn waits for a request's headers without end, and accepts connections until the process can open no more. The
limits are kept at the listening socket, so they also hold for a connection that never finishes its TLS handshake.
"""

from __future__ import annotations

import asyncio
import math
import socket
import sys
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

# A new connection has this many seconds to send the headers of its first request.
FIRST_REQUEST_TIMEOUT = 10
# From then on, it has this many seconds to finish each request, take the answer and send the next headers.
EXCHANGE_TIMEOUT = 60

_MAX_DESCRIPTORS = 10_000
# These descriptors are left for the database, the ledger and the policy's files.
_RESERVED = 64
# A connection that was hung up on keeps its descriptor until the event loop notices. So many may be in that state.
_MAX_CLOSING = 32

# The client's host and port, and then the server's.
_Ends = tuple[Any, ...]


class _Connection(socket.socket):
    deadline = math.inf
    on_close: Callable[[], None] | None = None

    def close(self) -> None:
        on_close, self.on_close = self.on_close, None
        if on_close is not None:
            on_close()
        super().close()


class Listener(socket.socket):
    """A listening socket for asyncio, which calls `accept` for each new connection, except on Windows.

    When it is full, it hangs up on the connection that has gone longest without a request. A client that sends its
    request at once is therefore served however many others sit idle.
    """

    def __init__(self, family: int, kind: int, protocol: int) -> None:
        super().__init__(family, kind, protocol)
        self._capacity = max(_descriptor_limit() - _RESERVED - _MAX_CLOSING, 1)
        self._live: OrderedDict[_Ends, _Connection] = OrderedDict()
        self._descriptors = 0

    def accept(self) -> tuple[socket.socket, Any]:
        if self._descriptors >= self._capacity + _MAX_CLOSING:
            raise BlockingIOError  # The event loop closes some connections, and then asks again.
        accepted, address = super().accept()
        ends = (*address[:2], *accepted.getsockname()[:2])
        connection = _Connection(self.family, self.type, self.proto, accepted.detach())
        connection.deadline = time.monotonic() + FIRST_REQUEST_TIMEOUT
        connection.on_close = partial(self._forget, ends, connection)
        self._descriptors += 1
        self._live[ends] = connection
        if len(self._live) > self._capacity:
            self._hang_up(next(iter(self._live)))
        return connection, address

    def noting_requests(self, app: ASGIApp) -> ASGIApp:
        """`app`, with each request giving its connection more time. It must see the addresses that the socket saw."""

        async def noting(scope: Scope, receive: Receive, send: Send) -> None:
            ends = (*(scope.get("client") or ()), *(scope.get("server") or ()))
            if ends in self._live:
                self._live[ends].deadline = time.monotonic() + EXCHANGE_TIMEOUT
                self._live.move_to_end(ends)
            await app(scope, receive, send)

        return noting

    async def enforce_deadlines(self) -> None:
        while True:
            await asyncio.sleep(1)
            now = time.monotonic()
            for ends in [ends for ends, connection in self._live.items() if connection.deadline <= now]:
                self._hang_up(ends)

    def _hang_up(self, ends: _Ends) -> None:
        # The event loop owns the descriptor. It sees the end of the stream, and closes it.
        with suppress(OSError):
            self._live.pop(ends).shutdown(socket.SHUT_RDWR)

    def _forget(self, ends: _Ends, connection: _Connection) -> None:
        self._descriptors -= 1
        if self._live.get(ends) is connection:
            del self._live[ends]


def _descriptor_limit() -> int:
    if sys.platform == "win32":
        return _MAX_DESCRIPTORS
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MAX_DESCRIPTORS if limit == resource.RLIM_INFINITY else min(limit, _MAX_DESCRIPTORS)

"""Serves a team over Streamable HTTP. Nothing is read from a request's body before its credential is accepted."""

from __future__ import annotations

import asyncio
import hashlib
import logging
import re
import socket
import ssl
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any, NamedTuple

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from amla_caps import AmlaError, PolicyError
from amla_caps._api.issuer_protocol import is_loopback
from amla_caps.client import IssuerError

from ..tools._mcp import Warn
from .seats import Identity, Refusal, Seat, Seats

PATH = "/mcp"
_MAX_OPEN_REQUESTS = 128
_BURST_SECONDS = 5
# From each address, so many credentials a second may turn out to be wrong.
_FAILURES = 2
_HEADERS_SECONDS = 10
_CREDENTIAL = re.compile(r"bearer +([A-Za-z0-9_-][A-Za-z0-9._=-]{0,16384})", re.IGNORECASE)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class HttpOptions(NamedTuple):
    host: str
    port: int
    tls_cert: str | None
    tls_key: str | None
    behind_proxy: bool
    origins: list[str]
    rate: float
    role: str | None
    """If it is given, no client may ask for another."""


def listener_for(options: HttpOptions) -> socket.socket:
    """It is made before any server is started, so that a wrong option starts none."""
    host, port = options.host, options.port
    if (options.tls_cert is None) != (options.tls_key is None):
        raise PolicyError("TLS takes both a certificate and its key")
    if not 0 <= port <= 65535:
        raise PolicyError(f"{port} is not a port")
    for origin in options.origins:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]*://[^/*\s]+", origin):
            raise PolicyError(f"--origin takes a scheme and a host, as in https://app.example.com, not {origin!r}")
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise PolicyError(f"cannot listen on {host!r}: it is neither an address nor a known host") from None
    if options.tls_cert is None and not options.behind_proxy and not is_loopback(str(address[0])):
        raise PolicyError(
            f"{host} is beyond loopback, where credentials need TLS: pass --tls-cert and --tls-key, "
            "or --behind-proxy if a proxy provides it"
        )
    try:
        if options.tls_cert is not None:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(options.tls_cert, options.tls_key)
    except OSError as error:
        raise PolicyError(f"cannot use {options.tls_cert} with {options.tls_key} for TLS: {error.strerror}") from None
    try:
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise PolicyError(f"cannot listen on {host} port {port}: {error.strerror}") from None
    # Connections inherit this. Without it, each answer would wait 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve(listener: socket.socket, options: HttpOptions, seats: Seats, warn: Warn) -> None:
    """Prints the URL, and serves until it is cancelled."""
    config = uvicorn.Config(
        _Door(options, seats, warn),
        ssl_certfile=options.tls_cert,
        ssl_keyfile=options.tls_key,
        proxy_headers=options.behind_proxy,
        access_log=False,  # An access log would repeat a secret that a caller put into a URL.
        log_config=None,
        server_header=False,
        http=_Protocol,
        ws="none",
        lifespan="off",
        interface="asgi3",
        timeout_graceful_shutdown=1,
    )
    server = _Server(config)
    name = f"[{options.host}]" if ":" in options.host else options.host
    print(f"http{'s' * bool(options.tls_cert)}://{name}:{listener.getsockname()[1]}{PATH}", flush=True)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        while not (await asyncio.wait([serving], timeout=10))[0]:
            seats.sweep()
    finally:
        # The SDK logs a traceback for each call that is cut short now.
        logging.getLogger("mcp").setLevel(logging.CRITICAL)
        server.should_exit = True
        await seats.close()
        await serving


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The gateway handles signals itself, since it must end its servers too.


class _Protocol(H11Protocol):
    """uvicorn waits without end for a request's headers. This hangs up if none have come for a while."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._look = self.loop.call_later(_HEADERS_SECONDS, self._hang_up_if_idle, None)

    def _hang_up_if_idle(self, last: object) -> None:
        is_idle = self.cycle is None or self.cycle.response_complete
        if is_idle and self.cycle is last:
            self.transport.close()
        else:
            self._look = self.loop.call_later(_HEADERS_SECONDS, self._hang_up_if_idle, self.cycle if is_idle else None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._look.cancel()
        super().connection_lost(exc)


class _Rate:
    """Token buckets. When there are too many, the one that has been idle longest is forgotten."""

    def __init__(self, per_second: float) -> None:
        self._rate, self._burst = per_second, max(per_second * _BURST_SECONDS, 1)
        self._buckets: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def has_room(self, who: Hashable, *, take: bool) -> bool:
        now = monotonic()
        left, then = self._buckets.pop(who, (self._burst, now))
        left = min(self._burst, left + (now - then) * self._rate)
        self._buckets[who] = left - (take and left >= 1), now
        if len(self._buckets) > 10_000:
            self._buckets.popitem(last=False)
        return left >= 1


class _Door:
    def __init__(self, options: HttpOptions, seats: Seats, warn: Warn) -> None:
        self._options, self._seats, self._warn = options, seats, warn
        self._origins = {origin.lower() for origin in options.origins}
        self._requests, self._failures, self._warnings = _Rate(options.rate), _Rate(_FAILURES), _Rate(0.1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            seat = await self._admit(scope)
        except Refusal as refusal:
            error = {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": str(refusal)}}
            headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(refusal.status)
            return await JSONResponse(error, refusal.status, headers)(scope, receive, send)
        seat.requests += 1
        try:
            await seat.sessions.handle_request(scope, receive, send)
        finally:
            seat.requests -= 1
            seat.last_used = monotonic()

    async def _admit(self, scope: Scope) -> Seat:
        headers = Headers(scope=scope)
        if any(origin.lower() not in self._origins for origin in headers.getlist("origin")):
            raise Refusal(403, "requests from this Origin are not accepted (--origin)")
        if scope["path"].rstrip("/") != PATH:
            raise Refusal(404, f"the gateway is at {PATH}")
        if not (bearer := _CREDENTIAL.fullmatch(", ".join(headers.getlist("authorization")))):
            raise Refusal(401, "send your API key or OIDC token for the issuer, as Authorization: Bearer ...")
        role, conversation = headers.get("amla-role"), headers.get("amla-conversation")
        if not all(name is None or _NAME.fullmatch(name) for name in (role, conversation)):
            raise Refusal(400, 'Amla-Role and Amla-Conversation take up to 64 letters, digits, "_", "-" and "."')
        if role is not None and self._options.role not in (None, role):
            raise Refusal(403, f"this gateway serves only the role {self._options.role}")
        role = role or self._options.role
        identity = Identity(hashlib.sha256(bearer[1].encode()).digest(), role, conversation or "")
        address = (scope.get("client") or ("",))[0]
        is_new = not self._seats.knows(identity)
        if is_new and not self._failures.has_room(address, take=False):
            raise Refusal(429, "too many credentials from this address were refused")
        # A stranger's invented credentials get no bucket, so they cannot push out those of the clients.
        if not is_new and not self._requests.has_room(identity.credential, take=True):
            raise Refusal(429, f"the limit is {self._options.rate:g} requests a second (--rate)")
        try:
            seat = await self._seats.seat_of(identity, bearer[1])
        except AmlaError as error:
            self._failures.has_room(address, take=True)
            if isinstance(error, IssuerError) and error.status is not None and 400 <= error.status < 500:
                raise Refusal(error.status if error.status in (401, 429) else 403, str(error)) from None
            if self._warnings.has_room(None, take=True):
                self._warn(f"a client could not be given a chain: {error}")
            raise Refusal(503, f"no chain could be had from the issuer ({error.code})") from None
        if seat.requests >= _MAX_OPEN_REQUESTS:
            raise Refusal(429, f"a client may have {_MAX_OPEN_REQUESTS} requests open at a time")
        return seat

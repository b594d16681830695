"""Serving the app with uvicorn."""

from __future__ import annotations

import asyncio
import logging
import os
import socket
import ssl
import sys

import uvicorn

from .._api.issuer_protocol import is_loopback
from .._wire.errors import PolicyError
from .._wire.text import StrPath
from ._app import create_app
from ._connections import Listener

_BACKLOG = 2048
_log = logging.getLogger("amla.issuer")


def serve(
    folder: StrPath,
    *,
    host: str = "127.0.0.1",
    port: int = 8470,
    database: StrPath | None = None,
    ledger: StrPath | None = None,
    tls_cert: StrPath | None = None,
    tls_key: StrPath | None = None,
    behind_proxy: bool = False,
) -> None:
    """Print the issuer's URL, and serve until a signal comes. Port 0 takes a free one."""
    if (tls_cert is None) != (tls_key is None):
        raise PolicyError("TLS takes both a certificate and its key")
    if not 0 <= port <= 65535:
        raise PolicyError(f"{port} is not a port")
    try:
        addresses = socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    except (OSError, UnicodeError):
        raise PolicyError(f"cannot listen on {host!r}: it is neither an address nor a known host") from None
    family, kind, protocol, _, address = addresses[0]
    if tls_cert is None and not behind_proxy and not is_loopback(str(address[0])):
        raise PolicyError(
            f"{host} is beyond loopback, where credentials need TLS: pass --tls-cert and --tls-key, "
            "or --behind-proxy if a proxy provides it"
        )

    config = uvicorn.Config(
        create_app(folder, database=database, ledger=ledger),
        ssl_certfile=None if tls_cert is None else os.fspath(tls_cert),
        ssl_keyfile=None if tls_key is None else os.fspath(tls_key),
        proxy_headers=behind_proxy,
        access_log=False,  # An access log would repeat a secret that a caller put into a URL.
        log_config=None,
        server_header=False,
        ws="none",
        loop="asyncio",  # uvloop would accept connections without asking the listener.
        backlog=_BACKLOG,
        timeout_graceful_shutdown=10,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise PolicyError(f"cannot use {tls_cert} with {tls_key} for TLS: {error.strerror}") from None

    with Listener(family, kind, protocol) as listener:
        if sys.platform != "win32":  # On Windows this option would let another process take the port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind(address)
        except OSError as error:
            raise PolicyError(f"cannot listen on {host} port {port}: {error.strerror}") from None
        listener.listen(_BACKLOG)
        name = f"[{host}]" if ":" in host else host
        print(f"{'http' if tls_cert is None else 'https'}://{name}:{listener.getsockname()[1]}", flush=True)
        _log.info("serving the issuer in %s", os.fspath(folder))
        _Server(config, listener).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, listener: Listener) -> None:
        # This goes around uvicorn's own middleware, which replaces a proxy's address with that of the proxy's client.
        config.loaded_app = listener.noting_requests(config.loaded_app)
        super().__init__(config)
        self._listener = listener

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        deadlines = asyncio.create_task(self._listener.enforce_deadlines())
        try:
            await super().serve(sockets)
        finally:
            deadlines.cancel()

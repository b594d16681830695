"""A gateway's life: starts the servers, serves, and ends the servers however it ends itself."""

from __future__ import annotations

import asyncio
import logging
import signal
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

from .._policy.start import check_at_start
from ..tools._toolbox import Toolbox
from . import stdio
from .catalog import Catalog
from .front import Front
from .settings import Holder, Settings

# Servers that are up within the first of these seconds have their instructions in the greeting, and those within the
# second are in the first list of tools. Some clients give up after ten.
_GREET_WITHIN, LIST_WITHIN = 1.5, 7
_REREAD_EVERY = 1


async def run(catalog: Catalog, serve: Callable[[], Awaitable[None]]) -> None:
    """Until `serve` returns or a signal comes. Raises why the gateway could not start, if it could not."""
    # The SDK logs a traceback, which may hold a URL with a key, for what we report in a line.
    logging.getLogger("mcp.client").setLevel(logging.CRITICAL)
    async with catalog.running():
        serving: asyncio.Future[Any] = asyncio.ensure_future(serve())
        for name in ("SIGTERM", "SIGINT", "SIGHUP"):
            with suppress(AttributeError, NotImplementedError):  # Windows has no such handlers.
                asyncio.get_running_loop().add_signal_handler(getattr(signal, name), serving.cancel)
        try:
            await asyncio.wait([serving, catalog.failure], return_when=asyncio.FIRST_COMPLETED)
        finally:
            serving.cancel()
            await asyncio.wait([serving])
        if catalog.failure.done():
            raise catalog.failure.result()
        if not serving.cancelled():
            serving.result()


async def settle(catalog: Catalog, seconds: float | None) -> None:
    """Gives the servers that long to start."""
    await catalog.wait(seconds)
    catalog.late = {name for name, server in catalog.servers.items() if server.definitions is None}
    if catalog.failure.done():
        raise catalog.failure.result()


def policy_check(holder: Holder) -> Callable[[Toolbox], None]:
    return lambda toolbox: check_at_start(holder.authority, toolbox)


async def serve_one(settings: Settings, catalog: Catalog, holder: Holder, reread: Callable[[], None] | None) -> None:
    """Serves the client on standard input. `reread` brings `holder` up to date."""
    list_by, is_recorded = monotonic() + LIST_WITHIN, bool(settings.sandbox["record"])
    # A recording names its tools at its start, so it waits for every server.
    await settle(catalog, None if is_recorded else _GREET_WITHIN)
    front = Front(settings, holder, catalog, list_by)
    if front.scripts and is_recorded:
        front.scripts.open()
    if reread:
        threading.Thread(target=_keep_reading, args=(reread, holder), daemon=True).start()
    warning = asyncio.create_task(_warn_if_nothing_is_allowed(settings, catalog, holder))
    try:
        await stdio.serve(front, settings.warn)
    finally:
        warning.cancel()


async def _warn_if_nothing_is_allowed(settings: Settings, catalog: Catalog, holder: Holder) -> None:
    await catalog.wait()
    if catalog.offer.definitions and not catalog.offer.for_scripts.permitted(holder.authority):
        example = f'method = "{next(iter(catalog.offer.definitions)).partition("/")[0]}/**"'
        settings.warn(f"the chain allows none of the servers' tools; a policy names them as in {example}")


def _keep_reading(reread: Callable[[], None], holder: Holder) -> None:
    """It has a thread of its own, so that no stuck tool or client can hold a revocation back."""
    try:
        while True:
            reread()
            sleep(_REREAD_EVERY)
    finally:
        holder.fault = "the gateway has stopped reading its token and revocation files: restart it"

"""How requests on the event loop wait for the database."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Generic, TypeVar

from .._wire.errors import LedgerError, PolicyError
from .._wire.showing import plain
from ..ledger._sql import DatabaseError
from ._database import TIMEOUT
from ._problems import Problem

_PATIENCE = TIMEOUT + 2
_MAX_BATCH = 256
_COMPLAIN_EVERY = 10

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_log = logging.getLogger("amla.issuer")


class Lane:
    """Threads for one kind of work, so that no kind can queue in front of another."""

    def __init__(self, name: str, threads: int) -> None:
        self._new_threads = partial(ThreadPoolExecutor, threads, f"amla-issuer-{name}")
        self._threads = self._new_threads()
        self._next_complaint = 0.0

    async def run(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        try:
            async with asyncio.timeout(_PATIENCE):
                return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        except (DatabaseError, LedgerError, PolicyError, TimeoutError) as error:
            if time.monotonic() >= self._next_complaint:
                self._next_complaint = time.monotonic() + _COMPLAIN_EVERY
                _log.error("%s", plain(str(error)) or f"the database did not answer within {_PATIENCE} seconds")
            raise Problem("database_unavailable", "the issuer's database is not available; try again") from None

    def close(self) -> None:
        """Wait for the threads to end. An app that is started again gets new ones."""
        self._threads.shutdown(cancel_futures=True)
        self._threads = self._new_threads()


class Batches(Generic[_Item, _Result]):
    """Gathers the requests that arrive while the database is busy into one batch, which shares a commit or a read.

    A request never joins a batch that has begun, so its result is at least as new as the request.
    """

    def __init__(self, lane: Lane, work: Callable[[list[_Item]], Sequence[_Result]]) -> None:
        self._lane = lane
        self._work = work
        # One queue for each event loop, since a test client may run each request in a loop of its own.
        self._queues: dict[asyncio.AbstractEventLoop, tuple[list[Any], asyncio.Task[None]]] = {}

    async def submit(self, item: _Item) -> _Result:
        loop = asyncio.get_running_loop()
        if loop not in self._queues:
            self._queues[loop] = [], loop.create_task(self._drain(loop))
        future: asyncio.Future[_Result] = loop.create_future()
        self._queues[loop][0].append((item, future))
        return await future

    async def _drain(self, loop: asyncio.AbstractEventLoop) -> None:
        await asyncio.sleep(0)  # An eager task factory starts this before the queue is there.
        waiting = self._queues[loop][0]
        try:
            while batch := waiting[:_MAX_BATCH]:
                results = await self._lane.run(self._work, [item for item, _ in batch])
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)
                del waiting[: len(batch)]
        except Exception as error:
            # The requests that wait for a later batch fail too, or the queue would grow while the database hangs.
            for _, future in waiting:
                if not future.done():
                    future.set_exception(error)
        finally:
            del self._queues[loop]

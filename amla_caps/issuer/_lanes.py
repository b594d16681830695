"""How requests on the event loop wait for the database."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from .._errors import PolicyError
from .._values import plain
from ._database import TIMEOUT, Unavailable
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
        self._threads = ThreadPoolExecutor(threads, f"amla-issuer-{name}")
        self._next_complaint = 0.0

    async def run(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        try:
            async with asyncio.timeout(_PATIENCE):
                return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        except (Unavailable, PolicyError, TimeoutError) as error:
            if time.monotonic() >= self._next_complaint:
                self._next_complaint = time.monotonic() + _COMPLAIN_EVERY
                _log.error("%s", plain(str(error)) or f"the database did not answer within {_PATIENCE} seconds")
            raise Problem("database_unavailable", "the issuer's database is not available; try again") from None

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)


class Batches(Generic[_Item, _Result]):
    """Serves all who arrived during one trip to the database with the next, so they share a commit or a read.

    Nobody joins a trip that has begun, so each result is at least as new as its request.
    """

    def __init__(self, lane: Lane, work: Callable[[list[_Item]], Sequence[_Result]]) -> None:
        self._lane = lane
        self._work = work
        self._waiting: list[tuple[_Item, asyncio.Future[_Result]]] = []
        self._task: asyncio.Task[None] | None = None

    async def submit(self, item: _Item) -> _Result:
        future: asyncio.Future[_Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:_MAX_BATCH], self._waiting[_MAX_BATCH:]
            try:
                results = await self._lane.run(self._work, [item for item, _ in batch])
            except Exception as error:
                # Those behind fail too, or the queue would grow for as long as the database hangs.
                batch, self._waiting = batch + self._waiting, []
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
            else:
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)

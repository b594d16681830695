"""Hands a run's output to its `on_output`."""

from __future__ import annotations

from collections.abc import Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any

from .._context import Lifetime
from .._gate.jobs import AbandonedThreads, Jobs
from .._guest.exchange import OutputCallback
from .._threads import SIGNAL_SLICE

if TYPE_CHECKING:
    import asyncio


class Output:
    """The script waits while the callback runs, so nothing piles up, and what the callback raises ends the run."""

    def __init__(self, callback: OutputCallback, run: Lifetime, event_loop: asyncio.AbstractEventLoop | None) -> None:
        self._callback, self._run = callback, run
        self._is_on_a_loop = event_loop is not None
        self._jobs = Jobs(run, event_loop, AbandonedThreads())

    def write(self, stream: str, text: str) -> None:
        if self._is_on_a_loop:
            self._jobs.start(partial(self._tell, stream, text), True, None, _raise_any)
        elif isinstance(told := self._callback(stream, text), Coroutine):
            self._jobs.await_(told, _raise_any)
        try:
            while self._jobs.running:
                self._run.check()
                self._jobs.collect(SIGNAL_SLICE)
        except BaseException:
            self._jobs.abandon()
            raise

    async def _tell(self, stream: str, text: str) -> None:
        if isinstance(told := self._callback(stream, text), Coroutine):
            await told


def _raise_any(_: Any, error: BaseException | None) -> None:
    if error is not None:
        raise error

"""Runs tools and approvers where their owners expect, and collects what they give."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Awaitable, Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from .. import _threads
from .._context import CURRENT_CALL, Lifetime, OpenCall

if TYPE_CHECKING:
    import asyncio

Done = Callable[[Any, BaseException | None], None]
"""Takes a job's value or its exception. It is always called on the driver's thread."""

_PLAIN = frozenset({dict, list, str, int, float, bool, type(None)})


def _is_from_a_signal(error: BaseException) -> bool:
    """A tool that exits, as argparse does on a script's argument, has failed. A signal's handler means it."""
    import signal
    import traceback

    handlers = [getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()]
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


class Jobs:
    """One run's. A job that finishes after its run reports to a queue that nobody reads any more."""

    __slots__ = ("_abandoned", "_event_loop", "_finished", "_tasks", "running")

    def __init__(self, run: Lifetime, event_loop: asyncio.AbstractEventLoop | None) -> None:
        self._event_loop = event_loop
        """That of `execute_async`'s caller. Without one, a sync job runs on the driver's own thread."""
        self._finished: SimpleQueue[tuple[Done, Any, BaseException | None] | None] = SimpleQueue()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._abandoned = False
        self.running = 0
        run.on_cancel(partial(self._finished.put, None))

    def start(self, work: Callable[[], Any], is_async: bool, call: OpenCall | None, done: Done) -> None:
        token = CURRENT_CALL.set(call)
        try:
            if is_async:
                return self._await(work, done)
            if self._event_loop is not None:
                return self._in_thread(work, done)
            try:
                value = work()
            except (Exception, SystemExit) as error:
                if isinstance(error, SystemExit) and _is_from_a_signal(error):
                    raise
                return done(None, error)
            self._deliver(value, done)
        finally:
            CURRENT_CALL.reset(token)

    def _deliver(self, value: Any, done: Done) -> None:
        if type(value) not in _PLAIN and isinstance(value, Awaitable):
            self._await(lambda: value, done)
        else:
            done(value, None)

    def _in_thread(self, work: Callable[[], Any], done: Done) -> None:
        context = contextvars.copy_context()

        def deliver(value: Any, _: object) -> None:
            context.run(self._deliver, value, done)

        def job() -> None:
            try:
                self._finished.put((deliver, context.run(work), None))
            except BaseException as error:
                self._finished.put((done, None, error))

        self.running += 1
        _threads.spawn(job)

    def _await(self, work: Callable[[], Any], done: Done) -> None:
        event_loop = self._event_loop or _threads.background_loop()

        async def job() -> None:
            try:
                self._finished.put((done, await work(), None))
            except BaseException as error:
                self._finished.put((done, None, error))

        def begin() -> None:
            task = event_loop.create_task(job())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            if self._abandoned:
                task.cancel()

        self.running += 1
        try:
            event_loop.call_soon_threadsafe(begin)
        except RuntimeError as closed:
            self._finished.put((done, None, closed))

    def collect(self, timeout: float) -> None:
        """Waits up to `timeout` for something to finish, and then reports all that has."""
        with contextlib.suppress(Empty):
            finished = self._finished.get(timeout=timeout) if timeout > 0 else self._finished.get_nowait()
            while True:
                if finished is not None:
                    self.running -= 1
                    finished[0](finished[1], finished[2])
                finished = self._finished.get_nowait()

    def abandon(self) -> None:
        """Cancels the async jobs. Nothing can stop a thread."""
        self._abandoned = True
        for task in self._tasks.copy():
            with contextlib.suppress(RuntimeError):
                task.get_loop().call_soon_threadsafe(task.cancel)

"""Runs tools and approvers where their owners expect, and collects what they give.

A job is handed to a thread or a task some time before it begins. So each one asks whether its run is over as the last
thing before its work, on the thread that does the work.
"""

from __future__ import annotations

import contextlib
import contextvars
import threading
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from queue import Empty
from typing import TYPE_CHECKING, Any

from .. import _threads
from .._context import CURRENT_CALL, Lifetime, OpenCall
from .._errors import Interrupted

if TYPE_CHECKING:
    import asyncio

Done = Callable[[Any, BaseException | None], None]
"""Takes a job's value or its exception. It is always called on the driver's thread."""

# Testing for an awaitable is slow, and most results are of these types.
_PLAIN = frozenset({dict, list, str, int, float, bool, type(None)})


class AbandonedThreads:
    """The threads that are still inside a tool or an approver of a run that has ended."""

    __slots__ = ("threads",)

    def __init__(self) -> None:
        self.threads: set[threading.Thread] = set()

    def count(self) -> int:
        # In a forked process they are listed, but gone.
        return sum(thread.is_alive() for thread in self.threads.copy())


def _is_from_a_signal(error: BaseException) -> bool:
    """Tells a signal handler's `SystemExit`, which is obeyed, from a tool's own, such as argparse raises."""
    import signal
    import traceback

    handlers = [getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()]
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


class Jobs:
    """The jobs of one run. One that finishes after its run reports to a queue that nobody reads any more."""

    def __init__(
        self, run: Lifetime, event_loop: asyncio.AbstractEventLoop | None, abandoned: AbandonedThreads
    ) -> None:
        self._run, self._abandoned = run, abandoned
        self._event_loop = event_loop
        """The loop of `execute_async`'s caller. Without one, a sync job runs on the driver's own thread."""
        self._finished: _threads.Inbox[tuple[Done, Any, BaseException | None] | None] = _threads.Inbox()
        self._lock = threading.Lock()
        """A job begins under this lock and `abandon` takes it, so no job begins after `abandon`."""
        self._given_up = False
        self._tasks: set[asyncio.Task[Any]] = set()
        self._threads: set[threading.Thread] = set()
        self.running = 0
        run.on_cancel(partial(self._finished.put, None))

    def start(self, work: Callable[[], Any], is_async: bool, call: OpenCall | None, done: Done) -> None:
        """If the run ends before `work` begins, neither it nor `done` is called."""
        token = CURRENT_CALL.set(call)
        try:
            if is_async:
                self._in_task(work, call, done)
            elif self._event_loop is not None:
                self._in_thread(work, call, done)
            elif self._may_begin(call):
                try:
                    value = work()
                except (Exception, SystemExit, Interrupted) as error:
                    if isinstance(error, SystemExit) and _is_from_a_signal(error):
                        raise
                    return done(None, error)
                self._deliver(value, done)
        finally:
            CURRENT_CALL.reset(token)

    def _may_begin(self, call: OpenCall | None) -> bool:
        if self._given_up or self._run.is_over():
            self._finished.put(None)
            return False
        if call:
            call.started = True
        return True

    def _deliver(self, value: Any, done: Done) -> None:
        if type(value) in _PLAIN or not isinstance(value, Awaitable):
            done(value, None)
        else:
            self.await_(value, done)

    def await_(self, awaitable: Awaitable[Any], done: Done) -> None:
        self._in_task(lambda: awaitable, None, done, partial(_discard, awaitable))

    def _in_thread(self, work: Callable[[], Any], call: OpenCall | None, done: Done) -> None:
        context = contextvars.copy_context()

        def deliver(value: Any, _: object) -> None:
            context.run(self._deliver, value, done)

        def job() -> None:
            thread = threading.current_thread()
            with self._lock:
                if not self._may_begin(call):
                    return
                self._threads.add(thread)
            finished: tuple[Done, Any, BaseException | None]
            try:
                finished = deliver, context.run(work), None
            except BaseException as error:
                finished = done, None, error
            with self._lock:
                self._threads.discard(thread)
                self._abandoned.threads.discard(thread)
                self._finished.put(finished)
                if self._given_up:
                    self._drop_finished()

        self.running += 1
        _threads.spawn(job)

    def _in_task(
        self, work: Callable[[], Any], call: OpenCall | None, done: Done, discard: Callable[[], None] | None = None
    ) -> None:
        import asyncio

        event_loop = self._event_loop or _threads.background_loop()

        async def job() -> None:
            task = asyncio.current_task()
            assert task is not None
            with self._lock:
                if not self._may_begin(call):
                    return discard() if discard else None
                self._tasks.add(task)
            try:
                self._finished.put((done, await work(), None))
            except BaseException as error:
                self._finished.put((done, None, error))
            finally:
                self._tasks.discard(task)

        self.running += 1
        try:
            event_loop.call_soon_threadsafe(lambda: event_loop.create_task(job()))
        except RuntimeError:
            # The loop is closed, so nobody is left to wait for this run.
            self._run.cancel()

    def collect(self, timeout: float) -> None:
        """Waits up to `timeout` for something to finish, and then reports all that has."""
        while True:
            try:
                finished = self._finished.get(timeout)
            except Empty:
                return
            timeout = 0
            if finished is not None:
                done, value, error = finished
                self.running -= 1
                done(value, error)

    def abandon(self) -> None:
        """Lets no further job begin, and cancels the async ones. Nothing can stop a thread, so those are counted."""
        with self._lock:
            self._given_up = True
            self._abandoned.threads.update(self._threads)
            self._drop_finished()
        for task in self._tasks.copy():
            with contextlib.suppress(RuntimeError):
                task.get_loop().call_soon_threadsafe(task.cancel)

    def _drop_finished(self) -> None:
        """Call it with the lock held. A coroutine that is dropped without being closed would cause a warning."""
        while not self._finished.empty():
            if (finished := self._finished.get()) and isinstance(finished[1], Coroutine):
                finished[1].close()


def _discard(awaitable: Awaitable[Any]) -> None:
    """Stops what a sync function returned for us to await: a coroutine that has not begun, or a future."""
    if isinstance(awaitable, Coroutine):
        awaitable.close()
    elif cancel := getattr(awaitable, "cancel", None):
        cancel()

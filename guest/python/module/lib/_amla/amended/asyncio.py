"""An event loop that waits for tool calls and timers, where the usual one needs sockets.

Whatever takes a coroutine also takes the result of a plain call, as awaited.py explains.
"""

import functools
from collections.abc import Callable, Iterable
from types import ModuleType

from .. import awaited, jobs, loose_ends


class _Selector:
    def select(self, seconds: float | None) -> tuple[()]:
        if seconds is None and not jobs.running:
            raise RuntimeError("the script awaits something that can never happen")
        if seconds != 0 or jobs.running:
            jobs.wait(seconds)
        return ()


def _lenient(function: Callable[..., object], arguments: slice) -> Callable[..., object]:
    @functools.wraps(function)
    def taking_results(*given: object, **options: object) -> object:
        given = [*given]
        given[arguments] = map(awaited.as_awaitable, given[arguments])
        return function(*given, **options)

    return taking_results


def amend(asyncio: ModuleType) -> None:
    tasks, as_completed, cancel_all = asyncio.tasks, asyncio.as_completed, asyncio.runners._cancel_all_tasks
    asyncio.gather = tasks.gather = _lenient(tasks.gather, slice(None))
    asyncio.ensure_future = tasks.ensure_future = _lenient(tasks.ensure_future, slice(1))
    asyncio.Runner.run = _lenient(asyncio.Runner.run, slice(1, 2))

    @functools.wraps(as_completed)
    def lenient_as_completed(fs: Iterable[object], **options: object) -> object:
        # A future can be iterated over, but is a mistake here.
        return as_completed(fs if hasattr(fs, "__await__") else [*map(awaited.as_awaitable, fs)], **options)

    asyncio.as_completed = tasks.as_completed = lenient_as_completed

    def cancel_what_is_left(loop: object) -> None:
        loose_ends.warn_of(asyncio.all_tasks(loop))
        loose_ends.is_loop_closing = True
        try:
            cancel_all(loop)
        finally:
            loose_ends.is_loop_closing = False

    asyncio.runners._cancel_all_tasks = cancel_what_is_left

    class EventLoop(asyncio.BaseEventLoop):
        _selector = _Selector()
        _is_time_idle = False
        create_task = _lenient(asyncio.BaseEventLoop.create_task, slice(1, 2))

        def default_exception_handler(self, context: dict[str, object]) -> None:
            if loose_ends.failed_call(error := context.get("exception")):
                loose_ends.report(error, context["message"])
            else:
                super().default_exception_handler(context)

        def _process_events(self, events: object) -> None:
            """A job that ends has woken its task already. The loop reads the clock next, to find due timers."""
            self._is_time_idle = not self._scheduled

        def time(self) -> float:
            """A reading ends the guest's step, which is not worth it when there is no timer to compare it with."""
            is_idle, self._is_time_idle = self._is_time_idle, False
            return 0.0 if is_idle else super().time()

        def _write_to_self(self) -> None:
            """There is no other thread that could be waiting."""

        async def shutdown_default_executor(self, timeout: float | None = None) -> None:
            self._executor_shutdown_called = True

        async def _make_subprocess_transport(self, *args: object, **options: object) -> None:
            raise NotImplementedError("asyncio cannot start a process here: use subprocess.run")

    asyncio.DefaultEventLoopPolicy._loop_factory = asyncio.EventLoop = EventLoop

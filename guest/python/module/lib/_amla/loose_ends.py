"""What a script has started and then not looked at. A failed tool call among it must not pass for success."""

import inspect
import sys
import traceback
import weakref
from collections import Counter
from collections.abc import Callable
from types import CoroutineType
from typing import Any

from . import jobs

coroutines: weakref.WeakSet[CoroutineType] = weakref.WeakSet()
"""The calls that were written to be awaited."""
calls: list[tuple[jobs.Job, Callable[[bytes], object]]] = []
"""Those that were under way when their event loop closed, each with what reads its outcome."""
failures: dict[object, BaseException] = {}
"""Errors by the executor's future that holds them, until it is asked. Under None, a lost task's failed call."""
is_loop_closing = False


def failed_call(error: BaseException | None) -> BaseException | None:
    """The error of the tool call that `error` is, or of the first in a group of nothing but such."""
    if isinstance(error, BaseExceptionGroup):
        found = [*map(failed_call, error.exceptions)]
        return found[0] if all(found) else None
    return error if getattr(error, "_call", None) is not None else None


def forget() -> None:
    coroutines.clear()
    calls.clear()
    failures.clear()
    for task in _tasks():
        task._log_traceback = False


def settle() -> None:
    """Waits for the calls that are under way, and raises the first failure of a call that nothing has seen."""
    for name in dict.fromkeys(each.__qualname__ for each in coroutines if _is_unstarted(each)):
        print(f"RuntimeWarning: a call of {name} was never awaited, so it was not made", file=sys.stderr)
    for task in _tasks():
        if task._log_traceback:
            report(task.exception(), "Task exception was never retrieved")
    for job, read in calls:
        while job.outcome is None:
            jobs.wait(None)
        read(job.outcome)
    if error := next(filter(failed_call, failures.values()), None):
        error.add_note("The script never asked for the result of this call.")
        raise error
    if failures:
        report(next(iter(failures.values())), f"{len(failures)} job(s) failed and were never asked for a result:")


def warn_of(tasks: set[Any]) -> None:
    """They are about to be cancelled, perhaps between two of their calls. A bare call is seen through instead."""
    left = [task.get_coro() for task in tasks if not task.cancelling()]
    names = [getattr(each, "__qualname__", "a task") for each in left if each not in coroutines or _is_unstarted(each)]
    for name, count in sorted(Counter(names).items()):
        print(f"RuntimeWarning: {count} unfinished task(s) of {name} were cancelled: await them", file=sys.stderr)


def report(error: BaseException, heading: str) -> None:
    if failed_call(error):
        failures.setdefault(None, error)
    else:
        print(heading, file=sys.stderr)
        traceback.print_exception(error)


def _tasks() -> list[Any]:
    """Those that have ended too, as long as anything holds them."""
    return [*sys.modules["asyncio"].tasks._scheduled_tasks]


def _is_unstarted(coroutine: CoroutineType) -> bool:
    return inspect.getcoroutinestate(coroutine) == inspect.CORO_CREATED

"""The two ways to wait for a turn: on the caller's thread, and on an event loop."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable
from functools import cache, partial
from queue import Empty
from typing import TYPE_CHECKING, Any

from .. import _threads
from .._context import Lifetime
from .._errors import SandboxError
from .._result import Result
from .turns import Turn, Turns

if TYPE_CHECKING:
    import asyncio


def wait_for_turn(turns: Turns, run: Lifetime) -> Turn:
    """The caller must pass the turn on."""
    inbox: _threads.Inbox[SandboxError | None] = _threads.Inbox()
    turn = Turn(run)
    if turns.join(turn, inbox.put):
        return turn
    try:
        while True:
            with contextlib.suppress(Empty):
                if refusal := inbox.get(timeout=min(turns.watch(), _threads.SIGNAL_SLICE)):
                    raise refusal
                return turn
    except BaseException:
        if not turns.withdraw(turn) and turns.holder is turn:
            turns.pass_on()
        raise


async def run_on_worker(turns: Turns, run: Lifetime, drive: Callable[[Turn], Result]) -> Result:
    """When the turn comes, has a worker call `drive`, which must pass the turn on. Cancelling this cancels the run."""
    import asyncio

    event_loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    turn = Turn(run)
    timer: asyncio.TimerHandle | None = None

    def settle(ending: Result | BaseException) -> None:
        if not outcome.done():
            outcome.set_result(ending)

    def report(ending: Result | BaseException) -> None:
        with contextlib.suppress(RuntimeError):
            event_loop.call_soon_threadsafe(settle, ending)

    def work() -> None:
        try:
            report(drive(turn))
        except BaseException as error:
            report(error)

    def tell(refusal: SandboxError | None) -> None:
        # This does not go through the event loop, which may be blocked by a sync run that is further back in the line.
        if refusal:
            report(refusal)
        else:
            _threads.spawn(partial(context.run, work))

    def give_up() -> None:
        run.cancel()
        turns.withdraw(turn)

    def watch() -> None:
        nonlocal timer
        timer = event_loop.call_later(turns.watch(), watch)

    outcome = _cancelling_future()(give_up)
    if not turns.join(turn, tell):
        watch()
    else:
        try:
            tell(None)
        except RuntimeError:
            turns.pass_on()
            raise
    try:
        ending: Result | BaseException = await outcome
    except BaseException:
        give_up()
        raise
    finally:
        if timer:
            timer.cancel()
    if isinstance(ending, BaseException):
        raise ending
    return ending


@cache
def _cancelling_future() -> Callable[[Callable[[], None]], asyncio.Future[Any]]:
    """The class is made on first use, because importing asyncio would slow the start of every sync program."""
    import asyncio

    class CancellingFuture(asyncio.Future[Any]):
        """Acts inside `task.cancel()`. The task itself hears of it only later, when a tool could have begun."""

        def __init__(self, on_cancel: Callable[[], None]) -> None:
            super().__init__()
            self._on_cancel = on_cancel

        def cancel(self, msg: Any = None) -> bool:
            self._on_cancel()
            return super().cancel(msg)

    return CancellingFuture

"""A run that the host's program drives, answering each call itself."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, Self

from .._errors import SandboxError, ToolError
from .._gate.gate import Prepared
from .._result import Result
from .driver import Driver, Reply
from .turns import Turn, Turns


class Call:
    """A call that has passed the gate and been charged, and waits for its answer."""

    __slots__ = ("method", "params")

    def __init__(self, method: str, params: dict[str, Any]) -> None:
        self.method, self.params = method, params

    def __repr__(self) -> str:
        return f"Call({self.method!r}, {self.params!r})"


class Run:
    """Made by `Sandbox.start`. The sandbox is busy until the run ends or is cancelled, and its clock runs."""

    def __init__(self, driver: Driver, turns: Turns, turn: Turn, release: Callable[[], None]) -> None:
        self._driver, self._turns, self._turn, self._release = driver, turns, turn, release
        self._lock = threading.Lock()
        self._call: Prepared | None = None
        self._shown: Call | None = None
        with self._lock:
            self._pump(None)

    def _pump(self, reply: Reply | None) -> None:
        self._call = None
        self._turn.is_paused, self._turn.thread = False, threading.get_ident()
        try:
            if call := self._driver.pump(reply):
                self._shown, self._call = Call(call.method, call.params), call
        finally:
            if self._call is None:
                self._release()
            else:
                self._turns.pause(self._turn)

    def has_work(self) -> bool:
        """Whether a call waits for its answer. If not, the run has ended."""
        if self._call is not None and self._driver.run.is_over():
            self._settle()
        return self._call is not None

    def step(self) -> Call | None:
        """The call that waits, which has passed the gate and been charged; None if the run has ended."""
        return self._shown if self.has_work() else None

    def resume(self, value: Any = None) -> None:
        """Gives the script that call's result, and runs on to the next call or the end."""
        self._answer(value, None)

    def fail(self, error: BaseException | str) -> None:
        """Makes that call throw, and runs on. The script sees text and a `ToolError`'s message, but no other."""
        self._answer(None, ToolError(error) if isinstance(error, str) else error)

    def _answer(self, value: Any, error: BaseException | None) -> None:
        with self._lock:
            if self._call is not None:
                self._pump((self._call, value, error))
            # The caller could not know that the run was cut off, so an answer that comes too late is ignored.
            elif not (self.result and self.result.undone):
                raise SandboxError("the run has ended, and no call waits for an answer")
        # Another thread may have cancelled the run just as it paused, and found the lock taken.
        if self._driver.run.ending:
            self._settle()

    @property
    def result(self) -> Result | None:
        """None until the run has ended."""
        return self._driver.result

    def cancel(self) -> None:
        """Cuts the run off, unless it has ended."""
        self._driver.run.cancel()
        self._settle()

    def _settle(self) -> None:
        # If the lock is taken, another thread is driving the run, and it will notice the end by itself.
        if self._lock.acquire(blocking=False):
            try:
                if self._call is not None:
                    self._pump(None)
            finally:
                self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

"""Gives a sandbox to one run at a time, first come first served. A run that waits needs no thread."""

from __future__ import annotations

import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from time import monotonic

from .._context import Lifetime
from .._errors import SandboxError

# A run that is this many seconds past its deadline is taken to be stuck.
_OVERDUE = 5
# A deadline can move, so a waiter looks at it at least this often.
_LOOK_EVERY = 5

CLOSED = "the sandbox is closed"
_BY_HAND = "a Run from start() is still going: answer its calls or cancel it"

Tell = Callable[[SandboxError | None], object]
"""Ends a wait, from any thread: with None when the turn has come, and otherwise with the reason why it will not."""


class Turn:
    """One run's place in the line."""

    __slots__ = ("is_paused", "process", "run", "thread")

    def __init__(self, run: Lifetime) -> None:
        self.run = run
        self.process = os.getpid()
        self.thread: int | None = None
        """The thread that drives the run."""
        self.is_paused = False
        """The run is driven by hand, and waits for an answer."""


class Turns:
    __slots__ = ("_waiting", "closed", "holder", "lock")

    def __init__(self) -> None:
        # It is reentrant because a signal handler may close the sandbox.
        self.lock = threading.RLock()
        self.holder: Turn | None = None
        self.closed = False
        self._waiting: OrderedDict[Turn, Tell] = OrderedDict()

    def join(self, turn: Turn, tell: Tell) -> bool:
        """Whether the turn has come at once. If not, `tell` is called later. A wait that could never end is refused."""
        if (holder := self.holder) and holder.process != turn.process:
            raise SandboxError("this process was forked while the sandbox was running: make a new one")
        with self.lock:
            if self.closed:
                raise SandboxError(CLOSED)
            if (holder := self.holder) is None:
                self.holder = turn
                return True
            if holder.is_paused:
                raise SandboxError(_BY_HAND)
            if holder.thread == threading.get_ident() or turn.run.is_inside(holder.run):
                raise SandboxError("a sandbox cannot be used from inside its own run: use delegate() or fork()")
            self._waiting[turn] = tell
            return False

    def withdraw(self, turn: Turn) -> bool:
        """Whether it was still waiting. If so, it will not be told anything."""
        with self.lock:
            return self._waiting.pop(turn, None) is not None

    def pass_on(self) -> None:
        """Ends the holder's turn, and begins the next."""
        while True:
            with self.lock:
                if not self._waiting:
                    self.holder = None
                    return
                self.holder, tell = self._waiting.popitem(last=False)
            try:
                tell(None)
                return
            except RuntimeError as error:
                tell(SandboxError(f"the run could not be started: {error}"))

    def watch(self) -> float:
        """Sends the waiters away if the holder is stuck. Gives the seconds after which a waiter should call again."""
        with self.lock:
            left = self.holder.run.deadline + _OVERDUE - monotonic() if self.holder else _LOOK_EVERY
            if left > 0:
                return min(left, _LOOK_EVERY)
            # Its tool may be waiting for one of these very waiters, which nothing here can see.
            self._refuse_all("the sandbox's present run is stuck in a tool, past its deadline")
            return _LOOK_EVERY

    def pause(self, turn: Turn) -> None:
        """Whoever must answer a run that is driven by hand may be among the waiters, so none may wait for it."""
        with self.lock:
            turn.is_paused = True
            self._refuse_all(_BY_HAND)

    def close(self) -> None:
        with self.lock:
            self.closed = True
            self._refuse_all(CLOSED)

    def _refuse_all(self, reason: str) -> None:
        while self._waiting:
            _, tell = self._waiting.popitem(last=False)
            tell(SandboxError(reason))

"""How long a run and its calls last, and what a tool can know of the call that it is serving."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import sha256
from time import monotonic
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar

from ._errors import CutOff, SandboxError, log_failure

if TYPE_CHECKING:
    from datetime import timedelta

    from amla_caps import Authority
    from amla_caps._author.entries import Policy

    from ._limits import Limits

# `Sandbox` stands in a higher layer. The package's `__init__` fills it in for users' type checkers.
SandboxT = TypeVar("SandboxT")

_FAILURES_LOGGED = 100
_naming = threading.Lock()


class Owner(NamedTuple):
    """Whose run it is. The run itself only hands this on to its tools."""

    authority: Authority
    sandbox: Any
    delegate: Callable[[OpenCall, Policy, float | timedelta | None], Any]
    """Makes a narrower sandbox that ends with the given call."""


class Lifetime:
    """Whether a run may go on. Any thread may ask, and any thread may `cancel`. Once it is over, it stays over."""

    def __init__(self, owner: Owner, limits: Limits, within: OpenCall | None = None) -> None:
        self.owner = owner
        self.within = within
        """The call of another run with which this run must end."""
        self.caller = CURRENT_CALL.get()
        """The call of another run inside which this run was started."""
        self.run_id: str | None = None
        """What the audit log calls this run."""
        self.trace_id: str | None = None
        """OpenTelemetry's, if the program uses that."""
        self.open_calls: dict[int, OpenCall] = {}
        self.deadline = float("inf")
        self.ending: Literal["cancelled", "timeout"] | None = None
        self._failures = 0
        self._timeout, self._approval_time = limits.timeout, limits.approval
        self._wakers: list[Callable[[], None]] = []

    def start_clock(self, times: float = 1) -> None:
        self.deadline = monotonic() + times * self._timeout
        if self.within:
            self.deadline = min(self.deadline, self.within.run.deadline)

    def on_cancel(self, wake: Callable[[], None]) -> None:
        self._wakers.append(wake)

    def cancel(self) -> None:
        self.ending = self.ending or "cancelled"
        for wake in self._wakers:
            wake()
        for call in list(self.open_calls.values()):
            call.close_dependants()

    def is_over(self) -> bool:
        if self.ending is None:
            if monotonic() >= self.deadline:
                self.ending = "timeout"
            elif self.within and (self.within.run.is_over() or self.within.ended):
                self.ending = self.within.run.ending or "cancelled"
        return self.ending is not None

    def cut_off(self) -> CutOff:
        """What to raise once the run is over."""
        if self.ending == "timeout":
            return CutOff("timeout", f"the run did not end within its limit of {self._timeout:g} s")
        return CutOff("cancelled", "the run was cancelled")

    def check(self) -> None:
        if self.is_over():
            raise self.cut_off()

    def is_inside(self, other: Lifetime) -> bool:
        """Whether this run was started, at whatever depth, by a call of `other` that is still open."""
        caller = self.caller
        while caller and caller.run is not other:
            caller = caller.run.caller
        return caller is not None and not caller.ended

    @contextmanager
    def excused(self) -> Iterator[None]:
        """Time spent here, waiting for a person, does not count against the run, up to `Limits.approval`."""
        since = monotonic()
        try:
            with self.uncounted(self._approval_time):
                yield
        finally:
            self._approval_time = max(self._approval_time - (monotonic() - since), 0)

    @contextmanager
    def uncounted(self, most: float = float("inf")) -> Iterator[None]:
        """Time spent here does not count against the run, up to `most` seconds."""
        self.check()
        # The deadline is moved first, so that other threads do not find the run over in the meantime.
        since, deadline = monotonic(), self.deadline
        self.deadline += most
        try:
            yield
        finally:
            self.deadline = deadline + min(monotonic() - since, most)

    def log_failure(self, message: str, error: BaseException) -> None:
        """Logs a failure that a script can cause again and again, but only so often that it cannot fill a disk."""
        self._failures += 1
        if self._failures < _FAILURES_LOGGED:
            log_failure(message, error)
        elif self._failures == _FAILURES_LOGGED:
            log_failure(f"{message}; further failures in this run are not logged", error)

    def may_log(self) -> bool:
        """Counts another kind of message against the same bound."""
        if self._failures >= _FAILURES_LOGGED - 1:
            return False
        self._failures += 1
        return True


class OpenCall:
    """A call from the moment when it is charged until its tool answers or its run ends."""

    __slots__ = ("_dependants", "began", "ended", "method", "name", "number", "run", "span", "started")

    def __init__(self, run: Lifetime, number: int, method: str) -> None:
        self.run, self.number, self.method = run, number, method
        self.began = monotonic()
        self.started = self.ended = False
        self.span: Any = None
        """OpenTelemetry's, which is the parent of the runs that are delegated from this call."""
        self.name: bytes | None = None
        """The same in every process that makes this call of a journalled run. Other calls get one when it is needed."""
        self._dependants: list[Callable[[], None]] = []

    def tie(self, close: Callable[[], None]) -> None:
        """Has `close` called when this call ends or its run is cancelled."""
        self._dependants.append(close)
        # This is asked last, so that a call which ends meanwhile either finds the dependant or is noticed here.
        if self.ended:
            close()
            raise SandboxError("the call has ended, and nothing more can be delegated from it")

    def close_dependants(self) -> None:
        for close in self._dependants.copy():
            close()

    def end(self) -> None:
        self.ended = True
        if self._dependants:
            self.close_dependants()
            self._dependants = []


class CallContext(Generic[SandboxT]):
    """Given to a tool's parameter that is annotated with this class, and by `current_call()`."""

    __slots__ = ("_call", "method")

    def __init__(self, call: OpenCall) -> None:
        self._call = call
        self.method = call.method

    @property
    def sandbox(self) -> SandboxT:
        sandbox: SandboxT = self._call.run.owner.sandbox
        return sandbox

    @property
    def authority(self) -> Authority:
        """The caller's own, so that whatever is delegated from it can only be less."""
        return self._call.run.owner.authority

    @property
    def idempotency_key(self) -> str:
        """32 hex digits that no other call has. If a journal repeats this call, it has the same ones again."""
        with _naming:
            self._call.name = self._call.name or os.urandom(32)
        return sha256(b"amla/idempotency/1" + self._call.name).hexdigest()[:32]

    def delegate(self, capabilities: Policy, ttl: float | timedelta | None = None) -> SandboxT:
        """A narrower sandbox for this call alone: it shares the caller's deadline, and is closed when the call ends."""
        child: SandboxT = self._call.run.owner.delegate(self._call, capabilities, ttl)
        return child

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CallContext) and self._call is other._call

    def __hash__(self) -> int:
        return hash(self._call)


CURRENT_CALL: ContextVar[OpenCall | None] = ContextVar("amla_call", default=None)


def current_call() -> CallContext[Any] | None:
    """The call that the running tool is serving; None outside a tool."""
    call = CURRENT_CALL.get()
    return None if call is None else CallContext(call)

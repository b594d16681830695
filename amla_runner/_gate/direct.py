"""One call with no script, as an MCP client or an agent framework makes it. In the audit log it is a run of its own.

`Dispatcher` and `Gate` decide everything. This file only waits for them, and runs the tool where its caller is.
Calls share nothing but their `GateConfig`, so any number may be under way. For an approver that belongs to one call,
pass `config._replace(approver=...)`.
"""

from __future__ import annotations

import contextvars
import json
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeVar

from amla_caps._api.authority import asks_the_host, checks_of
from amla_caps._api.checks import BUILT_IN
from amla_caps._api.runs import run_owner
from amla_caps._wire.statements import Ticket
from amla_caps.ledger._memory import MemoryLedger

from .. import _threads
from .._context import CURRENT_CALL, Lifetime, Owner
from .._errors import CutOff, Interrupted, SandboxError, ToolError, log_failure
from .._history.telemetry import begin_spans
from .._result import Outcome, Request
from .._values import merged
from ..tools._prepared import UNKNOWN
from ..tools._results import encode_result
from .approvals import ApprovalRequest
from .dispatch import Dispatcher
from .gate import Gate, GateConfig, Prepared, Stopped

if TYPE_CHECKING:
    import asyncio

    from .._history.audit import Trail
    from .._history.telemetry.spans import Spans

Arguments = Mapping[str, Any] | bytes
"""JSON's values, or their text in the form that a guest sends."""
Reading = Callable[[Any], Any]
"""From a tool's own result, gives the data that fills sources. It raises `ToolError` if that result is a failure."""

_Value = TypeVar("_Value")


class NotCalled(Exception):
    """The tool did not run. The message is fit for the model."""

    def __init__(self, code: str, message: str, request: ApprovalRequest | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.request = request
        """If all that the call lacks is an approval: what an approver is to be asked, or was asked in vain."""


def call(config: GateConfig, name: str, arguments: Arguments, read: Reading | None = None) -> Any:
    """Returns or raises just what the tool does, or else raises `NotCalled`. Nothing cuts a running tool short."""
    one = _OneCall(config, name, arguments, read, None)
    try:
        invoke = one.admit()
        with one.serving():
            value = invoke()
            if isinstance(value, Awaitable):
                value = _awaited_elsewhere(value)
    except BaseException as error:
        one.end(None, error)
        raise
    one.end(value, None)
    return value


async def call_async(
    config: GateConfig, name: str, arguments: Arguments, read: Reading | None = None, nonce: bytes | None = None
) -> Any:
    """As `call`, and it can be cancelled. An async tool runs in the caller's task, and a sync one in a thread.

    After `Limits.timeout` the tool is given up, and a `ToolError` with the code "timeout" is raised. Equal calls with
    one `nonce`, of 32 random bytes, are each judged but charged once: it is for a tool that stops to ask a question.
    """
    import asyncio

    one, may_block = _OneCall(config, name, arguments, read, asyncio.get_running_loop(), nonce), _may_block(config)
    try:
        invoke = (None if may_block else one.step()) or await _on_worker(one.admit)
        value = await _run_tool(one, invoke)
    except BaseException as error:
        one.run.cancel()
        # A worker that is still judging the call holds it until it notices the end.
        if may_block or one.is_held():
            await _on_worker(partial(one.end, None, error))
        else:
            one.end(None, error)
        raise
    if may_block:
        await _on_worker(partial(one.end, value, None))
    else:
        one.end(value, None)
    return value


class Foreseen(NamedTuple):
    params: dict[str, Any]
    """The arguments as they would be judged, with the defaults that are known."""
    asks_the_host: bool
    """Whether the call lacks only the host's approval, and `config` has no approver to give it."""


def foresee(config: GateConfig, name: str, arguments: Arguments) -> Foreseen | None:
    """A dry run, for a framework that asks its user before it starts a call. None for wrong arguments.

    It charges and logs nothing, and is never a reason to run the tool.
    """
    try:
        prepared = Gate(config, _lifetime(config), None, False).prepare(_request(name, arguments))
    except Stopped:
        return None
    decision = config.authority.check(prepared.method, prepared.params, defaults=prepared.defaults)
    asks = (
        decision.code == "approval_required" and config.approver is None and asks_the_host(config.authority, decision)
    )
    known = {key: each for key, each in (prepared.defaults or {}).items() if each is not UNKNOWN}
    return Foreseen(merged(prepared.params, known), asks)


async def _run_tool(one: _OneCall, invoke: Callable[[], Any]) -> Any:
    import asyncio

    limit = asyncio.timeout(one.run.deadline - monotonic())
    try:
        async with limit:
            with one.serving():
                value = invoke() if one.is_async else await asyncio.to_thread(invoke)
                return await value if isinstance(value, Awaitable) else value
    except TimeoutError:
        if not limit.expired():
            raise
        raise _TimeIsUp("the tool gave no answer in time, and may or may not have done its work") from None


class _TimeIsUp(ToolError):
    def __init__(self, message: str) -> None:
        super().__init__(message, code="timeout")


class _DirectGate(Gate):
    """It also applies the limit on size, which a script's calls meet as they leave the guest."""

    __slots__ = ("_ticket",)

    def __init__(
        self, config: GateConfig, run: Lifetime, trail: Trail | None, spans: Spans | None, nonce: bytes | None
    ) -> None:
        super().__init__(config, run, trail, False, spans)
        self._ticket = Ticket(run_owner(config.authority), nonce, 1) if nonce else None

    def prepare(self, request: Request) -> Prepared:
        if len(request.arguments) > (most := self.config.limits.call_size):
            if self.trail:
                self.trail.refused(request, request.name, None, "limit")
            raise Stopped(request.name, "refused", "limit", f"a call's arguments may have {most:,} bytes at most")
        call = super().prepare(request)
        call.ticket = self._ticket
        return call


class _OneCall:
    """The `Asker` of a run that has one call. Whatever happens, `end` must be called once."""

    def __init__(
        self,
        config: GateConfig,
        name: str,
        arguments: Arguments,
        read: Reading | None,
        event_loop: asyncio.AbstractEventLoop | None,
        nonce: bytes | None = None,
    ) -> None:
        self.requests = deque([_request(name, arguments)])
        self.run = _lifetime(config)
        self.is_async = False
        self._approver, self._read = config.approver, read
        self._spans = begin_spans(self.run, None, config.toolbox.tools, config.redact)
        self._trail = config.audit.begin(self.run, "direct", "", config.limits.audit) if config.audit else None
        gate = _DirectGate(config._replace(approver=self._ask), self.run, self._trail, self._spans, nonce)
        self._calls = Dispatcher(gate, self, event_loop)
        self._lock = threading.Lock()
        """A dispatcher is for one thread at a time, and a cancelled caller does not wait for its worker."""
        self._asked: ApprovalRequest | None = None
        self._admitted: Prepared | None = None
        self._refusal: NotCalled | None = None
        self._ending = "ok"
        self._has_begun = False
        self.run.start_clock()

    def is_held(self) -> bool:
        return self._lock.locked()

    def step(self) -> Callable[[], Any] | None:
        """Takes the call on by one step. Once it has passed the gate, gives what starts its tool."""
        with self._lock, self._unless_cut_off():
            self.run.check()
            if self.requests or self._calls.approved:
                self._admitted = self._calls.admit_next()
            else:
                self._calls.wait(_threads.SIGNAL_SLICE)
        if self._refusal:
            raise self._refusal
        if self._admitted is None:
            return None
        self.is_async = self._admitted.is_async
        return partial(self._begin, self._admitted)

    def admit(self) -> Callable[[], Any]:
        while (invoke := self.step()) is None:
            pass
        return invoke

    def _begin(self, admitted: Prepared) -> Any:
        with self._lock, self._unless_cut_off():
            self._calls.hand_over(admitted)
            self._has_begun = True
        return admitted.invoke()

    @contextmanager
    def _unless_cut_off(self) -> Iterator[None]:
        try:
            yield
        except CutOff as cut:
            self._ending = cut.kind
            raise NotCalled(cut.kind, str(cut)) from None
        except Interrupted as signal:
            self._ending = "suspended"
            raise signal.error from None

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Within this, `current_call()` is this call."""
        token = CURRENT_CALL.set(opened := self.run.open_calls[1])
        try:
            with self._spans.serving(opened) if self._spans else nullcontext():
                yield
        finally:
            CURRENT_CALL.reset(token)

    def end(self, value: Any, error: BaseException | None) -> None:
        with self._lock:
            if isinstance(error, _TimeIsUp):
                self._ending = "timeout"
            elif error is not None and not isinstance(error, Exception):
                self._ending = "cancelled"
            elif self._admitted and self._has_begun:
                self._calls.finish(self._admitted, *self._as_a_script_sees_it(self._admitted, value, error))
            self._calls.close()
            if self._spans:
                self._spans.end(self._ending)
            if self._trail:
                self._trail.end(self._ending, 0 if self._ending == "ok" else 1)
                try:
                    self._trail.close()
                except CutOff as failure:
                    # The call stands, so its result must not be lost as well.
                    log_failure("the end of a call could not be written", failure)

    def _as_a_script_sees_it(
        self, admitted: Prepared, value: Any, error: Exception | None
    ) -> tuple[Any, Exception | None]:
        if error is not None:
            # The caller gets the exception itself, so the host's log need not.
            return None, error if isinstance(error, ToolError) else ToolError("", code="tool_failed")
        try:
            data = self._read(value) if self._read else value
        except Exception as failure:
            return None, failure
        if admitted.decision is None:
            return None, None
        try:
            encode_result(data)
        except ToolError as unsuitable:
            # The caller needs no JSON, so the call has not failed.
            self.run.log_failure(f"the result of {admitted.method} was not added to its sources", unsuitable)
            return None, None
        return data, None

    def _ask(self, request: ApprovalRequest) -> Any:
        self._asked = request
        return self._approver(request) if self._approver else None

    def started(self, request: Request, method: str) -> None:
        pass

    def pausing(self) -> None:
        pass

    def answer(self, number: int, result: bytes) -> None:
        pass

    def refuse(self, request: Request, method: str, outcome: Outcome, code: str, message: str) -> None:
        # The words are those for a script of one call that lets its error through.
        self._ending = "denied" if outcome == "denied" else "script"
        if outcome != "failed":
            self._refusal = NotCalled(code, message, self._asked if code == "approval_required" else None)


def _request(name: str, arguments: Arguments) -> Request:
    return Request(1, name, arguments if isinstance(arguments, bytes) else json.dumps(arguments).encode())


def _lifetime(config: GateConfig) -> Lifetime:
    return Lifetime(Owner(config.authority, None, _no_sandbox), config.limits)


def _no_sandbox(*_: object) -> NoReturn:
    raise SandboxError("this call comes from no sandbox, so there is none to delegate: use its authority's delegate()")


def _may_block(config: GateConfig) -> bool:
    """Whether judging or logging can wait for a database, or run the host's own code."""
    ledger = config.authority._judge.ledger
    return (
        not (ledger is None or type(ledger) is MemoryLedger)
        or checks_of(config.authority) is not BUILT_IN
        or bool(config.audit and config.audit.callback)
    )


async def _on_worker(work: Callable[[], _Value]) -> _Value:
    """`work` is done even if this is cancelled. It has a thread of its own, as it may wait minutes for an approver."""
    import asyncio
    from concurrent.futures import Future

    future: Future[_Value] = Future()
    future.set_running_or_notify_cancel()

    def job() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    _threads.spawn(partial(contextvars.copy_context().run, job))
    return await asyncio.wrap_future(future)


def _awaited_elsewhere(awaitable: Awaitable[_Value]) -> _Value:
    import asyncio

    async def wait() -> _Value:
        return await awaitable

    future = asyncio.run_coroutine_threadsafe(wait(), _threads.background_loop())
    try:
        return future.result()
    finally:
        future.cancel()

"""Drives the step loop in real time: passes its calls through the gate, runs their tools, and keeps the deadline."""

from __future__ import annotations

import copy
import os
from functools import partial
from time import monotonic, time_ns
from typing import TYPE_CHECKING, Any

from .._context import CURRENT_CALL, CallContext
from .._errors import CutOff, ToolError, log_failure
from .._gate.gate import ApprovalRequest, Call, Gate, Stopped
from .._gate.jobs import Jobs
from .._guest.exchange import OutputCallback
from .._guest.loop import Request, StepLoop
from .._threads import SIGNAL_SLICE
from ..tools._results import encode_result

if TYPE_CHECKING:
    import asyncio

    from .sandbox import Sandbox

_MAX_BACKLOG = 4 << 20


class Driver:
    """One run. `interrupt` may be called from any thread, and the rest from one at a time."""

    def __init__(self, sandbox: Sandbox, event_loop: asyncio.AbstractEventLoop | None = None, by_hand: bool = False):
        self.sandbox, self.by_hand = sandbox, by_hand
        self.caller = CURRENT_CALL.get()
        """The call of another run inside which this one was started."""
        self.children: dict[int, list[Sandbox]] = {}
        self.run_id: str | None = None
        """What the audit log calls this run."""
        self.interrupted = False
        self.deadline = float("inf")
        self._jobs = Jobs(event_loop)
        self._open: dict[int, tuple[CallContext, float]] = {}
        self._approved: list[Call] = []
        self._approvals_awaited = 0
        self._limits = sandbox.limits
        self._approval_time = self._limits.approval

    def begin(self, script: str, language: int, on_output: OutputCallback | None) -> None:
        box = self.sandbox
        self.loop = StepLoop(box._guest, script, language, os.urandom(32), box._catalog, on_output)
        self.trail = box._audit.begin(box, script, language, box._scope or self.caller) if box._audit else None
        self.run_id = self.trail.run_id if self.trail else None
        self._gate = Gate(box.authority, box._toolbox, self.trail, box._redact, by_hand=self.by_hand)
        self._writers = [writer for writer in (self.trail, box._guest.recorder) if writer]
        self._idle_since = monotonic()
        self.deadline = self._idle_since + self._limits.timeout
        if box._scope:
            self.deadline = min(self.deadline, box._scope._driver.deadline)

    def interrupt(self) -> None:
        self.interrupted = True
        self._jobs.wake()
        for children in list(self.children.values()):
            for child in children:
                child.close()

    def _check(self) -> None:
        if self.interrupted:
            raise CutOff("cancelled", "the run was cancelled")
        if monotonic() >= self.deadline:
            raise CutOff("timeout", f"the run did not end within its limit of {self._limits.timeout:g} s")

    def _flush(self) -> None:
        for writer in self._writers:
            writer.flush()

    def _tick(self) -> None:
        self._check()
        self._flush()

    def pump(self, reply: tuple[Call, Any, BaseException | None] | None = None) -> Call | None:
        """Runs to the end; or, when driven by hand, to the next call that passes the gate."""
        loop, jobs, by_hand, concurrency = self.loop, self._jobs, self.by_hand, self._limits.concurrency
        try:
            if reply:
                self._finish_call(*reply)
            elif self.trail:
                self.trail.flush()
            while loop.result is None:
                self._check()
                # The guest gets its news first when results pile up, and by hand always.
                is_due = loop.news if by_hand else loop.backlog > _MAX_BACKLOG
                if self._approved or (loop.requests and jobs.running < concurrency and not is_due):
                    call = self._approved.pop() if self._approved else self._prepare(loop.requests.popleft())
                    if call and (context := self._admit(call)):
                        if by_hand:
                            return call
                        jobs.start(call._invoke, call._is_async, context, partial(self._finish_call, call))
                elif loop.news or (loop.delay is not None and self._until_timer() <= 0):
                    if jobs.running:
                        jobs.collect(0)
                    waited = int((monotonic() - self._idle_since) * 1e6) + 1
                    loop.advance(time_ns() // 1000, waited, self._tick)
                    self._idle_since = monotonic()
                else:
                    self._wait()
        except CutOff as cut:
            loop.cut_off(cut.kind, str(cut))
        except BaseException:
            loop.cut_off("cancelled", "the run was cancelled")
            raise
        finally:
            if loop.result is not None:
                self._end()
        return None

    def _until_timer(self) -> float:
        return SIGNAL_SLICE if self.loop.delay is None else self._idle_since + self.loop.delay / 1e6 - monotonic()

    def _wait(self) -> None:
        self._flush()
        since, for_approval = monotonic(), self._approvals_awaited
        self._jobs.collect(min(SIGNAL_SLICE, self._until_timer(), self.deadline - since))
        if for_approval:
            self._excuse(since)

    def _prepare(self, request: Request) -> Call | None:
        try:
            return self._gate.prepare(request)
        except Stopped as stop:
            self._stop(request, stop)
            return None

    def _admit(self, call: Call) -> CallContext | None:
        try:
            self._gate.admit(call)
        except Stopped as stop:
            # Each link can want its own approver, so asking more often than that is asking in vain.
            if stop.code == "approval_required" and len(call._approvals) < len(self.sandbox.authority.chain.links):
                self._seek_approval(call, stop)
            else:
                self._stop(call._request, stop)
            return None
        request = call._request
        self.loop.started(request, call.method)
        context = CallContext(self, request.id, call.method)
        self._open[request.id] = (context, monotonic())
        if self.trail:
            self.trail.flush()
        if recorder := self.sandbox._guest.recorder:
            recorder.flush_unless_recent()
        return context

    def _stop(self, request: Request, stop: Stopped) -> None:
        self.loop.refuse(request, stop.method, stop.outcome, stop.code, stop.message)

    def _seek_approval(self, call: Call, stop: Stopped) -> None:
        approver, authority = self.sandbox._approver, self.sandbox.authority
        if approver is None or stop.decision is None:
            return self._stop(call._request, stop)
        # A copy, so that the approver cannot alter what the tool gets.
        params = copy.deepcopy(call.params)
        request = ApprovalRequest(authority.chain, call.method, params, authority.audience, stop.decision.approvers)

        def answered(approval: Any, error: BaseException | None) -> None:
            self._approvals_awaited -= 1
            if error is not None:
                log_failure(f"the approver failed for {call.method}", error)
            if isinstance(approval, (str, bytes)) and approval and approval not in call._approvals:
                call._approvals = (*call._approvals, approval)
                self._approved.append(call)
            else:
                self._stop(call._request, stop)

        self._approvals_awaited += 1
        self._flush()
        since = monotonic()
        self._jobs.start(partial(approver, request), False, None, answered)
        self._excuse(since)

    def _excuse(self, since: float) -> None:
        """Time spent waiting for a person does not count against the run."""
        excused = min(monotonic() - since, self._approval_time)
        self._approval_time -= excused
        self.deadline += excused

    def _finish_call(self, call: Call, value: Any, error: BaseException | None) -> None:
        request = call._request
        if error is None:
            try:
                self.loop.answer(request.id, encode_result(value))
            except Exception as unsuitable:
                error = unsuitable
        code = None
        if error is not None:
            if isinstance(error, ToolError):
                code, message = error.code, str(error)
            else:
                log_failure(f"the tool {call.method} failed", error)
                code, message = "tool_failed", f"{call.method.replace('/', '.')} failed"
            self.loop.refuse(request, call.method, "failed", code, message)
        self._close_call(request.id, "ok" if error is None else "failed", code)

    def _close_call(self, number: int, outcome: str, code: str | None) -> None:
        context, began = self._open.pop(number)
        context._ended = True
        for child in self.children.pop(number, ()):
            child.close()
        if self.trail:
            self.trail.outcome(number, outcome, code, monotonic() - began)

    def _end(self) -> None:
        if self._jobs.running:
            self._jobs.abandon()
        for number in list(self._open):
            self._close_call(number, "abandoned", None)
        if self.trail and self.loop.result:
            self.trail.end(self.loop.result)
        for writer in self._writers:
            try:
                writer.close()
            except CutOff as failure:
                # The run is over and its calls stand, so its result must not be lost as well.
                log_failure("the end of a run could not be written", failure)
        self._writers, self.trail = [], None

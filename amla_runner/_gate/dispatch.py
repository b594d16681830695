"""Takes each call of one run through the gate, to its approver and its tool, and reports how it ended.

No tool starts after its run has ended. A call that was charged and then overtaken by the end is `unstarted`.
"""

from __future__ import annotations

import os
from collections import deque
from contextlib import nullcontext
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, Protocol

from amla_caps._api.authority import most_approvals
from amla_caps._api.runs import call_name
from amla_caps._wire.statements import Ticket

from .._context import OpenCall
from .._errors import Interrupted, ToolError
from .._result import Outcome, Request
from ..tools._frameworks.context import APPROVING, as_signal
from ..tools._results import code_of, encode_result
from .approvals import approval_from, approval_request
from .gate import Gate, Prepared, Stopped
from .jobs import Jobs
from .journalled import Journalled, RunJournal, outcome_unknown

if TYPE_CHECKING:
    import asyncio

# Parsed arguments take many times their size. So beyond this many bytes of them, further calls wait their turn.
_MAX_IN_FLIGHT = 16 << 20
_STUCK = "as many tools or approvers as Limits.concurrency allows are still running from runs that have ended"


class Asker(Protocol):
    """Whoever makes the calls. In a sandbox that is the step loop, but nothing here needs a guest."""

    requests: deque[Request]
    """The calls that nobody has taken yet."""

    def started(self, request: Request, method: str) -> None:
        """The call has passed the gate."""

    def pausing(self) -> None:
        """An approver is about to be asked, which may take minutes."""

    def answer(self, number: int, result: bytes) -> None:
        """Its tool has returned this JSON."""

    def refuse(self, request: Request, method: str, outcome: Outcome, code: str, message: str) -> None:
        """It did not pass the gate, or its tool failed."""


class Dispatcher:
    """Use it from one thread at a time. Its methods raise `CutOff` or `Interrupted` to end the run; `close` follows."""

    def __init__(
        self,
        gate: Gate,
        asker: Asker,
        event_loop: asyncio.AbstractEventLoop | None = None,
        journal: RunJournal | None = None,
    ) -> None:
        self._gate, self._asker, config = gate, asker, gate.config
        self._config, self._run, self._trail, self._spans = config, gate.run, gate.trail, gate.spans
        self._jobs = Jobs(gate.run, event_loop, config.abandoned)
        self._concurrency = config.limits.concurrency
        self._uses_threads = event_loop is not None
        self._in_flight = 0
        """The bytes of the arguments of the calls that have been taken and not yet answered."""
        self.approved: list[Prepared] = []
        """Calls whose approval has come, and which are to be judged again."""
        self._approvals_awaited = 0
        self.journalled = None if journal is None else Journalled(config, journal)

    def must_suspend(self) -> bool:
        """Whether some call waits for what cannot come in this process, and no tool or approver is at work."""
        journalled = self.journalled
        return bool(journalled and (journalled.waiting or journalled.interruption) and not self._jobs.running)

    def has_room(self) -> bool:
        """Whether the asker's next request can be taken now."""
        if self.journalled and self.journalled.interruption:
            return False
        if not self._jobs.running:
            return True
        size = len(self._asker.requests[0].arguments)
        return self._jobs.running < self._concurrency and self._in_flight + size <= _MAX_IN_FLIGHT

    def admit_next(self) -> Prepared | None:
        """Takes one call through the gate. If it passes, it has been charged and logged, and is returned."""
        if self._trail:
            self._trail.check_room()
        if self.approved:
            call = self.approved.pop()
        else:
            request = self._asker.requests.popleft()
            self._in_flight += len(request.arguments)
            if self._spans:
                self._spans.taken(request)
            try:
                call = self._gate.prepare(request)
                if self._uses_threads and not call.is_async:
                    self._require_a_thread(call)
                if self.journalled:
                    self._get_ready(self.journalled, call)
            except Stopped as stop:
                self._stop(request, stop)
                return None
        if self.journalled:
            self.journalled.journal.before_charge()
        try:
            decision = self._gate.admit(call)
        except Stopped as stop:
            self._seek_approval_or_stop(call, stop)
            return None
        number = call.request.id
        self._run.open_calls[number] = OpenCall(self._run, number, call.method)
        self._asker.started(call.request, call.method)
        if self._trail:
            self._trail.flush()
        if self.journalled and call.ticket:
            self._run.open_calls[number].name = call_name(call.ticket, call.method, call.params)
            self.journalled.paid(call, decision)
        return call

    def _get_ready(self, journalled: Journalled, call: Prepared) -> None:
        try:
            journalled.get_ready(call)
        except Stopped as stop:
            if stop.outcome == "denied":
                self._log_refusal(call, stop)
            raise

    def _log_refusal(self, call: Prepared, stop: Stopped) -> None:
        if self._trail:
            self._trail.refused(call.request, call.method, call.params, stop.code)

    def _is_out_of_threads(self) -> bool:
        return self._uses_threads and self._config.abandoned.count() >= self._concurrency

    def _require_a_thread(self, call: Prepared) -> None:
        if self._is_out_of_threads():
            if self._trail:
                self._trail.refused(call.request, call.method, call.params, "tools_stuck")
            raise Stopped(call.method, "refused", "tools_stuck", f"{call.request.name} was not called: {_STUCK}")

    def hand_over(self, call: Prepared) -> None:
        """In place of `call_tool`, when the host's program answers the call itself."""
        self._run.check()
        self._run.open_calls[call.request.id].started = True

    def call_tool(self, call: Prepared) -> None:
        """Starts the tool of a call that `admit_next` returned."""
        opened, done = self._run.open_calls[call.request.id], partial(self.finish, call)
        if self._spans is None:
            return self._jobs.start(call.invoke, call.is_async, opened, done)
        with self._spans.serving(opened):
            self._jobs.start(call.invoke, call.is_async, opened, done)

    def collect(self) -> None:
        """Reports the tools and approvers that have finished, and waits for none."""
        if self._jobs.running:
            self._jobs.collect(0)

    def wait(self, seconds: float) -> None:
        """Waits until a tool or an approver finishes, the run must end, or `seconds` have passed."""
        with self._run.excused() if self._approvals_awaited else nullcontext():
            self._jobs.collect(min(seconds, self._run.deadline - monotonic()))

    def _stop(self, request: Request, stop: Stopped) -> None:
        self._in_flight -= len(request.arguments)
        if self.journalled and self.journalled.puts_off(request, stop):
            return
        # A denial would tell the script that a call was not made, which an earlier process may have made.
        if self.journalled and request.id in self.journalled.journal.in_doubt:
            stop = outcome_unknown(stop.method)
            if self._trail:
                self._trail.outcome(request.id, stop.outcome, stop.code, 0)
        if self._spans:
            self._spans.stopped(request.id, stop.method, stop.outcome, stop.code)
        self._asker.refuse(request, stop.method, stop.outcome, stop.code, stop.message)

    def _seek_approval_or_stop(self, call: Prepared, stop: Stopped) -> None:
        approver, authority = self._config.approver, self._config.authority
        denial = stop.decision
        if stop.code != "approval_required" or denial is None:
            return self._stop(call.request, stop)
        if approver is None and self.journalled:
            self._in_flight -= len(call.request.arguments)
            return self.journalled.park(call, denial)
        # An approver whose approvals do not help is not asked for ever.
        if approver is None or call.times_asked >= most_approvals(authority, call.method):
            return self._stop(call.request, stop)
        if self._is_out_of_threads():
            stop.message += f" (the approver was not asked: {_STUCK})"
            return self._stop(call.request, stop)

        call.times_asked += 1
        ticket = call.ticket or Ticket(b"", os.urandom(32), call.request.id)
        run_id = self.journalled.journal.run_id if self.journalled else None

        def ask() -> Any:
            APPROVING.set(call.request.id)
            return approver(approval_request(self._config, call, denial, ticket, run_id))

        def answered(answer: Any, error: BaseException | None) -> None:
            self._approvals_awaited -= 1
            if isinstance(error := as_signal(error, self._run), Interrupted):
                return self._interrupt(error)
            if error is not None:
                self._run.log_failure(f"the approver failed for {call.method}", error)
            try:
                approval = approval_from(answer, authority, call, denial, ticket)
            except Stopped as refusal:
                self._log_refusal(call, refusal)
                return self._stop(call.request, refusal)
            if approval and approval not in call.approvals:
                call.approvals = (*call.approvals, approval)
                self.approved.append(call)
            else:
                self._stop(call.request, stop)

        self._approvals_awaited += 1
        if self._trail:
            self._trail.flush()
        self._asker.pausing()
        with self._run.excused():
            self._jobs.start(ask, False, None, answered)

    def _interrupt(self, signal: Interrupted) -> None:
        """With a journal, the tools that are running may finish first, so that their outcomes are not left unknown."""
        if not self.journalled:
            raise signal
        self.journalled.interruption = self.journalled.interruption or signal.error

    def finish(self, call: Prepared, value: Any, error: BaseException | None) -> None:
        """Gives the asker what the call's tool returned or raised."""
        request = call.request
        self._in_flight -= len(request.arguments)
        if isinstance(error := as_signal(error, self._run), Interrupted):
            self._interrupt(error)
            assert self.journalled is not None
            self.journalled.journal.again(request.id)
            return self._close_call(request.id, "abandoned", "interrupted")
        if error is None:
            try:
                result = encode_result(value)
                if call.decision is not None:
                    self._gate.take_in(call.decision, result)
                self._asker.answer(request.id, result)
            except Exception as unsuitable:
                error = unsuitable
        code = None
        if error is not None:
            if isinstance(error, ToolError):
                code, message = code_of(error), str(error)
            else:
                self._run.log_failure(f"the tool {call.method} failed", error)
                code, message = "tool_failed", f"{call.method.replace('/', '.')} failed"
            self._asker.refuse(request, call.method, "failed", code, message)
        self._close_call(request.id, "ok" if error is None else "failed", code)

    def _close_call(self, number: int, outcome: Outcome, code: str | None) -> None:
        call = self._run.open_calls.pop(number)
        call.end()
        if self._trail:
            self._trail.outcome(number, outcome, code, monotonic() - call.began)
        if self._spans:
            self._spans.closed(number, outcome, code)

    def close(self) -> list[int]:
        """Gives up the calls that are still open, and lists those whose tool never started and now never will."""
        if self._jobs.running:
            self._jobs.abandon()
        unstarted = []
        for number, call in list(self._run.open_calls.items()):
            self._close_call(number, "abandoned" if call.started else "unstarted", None)
            if not call.started:
                unstarted.append(number)
        return unstarted

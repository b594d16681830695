"""Drives the step loop in real time: gives its calls to the gate, wakes it for answers and timers, and ends it."""

from __future__ import annotations

import json
import os
from functools import partial
from time import monotonic, time_ns
from typing import TYPE_CHECKING, Any

from amla_caps._wire.showing import plain

from .._context import Lifetime
from .._errors import CutOff, Interrupted, SandboxError, log_failure
from .._gate.dispatch import Dispatcher
from .._gate.gate import Gate, GateConfig, Prepared
from .._guest.exchange import OutputCallback
from .._guest.loop import Guest, StepLoop
from .._history.telemetry import begin_spans
from .._result import Result
from .._threads import SIGNAL_SLICE
from .output import Output

if TYPE_CHECKING:
    import asyncio

    from .._approvals import ApprovalRequest
    from .._gate.journalled import Journalled
    from .._history.audit import Trail
    from .journalled import JournalledRun

# When answers of this many bytes wait for the guest, it gets them before any further call is made.
_MAX_BACKLOG = 4 << 20
# Replaying may take this many times the time limit for each earlier part of a run, since this machine may be slower.
_REPLAY_TIME = 4

Reply = tuple[Prepared, Any, BaseException | None]
"""A call that was answered by hand, with its value or its error."""


class Driver:
    """One run. Use it from one thread at a time; other threads end the run through its `Lifetime`."""

    def __init__(
        self,
        config: GateConfig,
        guest: Guest,
        run: Lifetime,
        script: str,
        language: str,
        on_output: OutputCallback | None,
        event_loop: asyncio.AbstractEventLoop | None = None,
        by_hand: bool = False,
        journalled: JournalledRun | None = None,
    ) -> None:
        self.run, self._config, self._event_loop, self._by_hand = run, config, event_loop, by_hand
        write = Output(on_output, run, event_loop).write if on_output else None
        self._journalled = journalled
        seed, catalog = os.urandom(32), partial(_catalog, config, run)
        if journalled:
            seed, catalog = journalled.writer.start.seed, partial(journalled.catalog, catalog)
        self._loop = StepLoop(guest, script, language, seed, catalog, write)
        self._loop.exchange.uncounted = run.uncounted
        self._spans = begin_spans(run, language, config.toolbox.tools, config.redact)
        self._trail = None
        if config.audit:
            known_as = (journalled.writer.start.audit_id, journalled.past is not None) if journalled else (None, False)
            self._trail = config.audit.begin(run, language, script, config.limits.audit, *known_as)
        self._recorder = guest.recorder
        self._writers = [writer for writer in (self._trail, guest.recorder) if writer]
        self._calls: Dispatcher | None = None
        self.pending: list[ApprovalRequest] = []
        """The calls for which a suspended run waits."""
        self._idle_since = monotonic()
        self._has_stood_still = False
        """The run is being resumed, and the guest does not know yet."""
        run.start_clock()

    @property
    def trail(self) -> Trail | None:
        return self._trail

    @property
    def result(self) -> Result | None:
        return self._loop.result

    def to_the_end(self) -> Result:
        self.pump()
        assert self._loop.result is not None
        return self._loop.result

    def pump(self, reply: Reply | None = None) -> Prepared | None:
        """Runs to the end; or, when driven by hand, to the next call that passes the gate."""
        loop = self._loop
        try:
            if self._calls is None:
                if self._trail:
                    self._trail.flush()
                self.run.check()
                self._first_step()
                # A script that ends in its first step has made no call, and needs no gate.
                if loop.result is not None:
                    return None
                journal = self._journalled.writer if self._journalled else None
                gate = Gate(self._config, self.run, self._trail, self._by_hand, self._spans)
                self._calls = Dispatcher(gate, loop, self._event_loop, journal)
                loop.give_up_calls = self._calls.close
            if reply:
                self._calls.finish(*reply)
            return self._serve(self._calls)
        except CutOff as cut:
            loop.cut_off(cut.kind, str(cut))
        except Interrupted as signal:
            loop.cut_off("cancelled", "the run was interrupted")
            raise signal.error from None
        except SandboxError as error:
            loop.cut_off("crash", f"the host could not go on: {plain(str(error))}")
            raise
        except BaseException:
            loop.cut_off("cancelled", "the run was cancelled")
            raise
        finally:
            if loop.result is not None:
                self._end(loop.result)
        return None

    def _first_step(self) -> None:
        journalled, loop = self._journalled, self._loop
        if journalled is None or journalled.past is None:
            return self._step()
        if self._trail and journalled.past.labels:
            self._trail.labelled(sorted(journalled.past.labels), "journal")
        self.run.start_clock(_REPLAY_TIME * len(journalled.past.parts))
        journalled.catch_up(loop, self.run.check)
        self.run.start_clock()
        self._has_stood_still = True

    def _serve(self, calls: Dispatcher) -> Prepared | None:
        run, loop, recorder, by_hand = self.run, self._loop, self._recorder, self._by_hand
        while loop.result is None:
            if run.is_over():
                raise run.cut_off()
            if recorder:
                recorder.check_room()
            # By hand the script sees each answer before the next call is charged.
            news_first = loop.news if by_hand else loop.backlog > _MAX_BACKLOG
            if calls.approved or (loop.requests and not news_first and calls.has_room()):
                if call := calls.admit_next():
                    if by_hand:
                        calls.hand_over(call)
                        return call
                    calls.call_tool(call)
            elif calls.journalled and calls.must_suspend() and (calls.journalled.interruption or not loop.news):
                self._suspend(calls.journalled)
            elif loop.news or (loop.delay is not None and self._until_timer() <= 0):
                calls.collect()
                self._step()
            else:
                self._flush()
                calls.wait(min(SIGNAL_SLICE, self._until_timer()))
        return None

    def _suspend(self, journalled: Journalled) -> None:
        journalled.journal.suspend(journalled.waiting)
        self.pending = [request for _, request in journalled.waiting]
        methods = ", ".join(dict.fromkeys(request.method.replace("/", ".") for request in self.pending))
        self._loop.cut_off(
            "suspended",
            f"the run waits for an approval of {methods or 'a tool'}, and then goes on by itself: do not run it again",
        )
        if journalled.interruption:
            raise journalled.interruption

    def _step(self) -> None:
        # Zero tells the guest that its timers are to count nothing since the last step.
        waited = 0 if self._has_stood_still else int((monotonic() - self._idle_since) * 1e6) + 1
        self._has_stood_still = False
        self._loop.advance(time_ns() // 1000, waited, self._tick)
        self._idle_since = monotonic()

    def _until_timer(self) -> float:
        if (delay := self._loop.delay) is None:
            return SIGNAL_SLICE
        return 0 if self._has_stood_still else self._idle_since + delay / 1e6 - monotonic()

    def _tick(self) -> None:
        """This is called now and then while the guest computes."""
        self.run.check()
        self._flush()

    def _flush(self) -> None:
        for writer in self._writers:
            writer.flush()

    def _end(self, result: Result) -> None:
        if self._trail:
            is_final = self._journalled is None or self._journalled.writer.is_final(result)
            self._trail.end(result.error.kind if result.error else "ok", result.exit_code, is_final=is_final)
        if self._spans:
            self._spans.end(result.error.kind if result.error else "ok")
        for writer in self._writers:
            try:
                writer.close()
            except CutOff as failure:
                # The run is over and its calls stand, so its result must not be lost as well.
                log_failure("the end of a run could not be written", failure)
        self._writers, self._trail = [], None


def _catalog(config: GateConfig, run: Lifetime, name: str) -> bytes:
    try:
        return json.dumps(config.toolbox.catalog(config.authority, name)).encode()
    except Exception as error:
        run.log_failure("a tool could not be described", error)
        return b"[]"

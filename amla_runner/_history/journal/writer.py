"""Adds the events of a live run to its journal. The step loop takes it for its recorder, and the gate adds the rest.

A script that makes one call after another costs two flushes for each: the call, and its result with the next step.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from hashlib import sha256
from operator import length_hint
from typing import Any

from amla_caps._api.past import PastCall
from amla_caps._api.runs import call_name
from amla_caps._wire.statements import Ticket

from ..._approvals import Answer, ApprovalRequest
from ..._errors import CutOff, SandboxError, log_failure
from ..._files import Change
from ..._result import Request, Result
from .. import snapshot as _snapshot
from ..exact import exact_json
from ..stream import Event
from .events import Past, Start, ending
from .mounts import MountDigest
from .store import Entry, State

# After these endings a run can be resumed. Any other is the run's result for good.
_UNFINISHED = ("suspended", "cancelled", "crash")


class Writer:
    """`standing` gives events for what has changed in the ledger. `files` gives the snapshot of a run that is new."""

    def __init__(
        self,
        entry: Entry,
        start: Start,
        mounts: MountDigest,
        room: int,
        standing: Callable[[], list[Event]],
        files: Callable[[], bytes] | None,
    ) -> None:
        self.start, self.run_id, self.mounts = start, entry.id, mounts
        self._entry, self._room, self._standing, self._files = entry, room, standing, files
        self.is_live = files is not None
        """Until a resumed run has caught up with its journal, nothing is written."""
        self.answers: dict[bytes, list[Answer]] = {}
        """By the names of their calls."""
        self.in_doubt: dict[int, bytes] = {}
        """The calls that are repeated although they may have been made, each with the name that it had."""
        self.is_resumed = files is None
        self.got_far: Collection[int] = ()
        """The calls that an earlier part has judged: those that waited, and those that were charged."""
        self.written_in_replay: list[Change] = []
        """What the host's program did to the files before the run had caught up."""
        self._asked: dict[int, Event] = {}
        """The last `waiting` event of each call."""
        self._events: list[Event] = []
        self._catalog: dict[str, bytes] = {}
        self._saw = mounts.digest()
        self._has_result = self._has_step = self._has_failed = self._wrote_files = False
        self._result: Result | None = None

    def ticket(self, number: int) -> Ticket:
        return Ticket(self._entry.owner, self.start.nonce, number)

    def is_final(self, result: Result) -> bool:
        return self.is_live and (result.error is None or result.error.kind not in _UNFINISHED)

    def note(self, *event: Any) -> None:
        self._events.append(event)
        self._room -= _size(event)

    def go_on_from(self, past: Past, answers: Iterable[Answer]) -> None:
        """Makes this the writer of a resumed run, for which `answers` have been given."""
        self._room -= sum(map(_size, past.events))
        self._asked = {event[1]: event for event in past.events if event[0] == "waiting"}
        self.got_far = past.asked.keys() | past.calls.keys()
        known = {answer.text for answer in past.answers}
        new = [answer for answer in answers if answer.text not in known]
        for answer in [*past.answers, *new]:
            self.answers.setdefault(answer.name, []).append(answer)
        for answer in new:
            self.note("answer", answer.text)
            self._has_result = True
        for number, made in past.calls.items():
            if made.outcome == "abandoned" and made.code is None:
                # No call has an empty name, so one that was not idempotent is never repeated.
                self.in_doubt[number] = call_name(*past.charged(number)[:3]) if made.is_idempotent else b""

    def go_live(self) -> None:
        self.is_live, self._saw = True, self.mounts.digest()

    # The gate calls these.

    def before_charge(self) -> None:
        if self._has_step:
            self._write("running")

    def paid(self, request: Request, call: PastCall, is_idempotent: bool) -> None:
        """The call's tool may start once this has returned."""
        params = _unless_as_sent(call.params, request)
        defaults = exact_json(call.defaults) if call.defaults else b""
        self.note("paid", request.id, int(call.time * 1000), params, defaults, json.dumps(call.paid_by), is_idempotent)
        self._write("running")

    def again(self, number: int) -> None:
        """The call was charged, but its tool has not done its work. A resumed run makes it afresh."""
        if number not in self.in_doubt:
            self.note("again", number)

    def suspend(self, waiting: Iterable[tuple[Request, ApprovalRequest]]) -> None:
        numbers = []
        for request, asked in waiting:
            call = request.id, asked.method, request.arguments, _unless_as_sent(asked.params, request), asked.audience
            approvers = json.dumps([key.to_text() for key in asked.approvers])
            event = "waiting", *call, approvers, asked.reason, exact_json(asked.unsourced)
            if self._asked.get(request.id) != event:
                self.note(*event)
            numbers.append(request.id)
        self.note("suspended", json.dumps(numbers))
        self._has_result = True
        self._write("suspended")

    # The step loop calls these.

    def begin(self, language: str, script: bytes, seed: bytes) -> None:
        """They are in `start` already."""

    def add(self, *event: Any) -> None:
        if not self.is_live:
            return
        if event[0] == "unstarted":
            return self.again(event[1])
        if event[0] == "cut":
            return
        self._note_mounts()
        self.note(*event)
        if event[0] == "step":
            self._has_step = True
            self.flush()
        elif event[0] != "call":
            self._has_result = True

    def _note_mounts(self) -> None:
        if (saw := self.mounts.digest()) != self._saw:
            self._saw = saw
            self.note("saw", saw)

    def check_room(self) -> None:
        if self._room < 0 and self.is_live:
            raise CutOff("limit", "the run has added as much to its journal as Limits.recording allows")

    def catalog(self, name: str, answer: bytes) -> None:
        if self.is_live and self._catalog.get(name) != answer:
            self._catalog[name] = answer
            self.note("catalog", name, answer)

    def host_change(self, visits: int, change: Change) -> None:
        self.note(*_snapshot.to_event(change))
        if not self.is_live:
            self.written_in_replay.append(change)

    def end(self, result: Result, changes: Sequence[Change]) -> None:
        self._result, self._wrote_files = result, bool(changes)

    def flush_unless_recent(self) -> None:
        """`paid` follows, and flushes."""

    def flush(self) -> None:
        """Writing is costly, so it waits for a result or an answer: a resumed run can work out the rest again."""
        if self.is_live and self._has_result:
            self._write("running")

    def close(self) -> None:
        """A run that was cancelled before it had written anything leaves nothing."""
        if not self.is_live or self._has_failed or self._result is None:
            return
        if self.is_final(self._result):
            self.note(*ending(self._result, self._wrote_files))
            self._has_result = True
            self._write("finished")
        elif self._files is None and self._events:
            self._write("running")

    def _write(self, state: State) -> None:
        # After a failure it is unknown whether the batch was stored, so this process must add no other.
        if self._has_failed:
            raise CutOff("crash", "the journal cannot be written, so no tool may run")
        self._has_failed = True
        self._note_mounts()
        # Labels go with the result that raised them. Else a run could be resumed with the one and without the other.
        if self._has_result or self._files:
            for event in self._standing():
                self.note(*event)
        events = self._events[:]
        try:
            if self._files is None:
                self._entry.append(events, state)
            else:
                snapshot = b"" if state == "finished" else self._files()
                start = self.start._replace(files=snapshot and sha256(snapshot).digest())
                self._entry.append([("start", *start), *events], state, snapshot or None)
        except SandboxError as error:
            log_failure("the journal cannot be written", error)
            raise CutOff("crash", "the journal cannot be written, so no tool may run") from None
        del self._events[: len(events)]
        self._files = None
        self._has_result = self._has_step = self._has_failed = False


def _size(event: Event) -> int:
    """About what it takes in the database."""
    return sum(map(length_hint, event)) + 16


def _unless_as_sent(params: dict[str, Any], request: Request) -> bytes:
    written = exact_json(params)
    return b"" if written == request.arguments else written

"""Drives the step loop from a recording. It uses no tool, key, mount or clock, and so spends nothing."""

from __future__ import annotations

import json
import os
import warnings
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile
from operator import eq
from time import monotonic
from typing import Any, NamedTuple, get_args

from amla_caps import PolicyError, canonical_method

from .._errors import CutOff, SandboxError
from .._files import Change, Folder, Tree
from .._files.mount import Facts, Parts
from .._guest import cache
from .._guest import protocol as _protocol
from .._guest.loop import Guest, StepLoop
from .._limits import Limits
from .._result import Outcome, Request, Result, shorten
from . import snapshot as _snapshot
from . import stream as _stream
from .recorded import recorded_result
from .recording import SHAPES, ending
from .stream import Damaged, Event

_MOUNT_EVENTS = ("stat", "list", "read")
_HOST_CHANGES = ("file", "remove")
_ENDING_FIELDS = ("exit code", "stdout", "stderr", "error kind", "error line", "digest of changed files")
_UNFINISHED = "the recording ends before this run did"


class Divergence(SandboxError):
    """A replay did not do what was recorded or journalled. `results` are those of the runs before that one."""

    def __init__(self, message: str, results: list[Result]) -> None:
        super().__init__(message)
        self.results = results


class _Stuck(Exception):
    """The guest has departed so far from the recording that the run cannot be played on."""


class Moment(NamedTuple):
    """Something that has just been replayed: a `run`'s start, a `call`, its `result` or `refusal`, or the `end`."""

    event: Event
    loop: StepLoop
    is_recomputed: bool = True
    """False at the `end` of a run whose result was taken from the recording."""


def replay(path: str | os.PathLike[str]) -> list[Result]:
    """The results of a recording's runs, computed again. Raises `Divergence` at the first that differs.

    If another release's guest made the recording, such a run gives its recorded result instead, with a warning.
    """
    return [loop.result for event, loop, _ in moments(path) if event[0] == "end" and loop.result]


def moments(path: str | os.PathLike[str]) -> Iterator[Moment]:
    with open(path, "rb") as file:
        events = _whole(_stream.read(file, "recording", SHAPES))
        try:
            yield from _Replay(next(events, ("",))).play(events)
        except (ValueError, TypeError, AttributeError, KeyError, OSError, RecursionError) as error:
            raise Damaged(f"the recording holds an impossible event: {error}") from None


def _whole(events: Iterator[Event]) -> Iterator[Event]:
    try:
        yield from events
    except _stream.Truncated as cut:
        warnings.warn(f"{cut}; replaying what comes before", stacklevel=2)


def canonical(name: str) -> str:
    try:
        return canonical_method(name)
    except PolicyError:
        return name


class _Answers:
    """What the host answered, given again in the same order. The last answer stands until there is a new one."""

    def __init__(self) -> None:
        self._queues: defaultdict[Any, deque[Any]] = defaultdict(deque)
        self._last: dict[Any, Any] = {}

    def add(self, question: Any, answer: Any) -> None:
        self._queues[question].append(answer)

    def get(self, question: Any, otherwise: Any) -> Any:
        if queue := self._queues.get(question):
            self._last[question] = queue.popleft()
        return self._last.get(question, otherwise)

    def forget(self) -> None:
        self._queues.clear()
        self._last.clear()

    def questions(self) -> list[Any]:
        return [*self._queues]


class _RecordedFolder(NamedTuple):
    mount: str
    answers: _Answers

    def stat(self, parts: Parts) -> Facts | None:
        facts = json.loads(self.answers.get(("stat", self.mount, "/".join(parts)), "null"))
        return Facts(*facts) if facts else None

    def list(self, parts: Parts) -> dict[str, Facts] | None:
        entries = json.loads(self.answers.get(("list", self.mount, "/".join(parts)), "null"))
        return None if entries is None else {name: Facts(*facts) for name, facts in entries.items()}

    def read(self, parts: Parts, offset: int, count: int) -> bytes:
        file = ("read", self.mount, "/".join(parts))
        data: bytes | None = self.answers.get((*file, offset), None)
        if data is None:
            # Another release's guest may read in other pieces.
            start = max((q[3] for q in self.answers.questions() if q[:3] == file and q[3] <= offset), default=0)
            data = self.answers.get((*file, start), b"")[offset - start :]
        return data[:count]


class _RecordedTree(Tree):
    """Makes the writes that the host's program made during a run, each just before the visit that first saw it."""

    def __init__(self, limits: Limits, mounts: Mapping[str, Folder]) -> None:
        super().__init__(limits, mounts)
        self.pending: deque[tuple[int, Change]] = deque()

    def visit(self) -> None:
        self.catch_up(self.visits)
        super().visit()

    def catch_up(self, visits: float) -> None:
        while self.pending and self.pending[0][0] <= visits:
            self.apply([self.pending.popleft()[1]], limited=False)


class _Replay:
    def __init__(self, first: Event) -> None:
        if first[0] != "sandbox":
            raise Damaged("the recording does not begin with its sandbox")
        _, limits, self._mounts, self._tools, self._snapshot = first
        self._answers = _Answers()
        folders = {mount: _RecordedFolder(mount, self._answers) for mount in json.loads(self._mounts)}
        self._tree = _RecordedTree(Limits(**json.loads(limits)), folders)
        self._guest = Guest(self._tree)
        self._guest.tools = self._tools
        self._results: list[Result] = []
        self._is_own = False
        """Whether this very guest made the recording. The first release's recordings do not name their guest."""
        self._difference: str | None = None
        """The first thing in this run that another guest did otherwise."""

    def play(self, events: Iterator[Event]) -> Iterator[Moment]:
        try:
            for event in events:
                if event[0] == "guest":
                    self._is_own = event[1] == cache.digest()
                    continue
                if event[0] in _MOUNT_EVENTS:
                    self._note(event)
                    continue
                # The snapshot is restored only now, because restoring may ask the mounts, whose answers follow it.
                if self._snapshot:
                    _snapshot.restore(self._guest, self._snapshot)
                    self._snapshot = b""
                if event[0] == "run":
                    yield from self._run(event, events)
                elif event[0] in _HOST_CHANGES:
                    self._note(event)
                    self._tree.catch_up(float("inf"))
                else:
                    raise Damaged(f"the recording has an event {event[0]!r} outside a run")
        finally:
            self._guest.discard_instance()

    def _note(self, event: Event) -> None:
        if event[0] in _HOST_CHANGES:
            self._tree.pending.append((event[1], _snapshot.to_change((event[0], *event[2:]))))
        else:
            self._answers.add(event[:-1], event[-1])

    def _run(self, start: Event, events: Iterator[Event]) -> Iterator[Moment]:
        # The whole run is read first, since a step's questions are recorded after the step itself.
        self._answers.forget()
        plan, unstarted = [], []
        for event in events:
            if event[0] in (*_MOUNT_EVENTS, *_HOST_CHANGES, "catalog"):
                self._note(event)
            elif event[0] == "unstarted":
                unstarted.append(event[1])
            else:
                plan.append(event)
            if event[0] == "end":
                break
        else:
            # The recording process died. Its last step is treated as cut off, because it may be one that never ends.
            plan += [("cut", "cancelled", _UNFINISHED, bool(plan) and plan[-1][0] == "step", 0), ("end",)]
        _, language, script, seed = start
        loop = StepLoop(self._guest, script.decode(), _protocol.language_name(language), seed, self._catalog, None)
        loop.give_up_calls = unstarted.copy
        yield Moment(start, loop)
        running: dict[int, Request] = {}
        self._difference = None
        for event, following in zip(plan, [*plan[1:], ("",)], strict=True):
            try:
                self._play(loop, event, following, running)
            except _Stuck as stuck:
                self._differ(str(stuck))
                loop.cut_off("cancelled", "the replay cannot go on")
            if event[0] in ("call", "result", "refusal"):
                yield Moment(event, loop)
        if self._difference is not None:
            loop.result = recorded_result(script.decode(), plan, unstarted, self._tree.limits.shown, loop.result)
            may_lack_value = language != "shell" and loop.result.stdout and loop.result.value is None
            caveat = ", except that a value which it returned is only in its stdout" if may_lack_value else ""
            warnings.warn(
                f"run {len(self._results) + 1} was not recomputed, and its result is the recorded one{caveat}. "
                f"Another release's guest made the recording, and with this one {self._difference}",
                stacklevel=2,
            )
        assert loop.result is not None
        self._tree.catch_up(float("inf"))
        self._answers.forget()
        self._results.append(loop.result)
        yield Moment(plan[-1], loop, self._difference is None)

    def _play(self, loop: StepLoop, event: Event, following: Event, running: dict[int, Request]) -> None:
        if event[0] == "cut":
            loop.cut_off(event[1], event[2])
        elif event[0] == "end":
            self._compare_ends(loop, event)
        elif loop.result is not None:
            self._differ(f"it ended before its recorded {event[0]}: {shorten(str(loop.result), 400)}")
        elif event[0] == "step":
            self._step(loop, event, following)
        else:
            self._call(loop, event, running)

    def _catalog(self, name: str) -> bytes:
        answer: bytes = self._answers.get(("catalog", name), b"[]")
        return answer

    def _step(self, loop: StepLoop, event: Event, following: Event) -> None:
        # All that is left of a step that was cut off is its output, so it is run until it has printed that much.
        is_cut = following[0] == "cut" and following[3]
        if is_cut and loop.exchange.printed >= following[4]:
            loop.now = event[1]
            return
        if is_cut:
            loop.exchange.cut_at = (min(following[4], self._tree.limits.output), CutOff(following[1], following[2]))
        # A slower machine gets time, but a recording cannot make a replay run for ever.
        deadline = monotonic() + 4 * self._tree.limits.timeout + 10

        @contextmanager
        def uncounted() -> Iterator[None]:
            nonlocal deadline
            since = monotonic()
            yield
            deadline += monotonic() - since

        loop.exchange.uncounted = uncounted

        def check() -> None:
            if monotonic() > deadline:
                raise _Stuck("a step takes far longer than its recorded limit")

        try:
            loop.advance(event[1], max(0, event[2]), check)
        except CutOff as cut:
            loop.cut_off(*(following[1:3] if is_cut else (cut.kind, str(cut))))

    def _call(self, loop: StepLoop, event: Event, running: dict[int, Request]) -> None:
        kind, number, *fields = event
        if kind not in ("call", "result", "refusal"):
            raise Damaged(f"the recording has an event {kind!r} inside a run")
        if kind == "result":
            return loop.answer(running.pop(number).id, fields[0])
        method, arguments, *refusal = fields
        request = running.pop(number, None) or self._take(loop, number, method, arguments)
        if kind == "call":
            running[number] = request
            loop.started(request, method)
        elif refusal[0] in get_args(Outcome):
            loop.refuse(request, method, *refusal)
        else:
            raise Damaged("the recording has a refusal of an unknown kind")

    def _take(self, loop: StepLoop, number: int, method: str, arguments: bytes) -> Request:
        # It need not be the first in line, because later calls overtake one that waits for its approval.
        request = next((request for request in loop.requests if request.id == number), None)
        recorded = f"call {number + 1} was {method} with {shorten(arguments.decode(errors='replace'), 400)}"
        if request is None:
            raise _Stuck(f"{recorded}, and now is not made")
        if (canonical(request.name), request.arguments) != (method, arguments):
            now = shorten(request.arguments.decode(errors="replace"), 400)
            self._differ(f"{recorded}, and now is {request.name} with {now}")
        loop.requests.remove(request)
        return request

    def _compare_ends(self, loop: StepLoop, recorded: Event) -> None:
        if loop.result is None:
            raise _Stuck("it has not ended where the recorded run did")
        found = ending(loop.result, loop.exchange.changes)
        for name, then, now in zip(_ENDING_FIELDS, recorded[1:], found[1:], strict=False):
            if then != now:
                same = sum(takewhile(bool, map(eq, then, now))) if name.startswith("std") else 0
                if same > 40:
                    name, then, now = f"{name} from character {same - 40}", then[same - 40 :], now[same - 40 :]
                self._differ(f"its {name} was {then!r:.200} and now is {now!r:.200}")

    def _differ(self, message: str) -> None:
        """Another guest's run is played on as far as it goes, so that later runs find the files that it left."""
        if self._is_own:
            raise Divergence(f"run {len(self._results) + 1} diverges: {message}", self._results) from None
        self._difference = self._difference or message

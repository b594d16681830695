"""The step loop: one run of one script, from its first message to its `Result`.

It does no waiting, reads no clock and calls no tool. Its drivers do that: `_sandbox/driver.py` for a live run, and
`_history/replay.py` for a recorded one. The guest gets only what they put in, and that is what a recording holds.
"""

from __future__ import annotations

import contextlib
import json
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any, Protocol, cast

from .. import _threads
from .._errors import CutOff
from .._files import Change, Dir, File, Tree
from .._result import CallRecord, ErrorKind, Outcome, Request, Result, RunError, joined, model_text, shorten, value_text
from . import cache as _cache
from . import protocol as wire
from . import wasm as _wasm
from .exchange import Exchange, OutputCallback
from .protocol import CLOCK, HEADER

_EXIT_CODES = {"suspended": 75, "timeout": 124, "limit": 125, "cancelled": 130, "crash": 134, "memory": 137}
# The stack must hold the host's own frames and a callback's, as well as the guest's.
_STACK_NEEDED = _wasm.STACK + (1 << 20)
_MAX_NAME = 1024
_MAX_UNPRINTED = 4 << 20


class Recording(Protocol):
    """Where the step loop notes what it does. `_history/recording.py` has the events."""

    def begin(self, language: str, script: bytes, seed: bytes) -> None: ...
    def add(self, *event: Any) -> None: ...
    def check_room(self) -> None: ...
    def catalog(self, name: str, answer: bytes) -> None: ...
    def host_change(self, visits: int, change: Change) -> None: ...
    def end(self, result: Result, changes: Sequence[Change]) -> None: ...
    def flush_unless_recent(self) -> None: ...
    def flush(self) -> None: ...
    def close(self) -> None: ...


class Guest:
    """What lasts from run to run. The WASM instance can be made again from the rest, but for scripts' globals."""

    __slots__ = ("instance", "labels", "outputs", "recorder", "shell_state", "tools", "tree")
    OUTPUTS_KEPT = 4

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.tools = b""
        self.shell_state = b""
        self.labels: frozenset[str] = frozenset()
        """The labels that came with the files. They are handed on even if the present chain declares none of them."""
        self.outputs: list[tuple[int, File]] = []
        self.instance: _wasm.Instance | None = None
        self.recorder: Recording | None = None

    def copy_from(self, other: Guest) -> None:
        self.tree.copy_from(other.tree)
        self.shell_state, self.outputs, self.labels = other.shell_state, other.outputs, other.labels

    def discard_instance(self) -> None:
        instance, self.instance = self.instance, None
        if instance is not None:
            instance.close()

    def keep_output(self, text: str, now: int) -> str | None:
        """Saves output that is too long to show, and drops the oldest such file. `Limits.files` does not apply."""
        numbers = count(self.outputs[-1][0] + 1 if self.outputs else 1)
        number = next(number for number in numbers if self.tree.find(_output_path(number)) is None)
        content = text.encode()
        file, changes = File(content, len(content), 0o644, now), []
        if len(self.outputs) == self.OUTPUTS_KEPT:
            (oldest, written), *self.outputs = self.outputs
            # A file that a script has rewritten since belongs to the script, and stays.
            if self.tree.find(_output_path(oldest)) is written:
                changes.append(Change(_output_path(oldest), None))
        with contextlib.suppress(OSError):
            self.tree.apply([*changes, Change(_output_path(number), file)], limited=False)
            self.outputs = [*self.outputs, (number, file)]
            return "/" + "/".join(_output_path(number))
        return None


def _output_path(number: int) -> tuple[str, str]:
    return "tmp", f"output-{number}.txt"


def _recorded(catalog: Callable[[str], bytes], recorder: Recording) -> Callable[[str], bytes]:
    def ask(name: str) -> bytes:
        recorder.catalog(name, answer := catalog(name))
        return answer

    return ask


class StepLoop:
    def __init__(
        self,
        guest: Guest,
        script: str,
        language: str,
        seed: bytes,
        catalog: Callable[[str], bytes],
        on_output: OutputCallback | None,
    ) -> None:
        self._guest, self._script, self._recorder = guest, script, guest.recorder
        tree = guest.tree
        self._limits = limits = tree.limits
        self.requests: deque[Request] = deque()
        """Calls that the guest waits for and that nobody has taken yet."""
        self.delay: int | None = None
        """Microseconds until the guest's next timer."""
        self.result: Result | None = None
        self.news: list[bytes] = []
        """Frames for the next step."""
        self.backlog = 0
        """The bytes of results and refusals among them."""
        self.give_up_calls: Callable[[], Iterable[int]] = tuple
        """The driver sets this. It is called once, as the run ends, and lists the calls whose tool never started."""
        self._calls: dict[int, tuple[str, bytes, Outcome, str | None, str | None]] = {}
        self._asked = self._answered = self._argument_bytes = self.now = 0
        self._stepping = False

        if guest.instance is None:
            guest.instance = _wasm.Instance(_cache.module(), limits.memory)
            self.news += HEADER.pack(wire.TOOLS, 0, len(guest.tools)), guest.tools
            if guest.shell_state:
                self.news += HEADER.pack(wire.SHELL_STATE, 0, len(guest.shell_state)), guest.shell_state
        self._instance = guest.instance
        catalog = _recorded(catalog, guest.recorder) if guest.recorder else catalog
        self.exchange = Exchange(guest.instance, tree, catalog, on_output)
        source = script.encode(errors="replace")
        with tree.lock:
            tree.visits = 0
            room = wire.ROOM.pack(limits.files - tree.size, limits.entries - tree.count)
            if self._recorder:
                self._recorder.begin(language, source, seed)
        number = wire.LANGUAGE_NAMES.index(language)
        self.news += HEADER.pack(wire.RUN, number, len(seed) + len(room) + len(source)), seed, room, source

    def advance(self, now: int, waited: int, check: Callable[[], None]) -> None:
        """Gives the guest the news, and runs it until it waits or ends. On CutOff, the caller calls `cut_off`."""
        if self._recorder:
            self._recorder.add("step", now, waited)
        message = b"".join([CLOCK.pack(now, waited), *self.news])
        self.news.clear()
        self.backlog = 0
        self.now, self.delay, self._stepping = now, None, True
        serve = self._serve_recorded if self._recorder else self.exchange.serve
        if _threads.stack_size() >= _STACK_NEEDED:
            answer = self._instance.step(message, serve, check)
        else:
            answer = _threads.on_large_stack(lambda check: self._instance.step(message, serve, check), check)
        self._read(answer)
        self._stepping = False

    def _serve_recorded(self, request: int, payload: memoryview) -> bytes | memoryview | None:
        # One step can read a mounted file without end, and each read is recorded.
        assert self._recorder is not None
        self._recorder.check_room()
        return self.exchange.serve(request, payload)

    def _read(self, answer: memoryview) -> None:
        ending: dict[int, memoryview] = {}
        for kind, number, payload in wire.frames(answer):
            if kind == wire.CALL:
                self._note_request(number, payload)
            elif kind == wire.END:
                return self._finish(number & 0xFF, ending)
            elif kind == wire.WAIT and len(payload) == 8:
                self.delay = int.from_bytes(payload, "little")
            elif kind in (wire.SHELL, wire.VALUE, wire.ERROR):
                ending[kind] = payload
            else:
                raise wire.broken(f"unknown frame {kind}")
        if self.delay is None and self._asked == self._answered:
            raise CutOff("crash", "the script waits for something that can never happen")

    def _note_request(self, number: int, payload: memoryview) -> None:
        limits = self._limits
        if number != self._asked:
            raise wire.broken("calls are out of order")
        if number >= limits.calls:
            raise CutOff("limit", f"a run may make {limits.calls:,} tool calls")
        self._argument_bytes += len(payload)
        if len(payload) > limits.call_size + _MAX_NAME or self._argument_bytes > 16 * (limits.call_size + _MAX_NAME):
            raise CutOff("limit", f"a call's arguments may have {limits.call_size:,} bytes, and a run's 16 times that")
        name, _, arguments = bytes(payload).partition(b"\0")
        self._asked += 1
        # The ellipsis keeps a name that is shortened from turning into a valid one.
        shown = name.decode(errors="replace") if len(name) <= _MAX_NAME else f"{name[:80].decode(errors='replace')}…"
        self.requests.append(Request(number, shown, arguments))

    def started(self, request: Request, method: str) -> None:
        """The call has passed the gate."""
        self._calls[request.id] = (method, request.arguments, "abandoned", None, None)
        if self._recorder:
            self._recorder.add("call", request.id, method, request.arguments)
            self._recorder.flush_unless_recent()

    def pausing(self) -> None:
        """The host is about to wait for a person, and may be killed meanwhile."""
        if self._recorder:
            self._recorder.flush()

    def answer(self, number: int, result: bytes) -> None:
        method, arguments, _, _, _ = self._calls[number]
        self._calls[number] = (method, arguments, "ok", None, None)
        self._answered += 1
        self.news += HEADER.pack(wire.RESULT, number, len(result)), result
        self.backlog += len(result)
        if self._recorder:
            self._recorder.add("result", number, result)

    def refuse(self, request: Request, method: str, outcome: Outcome, code: str, message: str) -> None:
        """The script gets an error: the call did not pass the gate, or its tool failed."""
        code, message = code.encode(errors="replace").decode(), message.encode(errors="replace").decode()
        self._calls[request.id] = (method, request.arguments, outcome, code, message)
        self._answered += 1
        refusal = json.dumps({"code": code, "message": message, "denied": outcome == "denied"}).encode()
        self.news += HEADER.pack(wire.REFUSAL, request.id, len(refusal)), refusal
        self.backlog += len(refusal)
        if self._recorder:
            self._recorder.add("refusal", request.id, method, request.arguments, outcome, code, message)

    def _finish(self, status: int, ending: dict[int, memoryview]) -> None:
        value = self._value(ending[wire.VALUE]) if wire.VALUE in ending else None
        error = self._error(ending[wire.ERROR]) if wire.ERROR in ending else None
        if error is None and status:
            error = RunError("script", f"the script exited with status {status}")
        if len(state := ending.get(wire.SHELL, b"")) > self._limits.files:
            raise CutOff("limit", f"the shell's variables would pass the limit of {self._limits.files:,} bytes")
        if self.exchange.changes or state:
            try:
                with self._guest.tree.lock:
                    self._guest.tree.visit()
                    self._guest.tree.apply(self.exchange.changes)
                    for parts, mtime in self.exchange.folder_times.items():
                        if isinstance(folder := self._guest.tree.find(parts), Dir):
                            folder.mtime = mtime
                    self._guest.shell_state = bytes(state) or self._guest.shell_state
            except OSError as refusal:
                raise CutOff("limit", f"the run's changes cannot be kept: {refusal.strerror}") from None
        self._conclude(status or int(error is not None), value, error, undone=False)

    def _value(self, payload: memoryview) -> Any:
        # A returned value has been printed, within the limit on output, and JSON takes at most six bytes for one.
        # That of a last expression has not, and a script must not fail for a value that it never asked to keep.
        written = wire.text(payload, max(6 * self._limits.output + 2, _MAX_UNPRINTED))
        try:
            return json.loads(written)
        except (RecursionError, ValueError):
            # The value is too deep for Python, or has too many digits. Its text is still in stdout.
            return None

    def _error(self, payload: memoryview) -> RunError:
        maybe_number = (int, type(None))
        kind, message, line, call = wire.fields(
            payload, 1 << 20, kind=str, message=str, line=maybe_number, call=maybe_number
        )
        if kind in ("memory", "limit"):
            raise CutOff(kind, message)
        line = line if line is not None and 0 < line <= len(self._script) + 1 else None
        # The guest only points at a call. Whether that was denied, and why, is the host's own knowledge.
        if call in self._calls and self._calls[call][2] == "denied":
            return RunError("denied", self._calls[call][4] or "", line)
        return RunError("script", message, line)

    def cut_off(self, kind: str, message: str) -> None:
        """Ends the run and undoes it."""
        if self.result is None:
            self._guest.discard_instance()
            self.exchange.changes.clear()
            if self._recorder:
                self._recorder.add("cut", kind, message, self._stepping, self.exchange.printed)
            self._conclude(_EXIT_CODES[kind], None, RunError(cast(ErrorKind, kind), message), undone=True)

    def _conclude(self, status: int, value: Any, error: RunError | None, *, undone: bool) -> None:
        give_up_calls, self.give_up_calls = self.give_up_calls, tuple
        # Ctrl-C can strike between a call's charge and its being noted here.
        for number in filter(self._calls.__contains__, give_up_calls()):
            method, arguments, _, _, _ = self._calls[number]
            self._calls[number] = (method, arguments, "unstarted", None, None)
            if self._recorder:
                self._recorder.add("unstarted", number)
        out, err = self.exchange.streams
        stdout, stderr = out.decode(errors="replace"), err.decode(errors="replace")
        calls = tuple([CallRecord(*facts) for facts in self._calls.values()])
        output = joined(stdout, stderr) or value_text(value)
        with self._guest.tree.lock:
            if len(output) > self._limits.shown:
                output = shorten(output, self._limits.shown, self._guest.keep_output(output, self.now))
            text = model_text(output, error, undone, calls, self._script)
            self.result = Result(status, stdout, stderr, value, calls, error, undone, text)
            if self._recorder:
                self._recorder.end(self.result, self.exchange.changes)

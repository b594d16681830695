"""A run's calls, how the run ended, and the text that a model is shown of it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from ._values import as_sent

if TYPE_CHECKING:
    from ._approvals import ApprovalRequest

ErrorKind = Literal["script", "denied", "timeout", "memory", "limit", "cancelled", "crash", "suspended"]
Outcome = Literal["ok", "failed", "denied", "refused", "abandoned", "unstarted"]

_CALLS_NAMED = 10


@dataclass(frozen=True, slots=True)
class RunError:
    kind: ErrorKind
    message: str
    line: int | None = None


class Request:
    """A call as the script asked for it. Nothing in it has been judged."""

    __slots__ = ("arguments", "id", "name")

    def __init__(self, number: int, name: str, arguments: bytes) -> None:
        self.id, self.name, self.arguments = number, name, arguments


class CallRecord:
    """A tool call that the script made, and what became of it.

    `outcome` is `ok` or `failed` if the tool ran, `abandoned` if the run ended while it was running, `unstarted` if the
    call was charged but the run ended before its tool began, `denied` if the chain forbade the call, and `refused` if
    it never got that far, as with an unknown tool or wrong arguments.
    """

    __slots__ = ("_facts",)

    def __init__(self, method: str, arguments: bytes, outcome: Outcome, code: str | None, message: str | None) -> None:
        self._facts = (method, arguments, outcome, code, message)

    @property
    def method(self) -> str:
        return self._facts[0]

    @property
    def params(self) -> Any:
        """The arguments as the script sent them, with bytes in the form that rules see. None if they were not JSON."""
        return as_sent(self._facts[1])

    @property
    def outcome(self) -> Outcome:
        return self._facts[2]

    @property
    def allowed(self) -> bool:
        """Whether the call passed the gate, and so was charged."""
        return self.outcome not in ("denied", "refused")

    @property
    def code(self) -> str | None:
        """The code of the error that the script was given, if any. `message` is its text."""
        return self._facts[3]

    @property
    def message(self) -> str | None:
        return self._facts[4]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CallRecord) and self._facts == other._facts

    def __hash__(self) -> int:
        return hash(self._facts)

    def __repr__(self) -> str:
        return f"CallRecord({self.method!r}, {self.params!r}, outcome={self.outcome!r}, code={self.code!r})"


@dataclass(frozen=True, slots=True)
class Result:
    exit_code: int
    stdout: str
    stderr: str
    value: Any = None
    """What the script returned, or else the value of its last expression, as JSON's values."""
    calls: tuple[CallRecord, ...] = ()
    error: RunError | None = None
    undone: bool = False
    """The run was cut off: its changes to files and shell state are gone, and so are scripts' globals."""
    _text: str = field(default="", repr=False, compare=False)
    run_id: str | None = None
    """The run's name in the journal, if the sandbox has one."""
    pending: tuple[ApprovalRequest, ...] = ()
    """The calls for whose approval a suspended run waits."""

    @property
    def ok(self) -> bool:
        return self.error is None

    def __str__(self) -> str:
        return self._text


def joined(stdout: str, stderr: str) -> str:
    if not stderr:
        return stdout
    return stdout + ("\n" if stdout and not stdout.endswith("\n") else "") + f"[stderr]\n{stderr}"


def value_text(value: Any) -> str:
    """What a model is shown of a value that the script has not printed. It reads as a returned one would."""
    try:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        return "(a value that nests too deeply to be shown)"
    return "" if value is None else text.encode(errors="replace").decode()


def shorten(text: str, size: int, path: str | None = None) -> str:
    """Keeps the end as well as the start, since that is where totals and errors stand."""
    if len(text) <= size:
        return text
    head, tail = text[: size * 3 // 4], text[-(size // 4) :]
    where = f"; the whole output is in {path}: use grep, head, tail or jq on it" if path else ""
    return f"{head}\n[... {len(text) - len(head) - len(tail):,} characters left out{where} ...]\n{tail}"


def model_text(output: str, error: RunError | None, undone: bool, calls: tuple[CallRecord, ...], script: str) -> str:
    output = output.removesuffix("\n")
    if error is None:
        # A model that is shown nothing tends to run the script again, and so to repeat what it did.
        return output or (f"(no output) Tool calls: {_named(calls)}." if calls else "(no output)")
    lines = [output] if output else []
    lines.append(f"Error ({error.kind}): {shorten(error.message, 2000)}")
    if error.line is not None:
        source = script.split("\n", error.line)[error.line - 1 : error.line]
        lines.append(f"  at line {error.line}: {''.join(source).strip()[:200]}")
    if undone and error.kind != "suspended":
        lines.append(
            "The run was undone: its changes to files and variables are gone, and so are all JS and Python globals."
        )
    if reached := [call for call in calls if call.allowed and call.outcome != "unstarted"]:
        lines.append(f"These tool calls were made and stand: {_named(reached)}.")
    if unstarted := [call for call in calls if call.outcome == "unstarted"]:
        lines.append(f"These tool calls were charged, but their tools never ran: {_named(unstarted)}.")
    return "\n".join(lines)


def _named(calls: Sequence[CallRecord]) -> str:
    named = ", ".join(f"{call.method.replace('/', '.')} ({call.outcome})" for call in calls[:_CALLS_NAMED])
    return named + (f", and {len(calls) - _CALLS_NAMED:,} more" if len(calls) > _CALLS_NAMED else "")

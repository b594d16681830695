"""A run's result as its recording gives it, for a run that this release's guest would compute otherwise."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from .._result import CallRecord, Result, RunError, joined, model_text, shorten
from .stream import Event


def recorded_result(
    script: str, plan: Sequence[Event], unstarted: Sequence[int], shown: int, attempt: Result | None
) -> Result:
    """`plan` holds the run's events up to its `end`, and `attempt` is what this guest made of them."""
    calls = _calls(plan, set(unstarted))
    cut = next((event for event in plan if event[0] == "cut"), None)
    # The `end` of a run whose process died has no fields.
    exit_code, stdout, stderr, kind, line = plan[-1][1:6] or (130, "", "", "cancelled", None)
    error = None
    if kind is not None:
        error = RunError(kind, cut[2] if cut else _message(kind, exit_code, line, calls), line)
    text = model_text(shorten(joined(stdout, stderr), shown), error, cut is not None, calls, script)
    value = None if cut or attempt is None else _value(stdout, attempt)
    return Result(exit_code, stdout, stderr, value, calls, error, cut is not None, text)


def _calls(plan: Sequence[Event], unstarted: set[int]) -> tuple[CallRecord, ...]:
    calls: dict[int, tuple[Any, ...]] = {}
    for kind, *fields in plan:
        if kind == "call":
            calls[fields[0]] = (*fields[1:], "unstarted" if fields[0] in unstarted else "abandoned", None, None)
        elif kind == "result":
            calls[fields[0]] = (*calls[fields[0]][:2], "ok", None, None)
        elif kind == "refusal":
            calls[fields[0]] = tuple(fields[1:])
    return tuple(CallRecord(*facts) for facts in calls.values())


def _message(kind: str, exit_code: int, line: int | None, calls: Sequence[CallRecord]) -> str:
    """A recording holds an error's kind and line, and its words only if they are those of a denial."""
    denials = {call.message for call in calls if call.outcome == "denied"}
    if kind == "denied" and len(denials) == 1:
        return denials.pop() or ""
    place = "" if line is None else f" at line {line}"
    return f"the script ended with status {exit_code}{place}; the recording does not hold the error's message"


def _value(stdout: str, attempt: Result) -> Any:
    """A returned value was recorded only as the end of stdout. This guest's attempt shows where that end begins."""
    if attempt.value is None:
        return None
    is_text = isinstance(attempt.value, str)
    lines, tried = (each.removesuffix("\n").split("\n") for each in (stdout, attempt.stdout))
    count = attempt.value.removesuffix("\n").count("\n") + 1 if is_text else 1
    printed, tried_printed = "\n".join(lines[-count:]), "\n".join(tried[-count:])
    if len(lines) != len(tried):
        return None
    if is_text:
        ending = attempt.value[len(tried_printed) :]
        return printed + ending if tried_printed == attempt.value.removesuffix("\n") else None
    try:
        return json.loads(printed) if json.loads(tried_printed) == attempt.value else None
    except (ValueError, RecursionError):
        return None

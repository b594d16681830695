"""A run's output and result, for a terminal or for a program."""

from __future__ import annotations

import dataclasses
import sys
from typing import Any

from .._result import Result
from ._terminal import complain, printable


def as_json(result: Result) -> dict[str, Any]:
    calls = [
        {name: getattr(call, name) for name in ("method", "params", "outcome", "code", "message")}
        for call in result.calls
    ]
    plain = {name: getattr(result, name) for name in ("ok", "exit_code", "stdout", "stderr", "value", "undone")}
    if result.run_id is not None:
        plain |= {"run_id": result.run_id, "pending": [{"method": each.method} for each in result.pending]}
    return plain | {"error": result.error and dataclasses.asdict(result.error), "calls": calls}


def show_output(stream: str, text: str) -> None:
    """A pipe or a file gets the script's text in UTF-8, whatever the locale; a terminal, nothing that it obeys."""
    file = sys.stdout if stream == "stdout" else sys.stderr
    if file.isatty():
        file.write(printable(text.replace("\r\n", "\n")))
    else:
        file.buffer.write(text.encode())
    file.flush()


def show_error(result: Result) -> None:
    if error := result.error:
        place = f"line {error.line}: " if error.line else ""
        is_undone = result.undone and error.kind != "suspended"
        complain(f"{error.kind}: {place}{error.message}" + ("; the run was undone" if is_undone else ""))

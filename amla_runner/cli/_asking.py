"""Puts a policy's asks to the person at the terminal."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from .._approvals import ApprovalRequest
from .._history.exact import exact_json
from ._terminal import complain

# Letters of other scripts can be invisible or pass for Latin ones, so only ASCII is shown as it is.
_NOT_PLAIN = re.compile(r"[^ -~]")


def ask_at_terminal(request: ApprovalRequest) -> bool:
    if request.approvers:
        return False  # Only a signature will do, and the denial says whose.
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        complain(f"{request.method} needs an approval, and there is no terminal at which to ask for one")
        return False
    sys.stdout.flush()
    _drop_typed_input()
    print(question(request), end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def question(request: ApprovalRequest) -> str:
    """Nothing is cut short. The method and the warnings come last, where long arguments cannot scroll them away."""
    lines = ["", "amla: a call waits for your approval"]
    lines += call_lines(request.params, request.reason, request.labels, request.unsourced)
    return "\n".join(map(visible, [*lines, f"Allow {request.method}? [y/N] "]))


def call_lines(
    params: Mapping[str, Any], reason: str, labels: Iterable[str], unsourced: Iterable[tuple[str, Any]]
) -> list[str]:
    """What an approver must see of a call. Each line is still to be made `visible`."""
    lines = [f"  {_json(name)}: {_json(value)}" for name, value in params.items()]
    lines.append(f"Why: {reason}")
    if raised := ", ".join(labels):
        lines.append(f"Raised labels: {raised}")
    return lines + [f"From no source: {path} = {_json(value)}" for path, value in unsourced]


def visible(line: str) -> str:
    return _NOT_PLAIN.sub(lambda found: ascii(found[0])[1:-1], line)


def _json(value: object) -> str:
    return exact_json(value, only_ascii=True).decode()


def _drop_typed_input() -> None:
    """What was typed or pasted before the question is no answer to it."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)

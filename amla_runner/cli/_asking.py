"""Puts a policy's asks to the person at the terminal."""

from __future__ import annotations

import json
import re
import sys

from .._approvals import ApprovalRequest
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
    lines += [f"  {_json(name)}: {_json(value)}" for name, value in request.params.items()]
    lines.append(f"Why: {request.reason}")
    if request.labels:
        lines.append(f"Raised labels: {', '.join(request.labels)}")
    lines += [f"From no source: {path} = {_json(value)}" for path, value in request.unsourced]
    lines.append(f"Allow {request.method}? [y/N] ")
    return "\n".join(_NOT_PLAIN.sub(lambda found: ascii(found[0])[1:-1], line) for line in lines)


def _json(value: object) -> str:
    return json.dumps(value, default=str)


def _drop_typed_input() -> None:
    """What was typed or pasted before the question is no answer to it."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)

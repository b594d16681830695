"""`amla replay`: compute a recording's results again."""

from __future__ import annotations

import argparse
import json
import sys
import warnings

from .._errors import SandboxError
from .._history.replay import Moment, moments
from .._result import shorten
from ._results import as_json
from ._terminal import complain, one_line, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--step", action="store_true", help="show each script and call; on a terminal, wait for Enter")
    form.add_argument("--json", action="store_true", help="print each result as one line of JSON")


def run(args: argparse.Namespace) -> int:
    runs, taken, stepper = 0, 0, _Stepper()
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
        try:
            for moment in moments(args.file):
                kind, result = moment.event[0], moment.loop.result
                runs += kind == "run"
                taken += not moment.is_recomputed
                if kind == "run" and not args.json:
                    print(f"--- run {runs} ({moment.event[1]})")
                if args.step:
                    if not stepper.show(moment):
                        return 0
                elif kind == "end" and result:
                    facts = as_json(result) | {"recomputed": moment.is_recomputed}
                    print(json.dumps(facts) if args.json else printable(str(result)))
        except SandboxError as problem:
            raise SandboxError(f"{args.file}: {problem}") from None
    for note in notes or ():
        complain(str(note.message))
    verdict = f"{taken:,} of them not recomputed" if taken else "with no divergence"
    complain(f"{runs:,} run{'s' * (runs != 1)} replayed, {verdict}")
    return 0


class _Stepper:
    def __init__(self) -> None:
        self._shown = [0, 0]
        self._pauses = sys.stdin is not None and sys.stdin.isatty()

    def show(self, moment: Moment) -> bool:
        """False if the user has seen enough."""
        (kind, *fields), loop, is_recomputed = moment
        if kind == "run":
            self._shown = [0, 0]
            _quote("  | ", fields[1])
        for number, stream in enumerate(loop.exchange.streams):
            _quote("  > ", stream[self._shown[number] :])
            self._shown[number] = len(stream)
        if kind == "call":
            _say(f"call {fields[0] + 1}: {fields[1]} {_text(fields[2])}")
        elif kind == "result":
            _say(f"call {fields[0] + 1} returned {_text(fields[1])}")
        elif kind == "refusal":
            _say(f"call {fields[0] + 1}: {fields[1]} {_text(fields[2])} {fields[3]}: {fields[5]}")
        elif kind == "end" and loop.result:
            error = loop.result.error
            if not is_recomputed:
                _say("the output above is this guest's, and the recorded output was:")
                _quote("  > ", (loop.result.stdout + loop.result.stderr).encode())
            _say(f"ended with status {loop.result.exit_code}" + (f" ({error.kind}): {error.message}" if error else ""))
        return kind not in ("result", "refusal") or self._pause()

    def _pause(self) -> bool:
        if not self._pauses:
            return True
        print("[Enter: next call, c: to the end, q: quit] ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
        self._pauses = answer.strip() != "c"
        return answer != "" and answer.strip() != "q"


def _text(data: bytes) -> str:
    return shorten(data.decode(errors="replace"), 1000)


def _say(line: str) -> None:
    print(one_line(line), flush=True)


def _quote(margin: str, data: bytes | bytearray) -> None:
    for line in data.decode(errors="replace").splitlines():
        _say(margin + line)

"""Carries each job, which is a run's script or a command, from its first message to its ending."""

import asyncio
import atexit
import contextlib
import gc
import json
import os
import random
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial

import _system

from . import awaited, command, jobs, left_open, loose_ends, own_modules, scripts, streams, tools, values
from .amended.atexit import of_library

# The host takes no larger value of a last expression, and a script must not fail for one that it never asked to keep.
_MAX_UNPRINTED = 4 << 20

_main = sys.modules["__main__"].__dict__
_runs = 0


class _Ending:
    def __init__(self) -> None:
        self.status, self.fault, self.value = 0, b"", b""

    def attempt(self, act: Callable[[], object], file: str | None = None) -> None:
        """What `act` raises ends the job as it would end Python. With a script's `file`, the host is told of it too."""
        try:
            act()
        except SystemExit as leaving:
            if leaving.code is None or isinstance(leaving.code, int):
                self.status = (leaving.code or 0) & 255
            else:
                self.status = 1
                with contextlib.suppress(Exception):
                    print(leaving.code, file=sys.stderr)
        except BaseException as error:
            self.status = self.status or 1
            with contextlib.suppress(BaseException):
                if file and not self.fault:
                    self.fault = _fault(error, file)
            with contextlib.suppress(Exception):
                streams.flush_standard()
            with contextlib.suppress(BaseException):
                (traceback.print_exception if sys.excepthook is sys.__excepthook__ else sys.excepthook)(
                    type(error), error, error.__traceback__
                )


def _fault(error: BaseException, file: str) -> bytes:
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == file]
    if isinstance(error, SyntaxError) and error.filename == file:
        lines, message = [error.lineno], f"{type(error).__name__}: {error.msg}"
    else:
        message = "".join(traceback.format_exception_only(error)).strip()
    fault = {
        "kind": "memory" if type(error) is MemoryError else "script",
        "message": message.encode(errors="replace").decode(),
        "line": lines[-1] if lines else None,
        "call": call._call if (call := loose_ends.failed_call(error)) else None,
    }
    return json.dumps(fault).encode()


def serve(_: int, job: bytes) -> None:
    # The image is the same for every instance, and so would its random numbers be.
    random.seed(os.urandom(32))
    while True:
        ending = run(job)
        _, job = _system.ask("end", b"%s\0%s" % (ending.fault, ending.value), ending.status)


def run(job: bytes) -> _Ending:
    settings, offer, script = job.split(b"\0", 2)
    settings, ending = json.loads(settings), _Ending()
    _system.set_clock()
    streams.reset(by_line=settings["live"])
    _set_environment(settings["env"])
    os.umask(settings["umask"])
    if offer:
        tools.install(offer)
    if not settings["command"]:
        _run_script(script.decode().removeprefix("\ufeff"), ending)
    elif settings["command"] == "sqlite3":
        from .sqlite import shell

        ending.attempt(partial(shell.main, settings["args"]))
    else:
        ending.attempt(partial(command.run, settings["args"], _main))
        _wind_up(ending)
        ending.attempt(_finalise)
    ending.attempt(left_open.settle)
    ending.attempt(streams.flush_standard)
    return ending


def _set_environment(variables: dict[str, str]) -> None:
    if os.environ._data != {name.encode(): value.encode() for name, value in variables.items()}:
        os.environ.clear()
        os.environ.update(variables)
        time.tzset()


def _run_script(source: str, ending: _Ending) -> None:
    global _runs
    _runs += 1
    # A function of an earlier run must still find its own lines.
    file = "<script>" if _runs == 1 else f"<script {_runs}>"

    def evaluate() -> None:
        value, is_returned = scripts.run(source, file, _main)
        if value is not None:
            ending.value = values.write_returned(value)
            if is_returned:
                print(value if isinstance(value, str) else ending.value.decode(), file=sys.__stdout__)
            elif len(ending.value) > _MAX_UNPRINTED:
                ending.value = b""
                print("The last expression's value is too large, and was left out.", file=sys.stderr)

    if _runs > 1:
        jobs.forget()
        awaited.forget()
        ending.attempt(own_modules.forget_changed)
        # An earlier `asyncio.run` must not keep `get_event_loop` from making a loop, as it does in a new process.
        asyncio.get_event_loop_policy()._local._set_called = False
    _main["__file__"] = f"{os.environ.get('PWD', '').rstrip('/')}/script.py"
    ending.attempt(evaluate, file)
    _wind_up(ending, file)


def _wind_up(ending: _Ending, file: str | None = None) -> None:
    if not ending.status:
        ending.attempt(loose_ends.settle, file)
    loose_ends.forget()
    ending.attempt(atexit._run_exitfuncs)


def _finalise() -> None:
    """Of all that Python does as it exits, only this can be seen afterwards: objects tidy up their files."""
    for handler in reversed(of_library):
        handler()
    if _system.open_files() > 0:
        streams.flush_standard()
        for name in reversed([*_main]):
            _main[name] = None
        gc.collect()


def forget() -> None:
    """Makes the next run the first."""
    global _runs
    _runs = 0
    del _main["__file__"]
    awaited.forget()
    awaited.forget_results()

"""Tools as functions. These only ask: the host checks each call, whatever a script does to them."""

import builtins
import json
import sys
from asyncio import CancelledError
from collections.abc import Mapping

from _system import ask

from . import awaited, jobs, loose_ends, values

_listed: list[str] = []


class ToolError(Exception):
    """A tool call has failed. `code` says why, for programs."""

    __module__ = "builtins"
    _call: int | None = None

    def __init__(self, message: str = "", *, code: str = "tool_error") -> None:
        super().__init__(message)
        self.message, self.code = message, code


class Denied(ToolError):
    """The sandbox's authority does not allow the call."""

    __module__ = "builtins"


class Tool:
    """A tool, or a group of them. Any name below it can be called, since the host says best what is wrong with one."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getitem__(self, key: str) -> "Tool":
        if not isinstance(key, str):
            raise TypeError(f"{self!r} is not a list: call it first")
        return Tool(f"{self.__name__}.{key}" if self.__name__ else key)

    def __getattr__(self, key: str) -> "Tool":
        # Libraries ask an object for such names to learn what it is.
        if key.startswith("__") or (key.startswith("_") and key not in dir(self)):
            raise AttributeError(key)
        return self[key]

    def __dir__(self) -> set[str]:
        start = f"{self.__name__}." if self.__name__ else ""
        return {name.removeprefix(start).partition(".")[0] for name in _listed if name.startswith(start)}

    def __repr__(self) -> str:
        return f"<tool {self.__name__}>" if self.__name__ else "<tools>"

    def __call__(self, /, *given: Mapping[str, object], **arguments: object) -> object:
        name = self.__name__
        if len(given) > 1 or (given and not isinstance(given[0], Mapping)):
            raise TypeError(f"{name} takes keyword arguments: {name}(key=value)")
        request = b"%s\0%s" % (name.replace("\0", "\ufffd").encode(), values.write_arguments(dict(*given, **arguments)))
        if not awaited.is_awaited(sys._getframe(1)):
            return awaited.plain(_result(ask("call", request, True)[1]))
        pending = _call_later(request)
        pending.__qualname__ = name
        loose_ends.coroutines.add(pending)
        return pending


async def _call_later(request: bytes) -> object:
    job = jobs.Job(ask("call", request)[0])
    try:
        return _result(await job.ended())
    except CancelledError:
        # A script may give up on a call. One that it has merely left behind is seen through, as the run ends.
        if loose_ends.is_loop_closing:
            job.on_end = None
            loose_ends.calls.append((job, _result))
        else:
            job.cancel()
        raise


def _result(outcome: bytes) -> object:
    if outcome.startswith(b"r"):
        return values.read_result(outcome[1:])
    if not outcome:
        raise RuntimeError("the call was made by an earlier run, and its result is gone")
    code, message, is_denied, call = json.loads(outcome[1:])
    error = (Denied if is_denied else ToolError)(message, code=code)
    error._call = call
    raise error


def install(offer: bytes) -> None:
    """Tools are built-in names, so that a script's own modules see them, and its own variables can hide them."""
    names = json.loads(offer)
    _listed[:] = names["listed"]
    builtins.tools = Tool("")
    for name in (*_listed, *names["open"]):
        if (first := name.partition(".")[0]) not in builtins.__dict__:
            setattr(builtins, first, Tool(first))

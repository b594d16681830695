"""The instances of the Python module that one guest has started, and the memory that they share with it.

The host only carries bytes between the two modules, in the middle of a step, and reads none of them. So Python can do
nothing that the guest could not, and is as much a pure function of the step's message.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager

import wasmtime

from .._errors import CutOff, SandboxError
from . import cache, unwrapped, wasm
from . import protocol as wire

try:
    from .fibers import Fiber, Linked
except unwrapped.MISFITS as error:
    raise wasm.misfit(error) from error


@unwrapped.once
def _prepared(module: wasm.Module) -> tuple[Linked, int]:
    """The module with its import, and the memory that an instance starts with."""
    (memory,) = (each.type for each in module.exports if isinstance(each.type, wasmtime.MemoryType))
    return Linked(wasm.engine(), module), memory.limits.min << 16


class _Interpreter(wasm.Mailbox):
    def __init__(self, linked: Linked, memory_limit: int) -> None:
        self._fiber = Fiber(linked, memory_limit)
        self._memory_limit = memory_limit
        self._open(self._fiber.base, self._fiber.mailbox)

    def memory_size(self) -> int:
        return self._fiber.memory_size()

    def resume(self, answer: memoryview, memory_limit: int, check: Callable[[], None]) -> memoryview:
        """Runs until the next request, and gives that."""
        if memory_limit != self._memory_limit:
            self._fiber.limit_memory(memory_limit)
            self._memory_limit = memory_limit
        self._fill_inbox(answer)
        self._clear_request()
        while True:
            try:
                if self._fiber.poll():
                    raise wire.broken("Python has ended without a word")
            except (wasmtime.Trap, wasmtime.WasmtimeError) as error:
                raise wasm.cut_off_by(error, "Python") from None
            is_asking, request = self._outbox()
            if is_asking:
                return request
            check()

    def _make_room(self, size: int) -> None:
        raise wire.broken("an answer to Python is too long")

    def close(self) -> None:
        self._memory = memoryview(b"")
        self._fiber.close()


class Interpreters:
    def __init__(self, memory_limit: int) -> None:
        self._limit = memory_limit
        self._running: dict[bytes, tuple[_Interpreter, int]] = {}
        """By id, each with its memory's size."""
        self._total = 0

    def resume(
        self, guest: wasm.Instance, payload: memoryview, uncounted: Callable[[], AbstractContextManager[None]]
    ) -> memoryview:
        # A pipeline can start and end interpreters for ever without a tick's striking in any of them.
        guest.check()
        name, room = bytes(payload[:4]), self._limit - guest.memory_size() - self._total
        interpreter, size = self._running.get(name) or (self._start(room, uncounted, guest.check), 0)
        self._running[name] = interpreter, size
        request = interpreter.resume(payload[4:], room + size, guest.check)
        if (grown := interpreter.memory_size()) != size:
            self._running[name] = interpreter, grown
            self._count(guest, grown - size)
        return request

    def discard(self, guest: wasm.Instance, payload: memoryview) -> None:
        if (found := self._running.pop(bytes(payload[:5]), None)) is None:
            raise wire.broken("it discarded a Python that it never started")
        found[0].close()
        self._count(guest, -found[1])

    def _count(self, guest: wasm.Instance, more: int) -> None:
        self._total += more
        guest.limit_memory(self._limit - self._total)

    def _start(
        self, room: int, uncounted: Callable[[], AbstractContextManager[None]], check: Callable[[], None]
    ) -> _Interpreter:
        if sys.version_info[:3] == (3, 14, 0):
            # That release takes any stack but the thread's own for an overflow, and aborts the process.
            raise CutOff(
                "crash", "the sandbox has no Python while its host runs on CPython 3.14.0: use 3.14.1 or later"
            )
        try:
            linked, least = _prepared(cache.python_module(uncounted, check))
        except (wasmtime.WasmtimeError, OSError) as error:
            raise SandboxError(f"Python could not be loaded: {str(error).strip()}") from None
        except unwrapped.MISFITS as error:
            raise wasm.misfit(error) from error
        if least > room:
            raise wire.out_of_memory(self._limit)
        try:
            return _Interpreter(linked, room)
        except (wasmtime.WasmtimeError, wasmtime.Trap) as error:
            # A script decides how many there are, so running out of address space is its failure and not the host's.
            raise CutOff("limit", f"another Python could not be started: {str(error).strip()}") from None
        except unwrapped.MISFITS as error:
            raise wasm.misfit(error) from error

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1][0].close()

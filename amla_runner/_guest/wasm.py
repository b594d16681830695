"""Runs the guest in wasmtime. This is the only module that touches guest memory."""

from __future__ import annotations

import ctypes
import itertools
import operator
import os
import struct
import threading
import time
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import wasmtime

from .._errors import CutOff, SandboxError
from . import protocol as wire
from . import unwrapped

Module = wasmtime.Module
Unsuitable = wasmtime.WasmtimeError

# The guest's own stack checks are sized for this (`STACK` in its JavaScript engine).
STACK = 6 << 20
_TICK = 0.02
# The levels of Python's recursion that a step needs for its callbacks. The deepest, a fiber's pause, takes about 30.
_HEADROOM = 40
_MAILBOX = struct.Struct("<6I")
_WORD = struct.Struct("<I")
_ADDRESS_SPACE = ctypes.c_char * (1 << 32)

_pool_owner = 0
_mailboxes: WeakKeyDictionary[Module, int] = WeakKeyDictionary()


@unwrapped.once
def engine() -> wasmtime.Engine:
    return wasmtime.Engine(_config())


def _config() -> wasmtime.Config:
    config = wasmtime.Config()
    try:
        config.epoch_interruption = True
        # Python runs on such a stack, which must also hold the host's frames.
        unwrapped.set_async_stack_size(config, STACK + (1 << 20))
        config.max_wasm_stack = STACK
        # Mach ports do not survive a fork.
        config.macos_use_mach_ports = False
        # The host keeps one view of a guest's memory, so all that the guest can address is reserved in one place.
        config.memory_reservation = ctypes.sizeof(_ADDRESS_SPACE)
    except unwrapped.MISFITS as error:
        raise misfit(error) from error
    return config


def misfit(error: Exception) -> SandboxError:
    from importlib.metadata import version

    advice = "update amla, or install an older wasmtime"
    return SandboxError(f"amla cannot use wasmtime {version('wasmtime')} ({error}): {advice}")


def identity() -> str:
    """Differs when compiled code would: for another wasmtime or other settings. Loading checks both again."""
    try:
        return f"{unwrapped.library_size()} epochs"
    except unwrapped.MISFITS as error:
        raise misfit(error) from error


def compile_module(wasm: bytes) -> Module:
    global _pool_owner
    _pool_owner = _pool_owner or os.getpid()
    if _pool_owner == os.getpid():
        return wasmtime.Module(engine(), wasm)
    # A forked child has none of the workers that its parent's compile started, and would wait for them for ever.
    config = _config()
    config.parallel_compilation = False
    return wasmtime.Module.deserialize(engine(), wasmtime.Module(wasmtime.Engine(config), wasm).serialize())


def map_module(path: Path) -> Module:
    """Runs native code from `path`, which must be trusted. Raises `Unsuitable` if this machine cannot run it."""
    return wasmtime.Module.deserialize_file(engine(), str(path))


def copy_module(path: Path) -> Module:
    """As `map_module`, but the process gets a private copy, so the file need not be executable."""
    return wasmtime.Module.deserialize(engine(), path.read_bytes())


class _Ticker:
    """Interrupts every running guest now and then, so that it can be stopped. It ends when none is running."""

    def __init__(self) -> None:
        self.stepping: set[Instance] = set()
        self.running = False
        self._lock = threading.Lock()

    def start(self) -> None:
        with self._lock:
            if not self.running:
                threading.Thread(target=self._tick, name="amla-ticker", daemon=True).start()
                self.running = True

    def _tick(self) -> None:
        while True:
            for _ in range(100):
                time.sleep(_TICK)
                engine().increment_epoch()
            with self._lock:
                # A step joins the set and then reads the flag, while this thread clears the flag and then reads the
                # set. So at least one of the two notices the other, and no step is left without ticks.
                self.running = False
                if not self.stepping:
                    return
                self.running = True


_ticker = _Ticker()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_ticker.__init__)  # type: ignore[misc]


class _Turn:
    """The two callbacks, as generators that never raise, and what they know of the step in progress.

    After a failure they make no call and no loop, which is where a second signal's handler would run and raise.
    Between steps it does not refer to the instance, so that an instance that is dropped is freed at once.
    """

    __slots__ = ("check", "failure", "instance", "serve")

    def __init__(self) -> None:
        self.instance: Any = None
        self.serve: Any = None
        self.check: Any = None
        self.failure: BaseException | None = None

    def requests(self) -> Generator[int | None, None, None]:
        try:
            while True:
                try:
                    yield None
                except GeneratorExit:
                    return
                if (answer := self.serve(*self.instance._outbox())) is not None:
                    self.instance._fill_inbox(answer)
        except BaseException as failure:
            self.failure = failure
            yield from unwrapped.TRAPS

    def ticks(self) -> Generator[int | None, Any, None]:
        try:
            while True:
                try:
                    (yield None)[0] = 1  # Asks to be called again after one more tick.
                except GeneratorExit:
                    return
                self.check()
        except BaseException as failure:
            self.failure = failure
            yield from unwrapped.ERRORS


class Mailbox:
    """An instance's memory, of which the host reads and writes only what its mailbox points to."""

    def memory_size(self) -> int:
        raise NotImplementedError

    def _make_room(self, size: int) -> None:
        """Makes the inbox that large."""
        raise NotImplementedError

    def _open(self, base: int, mailbox: int) -> None:
        self._memory = memoryview(_ADDRESS_SPACE.from_address(base)).cast("B")
        self._size = 0
        self._mailbox = self._checked(mailbox, _MAILBOX.size)

    def _checked(self, start: int, length: int) -> int:
        if start + length > self._size:
            self._size = self.memory_size()
            if start + length > self._size:
                raise CutOff("crash", "the guest pointed outside its memory")
        return start

    def _outbox(self) -> tuple[int, memoryview]:
        request, start, length, _, _, _ = _MAILBOX.unpack_from(self._memory, self._mailbox)
        if length and start + length > self._size:
            self._checked(start, length)
        return request, self._memory[start : start + length]

    def _clear_request(self) -> None:
        _WORD.pack_into(self._memory, self._mailbox, 0)

    def _fill_inbox(self, data: bytes | memoryview) -> None:
        _, _, _, start, capacity, _ = _MAILBOX.unpack_from(self._memory, self._mailbox)
        if len(data) > capacity:
            self._make_room(len(data))
            _, _, _, start, _, _ = _MAILBOX.unpack_from(self._memory, self._mailbox)
        self._memory[self._checked(start, len(data)) : start + len(data)] = data
        _WORD.pack_into(self._memory, self._mailbox + _MAILBOX.size - 4, len(data))


def _descend(levels: int) -> None:
    """Raises RecursionError now if a callback could meet one later, where it would abort the process."""
    if levels:
        _descend(levels - 1)


def _serve_only_stop(serve: Callable[[int, memoryview], object], request: int, payload: memoryview) -> None:
    """Any other request could free or move the answer for which room is being made."""
    if request == wire.STOP:
        serve(request, payload)
    raise wire.broken("it made a request while it was making room")


def cut_off_by(error: wasmtime.Trap | wasmtime.WasmtimeError, who: str) -> CutOff:
    if not isinstance(error, wasmtime.Trap):
        return CutOff("crash", f"{who} failed: {str(error).strip()}")
    if (code := error.trap_code) is wasmtime.TrapCode.STACK_OVERFLOW:
        return CutOff("limit", f"the script nests or recurses too deeply for the stack of {STACK >> 20} MiB")
    return CutOff("crash", f"{who} failed: {code.name.lower().replace('_', ' ') if code else 'a trap'}")


class Instance(Mailbox):
    """One guest. Use it from one thread at a time, and not again after `step` has raised."""

    python: Any = None
    """The `python.Interpreters` that it has started, which end with it."""

    def __init__(self, module: Module, memory_limit: int) -> None:
        self._turn = _Turn()
        requests, ticks = self._turn.requests(), self._turn.ticks()
        next(requests), next(ticks)
        # The guest's import resumes the last of these. A generator cannot be resumed while it runs.
        self._servers = [requests]
        innermost = map(next, map(operator.itemgetter(-1), itertools.repeat(self._servers)))
        try:
            self._store = store = unwrapped.Store(engine())
            store.limit_memory(memory_limit)
            store.instantiate(module, innermost, ticks.send)
            if (mailbox := _mailboxes.get(module)) is None:
                # No check can be made yet, and none is needed: `mailbox` only returns an address.
                store.set_deadline(1 << 32)
                mailbox = _mailboxes[module] = self._invoke(b"mailbox")
            self._open(store.memory_base(), mailbox)
        except wasmtime.WasmtimeError as error:
            raise SandboxError(f"the guest could not be started: {str(error).strip()}") from None
        except unwrapped.MISFITS as error:
            raise misfit(error) from error
        store.set_deadline(1)

    def step(
        self, message: bytes, serve: Callable[[int, memoryview], bytes | memoryview | None], check: Callable[[], None]
    ) -> memoryview:
        """Runs the guest until it waits. `serve` answers its requests, and `check` is called at every tick.

        Whatever either raises stops the guest and is raised here. A view of guest memory must not be kept.
        """
        _descend(_HEADROOM)
        turn = self._turn
        turn.instance, turn.serve, turn.check = self, serve, check
        try:
            _ticker.stepping.add(self)
            if not _ticker.running:
                _ticker.start()
            self._fill_inbox(message)
            self._invoke(b"step")
        finally:
            _ticker.stepping.discard(self)
            turn.instance = turn.serve = turn.check = None
        return self._outbox()[1]

    def _invoke(self, export: bytes, argument: int = 0) -> int:
        try:
            return self._store.call(export, argument)
        except (wasmtime.Trap, wasmtime.WasmtimeError) as error:
            cut = cut_off_by(error, "the guest")
        except unwrapped.MISFITS as error:
            raise misfit(error) from error
        failure, self._turn.failure = self._turn.failure, None
        raise cut if failure is None else failure

    def check(self) -> None:
        """Calls the `check` of the step in progress."""
        self._turn.check()

    def memory_size(self) -> int:
        return self._store.memory_size()

    def limit_memory(self, size: int) -> None:
        self._store.limit_memory(size)

    def _make_room(self, size: int) -> None:
        """This may be inside a request, and a guest that runs out of memory says so with another."""
        turn, serve, nested = self._turn, self._turn.serve, self._turn.requests()
        next(nested)
        turn.serve = partial(_serve_only_stop, serve)
        self._servers.append(nested)
        try:
            self._invoke(b"reserve", min(size, (1 << 31) - 1))
        finally:
            self._servers.pop()
            turn.serve = serve

    def close(self) -> None:
        self._memory = memoryview(b"")
        self._store.close()
        if self.python:
            self.python.close()

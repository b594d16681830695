"""The only module that uses wasmtime or touches guest memory.

It calls wasmtime's C API directly: the Python wrappers cost more for one call than a whole trivial run does. No
callback here may raise, since ctypes would then hand wasmtime an uninitialised pointer.
"""

from __future__ import annotations

import ctypes
import operator
import os
import struct
import threading
import time
from collections.abc import Callable, Generator
from ctypes import POINTER, byref, c_char_p, c_int64, c_size_t, c_uint64, c_void_p, py_object
from functools import cache
from typing import Any

import wasmtime
from wasmtime import _ffi

from .._errors import CutOff, SandboxError

Module = wasmtime.Module

# The guest's own stack checks are sized for this (guest/src/js/engine.rs).
STACK = 6 << 20
_TICK = 0.02
_MAILBOX = struct.Struct("<6I")
_IN_LENGTH = struct.Struct("<I")
_ADDRESS_SPACE = ctypes.c_char * (1 << 32)
_EXPORTS = (b"memory", b"mailbox", b"reserve", b"step")
_UNION = _ffi.wasmtime_extern_t.of.offset


def _bind(name: str, result: Any, *arguments: Any, slow: bool = False) -> Any:
    """A quick function keeps the GIL, as taking it back would cost more than the call."""
    prototype = ctypes.CFUNCTYPE if slow else ctypes.PYFUNCTYPE
    return prototype(result, *arguments)((name, _ffi.dll))


_P = c_void_p
_store_new = _bind("wasmtime_store_new", _P, _P, _P, _P)
_store_context = _bind("wasmtime_store_context", _P, _P)
_store_limiter = _bind("wasmtime_store_limiter", None, _P, c_int64, c_int64, c_int64, c_int64, c_int64)
_store_delete = _bind("wasmtime_store_delete", None, _P, slow=True)
_set_deadline = _bind("wasmtime_context_set_epoch_deadline", None, _P, c_uint64)
_on_deadline = _bind("wasmtime_store_epoch_deadline_callback", None, _P, _P, py_object, _P)
_func_new = _bind("wasmtime_func_new_unchecked", None, _P, _P, _P, py_object, _P, _P)
_instance_new = _bind("wasmtime_instance_new", _P, _P, _P, _P, c_size_t, _P, _P)
_export = _bind("wasmtime_instance_export_get", ctypes.c_bool, _P, _P, c_char_p, c_size_t, _P)
_call = _bind("wasmtime_func_call_unchecked", _P, _P, _P, _P, c_size_t, _P, slow=True)
_memory_data = _bind("wasmtime_memory_data", _P, _P, _P)
_memory_size = _bind("wasmtime_memory_data_size", c_size_t, _P, _P)
_trap_new = _bind("wasmtime_trap_new", _P, c_char_p, c_size_t)
_error_new = _bind("wasmtime_error_new", _P, c_char_p)


class _Skipped(c_void_p):
    """Stands for a callback's first argument, and when called passes the other two on as `second(third)`."""

    __call__: Any = staticmethod(operator.call)


# Python runs a pending signal handler on entering a function, before any `try` in it, so Ctrl-C would escape from an
# ordinary callback. A generator resumes inside its `try`. These two reach one without entering any Python function.
_ON_REQUEST = ctypes.CFUNCTYPE(_P, py_object)(next)
_ON_TICK = ctypes.CFUNCTYPE(_P, _Skipped, py_object, POINTER(c_uint64))(operator.call)


@cache
def _engine() -> wasmtime.Engine:
    config = wasmtime.Config()
    config.epoch_interruption = True
    _ffi.wasmtime_config_async_stack_size_set(config.ptr(), STACK + (1 << 20))
    config.max_wasm_stack = STACK
    # Mach ports do not survive a fork.
    _ffi.wasmtime_config_macos_use_mach_ports_set(config.ptr(), False)
    return wasmtime.Engine(config)


@cache
def _request_type() -> wasmtime.FuncType:
    return wasmtime.FuncType([], [])


def identity() -> str:
    """Differs when compiled code would: for another wasmtime or other settings. Loading checks both again."""
    return f"{os.stat(_ffi.filename).st_size} epochs {STACK}"


def compile_module(wasm: bytes) -> Module:
    return wasmtime.Module(_engine(), wasm)


def load_module(path: str) -> Module | None:
    """Runs native code from `path`, which must be trusted. None if it does not suit this engine."""
    try:
        return wasmtime.Module.deserialize_file(_engine(), path)
    except wasmtime.WasmtimeError:
        return None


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
                _engine().increment_epoch()
            with self._lock:
                # A step joins the set before it reads the flag, so in this order one of the two notices the other.
                self.running = False
                if not self.stepping:
                    return
                self.running = True


_ticker = _Ticker()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_ticker.__init__)  # type: ignore[misc]


class _Turn:
    """What the callbacks know of the step in progress. It does not refer to the instance between steps."""

    __slots__ = ("check", "failure", "instance", "serve")

    def __init__(self) -> None:
        self.instance: Any = None
        self.serve: Any = None
        self.check: Any = None
        self.failure: BaseException | None = None

    def requests(self) -> Generator[int | None, None, None]:
        trap = None
        while True:
            try:
                while True:
                    yield trap
                    if (answer := self.serve(*self.instance._outbox())) is not None:
                        self.instance._fill_inbox(answer)
            except GeneratorExit:
                return
            except BaseException as failure:
                self.failure, trap = failure, _trap_new(b"stop", 4)

    def ticks(self) -> Generator[int | None, Any, None]:
        error = None
        while True:
            try:
                while True:
                    (yield error)[0] = 1  # ticks until the next call
                    self.check()
            except GeneratorExit:
                return
            except BaseException as failure:
                self.failure, error = failure, _error_new(b"stop")


class Instance:
    """One guest. Use it from one thread at a time, and not again after `step` has raised."""

    _store = None

    def __init__(self, module: Module, memory_limit: int) -> None:
        self._turn = _Turn()
        requests, ticks = self._turn.requests(), self._turn.ticks()
        next(requests), next(ticks)
        # wasmtime holds bare pointers to these two.
        self._callbacks = (requests, ticks.send)
        self._store = _store_new(_engine().ptr(), None, None)
        self._context = context = _store_context(self._store)
        _store_limiter(self._store, memory_limit, -1, -1, -1, -1)
        _on_deadline(self._store, _ON_TICK, self._callbacks[1], None)
        # No check can be made yet, and none is needed: `mailbox` only returns an address.
        _set_deadline(context, 1 << 32)

        self._externs = externs = (_ffi.wasmtime_extern_t * (len(_EXPORTS) + 1))()
        first, size = ctypes.addressof(externs), ctypes.sizeof(_ffi.wasmtime_extern_t)
        _func_new(context, _request_type().ptr(), _ON_REQUEST, requests, None, first + _UNION)
        instance, self._trap = _ffi.wasmtime_instance_t(), c_void_p()
        self._trap_at = ctypes.addressof(self._trap)
        if error := _instance_new(context, module.ptr(), first, 1, byref(instance), self._trap_at):
            raise SandboxError(f"the guest could not be started: {_error_text(error)}")
        for index, name in enumerate(_EXPORTS, 1):
            if not _export(context, byref(instance), name, len(name), first + index * size):
                raise SandboxError(f"the guest module does not export {name.decode()}")
        self._memory_at, mailbox, self._reserve, self._step = range(first + size + _UNION, first + 5 * size, size)

        # The engine reserves all 4 GiB that the guest can address, so its memory never moves.
        self._memory = memoryview(_ADDRESS_SPACE.from_address(_memory_data(context, self._memory_at))).cast("B")
        self._size = 0
        self._value = (ctypes.c_uint32 * 4)()
        self._invoke(mailbox, 1)
        self._mailbox = self._checked(self._value[0], _MAILBOX.size)
        _set_deadline(context, 1)

    def step(
        self, message: bytes, serve: Callable[[int, memoryview], bytes | None], check: Callable[[], None]
    ) -> memoryview:
        """Runs the guest until it waits. `serve` answers its requests, and `check` is called at every tick.

        Whatever either raises stops the guest and is raised here. A view of guest memory must not be kept.
        """
        turn = self._turn
        turn.instance, turn.serve, turn.check = self, serve, check
        try:
            _ticker.stepping.add(self)
            if not _ticker.running:
                _ticker.start()
            self._fill_inbox(message)
            self._invoke(self._step, 0)
        finally:
            _ticker.stepping.discard(self)
            turn.instance = turn.serve = turn.check = None
        return self._outbox()[1]

    def _invoke(self, function: int, values: int) -> None:
        error = _call(self._context, function, self._value, values, self._trap_at)
        if error or self._trap:
            self._raise(error)

    def _raise(self, error: int | None) -> None:
        if error:
            code, text = None, _error_text(error)
        else:
            trap = wasmtime.Trap._from_ptr(ctypes.cast(self._trap.value, POINTER(_ffi.wasm_trap_t)))  # type: ignore[arg-type]
            self._trap.value = None
            code = trap.trap_code
            text = code.name.lower().replace("_", " ") if code else "a trap"
        failure, self._turn.failure = self._turn.failure, None
        if failure is not None:
            raise failure
        if code is wasmtime.TrapCode.STACK_OVERFLOW:
            raise CutOff("limit", f"the script nests or recurses too deeply for the stack of {STACK >> 20} MiB")
        raise CutOff("crash", f"the guest failed: {text}")

    def _checked(self, start: int, length: int) -> int:
        if start + length > self._size:
            self._size = _memory_size(self._context, self._memory_at)
            if start + length > self._size:
                raise CutOff("crash", "the guest pointed outside its memory")
        return start

    def _outbox(self) -> tuple[int, memoryview]:
        request, start, length, _, _, _ = _MAILBOX.unpack_from(self._memory, self._mailbox)
        if length and start + length > self._size:
            self._checked(start, length)
        return request, self._memory[start : start + length]

    def _fill_inbox(self, data: bytes) -> None:
        _, _, _, start, capacity, _ = _MAILBOX.unpack_from(self._memory, self._mailbox)
        if len(data) > capacity:
            self._value[0] = min(len(data), (1 << 31) - 1)
            self._invoke(self._reserve, 1)
            _, _, _, start, _, _ = _MAILBOX.unpack_from(self._memory, self._mailbox)
        self._memory[self._checked(start, len(data)) : start + len(data)] = data
        _IN_LENGTH.pack_into(self._memory, self._mailbox + _MAILBOX.size - 4, len(data))

    def close(self, _delete: Callable[[int], None] = _store_delete) -> None:
        # The default argument keeps this working while the interpreter shuts down.
        store, self._store = self._store, None
        if store is not None:
            self._memory = memoryview(b"")
            _delete(store)

    __del__ = close


def _error_text(error: int) -> str:
    return str(wasmtime.WasmtimeError._from_ptr(ctypes.cast(error, POINTER(_ffi.wasmtime_error_t)))).strip()

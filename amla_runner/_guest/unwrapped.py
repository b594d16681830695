"""The parts of wasmtime's C API that its public Python classes lack, or make too slow or unsafe for us.

| What | Why not the public class |
|---|---|
| The deadline callback, the async stack size | It has none |
| The host's function | `Func` passes exceptions through one global that all threads share, and can lose Ctrl-C |
| Calling and finding exports | It is many times slower: see benchmarks/bindings.py |
| Freeing a store | After a Ctrl-C during `Store.close`, the store is freed a second time |

Every call goes through the declarations that wasmtime generates from its own headers, so ctypes checks each argument.
A release in which one has changed raises one of `MISFITS` instead of corrupting memory.
"""

from __future__ import annotations

import ctypes
import operator
import os
from collections.abc import Callable, Generator
from ctypes import CFUNCTYPE, POINTER, byref, c_size_t, c_uint64, c_void_p, cast, py_object
from functools import cache, partial
from typing import Any

import wasmtime
from wasmtime import _ffi

MISFITS = (AttributeError, TypeError, ctypes.ArgumentError)

_NO_FINALIZER = CFUNCTYPE(None, c_void_p)()


class _Skipped(c_void_p):
    """Stands for a callback's first argument, and when called passes the other two on as `second(third)`."""

    __call__: Any = staticmethod(operator.call)


# A callback must never raise, since ctypes would then hand wasmtime an uninitialised pointer. But Python runs a pending
# signal handler on entering a function, before any `try` in it, whereas a generator resumes inside its `try`. So the
# callbacks are generators, and these two reach them without entering any Python function.
_RESUME = CFUNCTYPE(c_void_p, py_object)(next)
_SEND = CFUNCTYPE(c_void_p, _Skipped, py_object, POINTER(c_uint64))(operator.call)


@cache
def _callbacks() -> tuple[Any, Any]:
    """`_RESUME` and `_SEND` under the full C signatures that they were written for, which ctypes then insists on."""
    caller, values = POINTER(_ffi.wasmtime_caller_t), POINTER(_ffi.wasmtime_val_raw_t)
    context, kind = POINTER(_ffi.wasmtime_context_t), POINTER(_ffi.wasmtime_update_deadline_kind_t)
    return (
        cast(_RESUME, CFUNCTYPE(c_size_t, c_void_p, caller, values, c_size_t)),
        cast(_SEND, CFUNCTYPE(c_size_t, context, c_void_p, POINTER(c_uint64), kind)),
    )


@cache
def _no_values() -> wasmtime.FuncType:
    return wasmtime.FuncType([], [])


def library_size() -> int:
    """Tells builds of wasmtime apart. Asking for its version would slow every start by tens of milliseconds."""
    return os.stat(_ffi.filename).st_size


def set_async_stack_size(config: wasmtime.Config, size: int) -> None:
    _ffi.wasmtime_config_async_stack_size_set(config.ptr(), size)


def host_function(store: wasmtime.Store, calls: Generator[int | None, None, None]) -> wasmtime.Func:
    """A function with no values that resumes `calls`, which yields None or a `new_trap`. Keep `calls` alive."""
    raw = _ffi.wasmtime_func_t()
    resume, _ = _callbacks()
    _ffi.wasmtime_func_new_unchecked(store._context(), _no_values().ptr(), resume, id(calls), _NO_FINALIZER, byref(raw))
    return wasmtime.Func._from_raw(raw)


def on_deadline(store: wasmtime.Store, send: Callable[[Any], int | None]) -> None:
    """`send` is given where to put the ticks until its next call, and returns None or a `new_error`. Keep it alive."""
    _ffi.wasmtime_store_epoch_deadline_callback(store.ptr(), _callbacks()[1], id(send), _NO_FINALIZER)


def new_trap() -> int | None:
    return cast(_ffi.wasmtime_trap_new(b"stop", 4), c_void_p).value


def new_error() -> int | None:
    return cast(_ffi.wasmtime_error_new(b"stop"), c_void_p).value


def free(store: wasmtime.Store) -> None:
    try:
        pointer = store._consume()
    except ValueError:  # The garbage collector has finalized it already.
        return
    _ffi.wasmtime_store_delete(pointer)


class Exports:
    """An instance's memory, and its functions, each of which must take and give at most one i32."""

    def __init__(self, store: wasmtime.Store, instance: wasmtime.Instance) -> None:
        self._context, self._instance = store._context(), instance._instance
        self._value = _ffi.wasmtime_val_raw_t()
        self._trap = POINTER(_ffi.wasm_trap_t)()

    def _find(self, name: bytes, kind: ctypes.c_uint8) -> Any:
        found: Any = _ffi.wasmtime_extern_t()
        exists = _ffi.wasmtime_instance_export_get(self._context, byref(self._instance), name, len(name), byref(found))
        if not exists or found.kind != kind.value:
            raise wasmtime.WasmtimeError(f"it does not export {name.decode()}")
        return found.of

    def memory(self) -> wasmtime.Memory:
        return wasmtime.Memory._from_raw(self._find(b"memory", _ffi.WASMTIME_EXTERN_MEMORY).memory)

    def function(self, name: bytes) -> Callable[[], Any]:
        """Something to pass to `call`."""
        raw = byref(self._find(name, _ffi.WASMTIME_EXTERN_FUNC).func)
        return partial(_ffi.wasmtime_func_call_unchecked, self._context, raw, byref(self._value), 1, byref(self._trap))

    def call(self, function: Callable[[], Any], argument: int = 0) -> int:
        """Raises `wasmtime.Trap` or `wasmtime.WasmtimeError`. The result means nothing if the function has none."""
        self._value.i32 = argument
        if error := function():
            raise wasmtime.WasmtimeError._from_ptr(error)
        if self._trap:
            raise wasmtime.Trap._from_ptr(self._trap)
        return self._value.i32 & 0xFFFF_FFFF

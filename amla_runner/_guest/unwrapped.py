"""The parts of wasmtime's C API that its public Python classes lack, or make too slow or unsafe for us.

| What | Why not the public class |
|---|---|
| The deadline callback, the async stack size | It has none |
| The host's function | `Func` passes exceptions through one global that all threads share, and can lose Ctrl-C |
| Instantiating, finding and calling exports | It is much slower: see benchmarks/bindings.py |
| Freeing a store | After a Ctrl-C during `Store.close`, the store is freed a second time |

But for `TRAPS` and `ERRORS`, every call goes through the declarations that wasmtime generates from its own headers, so
ctypes checks each argument. A release in which one has changed raises one of `MISFITS` instead of corrupting memory.
"""

from __future__ import annotations

import ctypes
import itertools
import operator
import os
from collections.abc import Callable, Iterator
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_size_t, c_uint64, c_void_p, cast, py_object
from typing import Any, TypeVar

import wasmtime
from wasmtime import _ffi

MISFITS = (AttributeError, TypeError, ctypes.ArgumentError)

NO_FINALIZER = CFUNCTYPE(None, c_void_p)()

_T = TypeVar("_T")


def once(make: Callable[..., _T]) -> Callable[..., _T]:
    """Keeps what `make` gives for the life of the process, so that wasmtime may hold a bare pointer to it.

    `functools.cache` would give each of two threads that race an object of its own, and keep only one.
    """
    kept: dict[object, _T] = {}
    return lambda *arguments: kept[arguments] if arguments in kept else kept.setdefault(arguments, make(*arguments))


class Skipped(c_void_p):
    """Stands for a callback's argument, and when called passes the later ones on, as `second(third, ...)`."""

    __call__: Any = staticmethod(operator.call)


# A callback must never raise, since ctypes would then hand wasmtime an uninitialised pointer. But Python runs a pending
# signal handler on entering a function, before any `try` in it, whereas a generator resumes inside its `try`. So the
# callbacks are generators, and these two reach them without entering any Python function.
_RESUME = CFUNCTYPE(c_void_p, py_object)(next)
_SEND = CFUNCTYPE(c_void_p, Skipped, py_object, POINTER(c_uint64))(operator.call)


def _results_of(name: str, *arguments: object) -> Iterator[int]:
    """The address of a new object for each item that is taken, made without entering a Python function."""
    function = CFUNCTYPE(c_void_p, *map(type, arguments))((name, _ffi.dll))
    return itertools.starmap(function, itertools.repeat(arguments))


TRAPS = _results_of("wasmtime_trap_new", c_char_p(b"stop"), c_size_t(4))
ERRORS = _results_of("wasmtime_error_new", c_char_p(b"stop"))


@once
def _callbacks() -> tuple[Any, Any]:
    """`_RESUME` and `_SEND` under the full C signatures that they were written for, which ctypes then insists on."""
    caller, values = POINTER(_ffi.wasmtime_caller_t), POINTER(_ffi.wasmtime_val_raw_t)
    context, kind = POINTER(_ffi.wasmtime_context_t), POINTER(_ffi.wasmtime_update_deadline_kind_t)
    return (
        cast(_RESUME, CFUNCTYPE(c_size_t, c_void_p, caller, values, c_size_t)),
        cast(_SEND, CFUNCTYPE(c_size_t, context, c_void_p, POINTER(c_uint64), kind)),
    )


@once
def _no_values() -> wasmtime.FuncType:
    return wasmtime.FuncType([], [])


def library_size() -> int:
    """Tells builds of wasmtime apart. Asking for its version would slow every start by tens of milliseconds."""
    return os.stat(_ffi.filename).st_size


def set_async_stack_size(config: wasmtime.Config, size: int) -> None:
    _ffi.wasmtime_config_async_stack_size_set(config.ptr(), size)


def export(context: Any, instance: Any, name: bytes, kind: ctypes.c_uint8) -> Any:
    found: Any = _ffi.wasmtime_extern_t()
    if not _ffi.wasmtime_instance_export_get(context, instance, name, len(name), found) or found.kind != kind.value:
        raise wasmtime.WasmtimeError(f"it does not export {name.decode()}")
    return found.of


class Store:
    """A store with one instance, whose one import is a function with no values. It exports one memory."""

    def __init__(self, engine: wasmtime.Engine) -> None:
        store = _ffi.wasmtime_store_new(engine.ptr(), None, NO_FINALIZER)
        self._context, self._store = _ffi.wasmtime_store_context(store), store
        self._instance, self._value = _ffi.wasmtime_instance_t(), _ffi.wasmtime_val_raw_t()
        self._trap = POINTER(_ffi.wasm_trap_t)()
        self._functions: dict[bytes, Any] = {}

    def limit_memory(self, size: int) -> None:
        _ffi.wasmtime_store_limiter(self._store, size, -1, -1, -1, -1)

    def set_deadline(self, ticks: int) -> None:
        _ffi.wasmtime_context_set_epoch_deadline(self._context, ticks)

    def instantiate(
        self, module: wasmtime.Module, calls: Iterator[int | None], tick: Callable[[Any], int | None]
    ) -> None:
        """The import takes the next of `calls`, which is None or one of `TRAPS`. That must never raise.

        At a deadline, `tick` is given where to put the ticks until the next, and returns None or one of `ERRORS`.
        """
        # wasmtime holds bare pointers to these two.
        self._callbacks = calls, tick
        context, (resume, send) = self._context, _callbacks()
        _ffi.wasmtime_store_epoch_deadline_callback(self._store, send, id(tick), NO_FINALIZER)
        given: Any = _ffi.wasmtime_extern_t(_ffi.WASMTIME_EXTERN_FUNC)
        _ffi.wasmtime_func_new_unchecked(context, _no_values().ptr(), resume, id(calls), NO_FINALIZER, given.of.func)
        self._check(_ffi.wasmtime_instance_new(context, module.ptr(), given, 1, self._instance, self._trap))
        self._memory = export(context, self._instance, b"memory", _ffi.WASMTIME_EXTERN_MEMORY).memory

    def memory_base(self) -> int:
        return ctypes.addressof(_ffi.wasmtime_memory_data(self._context, self._memory).contents)

    def memory_size(self) -> int:
        size: int = _ffi.wasmtime_memory_data_size(self._context, self._memory)
        return size

    def call(self, name: bytes, argument: int = 0) -> int:
        """Calls an export that takes and gives at most one i32. The result means nothing if it gives none."""
        if (function := self._functions.get(name)) is None:
            found = export(self._context, self._instance, name, _ffi.WASMTIME_EXTERN_FUNC)
            function = self._functions[name] = found.func
        self._value.i32 = argument
        self._check(_ffi.wasmtime_func_call_unchecked(self._context, function, self._value, 1, self._trap))
        return self._value.i32 & 0xFFFF_FFFF

    def _check(self, error: Any) -> None:
        if error:
            raise wasmtime.WasmtimeError._from_ptr(error)
        if self._trap:
            raise wasmtime.Trap._from_ptr(self._trap)

    # The function is bound here, since at exit the module's globals may be gone before the last store is.
    def close(self, delete: Any = _ffi.wasmtime_store_delete) -> None:
        if store := getattr(self, "_store", None):
            # A later use then raises, where it would have touched freed memory.
            del self._store, self._context
            delete(store)

    __del__ = close

"""A WebAssembly call that can pause in the middle, on a stack of its own. wasmtime's Python classes lack this.

As in `unwrapped.py`, every call goes through wasmtime's own declarations, and a misfit raises one of `MISFITS`.
"""

from __future__ import annotations

import ctypes
import itertools
import operator
from ctypes import CFUNCTYPE, POINTER, byref, c_bool, c_size_t, c_void_p, cast, py_object
from typing import Any

import wasmtime
from wasmtime import _ffi

from .unwrapped import NO_FINALIZER, Skipped, export, once

# wasmtime asks a paused call whether it may go on. One answer of no makes the poll return, and the module itself
# pauses again for as long as it has no answer. So all instances can share these, in whatever order they ask.
_MAY_GO_ON = itertools.cycle((False, True))
_ASK = CFUNCTYPE(c_bool, py_object)(next)


@once
def _pause() -> Any:
    """The module's import. It only fills in its last argument.

    If it failed to, wasmtime would abort the process. So it enters no Python function, where Ctrl-C could strike.
    """
    pointer = POINTER(_ffi.wasmtime_async_continuation_t)
    ask = cast(_ASK, _ffi.wasmtime_func_async_continuation_callback_t)
    continuation = _ffi.wasmtime_async_continuation_t(ask, id(_MAY_GO_ON), NO_FINALIZER)

    class LastSkipped(c_void_p):
        __call__: Any = staticmethod(operator.methodcaller("__setitem__", 0, continuation))

    values, trap = POINTER(_ffi.wasmtime_val_t), POINTER(POINTER(_ffi.wasm_trap_t))
    declared = CFUNCTYPE(
        None, c_void_p, POINTER(_ffi.wasmtime_caller_t), values, c_size_t, values, c_size_t, trap, pointer
    )
    return cast(CFUNCTYPE(None, *[Skipped] * 6, LastSkipped, pointer)(operator.call), declared)


class Linked:
    """A module whose one import is `amla.pause`, ready to be instantiated. It lasts as long as the process."""

    def __init__(self, engine: wasmtime.Engine, module: wasmtime.Module) -> None:
        self.engine, self.pointer = engine, POINTER(_ffi.wasmtime_instance_pre_t)()
        linker, no_values = wasmtime.Linker(engine), wasmtime.FuncType([], [])
        error = _ffi.wasmtime_linker_define_async_func(
            linker.ptr(), b"amla", 4, b"pause", 5, no_values.ptr(), _pause(), None, NO_FINALIZER
        )
        if error := error or _ffi.wasmtime_linker_instantiate_pre(linker.ptr(), module.ptr(), byref(self.pointer)):
            raise wasmtime.WasmtimeError._from_ptr(error)


class Fiber:
    """A store with one instance, and one call of its export `run`.

    It owns bare pointers, because the call must be freed before the store, and the garbage collector knows no order.
    """

    _store: Any = None
    _call: Any = None

    def __init__(self, linked: Linked, memory_limit: int) -> None:
        """Raises `wasmtime.WasmtimeError` or `wasmtime.Trap`."""
        self._trap, self._error = POINTER(_ffi.wasm_trap_t)(), POINTER(_ffi.wasmtime_error_t)()
        failures = byref(self._trap), byref(self._error)
        self._store = _ffi.wasmtime_store_new(linked.engine.ptr(), None, NO_FINALIZER)
        self._context = context = _ffi.wasmtime_store_context(self._store)
        self.limit_memory(memory_limit)
        _ffi.wasmtime_context_epoch_deadline_async_yield_and_update(context, 1)
        _ffi.wasmtime_context_set_epoch_deadline(context, 1)
        self._instance = _ffi.wasmtime_instance_t()
        self._call = _ffi.wasmtime_instance_pre_instantiate_async(
            linked.pointer, context, byref(self._instance), *failures
        )
        while not self.poll():
            pass
        self._free_call()
        self._memory = byref(export(context, self._instance, b"memory", _ffi.WASMTIME_EXTERN_MEMORY).memory)
        self.base: int = ctypes.addressof(_ffi.wasmtime_memory_data(context, self._memory).contents)
        address: Any = _ffi.wasmtime_val_t()
        mailbox = export(context, self._instance, b"mailbox", _ffi.WASMTIME_EXTERN_GLOBAL).global_
        _ffi.wasmtime_global_get(context, byref(mailbox), byref(address))
        self.mailbox: int = address.of.i32 & 0xFFFF_FFFF
        self._run = export(context, self._instance, b"run", _ffi.WASMTIME_EXTERN_FUNC).func
        self._call = _ffi.wasmtime_func_call_async(context, byref(self._run), None, 0, None, 0, *failures)

    def poll(self) -> bool:
        """Runs until the module pauses or the epoch ticks. True if the call has ended: then poll no more."""
        if not _ffi.wasmtime_call_future_poll(self._call):
            return False
        if self._error:
            raise wasmtime.WasmtimeError._from_ptr(self._error)
        if self._trap:
            raise wasmtime.Trap._from_ptr(self._trap)
        return True

    def memory_size(self) -> int:
        size: int = _ffi.wasmtime_memory_data_size(self._context, self._memory)
        return size

    def limit_memory(self, size: int) -> None:
        _ffi.wasmtime_store_limiter(self._store, size, -1, -1, -1, 1)

    # The two functions are bound here, since at exit the module's globals may be gone before the last instance is.
    def _free_call(self, delete: Any = _ffi.wasmtime_call_future_delete) -> None:
        call, self._call = self._call, None
        if call:
            delete(call)

    def close(self, delete: Any = _ffi.wasmtime_store_delete) -> None:
        self._free_call()
        store, self._store = self._store, None
        if store:
            delete(store)

    __del__ = close

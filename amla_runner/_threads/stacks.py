"""Finds out how large a thread's stack is, and moves work to a worker if it is too small."""

from __future__ import annotations

import contextvars
import ctypes
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from .workers import SIGNAL_SLICE, spawn, this_thread

T = TypeVar("T")


def stack_size() -> int:
    """The size of the calling thread's stack, or 0 if it cannot be found out."""
    try:
        size: int = this_thread.stack
    except AttributeError:
        try:
            size = _ask_stack_size()
        except (AttributeError, OSError):
            size = 0
        this_thread.stack = size
    return size


def _ask_stack_size() -> int:
    low, size = ctypes.c_size_t(), ctypes.c_size_t()
    if sys.platform == "win32":
        ctypes.windll.kernel32.GetCurrentThreadStackLimits(ctypes.byref(low), ctypes.byref(size))
        return size.value - low.value
    libc, thread = ctypes.CDLL(None), ctypes.c_void_p(threading.get_ident())
    if sys.platform == "darwin":
        libc.pthread_get_stacksize_np.restype = ctypes.c_size_t
        return int(libc.pthread_get_stacksize_np(thread))
    attributes = (ctypes.c_uint64 * 32)()
    if libc.pthread_getattr_np(thread, attributes) == 0:
        libc.pthread_attr_getstack(attributes, ctypes.byref(low), ctypes.byref(size))
        libc.pthread_attr_destroy(attributes)
    return size.value


def on_large_stack(work: Callable[[Callable[[], None]], T], check: Callable[[], None]) -> T:
    """Runs `work(check)` on a worker and waits for it. Ctrl-C makes `check` fail, so that the work ends first."""
    outcome: list[Any] = []
    interruptions: list[BaseException] = []
    done = threading.Event()
    context = contextvars.copy_context()

    def check_both() -> None:
        if interruptions:
            raise interruptions[0]
        check()

    def job() -> None:
        try:
            outcome.extend((context.run(work, check_both), None))
        except BaseException as error:
            outcome.extend((None, error))
        done.set()

    spawn(job)
    while not done.is_set():
        try:
            done.wait(SIGNAL_SLICE)
        except BaseException as error:
            interruptions.append(error)
    if interruptions or outcome[1]:
        raise interruptions[0] if interruptions else outcome[1]
    result: T = outcome[0]
    return result

"""The runner's own threads. All are daemons, so that a hung tool can be abandoned and never holds up the exit."""

from __future__ import annotations

import contextvars
import ctypes
import os
import sys
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

# No thread blocks for longer than this at a time, because on Windows Ctrl-C does not end a wait.
SIGNAL_SLICE = 0.1
_WORKER_STACK = 16 << 20
_IDLE_SECONDS = 5

_lock = threading.Lock()
_idle: list[SimpleQueue[Callable[[], None]]] = []
_loops: list[asyncio.AbstractEventLoop] = []
_local = threading.local()


def _forget_threads() -> None:
    global _lock
    _lock = threading.Lock()
    _idle.clear()
    _loops.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)


def _start(target: Callable[..., None], *arguments: object) -> None:
    """Call it with the lock held: the stack size of new threads is one setting for the whole process."""
    usual = threading.stack_size(_WORKER_STACK)
    try:
        threading.Thread(target=target, args=arguments, name="amla-worker", daemon=True).start()
    finally:
        threading.stack_size(usual)


def spawn(job: Callable[[], None]) -> None:
    """Runs `job`, which must not raise, on an idle thread or a new one."""
    with _lock:
        jobs = _idle.pop() if _idle else None
        if jobs is None:
            _start(_work, jobs := SimpleQueue())
        jobs.put(job)


def _work(jobs: SimpleQueue[Callable[[], None]]) -> None:
    _local.stack = _WORKER_STACK
    while True:
        try:
            jobs.get(timeout=_IDLE_SECONDS)()
        except Empty:
            with _lock:
                if jobs in _idle:
                    _idle.remove(jobs)
                    return
        else:
            with _lock:
                _idle.append(jobs)


def background_loop() -> asyncio.AbstractEventLoop:
    """The loop on which `execute` runs async tools. It lasts, so a client that a tool binds to it stays usable.

    An async tool that itself calls `execute` blocks its loop, so that run gets the next one.
    """
    import asyncio

    def serve(loop: asyncio.AbstractEventLoop, depth: int) -> None:
        _local.loop_depth = depth + 1
        loop.run_forever()

    depth = getattr(_local, "loop_depth", 0)
    with _lock:
        if depth == len(_loops):
            _start(serve, loop := asyncio.new_event_loop(), depth)
            _loops.append(loop)
        return _loops[depth]


def stack_size() -> int:
    """The size of the calling thread's stack, or 0 if it cannot be found out."""
    try:
        size: int = _local.stack
    except AttributeError:
        try:
            size = _ask_stack_size()
        except (AttributeError, OSError):
            size = 0
        _local.stack = size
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

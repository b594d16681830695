"""The runner's own threads. All are daemons, so that a hung tool can be abandoned and never holds up the exit."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from queue import Empty
from typing import TYPE_CHECKING

from .inbox import Inbox

if TYPE_CHECKING:
    import asyncio

# No thread blocks for longer than this at a time, because on Windows Ctrl-C does not end a wait.
SIGNAL_SLICE = 0.1
_WORKER_STACK = 16 << 20
_IDLE_SECONDS = 5

_lock = threading.Lock()
_idle: list[Inbox[Callable[[], None]]] = []
_loops: list[asyncio.AbstractEventLoop] = []
this_thread = threading.local()
"""What is known of the calling thread: the size of its `stack`, and the `loop_depth` of a background loop."""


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
            _start(_work, jobs := Inbox())
        jobs.put(job)


def _work(jobs: Inbox[Callable[[], None]]) -> None:
    this_thread.stack = _WORKER_STACK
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
        this_thread.loop_depth = depth + 1
        loop.run_forever()

    depth = getattr(this_thread, "loop_depth", 0)
    with _lock:
        if depth == len(_loops):
            _start(serve, loop := asyncio.new_event_loop(), depth)
            _loops.append(loop)
        return _loops[depth]

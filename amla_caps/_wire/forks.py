"""What must happen around `fork`, which copies counters, connections and held locks into a second process."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable

# This rises in each forked child. Comparing it is cheaper than asking for the process id on every call.
generation = 0


def around_fork(before: Callable[[], object], after: Callable[[], object]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=before, after_in_parent=after, after_in_child=after)


def hold_across_fork(lock: threading.Lock) -> None:
    """Keeps a child from being born with `lock` held by a thread that it does not have."""
    around_fork(lock.acquire, lock.release)


def _count_fork() -> None:
    global generation
    generation += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_fork)

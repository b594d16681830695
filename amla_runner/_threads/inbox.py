"""A queue that any thread, or a signal handler, may put into, and on which one thread waits.

`queue.SimpleQueue` would do, but its timed wait can last for ever: if the thread is held up past the deadline,
Python 3.11 takes the negative time that is left for no limit. `queue.Queue` can deadlock in a signal handler.
"""

from __future__ import annotations

import threading
from collections import deque
from contextlib import suppress
from queue import Empty
from time import monotonic
from typing import Generic, TypeVar

_Item = TypeVar("_Item")


class Inbox(Generic[_Item]):
    __slots__ = ("_bell", "_items")

    def __init__(self) -> None:
        self._items: deque[_Item] = deque()
        self._bell = threading.Lock()
        """It is released whenever something has been put, and taken again by the thread that waits."""
        self._bell.acquire()

    def put(self, item: _Item) -> None:
        self._items.append(item)
        with suppress(RuntimeError):  # The bell has been rung already.
            self._bell.release()

    def get(self, timeout: float = 0) -> _Item:
        """The oldest item. Raises `Empty` if there is none within `timeout` seconds."""
        deadline = monotonic() + timeout
        while True:
            try:
                return self._items.popleft()
            except IndexError:
                left = deadline - monotonic()
            if left <= 0 or not self._bell.acquire(timeout=left):
                raise Empty

    def empty(self) -> bool:
        return not self._items

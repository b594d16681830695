"""What a process remembers about calls whose end no framework reports."""

from __future__ import annotations

import threading
from collections import OrderedDict
from typing import Generic, TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_MOST = 10_000


class Recent(Generic[_Key, _Value]):
    """A mapping for any thread, which forgets its oldest entries."""

    def __init__(self) -> None:
        self._entries: OrderedDict[_Key, _Value] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: _Key, default: _Value) -> _Value:
        with self._lock:
            return self._entries.get(key, default)

    def take(self, key: _Key) -> _Value | None:
        with self._lock:
            return self._entries.pop(key, None)

    def put(self, key: _Key, value: _Value) -> None:
        with self._lock:
            self._entries[key] = value
            if len(self._entries) > _MOST:
                self._entries.popitem(last=False)

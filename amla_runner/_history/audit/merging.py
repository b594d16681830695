"""Reads several audit logs as one, in the order of their times."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from typing import Any

from .reader import BadLog, Lines

_Placed = tuple[str, str, dict[str, Any]]


class Logs:
    """Gives the entries of all the files but the `torn` ones. Each file keeps its own order. Raises `BadLog`."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._by_first_hash: dict[bytes, str] = {}
        self.path = paths[0]
        """The file of the entry that was given last."""
        self.torn: dict[str, int] = {}
        """For each file that a killed writer cut short, the size of its unfinished entry."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for _, path, entry in heapq.merge(*map(self._read, self._paths), key=lambda placed: placed[0]):
            self.path = path
            yield entry

    def _read(self, path: str) -> Iterator[_Placed]:
        with open(path, "rb") as file:
            lines = Lines(file)
            try:
                for line in lines:
                    if line.place == 1:
                        self._refuse_copy(path, line.digest)
                    if (entry := line.entry())["event"] != "torn":
                        yield str(entry.get("time")), path, entry
            except BadLog as problem:
                raise BadLog(f"{path}: {problem}") from None
        if lines.torn:
            self.torn[path] = lines.torn

    def _refuse_copy(self, path: str, first_hash: bytes) -> None:
        if first_hash in self._by_first_hash:
            raise BadLog(f"it begins as {self._by_first_hash[first_hash]} does, so its calls would count twice")
        self._by_first_hash[first_hash] = path

"""What one reading of the issuer's files touched, and which parts of them it had to leave out."""

from __future__ import annotations

from pathlib import Path


class Reading:
    """A reader calls `watch` before it opens a file, and adds to `faults` when it goes on without a broken one."""

    def __init__(self) -> None:
        self.faults: list[str] = []
        self._stamps: dict[Path, tuple[int, ...] | None] = {}

    def watch(self, path: Path) -> None:
        self._stamps[path] = _stamp(path)

    def is_outdated(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def was_written_near(self, moment: float, seconds: float) -> bool:
        stamps = filter(None, map(_stamp, self._stamps))
        return any(abs(moment - modified / 1e9) < seconds for modified, *_ in stamps)


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino

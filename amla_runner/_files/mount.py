"""Reads a folder of the host's, and nothing outside it.

No link is ever followed here. One that stays inside the folder is shown to the guest as a link, for it to resolve
in its own tree; one that leads out is not shown at all. Neither are devices, pipes and names that are not UTF-8,
nor amla's own keys, ledgers and logs.
"""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple, Protocol

from amla_caps._wire import own_files

_BY_DESCRIPTOR = {os.open, os.stat} <= os.supports_dir_fd and os.scandir in os.supports_fd
# Without O_NONBLOCK, opening a pipe that has taken a file's place would hang.
_SAFELY = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))

Parts = tuple[str, ...]


class Facts(NamedTuple):
    kind: str
    mode: int
    mtime: int
    size: int
    target: str


class Folder(Protocol):
    """The folder behind a mount. An answer of None or empty bytes means that the entry is missing or unreadable."""

    def stat(self, parts: Parts) -> Facts | None: ...
    def list(self, parts: Parts) -> dict[str, Facts] | None: ...
    def read(self, parts: Parts, offset: int, count: int) -> bytes: ...


UNRECORDED = ContextVar("amla_unrecorded", default=False)


@contextlib.contextmanager
def unrecorded(active: bool = True) -> Iterator[None]:
    """Keeps the host program's own reads of a mount out of the recording, since a replay does not repeat them."""
    token = UNRECORDED.set(active)
    try:
        yield
    finally:
        UNRECORDED.reset(token)


def is_portable(name: str) -> bool:
    """Whether `name` means one ordinary entry of a folder on this platform."""
    if os.name != "nt":
        return True
    device = name.split(".")[0].strip().upper().rstrip("0123456789¹²³")
    reserved = device in ("CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$", "COM", "LPT")
    return not (reserved or name.endswith((".", " ")) or any(char in '\\:*?"<>|' for char in name))


def _is_shown_file(name: str, found: os.stat_result) -> bool:
    return stat.S_ISREG(found.st_mode) and not own_files.is_own(name, found)


class HostFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._root = os.path.realpath(path, strict=True)
        if not os.path.isdir(self._root):
            raise NotADirectoryError(f"only a folder can be mounted, and {os.fspath(path)} is not one")

    def stat(self, parts: Parts) -> Facts | None:
        with contextlib.suppress(OSError), self._beside(parts) as (name, folder):
            return self._facts(parts, os.stat(name, dir_fd=folder, follow_symlinks=False))
        return None

    def list(self, parts: Parts) -> dict[str, Facts] | None:
        found = {}
        try:
            with self._folder(parts) as folder, os.scandir(folder) as entries:
                for entry in entries:
                    with contextlib.suppress(OSError, UnicodeEncodeError):
                        entry.name.encode()
                        # On Windows, the entry's own `stat` leaves out the inode.
                        status = entry.stat(follow_symlinks=False) if _BY_DESCRIPTOR else os.lstat(entry.path)
                        if facts := self._facts((*parts, entry.name), status):
                            found[entry.name] = facts
        except OSError:
            return None
        return found

    def read(self, parts: Parts, offset: int, count: int) -> bytes:
        with contextlib.suppress(OSError), self._beside(parts) as (name, folder):
            if folder is None:
                self._check_direct(name)
            # The first check keeps amla's own files from being opened. The second is for one that was swapped in since.
            if _is_shown_file(parts[-1], os.stat(name, dir_fd=folder, follow_symlinks=False)):
                descriptor = os.open(name, _SAFELY, dir_fd=folder)
                try:
                    if _is_shown_file(parts[-1], os.fstat(descriptor)):
                        with open(descriptor, "rb", closefd=False) as file:
                            file.seek(offset)
                            return file.read(count)
                finally:
                    own_files.close_unless_locked(parts[-1], descriptor)
        return b""

    @contextlib.contextmanager
    def _folder(self, parts: Parts) -> Iterator[int | str]:
        """Walks down one descriptor at a time, so that a folder that is swapped for a link meanwhile leads nowhere."""
        if not all(map(is_portable, parts)):
            raise FileNotFoundError
        if not _BY_DESCRIPTOR:
            yield self._check_direct(os.path.join(self._root, *parts))
            return
        folder = os.open(self._root, _SAFELY | os.O_DIRECTORY)
        try:
            for part in parts:
                parent, folder = folder, os.open(part, _SAFELY | os.O_DIRECTORY, dir_fd=folder)
                os.close(parent)
            yield folder
        finally:
            os.close(folder)

    @contextlib.contextmanager
    def _beside(self, parts: Parts) -> Iterator[tuple[str, int | None]]:
        """A name and a `dir_fd` for the entry at `parts`."""
        if not is_portable(parts[-1]):
            raise FileNotFoundError
        with self._folder(parts[:-1]) as folder:
            yield (parts[-1], folder) if isinstance(folder, int) else (os.path.join(folder, parts[-1]), None)

    @staticmethod
    def _check_direct(path: str) -> str:
        if os.path.normcase(os.path.realpath(path)) != os.path.normcase(path):
            raise FileNotFoundError
        return path

    def _facts(self, parts: Parts, found: os.stat_result) -> Facts | None:
        mode, mtime = stat.S_IMODE(found.st_mode), found.st_mtime_ns // 1000
        if _is_shown_file(parts[-1], found):
            return Facts("file", mode, mtime, found.st_size, "")
        if stat.S_ISDIR(found.st_mode):
            return Facts("dir", mode, mtime, 0, "")
        if stat.S_ISLNK(found.st_mode):
            path = os.path.join(self._root, *parts)
            target = os.path.realpath(path)
            is_inside = os.path.join(target, "").startswith(os.path.join(self._root, ""))
            if is_inside and not own_files.is_own_path(target):
                relative = os.path.relpath(target, os.path.dirname(path)).replace(os.sep, "/")
                return Facts("link", mode, mtime, 0, relative.encode(errors="replace").decode())
        return None

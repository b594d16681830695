"""The files that amla itself uses in this process, which no mount may open and no export may overwrite.

Secrets and logs must not reach a script. A SQLite database must not even be opened: closing any descriptor of a file
drops all the POSIX locks that the process has on it, and other processes then take the database for abandoned.

A file is known by its device and inode, so neither a link nor a new name disguises it.
"""

from __future__ import annotations

import contextlib
import os
import threading
import unicodedata
from collections.abc import Hashable
from weakref import WeakSet, WeakValueDictionary

MAX_SECRETS = 4096
# A claim remembers this many files, since its path leads to a new one each time that a credential is rotated or
# SQLite makes a side file again.
_MAX_FILES_PER_CLAIM = 16
_SIDE_FILES = ("-journal", "-wal", "-shm")
_DATABASES = object()

_Identity = tuple[int, int]

_lock = threading.RLock()
# Claims by identity, by file name, and under `_DATABASES`. A group lives only as long as one of its claims.
_groups: WeakValueDictionary[Hashable, WeakSet[Claim]] = WeakValueDictionary()
_secrets: dict[str, Claim] = {}
_left_open: list[int] = []


class Claim:
    """Marks the file at `path` as amla's own, until the claim is released or is no longer referred to.

    For a `database`, the claim covers SQLite's side files too, and must be made before the first connection.
    """

    def __init__(self, path: str | os.PathLike[str], *, database: bool = False) -> None:
        real = os.path.realpath(path)
        self.database = database
        self.paths = {os.path.abspath(path), real, *(real + ending for ending in _SIDE_FILES if database)}
        self._stamps: dict[_Identity, tuple[int, int]] = {}
        self._joined: dict[Hashable, WeakSet[Claim]] = {}
        with _lock:
            for each in self.paths:
                self._join(_folded(os.path.basename(each)))
            if database:
                self._join(_DATABASES)
            self.look()

    def look(self) -> set[_Identity]:
        """Notes which files are at the paths now. Call it after making one, so that it is still known if renamed."""
        with _lock:
            present = {_identity(found): _stamp(found) for found in map(_stat, self.paths) if found}
            for identity, stamp in present.items():
                self._stamps.pop(identity, None)
                self._stamps[identity] = stamp
                self._join(identity)
            for identity in [*self._stamps][:-_MAX_FILES_PER_CLAIM]:
                self._leave(identity)
            return {*present}

    def release(self) -> None:
        with _lock:
            self.paths = set()
            for key in [*self._joined]:
                self._leave(key)

    def covers(self, found: os.stat_result) -> bool:
        identity = _identity(found)
        if identity in self.look():
            return True
        if identity not in self._stamps:
            return False
        # The file has left its path. Either it was renamed, or it was deleted and a new file reuses its inode.
        if self._stamps[identity] == _stamp(found) or (self not in _secrets.values() and _is_open(identity)):
            return True
        self._leave(identity)
        return False

    def _join(self, key: Hashable) -> None:
        if key not in self._joined:
            self._joined[key] = _groups.setdefault(key, WeakSet())
            self._joined[key].add(self)

    def _leave(self, key: Hashable) -> None:
        self._joined.pop(key).discard(self)
        if isinstance(key, tuple):
            del self._stamps[key]


def note_secret(path: str | os.PathLike[str]) -> None:
    """Claims a key or credential file for the life of the process. The `MAX_SECRETS` that were used last are kept."""
    place = os.path.abspath(path)
    with _lock:
        _secrets[place] = claim = _secrets.pop(place, None) or Claim(place)
        claim.look()
        if len(_secrets) > MAX_SECRETS:
            del _secrets[next(iter(_secrets))]


def is_own(name: str, found: os.stat_result) -> bool:
    """Whether the file that was `found` under the last path component `name` is claimed."""
    with _lock:
        return any(claim.covers(found) for claim in _suspects(name, found))


def is_own_path(path: str | os.PathLike[str]) -> bool:
    """Whether writing `path` would replace a claimed file, or make one, such as a database's missing side file."""
    folder, name = os.path.split(os.path.abspath(path))
    with _lock:
        if found := _stat(path):
            return is_own(name, found)
        places = [os.path.split(each) for claim in _groups.get(_folded(name), ()) for each in claim.paths]
    here = _stat(folder)
    theirs = [_stat(their_folder) for their_folder, their_name in places if _folded(their_name) == _folded(name)]
    return any(here and there and os.path.samestat(here, there) for there in theirs)


def close_unless_locked(name: str, descriptor: int) -> None:
    """Closes a file that a mount has opened, unless it has turned out to be part of a database in use.

    That happens only if it was claimed or renamed between the check and now. It then stays open while the claim lasts.
    """
    with _lock:
        waiting = [(name, descriptor), *(("", each) for each in _left_open)]
        _left_open.clear()
        for its_name, each in waiting:
            found = os.fstat(each)
            if any(claim.database and claim.covers(found) for claim in _suspects(its_name, found)):
                _left_open.append(each)
            else:
                os.close(each)


def _suspects(name: str, found: os.stat_result) -> list[Claim]:
    """The claims that may cover a file.

    A file that was made after its claim last looked is not known by its inode yet. It is then found by its name, or,
    if it was reached through a hard link, by asking every database's claim.
    """
    keys = (_identity(found), _folded(name), _DATABASES if found.st_nlink > 1 else None)
    return [claim for key in keys for claim in _groups.get(key, ())]


def _is_open(identity: _Identity) -> bool:
    try:
        descriptors = os.listdir("/dev/fd")
    except OSError:  # With no way to tell, the safe answer is yes.
        return True
    return any(found and _identity(found) == identity for found in map(_stat, map(int, descriptors)))


def _stat(file: int | str | os.PathLike[str]) -> os.stat_result | None:
    with contextlib.suppress(OSError):
        return os.stat(file)
    return None


def _identity(found: os.stat_result) -> _Identity:
    return found.st_dev, found.st_ino


def _stamp(found: os.stat_result) -> tuple[int, int]:
    return found.st_size, found.st_mtime_ns


def _folded(name: str) -> str:
    """One spelling for all the names that some file system takes to be the same."""
    return unicodedata.normalize("NFD", name).casefold()


def _unlock_in_child() -> None:
    # The thread that held the lock does not exist in a forked child.
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_in_child)

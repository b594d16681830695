"""The issuer's folder, read again when it changes."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from .._errors import PolicyError
from .._text import StrPath
from .._values import plain
from ._keyring import read_keyring
from ._policy import read_policy

POLICY, KEYS, DATABASE, LEDGER = "policy.toml", "keys", "issuer.db", "ledger.db"

_LOOK_EVERY = 0.25
# The first half of a policy may be valid and allow more than the whole, so a file must lie still this long.
_SETTLE = 0.25

_T = TypeVar("_T")
_Stamp = tuple[int, ...] | None
_log = logging.getLogger("amla.issuer")


class Watched(Generic[_T]):
    """The last good value read from some files. The first read raises; later failures are logged and kept in `error`.

    The files are looked at when the value is asked for, which needs no thread and also works in a mounted app.
    """

    def __init__(self, what: str, path: Path, read: Callable[[Path, Callable[[Path], None]], _T]) -> None:
        self._what = what
        self._path = path
        self._read = read
        self._stamps: dict[Path, _Stamp] = {}
        self._value = read(path, self._watch)
        self._next_look = 0.0
        self.error: str | None = None

    def get(self) -> _T:
        if (now := time.monotonic()) >= self._next_look:
            self._next_look = now + _LOOK_EVERY
            if self._changed() and not any(map(_is_fresh, self._stamps)):
                self._reload()
        return self._value

    def _watch(self, path: Path) -> None:
        self._stamps[path] = _stamp(path)

    def _changed(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def _reload(self) -> None:
        self._stamps = {}
        try:
            value = self._read(self._path, self._watch)
        except Exception as error:
            self.error = plain(str(error))
            _log.error("the change to the %s is refused, and the last good one stays: %s", self._what, self.error)
            return
        # If a file was written to meanwhile, the next look reads it again.
        if not self._changed():
            self._value, self.error = value, None
            _log.info("applied a change to the %s", self._what)


class Folder:
    """Policy and keys are watched apart, so a broken policy does not keep a deleted key alive."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).absolute()
        if not (self.path / POLICY).exists():
            raise PolicyError(f"{os.fspath(path)} has no {POLICY}; make an issuer's folder with `amla issuer init`")
        self.policy = Watched("policy", self.path / POLICY, read_policy)
        self.keys = Watched("key ring", self.path / KEYS, read_keyring)

    def is_current(self) -> bool:
        """Whether what is in use is what the files say."""
        self.policy.get()
        self.keys.get()
        return self.policy.error is None and self.keys.error is None


def _stamp(path: Path) -> _Stamp:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino


def _is_fresh(path: Path) -> bool:
    stamp = _stamp(path)
    return stamp is not None and abs(time.time() - stamp[0] / 1e9) < _SETTLE

"""The issuer's folder, read again when it changes."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from .._wire.errors import PolicyError
from .._wire.showing import plain
from .._wire.text import StrPath
from ._keyring import read_keyring
from ._policy import read_policy
from ._reading import Reading

POLICY, KEYS, DATABASE, LEDGER = "policy.toml", "keys", "issuer.db", "ledger.db"

_LOOK_EVERY = 0.25
# The first half of a policy may be valid and allow more than the whole, so a file must lie still this long.
_SETTLE = 0.25

_T = TypeVar("_T")
_log = logging.getLogger("amla.issuer")


class Watched(Generic[_T]):
    """The last good value that was read from some files.

    The first reading raises if it fails. A later failure is logged, and the value stays. `faults` says what keeps the
    value from being all that the files say. The files are looked at when the value is asked for, which needs no
    thread and also works in a mounted app.
    """

    def __init__(self, what: str, path: Path, read: Callable[[Path, Reading], _T]) -> None:
        self._what = what
        self._path = path
        self._read = read
        self._reading = Reading()
        self._value = read(path, self._reading)
        self._next_look = 0.0
        self.faults = self._reading.faults

    def get(self) -> _T:
        if (now := time.monotonic()) >= self._next_look:
            self._next_look = now + _LOOK_EVERY
            if self._reading.is_outdated() and not self._reading.was_written_near(time.time(), _SETTLE):
                self._reload()
        return self._value

    @property
    def last(self) -> _T:
        """The value without a look at the files, for threads other than the event loop's."""
        return self._value

    def log_faults(self) -> None:
        for fault in self.faults:
            _log.error("a part of the %s is left out, and the rest applies: %s", self._what, plain(fault))

    def _reload(self) -> None:
        self._reading = Reading()
        try:
            value = self._read(self._path, self._reading)
        except Exception as error:
            self.faults = [str(error)]
            _log.error(
                "the change to the %s is refused, and the last good one stays: %s", self._what, plain(str(error))
            )
            return
        # If a file was written to meanwhile, the next look reads it again.
        if not self._reading.is_outdated():
            self._value, self.faults = value, self._reading.faults
            _log.info("applied a change to the %s", self._what)
            self.log_faults()


class Folder:
    """The policy and the keys are watched apart, so that a broken policy does not keep a deleted key alive."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).absolute()
        if not (self.path / POLICY).exists():
            raise PolicyError(f"{os.fspath(path)} has no {POLICY}; make an issuer's folder with `amla issuer init`")
        self.policy = Watched("policy", self.path / POLICY, read_policy)
        self.keys = Watched("key ring", self.path / KEYS, read_keyring)
        # The operator is at hand when an issuer starts, and it might otherwise start to sign with an older key.
        if self.keys.faults:
            raise PolicyError(self.keys.faults[0])

    def is_current(self) -> bool:
        """Whether everything that the files say is in use."""
        self.policy.get()
        self.keys.get()
        return not self.policy.faults and not self.keys.faults

"""Who may go on with a run. The system frees such a lock when its holder dies, so nobody waits for a lease to end."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable
from typing import BinaryIO, Protocol
from weakref import WeakSet

from amla_caps._wire import forks
from amla_caps.ledger._sql import Database, DatabaseError

Release = Callable[[], None]

# A server frees the locks of a machine that has vanished after about a minute, where its default is two hours.
_KEEPALIVES = (
    "SELECT set_config('tcp_keepalives_idle', '30', false), set_config('tcp_keepalives_interval', '10', false),"
    " set_config('tcp_keepalives_count', '3', false)"
)


class Locks(Protocol):
    def take(self, key: bytes) -> Release | None:
        """None if another holds the lock. Raises `DatabaseError`."""

    def rest(self) -> None:
        """Lets go of whatever no held lock needs."""


class FileLocks:
    """For SQLite: one empty file for each run that is going, in a folder beside the database."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def take(self, key: bytes) -> Release | None:
        from filelock import lock_descriptor

        path = os.path.join(self._folder, key.hex())
        try:
            os.makedirs(self._folder, exist_ok=True)
            with contextlib.ExitStack() as undo:
                file = undo.enter_context(open(path, "ab"))
                # Its last holder may have removed this file just after it was opened here.
                if not lock_descriptor(file.fileno(), blocking=False) or not _is_at(file, path):
                    return None
                undo.pop_all()
                _held_files.add(file)
        except OSError as error:
            raise DatabaseError(f"the journal's lock {path} cannot be taken: {error.strerror}") from None

        def release() -> None:
            with file, contextlib.suppress(OSError):
                os.remove(path)

        return release

    def rest(self) -> None:
        """A released lock has left nothing open."""


_held_files: WeakSet[BinaryIO] = WeakSet()


def _close_in_child() -> None:
    """A process that a tool has forked would otherwise keep the lock after the run's own process has died."""
    for file in list(_held_files):
        file.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_in_child)


def _is_at(file: BinaryIO, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), os.stat(path))
    except FileNotFoundError:
        return False


class AdvisoryLocks:
    """For PostgreSQL: the advisory locks of one session, which `database` must keep to itself."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._generation = forks.generation
        self._lock = threading.Lock()
        self._held: set[int] = set()
        """A session is given a lock that it holds already, so this keeps one process's threads apart."""

    def _own_lock(self) -> threading.Lock:
        """A forked child holds none of its parent's runs, and lacks the thread that may have held the lock."""
        if self._generation != forks.generation:
            self._start_afresh()
        return self._lock

    def take(self, key: bytes) -> Release | None:
        number = int.from_bytes(key[:8], signed=True)
        with self._own_lock():
            if number in self._held:
                return None
            with self._database.transaction(write=True) as db:
                _, [(is_ours,)] = db.batch([(_KEEPALIVES, ()), ("SELECT pg_try_advisory_lock(?)", (number,))])
            if not is_ours:
                return None
            self._held.add(number)

        def release() -> None:
            with self._own_lock():
                self._held.discard(number)
                # A failure closes the connection, which frees the lock just as well.
                with contextlib.suppress(DatabaseError), self._database.transaction(write=True) as db:
                    db.run("SELECT pg_advisory_unlock(?)", number)

        return release

    def rest(self) -> None:
        with self._own_lock():
            if not self._held:
                self._database.disconnect()

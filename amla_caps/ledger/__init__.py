"""Where budgets are counted. The names here are also those of `amla_caps`."""

from __future__ import annotations

import os

from .._wire.errors import LedgerError, PolicyError
from .._wire.showing import show
from ._base import DEFAULT_QUOTA, DEFAULT_TIMEOUT, Ledger
from ._memory import MemoryLedger
from ._sweeping import GRACE

__all__ = ["Ledger", "MemoryLedger", "open_ledger"]


def open_ledger(url: str | os.PathLike[str], *, quota: int = DEFAULT_QUOTA, timeout: float = DEFAULT_TIMEOUT) -> Ledger:
    """Open a lasting ledger, and create it if it is not there. Raises `LedgerError` if that fails.

    `url` is a file's path, "sqlite:///relative.db", "sqlite:////absolute.db" or "postgresql://...". A call that waits
    `timeout` seconds for the ledger is denied. Each root link or pool may hold `quota` rows.
    """
    # A call may wait for a free connection, for the server and for a lock. Its rows should still be there afterwards.
    if type(timeout) not in (int, float) or not 0 < timeout <= GRACE / 3:
        raise PolicyError(f"timeout must be a number of seconds above 0, at most {GRACE // 3}")
    if not isinstance(url, str | os.PathLike):
        raise PolicyError(f"a ledger is named by a path or a URL, not by {show(url)}")
    from ._sql import sqlite_path

    place = os.fspath(url)
    path = sqlite_path(place, "ledger")
    if path is None:
        try:
            from ._postgres import PostgresLedger
        except ImportError as error:
            advice = 'run `pip install ".[postgres]"` in a clone of amla'
            raise LedgerError(f"a PostgreSQL ledger needs psycopg ({error}): {advice}") from None
        return PostgresLedger(place, quota, timeout)
    if path in ("", ":memory:") or "\0" in path:
        raise PolicyError("a lasting ledger needs a file's path; to count in memory, use MemoryLedger()")
    from ._sqlite import SqliteLedger

    return SqliteLedger(path, quota, timeout)

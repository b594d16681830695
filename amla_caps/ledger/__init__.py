"""Where budgets are counted. The names here are also those of `amla_caps`."""

from __future__ import annotations

import os

from .._wire.errors import PolicyError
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
    from ._opening import open_stored

    return open_stored(os.fspath(url), quota, timeout)

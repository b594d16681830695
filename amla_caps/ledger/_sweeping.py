"""When a row may be dropped, given that a verifier's clock can be wrong.

Two rules keep a clock that jumps ahead and comes back from refilling a budget:

1. A ledger remembers the latest end of any row that it has dropped, and refuses to start a row that ends no later,
   because that might be a dropped row starting again from zero. Nor does it say of such a row that it is not there,
   because that might be a raised label. This rule alone is what makes a refill impossible.
2. A ledger sweeps by its own `Reckoning` of the time, which does not follow a jump. So the rows are usually still
   there when the clock comes back, and the first rule refuses nobody.

A tree that has filled its quota is swept by the verifier's clock, and what is dropped then bars that tree alone.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .._wire.errors import LedgerError
from .bill import Debit

# A row outlives its end by this many seconds, so that a verifier whose clock lags a little still finds it.
GRACE = 60
# A clock may gain this many seconds between two sweeps and still be believed.
_LARGEST_STEP = 300
# A clock that has stayed ahead for this many seconds is taken to have been put right.
_LONGEST_DOUBT = 86_400


class Reckoning(NamedTuple):
    """What a ledger takes the time to be. It checks a verifier's clock against `ticks`, which measure intervals."""

    moment: float
    ticks: float
    doubted_for: float | None = None
    """For how many seconds every reading has been too far ahead, or None if the last one was believed."""

    def after(self, now: float, ticks: float) -> Reckoning:
        """The reckoning once a verifier has said that it is `now`."""
        elapsed = max(ticks - self.ticks, 0)  # Ticks start again when a machine does.
        expected = self.moment + elapsed
        doubted_for = 0 if self.doubted_for is None else self.doubted_for + elapsed
        if now <= expected + _LARGEST_STEP or doubted_for >= _LONGEST_DOUBT:
            return Reckoning(now, ticks)
        return Reckoning(expected, ticks, doubted_for)


def cutoff_at(moment: float) -> int:
    """The latest end of a row that may be dropped at `moment`."""
    return int(moment) - GRACE


def refuse_if_swept(new_rows: Iterable[Debit], swept_until: float) -> None:
    """The first rule. `swept_until` is the latest end of a dropped row that could have been one of `new_rows`."""
    for debit in new_rows:
        if debit.expires <= swept_until:
            raise LedgerError(
                f"the ledger has dropped rows that ended as late as Unix time {swept_until}, so it cannot tell what "
                "was spent before then; this machine's clock is behind, or a clock that used the ledger was ahead"
            )

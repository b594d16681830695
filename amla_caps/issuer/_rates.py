"""Token buckets, in bounded memory."""

from __future__ import annotations

import math
import time
from collections import OrderedDict
from collections.abc import Hashable

from ._policy import Limits
from ._problems import Problem

_MAX_BUCKETS = 10_000


class RateLimiter:
    """When it is full, it forgets the bucket that has been idle longest. That can let a caller in, but shuts none out.

    Each kind of caller has a limiter of its own, so strangers can neither drain nor evict a client's bucket.
    """

    def __init__(self) -> None:
        self._buckets: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def take(self, who: Hashable, limits: Limits) -> None:
        self.take_at(who, limits.requests_per_second, limits.burst, 1)

    def take_at(self, who: Hashable, rate: int, burst: int, cost: int) -> None:
        """A request that costs more than the bucket holds leaves it in debt, so none is too large ever to pass."""
        now = time.monotonic()
        left, then = self._buckets.pop(who, (burst, now))
        left = min(burst, left + (now - then) * rate)
        self._buckets[who] = left - cost if left >= 1 else left, now
        if len(self._buckets) > _MAX_BUCKETS:
            self._buckets.popitem(last=False)
        if left < 1:
            detail = f"the limit is {rate} requests a second, in bursts of up to {burst}"
            raise Problem("rate_limited", detail, {"Retry-After": str(math.ceil((1 - left) / rate))})

"""Reads the values that a caller hands to the public functions, and refuses those that cannot be what was meant."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .._wire.cbor import MAX_TIME
from .._wire.errors import PolicyError
from .._wire.numbers import Number, exact
from .._wire.showing import show

Clock = Callable[[], float]


def as_list(values: object, what: str) -> list[Any]:
    """Refuses one value where several are due, since text would be taken letter by letter."""
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise PolicyError(f"{what} must be a list, not {show(values)}")
    return list(values)


def seconds(duration: object, what: str) -> Number:
    """A duration of at least a second, given as a number or a timedelta."""
    number = exact(duration.total_seconds() if hasattr(duration, "total_seconds") else duration)
    if number is None or not 1 <= number <= MAX_TIME:
        raise PolicyError(f"{what} must be a timedelta or a number of seconds from 1 to {MAX_TIME}")
    return number


def expiry_after(ttl: object, clock: Clock) -> int:
    return min(int(clock() + float(seconds(ttl, "ttl"))), MAX_TIME)


def unix_seconds(moment: Any, what: str) -> int:
    number = exact(moment.timestamp() if getattr(moment, "tzinfo", None) is not None else moment)
    if number is None or not 0 <= number <= MAX_TIME:
        raise PolicyError(f"{what} must be Unix seconds, or a datetime with a time zone")
    return int(number)

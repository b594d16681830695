"""ISO dates and instants, as the spans of time that they may mean."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any, NamedTuple

from .errors import PolicyError
from .showing import show

_SECOND = 10**9
_DAY = 86_400 * _SECOND
_MOMENT = (
    r"([0-9]{4})-([0-9]{2})-([0-9]{2})"
    r"(?:[Tt ]([0-9]{2}):([0-9]{2})(?::([0-9]{2})(?:\.([0-9]{1,9}))?)?([Zz]|[+-](?:[01][0-9]|2[0-3]):[0-5][0-9])?)?"
)
# The zones of the world reach from 14 hours ahead of UTC to 12 hours behind it.
_AHEAD, _BEHIND = 14 * 3600 * _SECOND, 12 * 3600 * _SECOND


class Span(NamedTuple):
    """The first and the last nanosecond, in UTC, that `text` may mean."""

    text: str
    first: int
    last: int
    has_zone: bool = True


def span_of(text: str) -> Span | None:
    """A date is that whole day in UTC. A time of day without a zone may be in any. None if `text` is neither."""
    found = re.fullmatch(_MOMENT, text)
    if found is None:
        return None
    year, month, day, hour, minute, second = (int(each or 0) for each in found.groups()[:6])
    try:
        days = datetime(year, month, day, hour, minute, second).toordinal()
    except ValueError:
        return None
    fraction, zone = found[7] or "", found[8]
    written = days * _DAY + (hour * 3600 + minute * 60 + second) * _SECOND + int(fraction.ljust(9, "0"))
    if found[4] is None:
        return Span(text, written, written + _DAY - 1)
    if zone is None:
        return Span(text, written - _AHEAD, written + _BEHIND, has_zone=False)
    minutes_ahead = 0 if zone in "Zz" else int(zone[:3]) * 60 + int(zone[0] + zone[4:])
    instant = written - minutes_ahead * 60 * _SECOND
    return Span(text, instant, instant)


def read_bound(text: Any) -> Span:
    span = span_of(text) if type(text) is str else None
    if span is None or not span.has_zone:
        raise PolicyError(f'{show(text)} is not a date such as 2026-01-01, or a time with a zone: "2026-01-01T09:00Z"')
    return span

"""Messages made of parts, so that an argument's value can be withheld after the message was put together."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ._operators import ALL, ANY, IN, NOT_IN, OPERATORS, Wire, scalar_from_wire
from ._values import plain, show

REDACTED = "[redacted]"


class Sensitive(NamedTuple):
    """Text that gives away the value of the argument at `path`."""

    path: str
    text: str


Words = list[str | Sensitive]


def is_redacted(path: str, redact: Collection[str]) -> bool:
    """Whether `redact` names the path, a path above it, or any key along it."""
    names = [redact] if isinstance(redact, str) else redact
    return any(f"/{name}/" in f"/{path}/" for name in names)


def render(words: Iterable[str | Sensitive], redact: Collection[str] = ()) -> str:
    return "".join(
        part if isinstance(part, str) else REDACTED if is_redacted(part.path, redact) else part.text for part in words
    )


def joined(separator: str, phrases: Iterable[Words]) -> Words:
    return [part for phrase in phrases for part in (separator, *phrase)][1:]


def listing(texts: list[str], most: int | None = None) -> str:
    if most is None or len(texts) <= most:
        return ", ".join(texts)
    return f"{', '.join(texts[:most])} and {len(texts) - most:,} more"


def constraint_words(wire: Wire, *, brief: bool = False, nested: bool = False) -> Words:
    """`brief` shortens long sets and texts, for a message; without it nothing is left out."""
    if wire[0] in (ALL, ANY):
        parts = (constraint_words(part, brief=brief, nested=True) for part in wire[1:])
        words = joined(" and " if wire[0] == ALL else " or ", parts)
        return ["(", *words, ")"] if nested else words
    start = f"{plain(wire[1])} {OPERATORS[wire[0]].words}"
    if len(wire) == 2:
        return [start]
    is_set = wire[0] in (IN, NOT_IN)
    shown = [show(scalar_from_wire(each), 200 if brief else 1 << 30) for each in (wire[2] if is_set else wire[2:])]
    operand = f"[{listing(shown, 20 if brief else None)}]" if is_set else shown[0]
    return [start, " ", Sensitive(wire[1], operand)]


def counted(number: object, noun: str) -> str:
    return f"{show(number)} {noun}{'' if number == 1 else 's'}"


def period_words(per: int | None) -> str:
    if per is None:
        return "in all"
    size, unit = next(u for u in ((86400, "day"), (3600, "hour"), (60, "minute"), (1, "second")) if per % u[0] == 0)
    return f"per {unit}" if per == size else f"per {per // size} {unit}s"


def time_words(moment: int) -> str:
    # Windows formats no time past the year 3000.
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(moment)) if moment < 32_000_000_000 else f"Unix {moment}"

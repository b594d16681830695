"""Method names, and the patterns that match them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from .errors import PolicyError
from .showing import show

_MAX_LENGTH = 256
_METHOD = re.compile(r"[A-Za-z0-9_-]+(?:/[A-Za-z0-9_-]+)*")
_SEGMENT = r"(?:\*\*|(?:[A-Za-z0-9_-]|\*(?!\*))++)"
_PATTERN = re.compile(rf"{_SEGMENT}(?:/{_SEGMENT})*")


def canonical_method(name: str) -> str:
    """The one name of a method: a leading "mcp:" is dropped once, and "." becomes "/". `PolicyError` if invalid."""
    method = _respell(name)
    if len(method) > _MAX_LENGTH or not _METHOD.fullmatch(method):
        raise PolicyError(
            f"{show(name)} is not a method name: it takes up to {_MAX_LENGTH} characters, "
            'in segments of letters, digits, "_" and "-" that are joined by "/" or "."'
        )
    return method


def canonical_pattern(pattern: str) -> str:
    return read_pattern(_respell(pattern))


def _respell(name: object) -> str:
    if not isinstance(name, str):
        raise PolicyError(f"a method is named by text, not by {show(name)}")
    return str.removeprefix(name, "mcp:").replace(".", "/")


def read_pattern(pattern: Any) -> str:
    if type(pattern) is not str or len(pattern) > _MAX_LENGTH or not _PATTERN.fullmatch(pattern):
        raise PolicyError(
            f"{show(pattern)} is not a method pattern: it takes up to {_MAX_LENGTH} characters, "
            'in segments of letters, digits, "_", "-" and "*" that are joined by "/"; "**" is a segment by itself'
        )
    return pattern


def covers(pattern: str, other: str) -> bool:
    """Whether `pattern` matches the method `other`.

    If `other` is a pattern too, True means that `pattern` matches all that it does; False may be over-cautious.
    """
    runs: list[list[str]] = [[]]
    for segment in pattern.split("/"):
        if segment == "**":
            runs.append([])
        else:
            runs[-1].append(segment)
    segments = other.split("/")

    def fits(run: list[str], at: int) -> bool:
        return all(map(_segment_covers, run, segments[at : at + len(run)]))

    if len(runs) == 1:
        return len(runs[0]) == len(segments) and fits(runs[0], 0)
    first, *middle, last = runs
    at, end = len(first), len(segments) - len(last)
    if at > end or not fits(first, 0) or not fits(last, end):
        return False
    # A run is the segments between two "**". Each is matched at its earliest place, which leaves the most room for
    # the later ones, so there is no need to backtrack.
    for run in middle:
        while at + len(run) <= end and not fits(run, at):
            at += 1
        at += len(run)
    return at <= end


def _segment_covers(glob: str, segment: str) -> bool:
    if "*" not in glob or segment == "**":
        return glob == segment
    first, *middle, last = glob.split("*")
    at, end = len(first), len(segment) - len(last)
    if at > end or not segment.startswith(first) or not segment.endswith(last):
        return False
    for piece in middle:
        at = segment.find(piece, at, end)
        if at < 0:
            return False
        at += len(piece)
    return True


def overlaps(left: str, right: str) -> bool:
    """Whether some method matches both patterns."""
    return _meet(left.split("/"), right.split("/"), "**", lambda a, b: _meet(a, b, "*", str.__eq__))


def _meet(left: Sequence[str], right: Sequence[str], star: str, agree: Callable[[str, str], bool]) -> bool:
    """Walks both sequences at once. A star either ends, or swallows the other side's next element."""
    seen = set()
    pending = [(0, 0)]
    while pending:
        place = i, j = pending.pop()
        if place in seen or i > len(left) or j > len(right):
            continue
        seen.add(place)
        if star in (*left[i : i + 1], *right[j : j + 1]):
            pending += [(i + 1, j), (i, j + 1)]
        elif i < len(left) and j < len(right) and agree(left[i], right[j]):
            pending.append((i + 1, j + 1))
    return (len(left), len(right)) in seen

"""What a test can say of a value. "All" is the least of several verdicts, "any" the greatest, and "not" the reverse."""

from __future__ import annotations

from typing import Any

FAIL, DOUBT, PASS = range(3)

Verdict = int

EMPTY = object()
"""What a path finds where "*" meets an empty array."""

MISSHAPEN = object()
"""What a path finds where the arguments have another shape than it expects."""


def is_absent(result: Any) -> bool:
    """A missing or null value is found as None."""
    return result is None or result is EMPTY


def unfit(result: Any) -> Verdict:
    """The verdict on a result that is not of the type that the test is for."""
    return FAIL if is_absent(result) else DOUBT

"""What every command shares for talking to a person."""

from __future__ import annotations

import re
import sys

# C0 and C1 controls but tab and line feed, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class UsageError(Exception):
    """The command was called wrongly. It exits 2 with this message."""


def printable(text: str) -> str:
    """`text` with anything that a terminal would obey spelt out as an escape."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def complain(message: str) -> None:
    print(f"amla: {printable(message)}", file=sys.stderr)


def one_line(text: str) -> str:
    """As `printable`, for text that must not pass itself off as further lines of a listing."""
    return printable(text).replace("\n", "\\n")

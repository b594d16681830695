"""Appending to a file so that a failure leaves no half of an entry behind."""

from __future__ import annotations

import contextlib
import os


def write_all(file: int, data: bytes | bytearray, size: int) -> None:
    """Appends all of `data` to a file of `size` bytes, or none of it."""
    try:
        written = os.write(file, data)
        while written < len(data):
            written += os.write(file, memoryview(data)[written:])
    except BaseException:
        with contextlib.suppress(OSError):
            os.ftruncate(file, size)
        raise

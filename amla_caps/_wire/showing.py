"""Values and times as they are quoted in a message. A stranger may have written them."""

from __future__ import annotations

import json
import time
from decimal import Decimal

from .numbers import exact, number_fault, spell


def show(value: object, room: int = 80) -> str:
    """A value for a message: short, on one line, and never the contents of a list or an object."""
    if isinstance(value, str):
        return plain(json.dumps(value[:room], ensure_ascii=False)) + "..." * (len(value) > room)
    if value is None or type(value) is bool:
        return json.dumps(value)
    if type(value) is list:
        return f"a list of {len(value)}"
    if type(value) is dict:
        return "an object"
    if type(value) not in (int, float, Decimal):
        return f"a value of type {type(value).__name__}"
    number = exact(value)
    if number is None or number_fault(number):
        return "a number out of range"
    return spell(number)


def plain(text: str) -> str:
    """`text` with whatever would break a line, steer a terminal or hide itself spelt out as an escape."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def time_words(moment: int) -> str:
    # Windows formats no time past the year 3000.
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(moment)) if moment < 32_000_000_000 else f"Unix {moment}"

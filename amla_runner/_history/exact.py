"""JSON in which a decimal keeps every digit, for the arguments that a chain has judged."""

from __future__ import annotations

import json
from decimal import Decimal
from functools import partial
from typing import Any


def exact_json(value: Any, *, only_ascii: bool = False) -> bytes:
    """`read_exact` gives equal values back."""
    try:
        return json.dumps(value, separators=(",", ":"), ensure_ascii=only_ascii).encode()
    except TypeError:
        write = partial(exact_json, only_ascii=only_ascii)  # It holds a decimal, which that cannot write as a number.
    if isinstance(value, dict):
        return b"{%b}" % b",".join(b"%b:%b" % (write(key), write(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return b"[%b]" % b",".join(map(write, value))
    return str(Decimal(value)).encode()


def read_exact(text: str | bytes) -> Any:
    return json.loads(text, parse_float=Decimal)

"""Values on their way to and from the host: JSON, in which bytes are strings that begin with a random marker."""

import binascii
import dataclasses
import datetime
import decimal
import enum
import json
import os
import sqlite3
import uuid
from collections.abc import Callable, Collection, Mapping
from fractions import Fraction


def _plain(value: object) -> object:
    """What JSON has for a value that it does not know."""
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (decimal.Decimal, Fraction)):
        # An amount must not change on its way.
        if value == int(value):
            return int(value)
        if type(value)(repr(number := float(value))) == value:
            return number
        raise ValueError(f"{value!r} has more digits than a JSON number keeps: round it, or pass it as a str")
    if isinstance(value, (os.PathLike, uuid.UUID)):
        return str(value)
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, (Mapping, sqlite3.Row)):
        return dict(value)
    if isinstance(value, Collection) and not isinstance(value, (bytes, bytearray, memoryview, type)):
        return list(value)
    advice = ": await it first" if hasattr(value, "__await__") else ": make it a list" * hasattr(value, "__next__")
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON{advice}")


def _encoder(default: Callable[[object], object]) -> Callable[[object], str]:
    return json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=default).encode


def write_arguments(arguments: dict[str, object]) -> bytes:
    marker = ""

    def marked(value: object) -> object:
        nonlocal marker
        if not isinstance(value, (bytes, bytearray, memoryview)):
            return _plain(value)
        marker = marker or os.urandom(16).hex()
        return f"{marker}b{binascii.b2a_base64(value, newline=False).decode()}"

    text = _encoder(marked)(arguments)
    return (f"{text}\0{marker}" if marker else text).encode()


def write_returned(value: object) -> bytes:
    """A value that has no JSON is given as its `repr`."""
    try:
        return _encoder(_plain)(value).encode()
    except (TypeError, ValueError, OverflowError, RecursionError):
        return json.dumps(repr(value).encode(errors="replace").decode()).encode()


def read_result(sent: bytes) -> object:
    text, _, marker = sent.decode().partition("\0")

    def unmarked(value: object) -> object:
        if isinstance(value, dict):
            return {key: unmarked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [unmarked(item) for item in value]
        if not isinstance(value, str) or not value.startswith(marker):
            return value
        content = value[len(marker) + 1 :]
        return content.encode() if value[len(marker)] == "t" else binascii.a2b_base64(content)

    return unmarked(json.loads(text)) if marker else json.loads(text)

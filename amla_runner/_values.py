"""Values as they pass between a script and the host (specs/guest-protocol.md).

They are JSON. If they hold something that JSON cannot, a NUL and a marker follow, and each such value is a string that
begins with the marker. The sender makes a new random marker each time, so that no data can be taken for one.
"""

from __future__ import annotations

import binascii
import json
import os
import re
from collections.abc import Callable
from typing import Any

from amla_caps import AmlaError, parse_json

from ._errors import ToolError

# A value of two or three bytes can take hundreds once it is converted, so the number of values is limited too.
MAX_VALUES = 2_000_000
MAX_CONTAINERS = 200_000
ROUNDED = "is a Number past 2^53, which may have been rounded: pass a BigInt, such as 1234567890123456789n"

Path = tuple[str | int, ...]

_MARKER = re.compile(rb"[0-9a-f]{32}")


class Rounded(float):
    """A whole JavaScript Number past 2^53. It will do as a float, but may not be the integer that was meant."""

    __slots__ = ()


class Marked(dict[str, Any]):
    """Arguments that hold bytes or a `Rounded` somewhere. Arguments in a plain `dict` are JSON throughout."""

    __slots__ = ()


def read_arguments(sent: bytes) -> Any:
    """A call's arguments, read strictly. Raises `AmlaError` if they are malformed, and `ToolError` if too many."""
    text, separator, marker = sent.partition(b"\0")
    if len(text) > MAX_CONTAINERS and _has_too_many_values(text):
        raise ToolError(
            f"wrong arguments: one call may hold {MAX_VALUES:,} keys and values, "
            f"of which {MAX_CONTAINERS:,} may be objects or lists. Send them in several calls",
            code="invalid_arguments",
        )
    value = parse_json(text)
    if not separator:
        return value
    if not _MARKER.fullmatch(marker) or type(value) is not dict:
        raise AmlaError("invalid JSON: it holds a NUL", "invalid_json")
    prefix = marker.decode()
    return Marked(with_leaves(value, lambda leaf, path: _unmarked(leaf, prefix)))


def as_sent(sent: bytes) -> Any:
    """A call's arguments as JSON's values, for a record of a call that may have been refused. None if malformed."""
    try:
        return as_json(read_arguments(sent)) if b"\0" in sent else json.loads(sent)
    except (ValueError, RecursionError, AmlaError, ToolError):
        return None


def read_result(sent: bytes) -> Any:
    """A result as the script gets it, with null in place of any bytes."""
    text, _, marker = sent.decode().partition("\0")

    def unmarked(leaf: Any, path: Path) -> Any:
        if type(leaf) is not str or not leaf.startswith(marker):
            return leaf
        return leaf[len(marker) + 1 :] if leaf[len(marker)] == "t" else None

    return with_leaves(json.loads(text), unmarked) if marker else json.loads(text)


def _has_too_many_values(text: bytes) -> bool:
    """Counts the punctuation outside strings, which is much cheaper than making the values."""
    if not _has_too_much_punctuation(text):
        return False
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 2 * MAX_VALUES:
        return True
    return _has_too_much_punctuation(b"".join(unescaped.split(b'"')[::2]))


def _has_too_much_punctuation(text: bytes) -> bool:
    containers = text.count(b"[") + text.count(b"{")
    return containers > MAX_CONTAINERS or containers + text.count(b",") + text.count(b":") > MAX_VALUES


def _unmarked(leaf: Any, marker: str) -> Any:
    if type(leaf) is not str or marker not in leaf:
        return leaf
    kind, content = leaf[: len(marker) + 1], leaf[len(marker) + 1 :]
    try:
        if kind == f"{marker}b":
            return binascii.a2b_base64(content, strict_mode=True)
        if kind == f"{marker}n" and re.fullmatch(r"-?[0-9]{16,21}", content):
            return Rounded(content)
    except ValueError:
        pass  # It is refused below, like any other string that misuses the marker.
    raise AmlaError("invalid JSON: bytes must be a value of their own, not part of a text", "invalid_json")


def with_leaves(value: Any, change: Callable[[Any, Path], Any], path: Path = ()) -> Any:
    """A copy of `value` in which `change` has replaced everything but objects and lists."""
    if isinstance(value, dict):
        return {key: with_leaves(item, change, (*path, key)) for key, item in value.items()}
    if type(value) is list:
        return [with_leaves(item, change, (*path, index)) for index, item in enumerate(value)]
    return change(value, path)


def copied(value: Any) -> Any:
    """A copy in which no object or list is shared, with `value` or within itself."""
    return with_leaves(value, lambda leaf, path: leaf)


def bytes_form(data: bytes | bytearray) -> str | dict[str, str]:
    """What rules, approvals and the audit log see of bytes. No two byte strings have the same form."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"$bytes": _base64(data)}


def as_json(params: Any) -> Any:
    """Arguments as JSON's values alone, for the authority and the audit log."""

    def plain(leaf: Any, path: Path) -> Any:
        return bytes_form(leaf) if type(leaf) is bytes else float(leaf) if type(leaf) is Rounded else leaf

    return with_leaves(params, plain) if type(params) is Marked else params


def with_bytes(form: dict[str, Any], sent: bytes) -> Any:
    """`form`, with bytes again wherever the script sent them and no conversion has changed them."""

    def restored(form: Any, given: Any) -> Any:
        if type(form) is dict and isinstance(given, dict):
            return {key: restored(item, given.get(key)) for key, item in form.items()}
        if type(form) is list and type(given) is list and len(form) == len(given):
            return list(map(restored, form, given))
        return given if type(given) is bytes and form == bytes_form(given) else form

    return restored(form, read_arguments(sent)) if b"\0" in sent else form


def merged(value: Any, defaults: Any) -> Any:
    """`value` with the defaults filled in."""
    if type(value) is list and type(defaults) is list:
        return [merged(item, inner) for item, inner in zip(value, defaults, strict=True)]
    if type(value) is dict and type(defaults) is dict:
        return defaults | {key: merged(item, defaults.get(key)) for key, item in value.items()}
    return value


class Marker:
    """Marks the bytes in one result."""

    def __init__(self) -> None:
        self._text = os.urandom(16).hex()
        self._count = 0

    def of_bytes(self, data: bytes | bytearray | memoryview) -> str:
        self._count += 1
        return f"{self._text}b{_base64(data)}"

    def of_text(self, text: str) -> str:
        """Bytes that JavaScript gets as this text, and that the shell prints without adding a newline."""
        self._count += 1
        return f"{self._text}t{text}"

    def appended_to(self, text: str) -> str:
        if not self._count:
            return text
        if text.count(f'"{self._text}') != self._count:
            raise ValueError("a serializer has changed or dropped bytes after they were marked")
        return f"{text}\0{self._text}"


def _base64(data: bytes | bytearray | memoryview) -> str:
    return binascii.b2a_base64(bytes(data), newline=False).decode()

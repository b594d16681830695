"""The container of recordings and snapshots: a CBOR sequence of checksummed batches of flat events.

The reader is our own because it must refuse what a general decoder accepts: tags, maps, nesting, and lengths that the
file does not back. It never holds more than one batch.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO
from zlib import crc32

import cbor2

from .._errors import SandboxError

Event = tuple[Any, ...]
Shapes = Mapping[str, Sequence[type | tuple[type, ...]]]

VERSION = 1
# The CBOR array [checksum of the length, checksum of the batch, batch], with every number in four bytes.
_HEAD = struct.Struct(">2sIcIcI")
_MARKS = (b"\x83\x1a", b"\x1a", b"\x5a")
_MAX_FIELDS = 16
_SIMPLE = {20: False, 21: True, 22: None}


class Damaged(SandboxError):
    """The bytes are not what this format allows."""


class Truncated(Damaged):
    """The bytes end in the middle of a batch."""


def opening(kind: str) -> bytes:
    return cbor2.dumps([f"amla-{kind}", VERSION])


def batch(events: Sequence[Event]) -> bytes:
    body = cbor2.dumps(events)
    return _HEAD.pack(_MARKS[0], crc32(len(body).to_bytes(4)), _MARKS[1], crc32(body), _MARKS[2], len(body)) + body


def read(file: BinaryIO, kind: str, shapes: Shapes) -> Iterator[Event]:
    """Each event, once its fields are known to have the types in `shapes`."""
    size, expected = file.seek(0, os.SEEK_END), opening(kind)
    file.seek(0)
    found = file.read(len(expected))
    if len(found) < len(expected) or found[:-1] != expected[:-1]:
        raise Damaged(f"this is not a {kind}")
    if found != expected:
        raise Damaged(f"this {kind} has format version {found[-1]}, and this release reads version {VERSION}")
    while head := file.read(_HEAD.size):
        place = file.tell() - len(head)
        if len(head) < _HEAD.size:
            raise Truncated(f"the {kind} is cut short at byte {place}")
        first, length_sum, second, body_sum, third, length = _HEAD.unpack(head)
        if (first, second, third) != _MARKS or length_sum != crc32(head[-4:]):
            raise Damaged(f"the {kind} is damaged at byte {place}")
        if length > size - file.tell():
            raise Truncated(f"the {kind} is cut short at byte {place}")
        body = file.read(length)
        try:
            if crc32(body) != body_sum:
                raise ValueError("its checksum is wrong")
            yield from _Batch(body).events(shapes)
        except ValueError as error:
            raise Damaged(f"the {kind} is damaged in the batch at byte {place}: {error}") from None


class _Batch:
    def __init__(self, body: bytes) -> None:
        self._body, self._at = body, 0

    def events(self, shapes: Shapes) -> Iterator[Event]:
        for _ in range(self._array()):
            if not 0 < (count := self._array()) <= _MAX_FIELDS:
                raise ValueError("an event has no fields, or too many")
            name, *fields = event = tuple([self._scalar() for _ in range(count)])
            shape = shapes.get(name)
            if shape is None or len(shape) != len(fields) or not all(map(isinstance, fields, shape)):
                raise ValueError(f"an event {str(name)[:40]!r} is unknown or has the wrong fields")
            yield event
        if self._at != len(self._body):
            raise ValueError("bytes follow the last event")

    def _take(self, count: int) -> bytes:
        self._at += count
        if self._at > len(self._body):
            raise ValueError("a value is longer than its batch")
        return self._body[self._at - count : self._at]

    def _head(self) -> tuple[int, int]:
        major, small = divmod(self._take(1)[0], 32)
        if small > 27 or (major == 7 and small not in _SIMPLE):
            raise ValueError("a value is of a kind that this format lacks")
        return major, small if small < 24 else int.from_bytes(self._take(1 << (small - 24)))

    def _array(self) -> int:
        major, count = self._head()
        if major != 4:
            raise ValueError("an array is missing")
        return count

    def _scalar(self) -> Any:
        major, number = self._head()
        if major < 2 and number < 1 << 63:
            return -1 - number if major else number
        if major in (2, 3):
            return self._take(number) if major == 2 else self._take(number).decode()
        if major == 7:
            return _SIMPLE[number]
        raise ValueError("a value is of a kind that this format lacks")

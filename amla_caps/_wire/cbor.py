"""Strict CBOR, and the small readers from which each format's schema is put together.

A reader takes a decoded CBOR value and gives its immutable form, or raises `PolicyError`. The same readers run on what
an author builds and on what arrives in a token, so nothing can be signed that would not be read back.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NoReturn, TypeVar

import cbor2

from .errors import InvalidToken, PolicyError

MAX_INTEGER = 2**53 - 1  # Any language can hold integers up to this one.
MAX_TIME = 253_402_300_799  # The last second of the year 9999.
_MAX_NESTING = 24  # The schemas' own limits are tighter. This one bounds the work before they are checked.
_MAX_REMEMBERED_BYTES = 2048

_Value = TypeVar("_Value")
Reader = Callable[[Any], _Value]
Fields = dict[int, Any]
"""A record as it is encoded: a map whose keys are small integers."""


class _NoTags(dict[int, Any]):
    """Refuses a tag before its content is read: cbor2's own decoders compile regexes and expand references."""

    def __getitem__(self, tag: int) -> NoReturn:
        raise cbor2.CBORDecodeError("tags are not allowed")


_NO_TAGS = _NoTags()


def encode(value: object) -> bytes:
    """`value` in deterministic CBOR, given that its maps are in order already."""
    try:
        return cbor2.dumps(value)
    except UnicodeEncodeError:
        raise PolicyError("text must be valid Unicode, but this has a lone surrogate") from None
    except cbor2.CBOREncodeError:
        raise PolicyError("it holds a value that CBOR cannot encode") from None


def decode(data: bytes, read: Reader[_Value], what: str) -> _Value:
    """What `read` makes of `data`. Raises `InvalidToken` unless `data` is that value's one encoding."""
    try:
        value = cbor2.loads(
            data, semantic_decoders=_NO_TAGS, max_depth=_MAX_NESTING, allow_indefinite=False, allow_duplicate_keys=False
        )
    except cbor2.CBORError as error:
        raise InvalidToken(f"{what} is not plain CBOR: {ascii(str(error.__cause__ or error))[1:-1][:80]}") from None
    try:
        result = read(value)
    except PolicyError as error:
        raise InvalidToken(f"{what} is malformed: {error}") from None
    if cbor2.dumps(value) != data:
        raise InvalidToken(f"{what} is not in deterministic CBOR, or has trailing bytes")
    return result


def remembered(read: Reader[_Value]) -> Reader[_Value]:
    """`read`, with a cache of the last 256 small values that it accepted, filed under their encoding.

    It is for rules, which repeat in every chain that is minted from one policy. What a reader gives is immutable and
    depends on those bytes alone, so sharing it is safe.
    """

    @lru_cache(maxsize=256)
    def read_encoded(data: bytes) -> _Value:
        return read(cbor2.loads(data))

    def read_or_recall(value: Any) -> _Value:
        data = encode(value)
        return read_encoded(data) if len(data) <= _MAX_REMEMBERED_BYTES else read(value)

    return read_or_recall


def record(
    make: Callable[..., _Value], fields: dict[int, tuple[str, Reader[Any]]], required: set[int]
) -> Reader[_Value]:
    """Reads a map whose keys are those of `fields`, in rising order. `make` gets each field under its name."""

    def read(value: Any) -> _Value:
        if type(value) is not dict:
            raise PolicyError("expected a map")
        found, previous = {}, 0
        for key, item in value.items():
            # The type is tested first, since True and 1.0 would both find the entry for 1.
            if type(key) is not int or key <= previous or key not in fields:
                raise PolicyError("a map key is unknown or out of order")
            previous = key
            name, read_field = fields[key]
            try:
                found[name] = read_field(item)
            except PolicyError as error:
                raise PolicyError(f"{name}: {error}") from None
        if not value.keys() >= required:
            raise PolicyError(f"{fields[min(required - value.keys())][0]} is missing")
        return make(**found)

    return read


def array(each: Reader[_Value], fewest: int = 0, most: int = MAX_INTEGER) -> Reader[tuple[_Value, ...]]:
    def read(value: Any) -> tuple[_Value, ...]:
        if type(value) is not list:
            raise PolicyError("expected a list")
        if not fewest <= len(value) <= most:
            raise PolicyError("the list is empty" if not value else f"the list has more than {most:,} entries")
        return tuple(map(each, value))

    return read


def integer(least: int = 0, most: int = MAX_INTEGER) -> Reader[int]:
    def read(value: Any) -> int:
        if type(value) is not int or not least <= value <= most:
            raise PolicyError(f"expected a whole number from {least} to {most}")
        return value

    return read


def octets(size: int) -> Reader[bytes]:
    def read(value: Any) -> bytes:
        if type(value) is not bytes or len(value) != size:
            raise PolicyError(f"expected {size} bytes")
        return value

    return read


def label(value: Any) -> str:
    if type(value) is not str or not 0 < len(value) <= 256:
        raise PolicyError("expected text of 1 to 256 characters")
    return value


moment = integer(0, MAX_TIME)


def without_unset(fields: Fields) -> Fields:
    """A record that is ready to be encoded: its keys are in order, and a field that is None is left out."""
    return {key: fields[key] for key in sorted(fields) if fields[key] is not None}

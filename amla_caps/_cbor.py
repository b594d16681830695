"""Strict CBOR, and the small checks from which each format's schema is put together.

A check raises `PolicyError`. The same checks run on what an author builds and on what arrives in a token, so
nothing can be signed that would not be read back; `decode` turns the error into `InvalidToken`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import cbor2

from ._errors import InvalidToken, PolicyError

MAX_INTEGER = 2**53 - 1  # Any language can hold these.
MAX_TIME = 253_402_300_799  # The last second of the year 9999.
_MAX_NESTING = 24  # The schemas' own limits are tighter. This one bounds the work before they are checked.

Check = Callable[[Any], object]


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


def decode(data: bytes, check: Check, what: str) -> Any:
    """The value of `data`, if it passes `check` and `data` is its one encoding."""
    try:
        value = cbor2.loads(
            data, semantic_decoders=_NO_TAGS, max_depth=_MAX_NESTING, allow_indefinite=False, allow_duplicate_keys=False
        )
    except cbor2.CBORError as error:
        raise InvalidToken(f"{what} is not plain CBOR: {ascii(str(error.__cause__ or error))[1:-1][:80]}") from None
    try:
        check(value)
    except PolicyError as error:
        raise InvalidToken(f"{what} is malformed: {error}") from None
    if cbor2.dumps(value) != data:
        raise InvalidToken(f"{what} is not in deterministic CBOR, or has trailing bytes")
    return value


def record(fields: dict[int, tuple[str, Check]], required: set[int]) -> Check:
    """A map whose keys are small integers in rising order."""

    def check(value: Any) -> None:
        if type(value) is not dict:
            raise PolicyError("expected a map")
        previous = 0
        for key, item in value.items():
            # The type comes first, since True and 1.0 would both find the entry for 1.
            if type(key) is not int or key <= previous or key not in fields:
                raise PolicyError("a map key is unknown or out of order")
            previous = key
            try:
                fields[key][1](item)
            except PolicyError as error:
                raise PolicyError(f"{fields[key][0]}: {error}") from None
        if not value.keys() >= required:
            raise PolicyError(f"{fields[min(required - value.keys())][0]} is missing")

    return check


def array(each: Check, fewest: int = 0, most: int = MAX_INTEGER) -> Check:
    def check(value: Any) -> None:
        if type(value) is not list:
            raise PolicyError("expected a list")
        if not fewest <= len(value) <= most:
            raise PolicyError("the list is empty" if not value else f"the list has more than {most:,} entries")
        for item in value:
            each(item)

    return check


def integer(least: int = 0, most: int = MAX_INTEGER) -> Check:
    def check(value: Any) -> None:
        if type(value) is not int or not least <= value <= most:
            raise PolicyError(f"expected a whole number from {least} to {most}")

    return check


def octets(size: int) -> Check:
    def check(value: Any) -> None:
        if type(value) is not bytes or len(value) != size:
            raise PolicyError(f"expected {size} bytes")

    return check


def label(value: Any) -> None:
    if type(value) is not str or not 0 < len(value) <= 256:
        raise PolicyError("expected text of 1 to 256 characters")


moment = integer(0, MAX_TIME)

"""Exact numbers: they compare and add without rounding, and each has one encoding."""

from __future__ import annotations

import math
import re
from decimal import Context, Decimal, Inexact

from .cbor import MAX_INTEGER
from .errors import PolicyError

Number = int | Decimal

MAX_DIGITS = 100
_MAX_EXPONENT = 400
_NUMBER_RANGE = f"a number has at most {MAX_DIGITS} significant digits and an exponent within ±{_MAX_EXPONENT}"
_WIRE_NUMBER = re.compile(rb"-?[0-9]{1,100}e-?[0-9]{1,3}")

# This is wide enough for any sum of numbers in range. The thread's own context would round at 28 digits.
_EXACT = Context(prec=1000, traps=[Inexact])


def exact(value: object) -> Number | None:
    """The number that `value` means, a float meaning its shortest decimal. None for anything else, a bool too."""
    if type(value) is int:
        return value
    if type(value) is float:
        if value.is_integer() and abs(value) <= MAX_INTEGER:
            return int(value)
        value = Decimal(repr(value))
    return value if type(value) is Decimal and value.is_finite() else None


def add(left: Number, right: Number) -> Number:
    if type(left) is int and type(right) is int:
        return left + right
    return _EXACT.add(left, right)


def subtract(left: Number, right: Number) -> Number:
    return tidy(_EXACT.subtract(left, right))


def tidy(number: Number) -> Number:
    """An int if `number` is whole, else a Decimal without trailing zeros."""
    return int(number) if number == int(number) else _EXACT.normalize(number)


def number_to_wire(number: Number) -> int | bytes:
    """The one encoding of a number: an integer if it is a small one, else ASCII such as b"995e-2"."""
    if type(number) is int and abs(number) <= MAX_INTEGER:
        return number
    if not number:
        return 0
    if type(number) is int and number.bit_length() > 4 * (MAX_DIGITS + _MAX_EXPONENT):
        raise PolicyError(_NUMBER_RANGE)
    negative, digits, exponent = Decimal(number).as_tuple()
    mantissa = "".join(map(str, digits)).rstrip("0")
    exponent = int(exponent) + len(digits) - len(mantissa)
    if len(mantissa) > MAX_DIGITS or abs(exponent) > _MAX_EXPONENT:
        raise PolicyError(_NUMBER_RANGE)
    if exponent >= 0 and -MAX_INTEGER <= number <= MAX_INTEGER:
        return int(number)
    return f"{'-' * negative}{mantissa}e{exponent}".encode()


def number_from_wire(wire: object) -> Number:
    if type(wire) is int and -MAX_INTEGER <= wire <= MAX_INTEGER:
        return wire
    if type(wire) is bytes and _WIRE_NUMBER.fullmatch(wire):
        number = Decimal(wire.decode())
        if number_to_wire(number) == wire:
            return tidy(number)
    raise PolicyError("expected a finite number")


def number_fault(value: object) -> str | None:
    """What keeps `value` from being a number that a call may hold, or None."""
    if type(value) is float and math.isfinite(value):
        return None
    if type(value) not in (int, float, Decimal):
        return f"a value of type {type(value).__name__}"
    number = exact(value)
    if number is None:
        return "NaN or an infinity"
    try:
        number_to_wire(number)
    except PolicyError:
        return f"a number out of range ({_NUMBER_RANGE})"
    return None


def spell(number: Number) -> str:
    """The one way in which a number is written for people and in logs. It must have no `number_fault`."""
    decimal = _EXACT.normalize(number)
    return format(decimal, "f" if abs(decimal.adjusted()) < 30 else "e")

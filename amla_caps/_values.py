"""JSON values as the gate sees them: exact numbers, strict reading, and one digest for one call."""

from __future__ import annotations

import hashlib
import json
import math
import re
from decimal import Context, Decimal, Inexact
from typing import Any, NoReturn

import cbor2

from ._cbor import MAX_INTEGER
from ._errors import AmlaError, PolicyError

Number = int | Decimal

MAX_DEPTH = 64
_MAX_DIGITS = 100
_MAX_EXPONENT = 400
_PLAIN_INTEGERS = 10**_MAX_DIGITS
_NUMBER_RANGE = f"a number has at most {_MAX_DIGITS} significant digits and an exponent within ±{_MAX_EXPONENT}"
_WIRE_NUMBER = re.compile(rb"-?[0-9]{1,100}e-?[0-9]{1,3}")

# Wide enough for any sum of numbers in range. The thread's own context would round at 28 digits.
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
    if type(number) is int and number.bit_length() > 4 * (_MAX_DIGITS + _MAX_EXPONENT):
        raise PolicyError(_NUMBER_RANGE)
    negative, digits, exponent = Decimal(number).as_tuple()
    mantissa = "".join(map(str, digits)).rstrip("0")
    exponent = int(exponent) + len(digits) - len(mantissa)
    if len(mantissa) > _MAX_DIGITS or abs(exponent) > _MAX_EXPONENT:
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


def json_fault(value: Any, depth: int = 1) -> str | None:
    """What keeps this list or dict from being JSON, or None. Subclasses could answer the gate and the tool apart."""
    if depth > MAX_DEPTH:
        return f"nesting deeper than {MAX_DEPTH} levels"
    if type(value) is dict:
        for key in value:
            if type(key) is not str or not (key.isascii() or _is_unicode(key)):
                return "a key that is not valid text"
        value = value.values()
    for item in value:
        kind = type(item)
        if kind is str:
            if not (item.isascii() or _is_unicode(item)):
                return "text with a lone surrogate"
        elif kind is int and -_PLAIN_INTEGERS < item < _PLAIN_INTEGERS:
            continue
        elif kind is dict or kind is list:
            if fault := json_fault(item, depth + 1):
                return fault
        elif kind is not bool and item is not None and (fault := _number_fault(item)):
            return fault
    return None


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _number_fault(value: object) -> str | None:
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


def call_digest(method: str, params: dict[str, Any]) -> bytes:
    """What proofs and approvals bind. `params` has passed `json_fault`."""
    # With text keys alone, cbor2's length-first order is the order of RFC 8949.
    return hashlib.sha256(cbor2.dumps([method, _with_wire_numbers(params)], canonical=True)).digest()


def _with_wire_numbers(value: Any) -> Any:
    if type(value) is dict:
        return {key: _with_wire_numbers(item) for key, item in value.items()}
    if type(value) is list:
        return [_with_wire_numbers(item) for item in value]
    number = exact(value)
    return value if number is None else number_to_wire(number)


def parse_json(text: str | bytes | bytearray | memoryview) -> Any:
    """Read JSON that every reader would read alike, or raise `AmlaError` with the code "invalid_json".

    Refused: repeated keys, NaN and infinities, lone surrogates, nesting past 64, integers past 100 digits, and a
    fraction or exponent that a float would round, such as 1e999 or 0.10000000000000000001. Bytes must be UTF-8.
    """
    try:
        if isinstance(text, str):
            if not text.isascii():
                text.encode()
        else:
            text = str(text, "utf-8")
        value = _DECODER.decode(text)
        # Most input has too few brackets to be deep and no escaped surrogate, and needs no second pass.
        suspect = text.count("[") + text.count("{") > MAX_DEPTH or ("\\" in text and _ESCAPED_SURROGATE.search(text))
        if suspect and (fault := json_fault(value if type(value) in (list, dict) else [value])):
            raise ValueError(fault)
    except RecursionError:
        raise AmlaError(f"invalid JSON: nesting deeper than {MAX_DEPTH} levels", "invalid_json") from None
    except UnicodeError:
        raise AmlaError("invalid JSON: the text is not valid UTF-8", "invalid_json") from None
    except (ValueError, TypeError) as error:
        raise AmlaError(f"invalid JSON: {error}", "invalid_json") from None
    return value


def parse_float(text: str) -> float:
    """The float whose shortest decimal is `text`, or ValueError if reading it would change the number."""
    value = float(text)
    if math.isfinite(value):
        if (len(text) <= 15 and "e" not in text and "E" not in text) or repr(value) == text:
            return value
        try:
            if Decimal(text) == Decimal(repr(value)):
                return value
        except ArithmeticError:
            pass  # An exponent too long even for Decimal.
    raise ValueError(f"the number {text[:40]} cannot be read without rounding it")


def _parse_integer(text: str) -> int:
    if len(text) > _MAX_DIGITS and len(text.lstrip("-")) > _MAX_DIGITS:
        raise ValueError(f"an integer has more than {_MAX_DIGITS} digits")
    return int(text)


def _parse_constant(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a JSON number")


def _parse_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) != len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {show(key)} is repeated")
            seen.add(key)
    return value


_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder(
    object_pairs_hook=_parse_object, parse_float=parse_float, parse_int=_parse_integer, parse_constant=_parse_constant
)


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
    if number is None or _number_fault(number):
        return "a number out of range"
    decimal = _EXACT.normalize(number)
    return format(decimal, "f" if abs(decimal.adjusted()) < 30 else "e")


def plain(text: str) -> str:
    """`text` with whatever would break a line, steer a terminal or hide itself spelt out as an escape."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)

"""JSON values as the gate sees them: what counts as one, strict reading, and one digest for one call."""

from __future__ import annotations

import hashlib
import json
import math
import re
from decimal import Decimal
from typing import Any, NoReturn

import cbor2

from .errors import AmlaError
from .numbers import MAX_DIGITS, exact, number_fault, number_to_wire
from .showing import show

Params = dict[str, Any]

MAX_DEPTH = 64
_PLAIN_INTEGERS = 10**MAX_DIGITS


def params_fault(params: object) -> str | None:
    """What keeps `params` from being the arguments of a call, or None."""
    if type(params) is not dict:
        return f"the arguments must be one JSON object (a plain dict), not {type(params).__name__}"
    fault = json_fault(params)
    return fault and f"the arguments must be JSON, but they hold {fault}"


def json_fault(value: Any, depth: int = 1) -> str | None:
    """What keeps this list or dict from being JSON, or None.

    Types must be exact, since a subclass could show one value to the gate and another to the tool.
    """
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
        elif kind is int and abs(item) < _PLAIN_INTEGERS:
            continue
        elif kind is dict or kind is list:
            if fault := json_fault(item, depth + 1):
                return fault
        elif kind is not bool and item is not None and (fault := number_fault(item)):
            return fault
    return None


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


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
    if len(text) > MAX_DIGITS and len(text.lstrip("-")) > MAX_DIGITS:
        raise ValueError(f"an integer has more than {MAX_DIGITS} digits")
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

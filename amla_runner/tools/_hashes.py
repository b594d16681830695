"""Refuses a call whose numbers were chosen to have one hash. A set or a dict of them takes quadratic time to build."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from .._errors import ToolError

MOST_ALIKE = 64
# Python hashes an integer, and so a Decimal or a UUID, by its remainder. Below this modulus, no two have the same.
_MODULUS = 2**61 - 1
_NUMERAL = re.compile(r"[+-]?[0-9]{19,100}")
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}")


def refuse_equal_hashes(params: Any) -> None:
    # They are told apart as text, since a set of the numbers themselves would have the very same cost.
    distinct = {str(number): number % _MODULUS for number in _long_numbers(params)}
    if max(Counter(distinct.values()).values(), default=0) > MOST_ALIKE:
        message = f"wrong arguments: more than {MOST_ALIKE} of the call's numbers or ids have one hash"
        raise ToolError(message, code="invalid_arguments")


def _long_numbers(value: Any) -> Iterator[int]:
    """Those among the elements and keys of `value`, at any depth. Text may be converted to a number too."""
    for each in [*value, *value.values()] if isinstance(value, dict) else value:
        if type(each) is int:
            if abs(each) >= _MODULUS:
                yield abs(each)
        elif type(each) is str and 19 <= len(each) <= 101:
            if _NUMERAL.fullmatch(each):
                yield abs(int(each))
            if _UUID.fullmatch(each):
                yield int(each.replace("-", ""), 16)
        elif isinstance(each, dict | list):
            yield from _long_numbers(each)

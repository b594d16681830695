"""The message for wrong arguments: what is wrong, and what the tool takes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

from .._errors import ToolError
from ._typescript import clipped, type_of

_MOST_SHOWN = 5


class Mistake(NamedTuple):
    path: tuple[str | int, ...]
    reason: str


def wrong_arguments(mistakes: Iterable[Mistake], schema: Mapping[str, Any]) -> ToolError:
    """It never repeats a value, which may be a secret, and the message goes to logs."""
    first = list(islice(mistakes, _MOST_SHOWN + 1))
    said = [
        clipped(f"{clipped('.'.join(map(str, path)), 80)}: {reason}" if path else reason, 240)
        for path, reason in first[:_MOST_SHOWN]
    ]
    more = "; and more" if len(first) > _MOST_SHOWN else ""
    takes = clipped(type_of(schema), 600)
    return ToolError(f"wrong arguments: {'; '.join(said)}{more}. The tool takes {takes}", code="invalid_arguments")

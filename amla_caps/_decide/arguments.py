"""What a path finds in a call's arguments, and how a tool's defaults complete them."""

from __future__ import annotations

import re
from itertools import zip_longest
from typing import Any

from .._wire.values import MAX_DEPTH, json_fault
from .verdicts import EMPTY, MISSHAPEN, is_absent


def find(params: Any, path: str) -> list[Any]:
    """The results at `path`: never none, and several only through "*". A missing one is None, as a null one is."""
    results: list[Any] = [params]
    for segment in path.split("/"):
        parents, results = results, []
        for parent in parents:
            if segment == "*":
                results += _elements(parent)
            else:
                results.append(_member(parent, segment))
    return results


def _elements(parent: Any) -> list[Any]:
    if type(parent) is list:
        return parent or [EMPTY]
    return [parent if is_absent(parent) else MISSHAPEN]


def _member(parent: Any, segment: str) -> Any:
    if type(parent) is dict:
        return parent.get(segment)
    if type(parent) is list and re.fullmatch("0|[1-9][0-9]*", segment):
        return parent[int(segment)] if int(segment) < len(parent) else None
    return parent if is_absent(parent) else MISSHAPEN


def completed(sent: Any, defaults: Any, depth: int = 1) -> Any:
    """The arguments as the tool will use them. Objects merge by key and arrays by index, and what was sent wins."""
    if type(sent) is dict and type(defaults) is dict:
        return sent | {
            key: completed(sent[key], default, depth + 1) if key in sent else _judgeable(default, depth + 1)
            for key, default in defaults.items()
            if type(key) is str
        }
    if type(sent) is list and type(defaults) is list:
        return [completed(item, default, depth + 1) for item, default in zip_longest(sent, defaults[: len(sent)])]
    return sent


def _judgeable(default: Any, depth: int) -> Any:
    """A default that is not JSON, such as a sentinel object, is misshapen: no rule can know what it stands for."""
    if type(default) is dict and depth <= MAX_DEPTH:
        return {key: _judgeable(member, depth + 1) for key, member in default.items() if type(key) is str}
    return MISSHAPEN if json_fault([default], depth - 1) else default

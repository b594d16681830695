"""Which of a tool's defaults a chain's rules look at. This informs the audit log and the tool, and decides nothing."""

from __future__ import annotations

from typing import Any

from amla_caps import Authority
from amla_caps._api.authority import tested_paths
from amla_caps._wire.values import json_fault

Paths = dict[str, "Paths"]
"""A tree of the tested paths, with one level for each segment."""


def judged_defaults(authority: Authority, method: str, params: Any, defaults: dict[str, Any]) -> dict[str, Any]:
    """The part of `defaults` whose values some rule for `method` tests or sums, less those that are not JSON."""
    tree: Paths = {}
    for path in tested_paths(authority, method):
        node = tree
        for segment in path.split("/"):
            node = node.setdefault(segment, {})
    return _reached(params, defaults, [tree]) or {}


def _reached(sent: Any, defaults: Any, nodes: list[Paths]) -> Any:
    """`nodes` are the parts of the tree of paths that lead to this value."""
    if nodes and type(sent) is list and type(defaults) is list:
        inner = [
            _reached(item, default, _below(nodes, "*", str(index)))
            for index, (item, default) in enumerate(zip(sent, defaults, strict=True))
        ]
        return [each or {} for each in inner] if any(inner) else None
    if not nodes or type(sent) is not dict or type(defaults) is not dict:
        return None
    found = {}
    for key, default in defaults.items():
        below = _below(nodes, key)
        if key in sent and (inner := _reached(sent[key], default, below)):
            found[key] = inner
        elif key not in sent and below and not json_fault([default]):
            found[key] = default
    return found


def _below(nodes: list[Paths], *segments: str) -> list[Paths]:
    return [node[segment] for node in nodes for segment in segments if segment in node]

"""The arguments of an MCP tool, which must mean to its server what they meant to the rules.

Servers on the Python SDK read a text argument as JSON, and use the result if it is a list, an object or null. They do
so for each declared argument, and nothing below it. Which annotations they spare depends on the version, so such text
is refused wherever the schema would take what it stands for.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

from ._json_schema import SchemaParameters
from ._mistakes import Mistake, wrong_arguments
from ._prepared import Params, Prepared
from ._schema_values import fits
from ._typescript import alternatives_of, listed, properties_of, resolve, with_members

_AMBIGUOUS = "is text that the server may read as JSON: pass the list, object or null itself"
_MAX_DEPTH = 32


class McpParameters(SchemaParameters):
    def bind(self, function: Callable[..., Any], params: Params) -> Prepared:
        prepared = super().bind(function, params)
        for name, text in prepared[0].items():
            if type(text) is not str or (value := _as_the_server_reads(text)) is text:
                continue
            declared = properties_of(with_members(self.schema))
            if name in declared and _may_take(value, declared[name], self.schema, {}, 0):
                raise wrong_arguments([Mistake((name,), _AMBIGUOUS)], self.schema)
        return prepared


def _as_the_server_reads(text: str) -> Any:
    start = text.lstrip()[:1]
    if start not in ("[", "{", "n"):
        return text
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text
    except (ValueError, RecursionError):
        # It is too deep or has too long a number for this Python, and the server's may have other limits.
        return [] if start == "[" else {}


def _may_take(value: Any, schema: Any, root: Mapping[str, Any], known: dict[int, bool], depth: int) -> bool:
    """Whether the value's type can fit. In doubt, as in a schema that refers to itself, it can."""
    schema = resolve(schema, root)
    if not schema or depth > _MAX_DEPTH:
        return True
    if id(schema) not in known:
        known[id(schema)] = True
        options, parts = (
            [_may_take(value, each, root, known, depth + 1) for each in group]
            for group in (alternatives_of(schema), listed(schema.get("allOf")))
        )
        known[id(schema)] = fits(value, schema) and all(parts) and (any(options) or not options)
    return known[id(schema)]

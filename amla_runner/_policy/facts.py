"""Tools as a review of a policy sees them."""

from __future__ import annotations

import sys
import typing
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from amla_caps import PolicyError

from ..tools._prepared import Schema
from ..tools._tool import ForeignTool, Tool

if TYPE_CHECKING:
    from ..tools._signature import Signature

_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", type(None): "null", dict: "object"}
_MAX_DEPTH = 4


class Facts:
    """A tool's schemas, each made when it is first asked for."""

    def __init__(self, tool: Tool) -> None:
        self._tool = tool
        self.read_only = tool.read_only if isinstance(tool, ForeignTool) else None

    @cached_property
    def schema(self) -> Schema:
        return self._tool.schema

    @cached_property
    def returns(self) -> Schema:
        return self._tool.returns


class QuickFacts(Facts):
    """For a sandbox that is starting. A function is read from its annotations, since pydantic is slow to import."""

    was_read = False

    @cached_property
    def schema(self) -> Schema:
        self.was_read = True
        try:
            if (signature := self._signature()) is None:
                return self._tool.schema
            parameters = signature.parameters.values()
            # A Field in place of a default can rename an argument.
            if any(_is_pydantics(each.default) or _has_pydantics(each.annotation) for each in parameters):
                return self._tool.schema
        except PolicyError:  # A tool that cannot be read says so when it is called.
            return {}
        return {
            "properties": {each.name: _outline(each.annotation) for each in parameters},
            "required": [each.name for each in parameters if each.default is each.empty],
            "additionalProperties": signature.takes_others,
        }

    @cached_property
    def returns(self) -> Schema:
        self.was_read = True
        try:
            signature = self._signature() if self._tool._returns is None else None
        except PolicyError:
            return {}
        if signature is None or _has_pydantics(signature.result):
            return self._tool.returns
        return _outline(signature.result)

    def _signature(self) -> Signature | None:
        from ..tools._signature import signature_of

        tool = self._tool
        is_plain = type(tool) is Tool and tool._schema is None
        return signature_of(tool._function) if is_plain and tool._function is not None else None


def _is_pydantics(thing: object) -> bool:
    return hasattr(thing, "model_fields") or type(thing).__module__.startswith(("pydantic", "annotated_types"))


def _has_pydantics(annotation: Any) -> bool:
    """Whether the program has paid for pydantic already, and uses it here."""
    is_there = "pydantic" in sys.modules
    return is_there and (_is_pydantics(annotation) or any(map(_has_pydantics, typing.get_args(annotation))))


def _outline(annotation: Any, depth: int = 0) -> Schema:
    """A schema that takes all that the annotation does. What is not understood here takes anything."""
    import dataclasses

    from ..tools._callee import alternatives

    kind, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if depth > _MAX_DEPTH:
        return {}
    if len(options := alternatives(annotation)) > 1:
        return {"anyOf": [_outline(each, depth + 1) for each in options]}
    if kind is typing.Literal and all(type(each) in _TYPES for each in parts):
        return {"enum": list(parts)}
    if kind in (list, set, frozenset, Sequence):
        return {"type": "array", "items": _outline(parts[0], depth + 1) if parts else {}}
    if not isinstance(kind, type):
        return {}
    if kind in _TYPES:
        return {"type": _TYPES[kind]}
    if not (dataclasses.is_dataclass(kind) or hasattr(kind, "__required_keys__")):
        return {}
    try:
        hints = typing.get_type_hints(kind, include_extras=True)
    except Exception:  # Resolving an annotation runs the program's own expressions.
        return {}
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    if "__pydantic" in "".join(vars(kind)) or any(map(_has_pydantics, [*hints.values(), *(f.default for f in fields)])):
        return {}
    required = [each.name for each in fields if each.default is each.default_factory is dataclasses.MISSING]
    return {
        "properties": {name: _outline(each, depth + 1) for name, each in hints.items()},
        "required": [*required, *getattr(kind, "__required_keys__", ())],
    }

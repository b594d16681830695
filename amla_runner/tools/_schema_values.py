"""What a JSON Schema says about the places in a call: their defaults, and whether they take bytes or large numbers."""

from __future__ import annotations

import binascii
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._values import ROUNDED, Path, Rounded, bytes_form, merged
from ._mistakes import Mistake, wrong_arguments
from ._prepared import UNKNOWN, Params
from ._typescript import alternatives_of, listed, properties_of, resolve

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str, bytes),
    "integer": (int,),
    "number": (int, float, Rounded),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
# A default may be an object whose properties have defaults, and a schema may refer to itself.
_MAX_DEFAULT_DEPTH = 2


def fits(value: Any, schema: Mapping[str, Any]) -> bool:
    """Whether `value` has the schema's type and is in its enumeration. What it holds is not looked at."""
    # OpenAI's form for an optional choice lists null among the types, but not in the enumeration.
    if value is None and (schema.get("nullable") or "null" in listed(schema.get("type"))):
        return True
    if isinstance(schema.get("enum"), list) and value not in schema["enum"]:
        return False
    names = [name for name in listed(schema.get("type")) if isinstance(name, str) and name in _TYPES]
    is_whole = type(value) is float and value.is_integer() and abs(value) < 2**53
    kind = int if is_whole else dict if isinstance(value, dict) else type(value)
    return not names or any(kind in _TYPES[name] for name in names)


class _Place(NamedTuple):
    """All the schemas that may describe one value."""

    schemas: list[Mapping[str, Any]]
    is_sure: bool
    """False at or below a choice between alternatives, where it is not known which the tool will take."""


class SchemaValues:
    """One is made for each call."""

    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = root
        self._tables: dict[tuple[int, ...], Params] = {}
        """The defaults of each kind of object that has been met, since a list may hold very many of one kind."""

    def defaults(self, params: Params) -> Params:
        """The schema's defaults for all that `params` leaves out, in a tree of the same shape."""
        return self._defaults(params, _Place([self._root], True), 0) or {}

    def converted(self, params: Params, *, json_only: bool) -> Params:
        """`params` with its bytes and rounded numbers as the schema takes them, which may be not at all."""
        converted: Params = self._converted(params, _Place([self._root], True), (), json_only)
        return converted

    def _unfolded(self, value: Any, place: _Place) -> _Place:
        """Follows references and combinations. Each schema is met once, so the work is bounded by the root's size."""
        found: dict[int, Mapping[str, Any]] = {}
        waiting, is_sure = list(place.schemas), place.is_sure
        while waiting:
            schema = resolve(waiting.pop(), self._root)
            if id(schema) not in found:
                found[id(schema)] = schema
                options = [each for each in alternatives_of(schema) if fits(value, resolve(each, self._root))]
                branches = [schema[key] for key in ("then", "else") if key in schema]
                is_sure = is_sure and len(options) <= 1 and not branches
                waiting += [*options, *branches, *listed(schema.get("allOf"))]
        return _Place(list(found.values()), is_sure)

    def _defaults(self, value: Any, place: _Place, depth: int) -> Any:
        if not place.schemas:
            return None
        place = self._unfolded(value, place)
        if type(value) is list:
            inner = [
                self._defaults(item, _below(place, index), depth) if type(item) in (dict, list) else None
                for index, item in enumerate(value)
            ]
            return [each or {} for each in inner] if any(inner) else None
        tree = {name: default for name, default in self._table(place, depth).items() if name not in value}
        for name, item in value.items():
            if type(item) in (dict, list) and (within := self._defaults(item, _below(place, name), depth)):
                tree[name] = within
        return tree

    def _table(self, place: _Place, depth: int) -> Params:
        """The default of each property that has one."""
        key = (depth, place.is_sure, *map(id, place.schemas))
        if key not in self._tables:
            names = dict.fromkeys(name for schema in place.schemas for name in properties_of(schema))
            found = {name: self._default(_below(place, name), depth) for name in names}
            self._tables[key] = {name: default for name, default in found.items() if default is not None}
        return self._tables[key]

    def _default(self, place: _Place, depth: int) -> Any:
        """None if there is none. A default of null is how many schemas say that, whatever their type."""
        written = [each for each in place.schemas if isinstance(each, Mapping)]
        written += [resolve(each, self._root) for each in written if "default" not in each]
        given = [each["default"] for each in written if each.get("default") is not None]
        if not given:
            return None
        if not place.is_sure or any(each != given[0] for each in given):
            return UNKNOWN
        if type(given[0]) not in (dict, list):
            return given[0]
        if depth == _MAX_DEFAULT_DEPTH:
            return UNKNOWN
        return merged(given[0], self._defaults(given[0], place, depth + 1))

    def _converted(self, value: Any, place: _Place, path: Path, json_only: bool) -> Any:
        if not isinstance(value, dict | list | bytes | Rounded):
            return value
        place = self._unfolded(value, place)
        if isinstance(value, dict):
            return {
                key: self._converted(item, _below(place, key), (*path, key), json_only) for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._converted(item, _below(place, at), (*path, at), json_only) for at, item in enumerate(value)]
        types = [name for schema in place.schemas for name in listed(schema.get("type"))]
        if isinstance(value, Rounded):
            if "number" not in types:
                raise wrong_arguments([Mistake(path, ROUNDED)], self._root)
            return float(value)
        formats = [schema.get(key) for schema in place.schemas for key in ("format", "contentEncoding")]
        if "base64" in formats or "byte" in formats:
            return binascii.b2a_base64(value, newline=False).decode()
        if types and "binary" not in formats:
            raise wrong_arguments([Mistake(path, "should be text, not bytes")], self._root)
        if json_only and type(value := bytes_form(value)) is not str:
            raise wrong_arguments([Mistake(path, "is not UTF-8, and this tool takes only JSON")], self._root)
        return value


def _below(place: _Place, step: str | int) -> _Place:
    """The place of one member of an object, or one element of a list."""
    schemas = []
    for schema in place.schemas:
        if isinstance(step, str):
            schemas.append(properties_of(schema).get(step, schema.get("additionalProperties")))
        else:
            first = listed(schema.get("prefixItems"))
            schemas.append(first[step] if step < len(first) else schema.get("items"))
    return _Place([each for each in schemas if isinstance(each, Mapping)], place.is_sure)

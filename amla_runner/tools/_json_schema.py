"""Arguments that a bare JSON Schema describes. They are passed on as they are.

Names, types and enumerations are checked, so that the common mistakes spend no budget. The rest is the tool's own
business: a full validator would run a stranger's regular expressions and follow its references.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from ._mistakes import Mistake, wrong_arguments
from ._typescript import alternatives_of, listed, properties_of, resolve, type_of

if TYPE_CHECKING:
    from ._tool import Params, Prepared, Schema

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_OPENERS = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "if", "dependentSchemas")


class SchemaParameters:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.schema: Schema = dict(schema)

    def bind(self, function: Callable[..., Any], params: Params) -> Prepared:
        mistakes = self._mistakes(params, self.schema, ())
        if first := next(mistakes, None):
            raise wrong_arguments(chain([first], mistakes), self.schema)
        return params, partial(function, **params)

    def _mistakes(self, value: Any, schema: Any, path: tuple[str | int, ...]) -> Iterator[Mistake]:
        schema = resolve(schema, self.schema)
        # Only one alternative is ever followed down, so the work is linear in the value.
        options = [resolve(each, self.schema) for each in alternatives_of(schema)]
        fitting = [each for each in options if _fits(value, each)]
        if not _fits(value, schema) or (options and not fitting):
            yield Mistake(path, f"should be {type_of(schema, self.schema)}")
            return
        if len(fitting) == 1 and "properties" not in schema:
            schema = fitting[0]
        if type(value) is dict:
            yield from self._mistakes_in_object(value, schema, path)
        elif type(value) is list and "items" in schema and "prefixItems" not in schema:
            for index, item in enumerate(value):
                yield from self._mistakes(item, schema["items"], (*path, index))

    def _mistakes_in_object(
        self, value: Params, schema: Mapping[str, Any], path: tuple[str | int, ...]
    ) -> Iterator[Mistake]:
        properties, required = properties_of(schema), listed(schema.get("required"))
        # JSON Schema lets unknown keys in by default. A tool might read one as an alias of a key that a policy limits.
        names_its_keys = bool(properties) or ("properties" in schema and not path)
        is_open = any(schema.get(key, False) is not False for key in _OPENERS)
        is_closed = not is_open and (names_its_keys or "additionalProperties" in schema)
        for name in required:
            if isinstance(name, str) and name not in value:
                yield Mistake((*path, name), "required")
        for name, item in value.items():
            if name in properties:
                yield from self._mistakes(item, properties[name], (*path, name))
            elif is_closed and name not in required:
                yield Mistake((*path, name), "unknown argument")


def _fits(value: Any, schema: Mapping[str, Any]) -> bool:
    if value is None and schema.get("nullable"):
        return True
    if isinstance(schema.get("enum"), list) and value not in schema["enum"]:
        return False
    names = [name for name in listed(schema.get("type")) if isinstance(name, str) and name in _TYPES]
    kind = int if type(value) is float and value.is_integer() else type(value)
    return not names or any(kind in _TYPES[name] for name in names)

"""Arguments that a bare JSON Schema describes. JSON is passed on as it is.

Names, types and enumerations are checked, so that the common mistakes spend no budget. The rest is the tool's own
business: a full validator would run a stranger's regular expressions and follow its references.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from inspect import Parameter
from itertools import chain
from typing import Any

from .._values import Marked, as_json, copied, merged
from ._callee import Callee, default_form
from ._mistakes import Mistake, wrong_arguments
from ._prepared import Params, Prepared, Schema
from ._schema_values import SchemaValues, fits
from ._typescript import alternatives_of, listed, properties_of, resolve, type_of

_OPENERS = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "if", "dependentSchemas")


class SchemaParameters:
    def __init__(self, schema: Mapping[str, Any], callee: Callee, *, json_only: bool = False) -> None:
        """`callee` is the function that finally gets the arguments. With `json_only` it cannot be given bytes."""
        self.schema: Schema = dict(schema)
        self._callee, self._json_only = callee, json_only
        declared = properties_of(schema)
        if not callee.injected.isdisjoint(declared):
            self.schema["properties"] = {name: each for name, each in declared.items() if name not in callee.injected}
            self.schema["required"] = [name for name in listed(schema.get("required")) if name not in callee.injected]
        # A schema that names what a partial has fixed makes it an ordinary default.
        self._hidden = callee.injected | (callee.fixed - declared.keys())
        # Many schemas do not hold the word at all, and their calls need not be searched for what is left out.
        self._has_defaults = "'default'" in repr(self.schema)
        may_be_given = callee.named if not _is_closed(self.schema, ()) else callee.named.keys() & declared.keys()
        self._own_defaults = {
            name: callee.named[name].default
            for name in may_be_given
            if name not in self._hidden and callee.named[name].default is not Parameter.empty
        }

    def bind(self, function: Callable[..., Any], params: Params) -> Prepared:
        is_marked = type(params) is Marked
        if is_marked:
            params = SchemaValues(self.schema).converted(params, json_only=self._json_only)
        hidden = (Mistake((name,), "unknown argument") for name in sorted(self._hidden.intersection(params)))
        mistakes = chain(hidden, self._mistakes(params, self.schema, ()))
        if first := next(mistakes, None):
            raise wrong_arguments(chain([first], mistakes), self.schema)
        judged = as_json(Marked(params)) if is_marked else params
        # The function's own default is the one that it uses, whatever the schema says.
        own = {name: default_form(each) for name, each in self._own_defaults.items() if name not in params}
        stated = SchemaValues(self.schema).defaults(params) if self._has_defaults else {}
        stated = {name: each for name, each in stated.items() if name not in own and self._is_taken(name)}

        def call_with(judged_defaults: Params) -> Any:
            wanted = {name: each for name, each in judged_defaults.items() if name in stated}
            # The tool gets copies, since it may change them and they belong to the schema.
            return function(**merged(params, copied(wanted)))

        prepared = Prepared((judged, partial(function, **params)))
        return prepared.with_defaults(own | stated, call_with if stated else None)

    def _is_taken(self, name: str) -> bool:
        return name not in self._hidden and (self._callee.takes_any or name in self._callee.named)

    def _mistakes(self, value: Any, schema: Any, path: tuple[str | int, ...]) -> Iterator[Mistake]:
        schema = resolve(schema, self.schema)
        # Only one alternative is ever followed down, so the work is linear in the value.
        options = [resolve(each, self.schema) for each in alternatives_of(schema)]
        fitting = [each for each in options if fits(value, each)]
        if not fits(value, schema) or (options and not fitting):
            yield Mistake(path, f"should be {type_of(schema, self.schema)}")
            return
        if len(fitting) == 1 and "properties" not in schema:
            schema = fitting[0]
        if type(value) is dict:
            yield from self._mistakes_in_object(value, schema, path)
        elif type(value) is list and "items" in schema and "prefixItems" not in schema:
            passing = self._types_that_pass(schema["items"])
            for index, item in enumerate(value):
                if type(item) not in passing:
                    yield from self._mistakes(item, schema["items"], (*path, index))

    def _types_that_pass(self, schema: Any) -> set[type]:
        """The scalar types of which every value fits. A long list of such values needs no closer look."""
        schema = resolve(schema, self.schema)
        if "enum" in schema or alternatives_of(schema):
            return set()
        return {type(example) for example in ("", 0, 0.5, True, None) if fits(example, schema)}

    def _mistakes_in_object(
        self, value: Params, schema: Mapping[str, Any], path: tuple[str | int, ...]
    ) -> Iterator[Mistake]:
        properties, required = properties_of(schema), listed(schema.get("required"))
        is_closed = _is_closed(schema, path)
        for name in required:
            if isinstance(name, str) and name not in value:
                yield Mistake((*path, name), "required")
        for name, item in value.items():
            if name in properties:
                yield from self._mistakes(item, properties[name], (*path, name))
            elif is_closed and name not in required:
                yield Mistake((*path, name), "unknown argument")


def _is_closed(schema: Mapping[str, Any], path: tuple[str | int, ...]) -> bool:
    """JSON Schema lets unknown keys in by default, but a tool might read one as an alias of a key that is limited."""
    names_its_keys = bool(properties_of(schema)) or ("properties" in schema and not path)
    is_open = any(schema.get(key, False) is not False for key in _OPENERS)
    return not is_open and (names_its_keys or "additionalProperties" in schema)

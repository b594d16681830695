"""Refuses arguments on which pydantic would do the same work again and again.

Pydantic tries each member of a union on the whole value. If the members hold that union again, as in
`Filter = And | Or | Test`, the work multiplies with each level, and a few hundred bytes can take all the host's memory.
Nothing can interrupt pydantic, so the work is counted first.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._errors import ToolError

MOST_REPEATS = 100_000

CoreSchema = dict[str, Any]

# Under these keys a core schema holds the schemas that it applies to the very value that it was given.
_WRAPPED = ("schema", "lax_schema", "python_schema", "steps", "choices")


def has_named_union(schema: Any) -> bool:
    """Whether a model is worth counting for. Only a type that pydantic keeps among its definitions can hold itself."""
    return _has_union(schema.get("definitions"))


def _has_union(part: Any) -> bool:
    if type(part) is dict:
        return part.get("type") == "union" or _has_union(list(part.values()))
    return type(part) in (list, tuple) and any(map(_has_union, part))


def count_repeats(schema: Any, params: Any) -> int:
    """How many values pydantic would check against a type once more. Raises `ToolError` if that is too many."""
    work = _Work(schema)
    work.steps(schema, params)
    return work.repeats


class _Work:
    def __init__(self, root: CoreSchema) -> None:
        self._definitions = {each["ref"]: each for each in root["definitions"]}
        self._counted: dict[tuple[str, int], tuple[int, bool]] = {}
        """For a named type and an object: the steps that checking it takes, and whether some of them are repeats."""
        self._second_meetings = 0
        self.repeats = 0

    def steps(self, schema: CoreSchema, value: Any) -> int:
        """The checks that pydantic makes of `value`. This count meets each object once for each named type."""
        if not isinstance(value, dict | list):
            return 1
        total, waiting = 0, [schema]
        while waiting:
            schema = waiting.pop()
            if schema["type"] == "definition-ref":
                total += self._steps_of_named(schema["schema_ref"], value)
            elif wrapped := _wrapped(schema, value):
                waiting += wrapped
            else:
                total += 1
                for inner, item in _members(schema, value):
                    total += self.steps(inner, item)
        return total

    def _steps_of_named(self, name: str, value: Any) -> int:
        key = name, id(value)
        if key not in self._counted:
            self._counted[key] = 0, False  # A type that is a member of itself, with nothing in between, ends here.
            before = self._second_meetings
            steps = self.steps(self._definitions[name], value)
            self._counted[key] = steps, self._second_meetings > before
            return steps
        steps, holds_repeats = self._counted[key]
        self._second_meetings += 1
        # A single union costs a fixed multiple of its value's size. Only a repeat of repeats can grow faster.
        self.repeats += steps if holds_repeats else 0
        if self.repeats > MOST_REPEATS:
            raise ToolError(
                "wrong arguments: they are nested too deeply for this tool's types, which would check more than "
                f"{MOST_REPEATS:,} values over again. Send less, or have the host give the union a discriminator",
                code="invalid_arguments",
            )
        return steps


def _wrapped(schema: CoreSchema, value: Any) -> list[CoreSchema]:
    if schema["type"] != "tagged-union":
        return [inner for key in _WRAPPED for inner in _listed(schema.get(key))]
    # A discriminator picks one member. If it is a function, any one of them has to stand for the rest.
    choices = schema["choices"]
    texts = [each for each in value.values() if type(each) is str] if isinstance(value, dict) else []
    tags = [value.get(schema["discriminator"])] if texts and type(schema["discriminator"]) is str else texts
    return [next((choices[tag] for tag in tags if type(tag) is str and tag in choices), next(iter(choices.values())))]


def _members(schema: CoreSchema, value: Any) -> Iterator[tuple[CoreSchema, Any]]:
    """Each member of `value`, with the schema that it is checked against."""
    if fields := schema.get("fields"):
        named = fields.items() if type(fields) is dict else ((each["name"], each) for each in fields)
        for name, field in named if isinstance(value, dict) else ():
            for key in value.keys() & {name, *_first_keys(field.get("validation_alias"))}:
                yield field, value[key]
        # Each key that is not a field's is looked at too, and gives an error.
        yield from (({"type": "any"}, None) for _ in range(len(value) - len(fields)))
    elif inners := _listed(schema.get("values_schema" if isinstance(value, dict) else "items_schema")):
        for index, item in enumerate(value.values() if isinstance(value, dict) else value):
            yield inners[min(index, len(inners) - 1)], item


def _first_keys(alias: Any) -> list[str]:
    """An alias is a key, a path of keys, or a list of such paths."""
    paths = alias if type(alias) is list and type(alias[0]) is list else [alias]
    return [path[0] if type(path) is list else path for path in paths if path]


def _listed(schemas: Any) -> list[CoreSchema]:
    """A member of a union may come with a label."""
    if type(schemas) is list:
        return [each[0] if type(each) is tuple else each for each in schemas]
    return [schemas] if schemas else []

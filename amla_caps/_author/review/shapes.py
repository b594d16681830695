"""What a JSON Schema says of the values at a path. A stranger may have written it, so any part may be malformed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

Schema = Mapping[str, Any]

MISSING, NOT_A_LIST, NOT_AN_OBJECT = "missing", "not a list", "not an object"
TYPE_WORDS = {"string": "text", "number": "a number", "boolean": "a bool", "array": "a list", "object": "an object"}

_MAX_FORMS = 64
_OPENERS = ("additionalProperties", "patternProperties", "unevaluatedProperties", "if", "dependentSchemas")


class Spot(NamedTuple):
    """Where a path leads. With a `fault`, it is the last place that the path reached."""

    path: str
    forms: tuple[Schema, ...]
    """The schemas of which a value there fits one. An empty one stands for any value."""
    fault: str | None = None
    segment: str = ""
    """The segment that could not be followed."""

    @property
    def types(self) -> set[str]:
        """Keys of `TYPE_WORDS`."""
        return {name for form in self.forms for name in _types(form)}

    @property
    def members(self) -> list[str]:
        return list(dict.fromkeys(name for form in self.forms for name in _properties(form)))

    @property
    def required(self) -> list[str]:
        lists = [_list(form.get("required")) for form in self.forms if "object" in _types(form)]
        return [name for name in self.members if all(name in each for each in lists)]

    @property
    def choices(self) -> list[Any] | None:
        """The only values that can stand there, if the schema lists them."""
        lists = [_choices(form) for form in self.forms if _types(form)]
        return [value for each in lists for value in each] if lists and all(lists) else None

    @property
    def has_minimum(self) -> bool:
        numbers = [form for form in self.forms if "number" in _types(form)]
        return all("minimum" in form or "exclusiveMinimum" in form or _choices(form) for form in numbers)

    def below(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name


def locate(root: Schema, path: str) -> Spot:
    """The empty path is the whole value."""
    spot = Spot("", _forms([root], root))
    for segment in path.split("/") if path else ():
        is_index = segment.isascii() and segment.isdigit()
        inner: list[Any] = []
        for form in spot.forms:
            types = _types(form)
            if "array" in types and (segment == "*" or is_index):
                inner.append({} if "prefixItems" in form else form.get("items"))
            if "object" in types and segment != "*":
                if segment in _properties(form):
                    inner.append(_properties(form)[segment])
                elif _is_open(form, is_top=not spot.path):
                    inner.append({})
        if not inner:
            fault = NOT_A_LIST if segment == "*" else MISSING if "object" in spot.types else NOT_AN_OBJECT
            return spot._replace(fault=fault, segment=segment)
        spot = Spot(spot.below(segment), _forms(inner, root))
    return spot


def type_of(value: object) -> str:
    return {str: "string", bool: "boolean", list: "array", dict: "object"}.get(type(value), "number")


def type_words(types: set[str]) -> str:
    return " or ".join(words for name, words in TYPE_WORDS.items() if name in types) or "null"


def _forms(schemas: list[Any], root: Schema) -> tuple[Schema, ...]:
    """The alternatives, with references followed. Whatever is too tangled to be sure of stands for any value."""
    forms: list[Schema] = []
    pending = schemas[::-1]
    for _ in range(_MAX_FORMS):
        if not pending:
            return tuple(forms)
        schema = pending.pop()
        if not isinstance(schema, Mapping):
            forms.append({})
        elif keys := [key for key in ("$ref", "anyOf", "oneOf", "allOf") if key in schema]:
            parts = [_target(schema["$ref"], root)] if keys[0] == "$ref" else _list(schema[keys[0]])
            is_mixed = len(keys) > 1 or "properties" in schema or (keys == ["allOf"] and len(parts) > 1)
            pending += [{}] if is_mixed or not parts else parts[::-1]
        else:
            forms.append(schema)
    return ({},)


def _target(reference: object, root: Schema) -> Any:
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return None
    found: Any = root
    for key in reference[2:].split("/"):
        found = found.get(key) if isinstance(found, Mapping) else None
    return found


def _types(form: Schema) -> set[str]:
    stated = [form["type"]] if isinstance(form.get("type"), str) else _list(form.get("type"))
    names = {"number" if name == "integer" else str(name) for name in stated}
    if names and names <= {*TYPE_WORDS, "null"}:
        return names - {"null"}
    if choices := _choices(form):
        return {type_of(each) for each in choices if each is not None}
    return {"object"} if "properties" in form else set(TYPE_WORDS)


def _choices(form: Schema) -> list[Any]:
    return [form["const"]] if "const" in form else _list(form.get("enum"))


def _properties(form: Schema) -> Schema:
    properties = form.get("properties")
    return properties if isinstance(properties, Mapping) else {}


def _is_open(form: Schema, is_top: bool) -> bool:
    """As at the gate, an object that names its members takes no others unless it says so."""
    if any(form.get(key, False) is not False for key in _OPENERS):
        return True
    return not (_properties(form) or "additionalProperties" in form or (is_top and "properties" in form))


def _list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []

"""JSON Schema as TypeScript, which models read well and in few tokens. A schema may be a stranger's, and malformed."""

from __future__ import annotations

import json
import re
from collections import deque
from collections.abc import Mapping
from typing import Any

IDENTIFIER = re.compile(r"[A-Za-z_$][A-Za-z0-9_$]*")

_PLAIN = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}
_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}
MAX_DEPTH = 8
# References can make a small schema unfold into a huge type, so only this many of its parts are written.
MAX_NODES = 2000


def type_of(schema: Any, root: Mapping[str, Any] | None = None, *, notes: int = 0) -> str:
    """One line. With `notes`, properties carry comments, with that many characters of their descriptions."""
    return _Writer(schema if root is None else root, notes).write(schema, ())


def clipped(text: str, size: int) -> str:
    """On one line, with nothing that steers a terminal, and at most `size` characters long."""
    line = " ".join(text[: 4 * size].split())
    if not line.isprintable():
        line = "".join(each if each.isprintable() else "?" for each in line)
    return line if len(line) <= size else line[: size - 3] + "..."


def comment(text: str) -> str:
    # Paths and globs hold this pair too. Copied into a script's string, the escaped form means the same.
    return text.replace("*/", "*\\/")


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def properties_of(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    properties = schema.get("properties")
    return properties if isinstance(properties, Mapping) else {}


def alternatives_of(schema: Mapping[str, Any]) -> list[Any]:
    return listed(schema.get("anyOf") or schema.get("oneOf"))


def resolve(schema: Any, root: Any) -> Mapping[str, Any]:
    """Follows references within `root`. Any other leads to the schema that allows everything."""
    for _ in range(MAX_DEPTH):
        if not isinstance(schema, Mapping):
            break
        reference = schema.get("$ref")
        if not isinstance(reference, str):
            return schema
        start, *steps = reference.split("/")
        schema = root if start == "#" else None
        for step in steps:
            schema = schema.get(step) if isinstance(schema, Mapping) else None
    return {}


def with_members(root: Mapping[str, Any]) -> Mapping[str, Any]:
    """`root` with the properties of its `$ref`, `allOf` and alternatives as its own. It is only for describing."""
    if not any(key in root for key in ("$ref", "allOf", "anyOf", "oneOf")):
        return root
    members: dict[str, list[Any]] = {}
    required, seen = [], set()
    # Each schema is met once. Those that every call must fit come first.
    waiting = deque([(root, True)])
    while waiting:
        schema, is_certain = waiting.popleft()
        if not isinstance(schema, Mapping) or id(schema) in seen:
            continue
        seen.add(id(schema))
        for name, each in properties_of(schema).items():
            members.setdefault(name, []).append(each)
        required += listed(schema.get("required")) if is_certain else []
        parts = [*listed(schema.get("allOf")), *([resolve(schema, root)] if "$ref" in schema else [])]
        waiting.extendleft((each, is_certain) for each in reversed(parts))
        waiting.extend((each, False) for each in alternatives_of(schema))
    if not members:
        return root
    properties = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in members.items()}
    return {**root, "properties": properties, "required": required}


class _Writer:
    def __init__(self, root: Any, notes: int) -> None:
        self._root = root
        self._notes = notes
        self._nodes = 0

    def write(self, schema: Any, within: tuple[int, ...]) -> str:
        is_root_with_own_members = not within and isinstance(schema, Mapping) and "properties" in schema
        schema = schema if is_root_with_own_members else resolve(schema, self._root)
        self._nodes += 1
        if id(schema) in within or len(within) > MAX_DEPTH or self._nodes > MAX_NODES:
            return "any"
        within = (*within, id(schema))
        if "properties" in schema and schema is self._root:
            schema = with_members(schema)
        if "const" in schema:
            return _literal(schema["const"])
        if schema.get("enum"):
            return " | ".join(map(_literal, listed(schema["enum"])))
        if "properties" in schema and "type" not in schema:
            return self._object(schema, within)
        if "properties" not in schema and (options := alternatives_of(schema)):
            return _union([self.write(each, within) for each in options])
        if "properties" not in schema and (parts := listed(schema.get("allOf"))):
            return " & ".join(self.write(each, within) for each in parts)
        return _union([self._named(str(name), schema, within) for name in listed(schema.get("type"))])

    def _named(self, name: str, schema: Mapping[str, Any], within: tuple[int, ...]) -> str:
        if name == "object":
            return self._object(schema, within)
        if name == "string" and schema.get("format") == "binary":
            return "string | Buffer"
        if name != "array":
            return _PLAIN.get(name, "any")
        if "prefixItems" in schema:
            return f"[{', '.join(self.write(each, within) for each in listed(schema['prefixItems']))}]"
        item = self.write(schema.get("items"), within)
        return f"Array<{item}>" if " | " in item or " & " in item else f"{item}[]"

    def _object(self, schema: Mapping[str, Any], within: tuple[int, ...]) -> str:
        required, more = listed(schema.get("required")), schema.get("additionalProperties")
        members = []
        for name, each in properties_of(schema).items():
            key = name if IDENTIFIER.fullmatch(str(name)) else _literal(name)
            members.append(f"{key}{'' if name in required else '?'}: {self.write(each, within)}{self._note(each)}")
        if not members and (more or (more is None and "properties" not in schema)):
            return f"Record<string, {self.write(more, within)}>"
        if more and len(within) == 1:
            members.append(f"[key: string]: {self.write(more, within)}")
        return f"{{{'; '.join(members)}}}"

    def _note(self, schema: Any) -> str:
        facts = facts_of(schema, self._root, self._notes)
        return f" /* {comment(', '.join(facts))} */" if facts else ""


def facts_of(schema: Any, root: Any, notes: int) -> list[str]:
    """What a type cannot say of a property, with `notes` characters of its description."""
    if not notes or not isinstance(schema, Mapping):
        return []
    facts = [clipped(str(schema["description"]), notes).rstrip(".")] if schema.get("description") else []
    for each in (resolve(option, root) for option in alternatives_of(schema) or [schema]):
        each = resolve(each.get("items", each), root)
        facts += ["integer"] if each.get("type") == "integer" else []
        facts += [clipped(str(each["format"]), 30)] if "format" in each else []
        facts += [f"{sign} {_literal(each[key])}" for key, sign in _BOUNDS.items() if key in each]
    if schema.get("default") is not None:
        facts.append(f"default {clipped(_literal(schema['default']), 60)}")
    return list(dict.fromkeys(facts))


def _literal(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if text.isprintable() else json.dumps(value, default=str)


def _union(types: list[str]) -> str:
    return "any" if not types or "any" in types else " | ".join(dict.fromkeys(types))

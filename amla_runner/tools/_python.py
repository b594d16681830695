"""A tool's name and signature as Python has them. A schema may be a stranger's, and malformed."""

from __future__ import annotations

import builtins
import keyword
import sys
from collections.abc import Mapping
from typing import Any

from ._typescript import MAX_DEPTH, MAX_NODES, alternatives_of, facts_of, listed, properties_of, resolve, with_members

_PLAIN = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
# A tool's first segment is a built-in name unless one has it already, and `import calendar` would hide it.
_TAKEN = {*dir(builtins), *sys.stdlib_module_names, "tools", "Denied", "ToolError", "exit", "help", "quit"}


def _is_name(word: str) -> bool:
    # Python reads other letters in their normal form, and would mangle two underscores inside a class.
    return word.isascii() and word.isidentifier() and not keyword.iskeyword(word) and not word.startswith("_")


def python_name(method: str) -> str:
    """`shop.refund`, `tools.open` or `tools["get-x"]`, for a canonical name."""
    segments = method.split("/")
    start = segments.pop(0) if _is_name(segments[0]) and segments[0] not in _TAKEN else "tools"
    return start + "".join(f".{each}" if _is_name(each) else f'["{each}"]' for each in segments)


def signature(method: str, schema: Mapping[str, Any], returns: Any, *, notes: int) -> str:
    """One line. With `notes`, parameters are annotated with that many characters of their descriptions."""
    parameters = _Writer(schema, notes).parameters()
    return f"{python_name(method)}({parameters}) -> {_Writer(returns, notes).write(returns, ())}"


class _Writer:
    def __init__(self, root: Any, notes: int) -> None:
        self._root, self._notes, self._nodes = root, notes, 0

    def parameters(self) -> str:
        schema = with_members(self._root)
        required, more, within = listed(schema.get("required")), schema.get("additionalProperties"), (id(self._root),)
        named, others = [], []
        for name, each in properties_of(schema).items():
            if _is_name(str(name)):
                named.append(f"{name}: {self._member(each, within)}{'' if name in required else ' = ...'}")
            else:
                others.append(self._item(name, each, required, within))
        if others:
            named.append(f"**{{{', '.join(others)}}}")
        if more or (more is None and "properties" not in schema):
            named.append(f"**more: {self.write(more, within)}")
        return ", ".join(named)

    def write(self, schema: Any, within: tuple[int, ...]) -> str:
        schema = resolve(schema, self._root)
        self._nodes += 1
        if id(schema) in within or len(within) > MAX_DEPTH or self._nodes > MAX_NODES:
            return "Any"
        within = (*within, id(schema))
        if values := [schema["const"]] if "const" in schema else listed(schema.get("enum")):
            return f"Literal[{', '.join(map(repr, values))}]"
        if "properties" in schema:
            types = listed(schema.get("type")) or ["object"]
        elif options := alternatives_of(schema):
            return _union([self.write(each, within) for each in options])
        elif parts := listed(schema.get("allOf")):
            return " & ".join(self.write(each, within) for each in parts)
        else:
            types = listed(schema.get("type"))
        return _union([self._named(str(name), schema, within) for name in types])

    def _named(self, name: str, schema: Mapping[str, Any], within: tuple[int, ...]) -> str:
        if name == "object":
            required = listed(schema.get("required"))
            items = [self._item(key, each, required, within) for key, each in properties_of(schema).items()]
            values = "" if items else self.write(schema.get("additionalProperties"), within)
            return f"{{{', '.join(items)}}}" if items else f"dict[str, {values}]"
        if name == "string" and schema.get("format") == "binary":
            return "bytes"
        if name != "array":
            return _PLAIN.get(name, "Any")
        if "prefixItems" in schema:
            return f"[{', '.join(self.write(each, within) for each in listed(schema['prefixItems']))}]"
        return f"list[{self.write(schema.get('items'), within)}]"

    def _item(self, key: Any, schema: Any, required: list[Any], within: tuple[int, ...]) -> str:
        written = self._member(schema, within)
        return f"{key!r}: {written if key in required else f'NotRequired[{written}]'}"

    def _member(self, schema: Any, within: tuple[int, ...]) -> str:
        facts = [fact for fact in facts_of(schema, self._root, self._notes) if fact not in ("integer", "binary")]
        written = self.write(schema, within)
        return f"Annotated[{written}, {', '.join(facts)!r}]" if facts else written


def _union(types: list[str]) -> str:
    return "Any" if not types or "Any" in types else " | ".join(dict.fromkeys(types))

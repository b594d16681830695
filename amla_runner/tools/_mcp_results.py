"""An MCP tool's result as a script gets it. Nothing that the server sent is out of the script's reach."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .._errors import ToolError

BESIDE = "_content"
"""The key for the blocks that say something which the structured content does not."""

_NOT_JSON = object()
_ANY_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
# An escaped backslash is matched too, so that its second half is not taken for the start of an escape.
_SURROGATES = re.compile(
    rb"\\(?:\\|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|(u[dD][89a-fA-F][0-9a-fA-F]{2}))"
)


def without_lone_surrogates(text: bytes) -> bytes:
    """JSON with U+FFFD for each half of a pair that stands alone, as when a server cuts text inside an emoji."""
    if not _ANY_SURROGATE.search(text):
        return text
    return _SURROGATES.sub(lambda found: rb"\ufffd" if found[1] else found[0], text)


def declared_result(definition: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of what `script_value` gives."""
    schema: dict[str, Any] = definition.get("outputSchema") or {}
    if not _wraps_a_plain_value(definition):
        return schema
    return {"$defs": schema.get("$defs", {}), **schema["properties"]["result"]}


def _wraps_a_plain_value(definition: Mapping[str, Any]) -> bool:
    """Structured content must be an object, so SDKs put any other result under "result"."""
    properties = (definition.get("outputSchema") or {}).get("properties")
    return isinstance(properties, dict) and list(properties) == ["result"] and isinstance(properties["result"], dict)


def script_value(answer: Mapping[str, Any], definition: Mapping[str, Any]) -> Any:
    """Raises `ToolError` if the answer is a failure."""
    blocks, structured = answer.get("content", []), answer.get("structuredContent")
    if answer.get("isError"):
        raise ToolError(_failure(blocks, structured))
    if structured is None:
        is_text = declared_result(definition).get("type") == "string"
        values = [
            block if block["type"] != "text" else block["text"] if is_text else _parsed(block) for block in blocks
        ]
        return values[0] if len(values) == 1 else values or None
    beside = _blocks_beside(blocks, structured)
    if _wraps_a_plain_value(definition) and isinstance(structured, dict) and list(structured) == ["result"]:
        # An SDK writes the text before it converts the value to its declared type, so the two can differ in detail.
        if all(block["type"] == "text" and _json_in(block["text"]) is not _NOT_JSON for block in beside):
            return structured["result"]
        if isinstance(structured["result"], dict):
            structured = structured["result"]
    if not beside:
        return structured
    if not isinstance(structured, dict) or BESIDE in structured:
        structured = {"result": structured}
    return {**structured, BESIDE: beside}


def _failure(blocks: list[dict[str, Any]], details: Any) -> str:
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    if details is not None and not any(_json_in(text) == details for text in texts):
        texts.append(json.dumps(details, ensure_ascii=False))
    return "\n".join(texts) or "the tool failed"


def _blocks_beside(blocks: list[dict[str, Any]], structured: Any) -> list[dict[str, Any]]:
    """Servers repeat the structured content in blocks for older clients: whole, or one member or element in each."""
    if not blocks or (len(blocks) == 1 and _json_in(blocks[0].get("text", "")) == structured):
        return []
    members = structured.values() if isinstance(structured, dict) else [structured]
    known = {_spelt(part) for whole in (structured, *members) for part in _parts(whole)}

    def repeats(block: dict[str, Any]) -> bool:
        if _spelt(block) in known or _spelt(block.get("text", block)) in known:
            return True
        return (value := _json_in(block.get("text", ""))) is not _NOT_JSON and _spelt(value) in known

    return [block for block in blocks if not repeats(block)]


def _parts(value: Any) -> Iterator[Any]:
    yield value
    for item in value if isinstance(value, list) else ():
        yield from _parts(item) if isinstance(item, list) else [item]


def _spelt(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _parsed(block: dict[str, Any]) -> Any:
    """The object or array that the text holds, or else the text: "02134" and "true" are more often meant as text."""
    text = block["text"]
    return value if text.lstrip().startswith(("{", "[")) and (value := _json_in(text)) is not _NOT_JSON else text


def _json_in(text: str) -> Any:
    """Reads as JavaScript would. The strict reader is for arguments, where two readings must never differ."""
    try:
        mended = without_lone_surrogates(text.encode()).decode()
        return json.loads(mended, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError):
        return _NOT_JSON


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("JSON has no such number")
    return number

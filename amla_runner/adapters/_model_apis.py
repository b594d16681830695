"""Tool calls of the OpenAI and Anthropic APIs, and the messages that answer them. Neither SDK is needed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from amla_caps import AmlaError, parse_json

if TYPE_CHECKING:
    from ._replies import Reply


class ToolCall(NamedTuple):
    kind: str
    id: str
    name: str
    arguments: Any

    def answer(self, reply: Reply) -> dict[str, Any]:
        if self.kind == "tool_use":
            return {"type": "tool_result", "tool_use_id": self.id, "content": reply.text, "is_error": reply.is_error}
        if self.kind == "function_call":
            return {"type": "function_call_output", "call_id": self.id, "output": reply.text}
        return {"role": "tool", "tool_call_id": self.id, "content": reply.text}


def read_call(call: object) -> ToolCall:
    """From an SDK's object, or from the same as a dict."""
    kind = _field(call, "type")
    if kind == "tool_use":
        return ToolCall(kind, _field(call, "id"), _field(call, "name"), _field(call, "input"))
    if kind == "function_call":
        return ToolCall(kind, _field(call, "call_id"), _field(call, "name"), decoded(_field(call, "arguments")))
    if kind == "function":
        function = _field(call, "function")
        return ToolCall(kind, _field(call, "id"), _field(function, "name"), decoded(_field(function, "arguments")))
    raise TypeError(
        f'dispatch takes a tool call, whose type is "function", "function_call" or "tool_use", not {kind!r}'
    )


def _field(holder: object, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def decoded(arguments: Any) -> Any:
    """None if the model wrote no JSON, as happens when it runs out of tokens."""
    try:
        return parse_json(arguments) if isinstance(arguments, str) else arguments
    except AmlaError:
        return None

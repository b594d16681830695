"""The tools of the Claude Agent SDK."""

# mypy: disable-error-code="import-not-found, unused-ignore"

from __future__ import annotations

from typing import Any

from claude_agent_sdk import SdkMcpTool, _build_input_schema
from typing_extensions import is_typeddict

from ..._errors import ToolError
from .native import Native, by_schema, data_in, not_taken


def read(tool: Any) -> list[Native]:
    # For any other kind of schema the SDK says that the tool takes no arguments.
    if not isinstance(tool, SdkMcpTool) or not (isinstance(tool.input_schema, dict) or is_typeddict(tool.input_schema)):
        raise not_taken(tool, "only what this SDK's @tool makes of a dict or a TypedDict")

    async def handle(**arguments: Any) -> Any:
        return await tool.handler(arguments)

    # The SDK has no public way to the schema that it shows the model.
    return [Native(tool.name, tool.description, by_schema(_build_input_schema(tool), handle), handle, _data)]


def _data(result: dict[str, Any]) -> Any:
    blocks = result.get("content", [])
    if result.get("is_error"):
        raise ToolError("\n".join(block["text"] for block in blocks if block["type"] == "text") or "the tool failed")
    values = [data_in(block["text"]) if block["type"] == "text" else block for block in blocks]
    return values[0] if len(values) == 1 else values or None

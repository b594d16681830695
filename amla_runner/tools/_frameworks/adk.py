"""The tools of Google's Agent Development Kit."""

# mypy: disable-error-code="import-not-found, import-untyped, unused-ignore"

from __future__ import annotations

import inspect
from typing import Any

from google.adk.tools import BaseTool, FunctionTool
from google.adk.utils.context_utils import find_context_parameter

from ..._errors import ToolError
from .._signature import Signature
from .context import context_of
from .native import Native, by_schema, not_taken, refuse_generator, with_context


def read(tool: Any) -> list[Native]:
    if not isinstance(tool, BaseTool) or type(tool).process_llm_request is not BaseTool.process_llm_request:
        raise not_taken(tool, "only those of ADK's tools that are one declared function, run in this process")
    if isinstance(tool, FunctionTool):
        return [_of_function(tool)]
    if (declaration := tool._get_declaration()) is None:
        raise not_taken(tool, "no tool without a declaration")

    async def run(**arguments: Any) -> Any:
        return await tool.run_async(args=arguments, tool_context=context_of("adk"))

    schema = declaration.parameters_json_schema or {"type": "object", "properties": {}}
    if declaration.parameters is not None:
        schema = declaration.parameters.json_schema.model_dump(mode="json", by_alias=True, exclude_none=True)
    return [Native(tool.name, tool.description, by_schema(schema, run), run, _data)]


def _of_function(tool: Any) -> Native:
    function = tool.func
    refuse_generator(function, tool.name)
    names = inspect.signature(function).parameters
    # Its function is called directly, so whatever a subclass does around that would be left out.
    if type(tool).run_async is not FunctionTool.run_async or "input_stream" in names:
        raise not_taken(tool, "no FunctionTool that streams, or that has a run_async of its own")
    if (context := find_context_parameter(function) or "tool_context") in names:
        function = with_context(function, "adk", context)
    safeguards = {"require_confirmation": tool._require_confirmation, "is_long_running": tool.is_long_running}
    return Native(tool.name, tool.description, Signature(function), function, _data, (), safeguards)


def _data(result: Any) -> Any:
    if isinstance(result, dict) and list(result) == ["error"] and result["error"]:
        raise ToolError(str(result["error"]))
    return result

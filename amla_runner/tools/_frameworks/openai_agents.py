"""The tools of the OpenAI Agents SDK."""

# mypy: disable-error-code="import-not-found, unused-ignore"

from __future__ import annotations

import copy
import inspect
import json
from typing import Any

from agents import FunctionTool
from agents.tool_context import ToolContext

from .._callee import resolved
from .._signature import Signature
from .context import context_if_any, framework_that_fills
from .native import Native, by_schema, data_in, not_taken, refuse_generator, with_context


def read(tool: Any) -> list[Native]:
    if not isinstance(tool, FunctionTool):
        raise not_taken(tool, "only this SDK's FunctionTool")
    safeguards = {
        "needs_approval": tool.needs_approval,
        "is_enabled": tool.is_enabled is not True,
        "tool_input_guardrails": tool.tool_input_guardrails,
        "tool_output_guardrails": tool.tool_output_guardrails,
        "an agent inside, with approvals of its own": tool._is_agent_tool,
    }
    function = getattr(tool, "__wrapped__", None)
    if function is None:

        async def invoke(**arguments: Any) -> Any:
            text = json.dumps(arguments)
            return await tool.on_invoke_tool(_context_for(tool, text), text)

        parameters = by_schema(tool.params_json_schema, invoke)
        return [Native(tool.qualified_name, tool.description, parameters, invoke, data_in, (), safeguards)]

    refuse_generator(function, tool.name)
    taken = list(inspect.signature(function).parameters.values())
    if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in taken):
        raise not_taken(tool, "no function with *args or **kwargs from this SDK, whose schema nests them")
    if taken and framework_that_fills(resolved(taken[0].annotation, inspect.unwrap(function))):
        function = with_context(function, "openai_agents")
    return [Native(tool.qualified_name, tool.description, Signature(function), function, safeguards=safeguards)]


def _context_for(tool: Any, arguments: str) -> Any:
    """Every handwritten tool takes a context, and most ignore it. So outside an agent it gets an empty one."""
    given = context_if_any("openai_agents")
    if given is None:
        return ToolContext(None, tool_name=tool.name, tool_call_id="script", tool_arguments=arguments)
    if given.tool_name == tool.name:
        return given
    own = copy.copy(given)
    own.tool_name, own.tool_arguments, own.tool_call = tool.name, arguments, None
    return own

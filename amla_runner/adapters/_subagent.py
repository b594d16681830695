"""A ready-made tool with which a script starts a sub-agent."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from amla_caps import AmlaError, parse_policy

from .._context import current_call
from .._errors import ToolError
from ..tools._prepared import Params, Prepared
from ..tools._tool import Tool, is_async

if TYPE_CHECKING:
    from ._sandbox_tool import SandboxTool

_DESCRIPTION = (
    "Give a task to a sub-agent and wait for its answer. It has its own files and may call only what `allow` lists, "
    "within your own limits; what it spends comes out of your budgets."
)
_MAX_ENTRIES = 100
_ENTRY = {
    "type": "object",
    "properties": {
        "method": {"type": "string", "description": "a tool's name, or a pattern such as shop.*"},
        "params": {"type": "object", "description": 'rules such as {amount: "<=50", currency: ["EUR"]}'},
        "max_calls": {"type": "integer"},
        "max_total": {"type": "object", "additionalProperties": {"type": "number"}, "description": "{amount: 200}"},
    },
    "required": ["method"],
}
_SCHEMA = {
    "type": "object",
    "properties": {"task": {"type": "string"}, "allow": {"type": "array", "items": _ENTRY}},
    "required": ["task", "allow"],
}


def subagent_tool(
    agent: Callable[[str, SandboxTool], Any], *, name: str = "subagent", description: str = _DESCRIPTION
) -> Tool:
    """A tool that calls `agent(task, tool)`, sync or async, and returns its answer to the script.

    `tool` runs code under the calling script's own authority, narrowed to the script's `allow` list. It is closed
    when `agent` returns.
    """

    def start(task: str, allow: list[Params]) -> Any:
        return agent(task, _child(allow))

    async def start_async(task: str, allow: list[Params]) -> Any:
        return await agent(task, _child(allow))

    return _Subagent(start_async if is_async(agent) else start, name=name, description=description, schema=_SCHEMA)


class _Subagent(Tool):
    __slots__ = ()

    def prepare(self, params: Params) -> Prepared:
        prepared = super().prepare(params)
        # Before the gate, so that a policy which cannot be read spends no budget.
        if len(params["allow"]) > _MAX_ENTRIES:
            raise ToolError(f"allow has more than {_MAX_ENTRIES} entries: use patterns", code="invalid_arguments")
        try:
            parse_policy({"allow": params["allow"]})
        except AmlaError as error:
            raise ToolError(f"wrong arguments: {error}", code="invalid_arguments") from None
        return prepared


def _child(allow: list[Params]) -> SandboxTool:
    from ._sandbox_tool import SandboxTool

    context = current_call()
    if context is None:
        raise RuntimeError("a sub-agent can only be started by a script, whose authority it narrows")
    try:
        return SandboxTool(context.delegate(parse_policy({"allow": allow})))
    except AmlaError as error:
        raise ToolError(f"the sub-agent was not started: {error}", code="invalid_policy") from None

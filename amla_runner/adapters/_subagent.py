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
_ENTRY: Params = {
    "type": "object",
    "properties": {
        "method": {"type": "string", "description": "a tool's name, or a pattern such as shop.*"},
        "params": {"type": "object", "description": 'rules such as {amount: "<=50", currency: ["EUR"]}'},
        "max_calls": {"type": "integer"},
        "max_total": {"type": "object", "additionalProperties": {"type": "number"}, "description": "{amount: 200}"},
    },
    "required": ["method"],
}
_SCHEMA: Params = {
    "type": "object",
    "properties": {"task": {"type": "string"}, "allow": {"type": "array", "items": _ENTRY}},
    "required": ["task", "allow"],
}
_TESTS = (
    'rules such as {amount: "<=50", currency: ["EUR"], path: "glob:/repo/**", url: "host:*.example.com", '
    'to: {any: ["email_domain:example.com", "from:SOURCE"]}, cc: {optional: RULE}, name: {not: RULE}}'
)
_NAMES = {"type": "array", "items": {"type": "string"}}
_COUNTS = {name: _ENTRY["properties"][name] for name in ("max_calls", "max_total")}
_AFTER: Params = {"after": {**_NAMES, "description": "only once all these labels are raised"}}


def _rules(description: str, params: str = "as in allow", **more: object) -> Params:
    method = {"anyOf": [{"type": "string"}, _NAMES], "description": "tools' names, or patterns such as shop.*"}
    properties = {"method": method, "params": {"type": "object", "description": params}, **more}
    entry = {"type": "object", "properties": properties, "required": ["method"]}
    return {"type": "array", "items": entry, "description": description}


_FREE = {**_NAMES, "description": "with params, the only other arguments that a call may have"}
_VERSION_2 = {
    "allow": _rules("what it may call", _TESTS, free=_FREE, **_COUNTS),
    "deny": _rules("calls that are forbidden although allow matches", **_AFTER),
    "ask": _rules("calls that need a person's approval too", **_AFTER),
    "budget": _rules("limits that several tools share", by={"type": "string"}, **_COUNTS, **_AFTER),
    "sources": {"type": "object", "description": '{contacts: {method: "contacts.search", result: "*/email"}}'},
    "labels": {"type": "object", "description": 'the calls that raise each label: {untrusted: ["web.*"]}'},
}
_SCHEMAS = {1: _SCHEMA, 2: {**_SCHEMA, "properties": {"task": {"type": "string"}, **_VERSION_2}}}


def subagent_tool(
    agent: Callable[[str, SandboxTool], Any],
    *,
    name: str = "subagent",
    description: str = _DESCRIPTION,
    version: int = 1,
) -> Tool:
    """A tool that calls `agent(task, tool)`, sync or async, and returns its answer to the script.

    `tool` runs code under the calling script's own authority, narrowed to the script's `allow` list. It is closed
    when `agent` returns. With `version=2`, the script writes a whole policy of that version.
    """
    if type(version) is not int or version not in _SCHEMAS:
        raise ValueError(f"version is 1 or 2, not {version!r}")

    def start(task: str, **policy: Any) -> Any:
        return agent(task, _child(_entries(policy, version)))

    async def start_async(task: str, **policy: Any) -> Any:
        return await agent(task, _child(_entries(policy, version)))

    function = start_async if is_async(agent) else start
    tool = _Subagent(function, name=name, description=description, schema=_SCHEMAS[version])
    tool._version = version
    return tool


class _Subagent(Tool):
    __slots__ = ("_version",)
    _version: int

    def prepare(self, params: Params) -> Prepared:
        prepared = super().prepare(params)
        # Before the gate, so that a policy which cannot be read spends no budget.
        _entries({key: value for key, value in params.items() if key != "task"}, self._version)
        return prepared


def _entries(policy: Params, version: int) -> list[Any]:
    known = [key for key in _SCHEMAS[version]["properties"] if key != "task"]
    for key, value in policy.items():
        if key not in known:
            message = f"wrong arguments: there is no argument {key!r:.80}; there are task, {', '.join(known)}"
            raise ToolError(message, code="invalid_arguments")
        if isinstance(value, list | dict) and len(value) > _MAX_ENTRIES:
            raise ToolError(f"{key} has more than {_MAX_ENTRIES} entries: use patterns", code="invalid_arguments")
    try:
        return parse_policy({**policy, "version": version})
    except AmlaError as error:
        raise ToolError(f"wrong arguments: {error}", code="invalid_arguments") from None


def _child(entries: list[Any]) -> SandboxTool:
    from ._sandbox_tool import SandboxTool

    context = current_call()
    if context is None:
        raise RuntimeError("a sub-agent can only be started by a script, whose authority it narrows")
    try:
        return SandboxTool(context.delegate(entries))
    except AmlaError as error:
        raise ToolError(f"the sub-agent was not started: {error}", code="invalid_policy") from None

"""The tools of Pydantic AI."""

# mypy: disable-error-code="import-not-found, unused-ignore"

from __future__ import annotations

from typing import Any

from pydantic_ai import FunctionToolset, ModelRetry, Tool, ToolReturn
from pydantic_ai.exceptions import ApprovalRequired, ToolFailed

from .._callee import Callee
from .._json_schema import SchemaParameters
from .._prepared import Parameters
from .._signature import Signature
from .native import Native, not_taken, refuse_generator, with_context


def read(thing: Any) -> list[Native]:
    if type(thing) is FunctionToolset:
        return [native for tool in thing.tools.values() for native in read(tool)]
    if not isinstance(thing, Tool):
        raise not_taken(thing, "only Pydantic AI's Tool and FunctionToolset")
    function = thing.function_schema.function
    refuse_generator(function, thing.name)
    if thing.takes_ctx:
        function = with_context(function, "pydantic_ai")
    parameters: Parameters
    if has_only_a_schema(thing):
        parameters = SchemaParameters(thing.function_schema.json_schema, Callee(function), json_only=True)
    else:
        parameters = Signature(function)
    safeguards = {name: getattr(thing, name) for name in ("requires_approval", "prepare", "args_validator")}
    told = ModelRetry, ToolFailed
    return [
        Native(thing.name, thing.description or "", parameters, function, _data, told, safeguards, (ApprovalRequired,))
    ]


def has_only_a_schema(tool: Any) -> bool:
    """Whether it comes from `Tool.from_schema`, so that its arguments are JSON that nothing has validated."""
    return bool(tool.function_schema.validator.title == "any")


def _data(result: Any) -> Any:
    return result.return_value if isinstance(result, ToolReturn) else result

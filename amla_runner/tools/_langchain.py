"""Tools from LangChain's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, overload

from amla_caps import PolicyError

from .._errors import ToolError
from ._extras import require
from ._tool import Tool

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

_ONE_TEXT = {"type": "object", "properties": {"tool_input": {"type": "string"}}, "required": ["tool_input"]}


@overload
def from_langchain(tools: BaseTool) -> Tool: ...
@overload
def from_langchain(tools: Iterable[BaseTool]) -> list[Tool]: ...
def from_langchain(tools: BaseTool | Iterable[BaseTool]) -> Tool | list[Tool]:
    """A `Tool` for one LangChain tool, or a list for several. Each keeps its name, schema and async form."""
    require("langchain_core", "langchain")
    from langchain_core.tools import BaseTool

    if isinstance(tools, BaseTool) or not isinstance(tools, Iterable):
        return _converted(tools)
    return [_converted(tool) for tool in tools]


def _converted(tool: BaseTool) -> Tool:
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import BaseTool, ToolException

    if not isinstance(tool, BaseTool):
        raise PolicyError(f"from_langchain takes LangChain's tools, not a value of type {type(tool).__name__}")
    unchecked = _without_validation(tool)

    def request(arguments: dict[str, Any]) -> Any:
        # Always a whole tool call: bare arguments that happened to look like one would be unpacked.
        # Without an id the result comes back as it is, not as text. "args" and "kwargs" are LangChain's placeholders.
        given = {key: value for key, value in arguments.items() if key not in ("args", "kwargs") or value is not None}
        return {"type": "tool_call", "id": None, "name": tool.name, "args": given}

    def result(answer: Any) -> Any:
        if isinstance(answer, ToolMessage) and answer.status == "error":
            raise ToolError(answer.text)
        return answer.content if isinstance(answer, ToolMessage) else answer

    def failure(error: ToolException) -> ToolError:
        wording = tool.handle_tool_error
        return ToolError(str(wording(error) if callable(wording) else wording if isinstance(wording, str) else error))

    def call(**arguments: Any) -> Any:
        try:
            return result(unchecked.invoke(request(arguments)))
        except ToolException as error:
            raise failure(error) from error

    async def call_async(**arguments: Any) -> Any:
        try:
            return result(await unchecked.ainvoke(request(arguments)))
        except ToolException as error:
            raise failure(error) from error

    schema, injected = _schema(tool)
    converted = Tool(
        call_async if _is_async(tool) else call, name=tool.name, description=tool.description, schema=schema
    )
    if injected:
        from ._typed import ModelParameters

        converted._parameters = ModelParameters(schema, withheld=injected)
    return converted


def _without_validation(tool: BaseTool) -> BaseTool:
    """A copy that takes its arguments as they are. Validated again, they might no longer be what the gate judged."""
    unchecked = tool.model_copy(
        update={"args_schema": {"type": "object", "properties": {}}, "handle_tool_error": False}
    )
    # The work is still the original's, which may keep state.
    vars(unchecked).update(_run=tool._run, _arun=tool._arun)
    return unchecked


def _schema(tool: BaseTool) -> tuple[Any, set[str]]:
    """Its JSON Schema or model, and the fields that are the host's to fill, never a model's."""
    from langchain_core.tools import Tool as SingleInput

    if isinstance(tool.args_schema, Mapping):
        return tool.args_schema, set()
    if tool.args_schema is None and isinstance(tool, SingleInput):
        return _ONE_TEXT, set()
    model: Any = tool.get_input_schema()
    if not hasattr(model, "model_fields"):
        raise PolicyError(f"the LangChain tool {tool.name} has a pydantic 1 schema: give it one of pydantic 2")
    injected = set(model.model_fields) - set(getattr(tool.tool_call_schema, "model_fields", ()))
    if needed := sorted(name for name in injected if model.model_fields[name].is_required()):
        raise PolicyError(
            f"the LangChain tool {tool.name} needs {', '.join(needed)} injected, which a sandbox cannot do: "
            "wrap it in a function that supplies them"
        )
    return model, injected


def _is_async(tool: BaseTool) -> bool:
    from langchain_core.tools import BaseTool

    if hasattr(tool, "coroutine"):
        return tool.coroutine is not None
    method = type(tool)._arun
    # Subclasses once had to define it, and many only raise.
    return method is not BaseTool._arun and "NotImplementedError" not in method.__code__.co_names

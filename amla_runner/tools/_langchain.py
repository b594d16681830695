"""Tools from LangChain's."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, get_args, get_origin, overload

from amla_caps import PolicyError

from .._errors import ToolError
from ._extras import require
from ._prepared import Parameters
from ._tool import ForeignTool, Tool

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
        # LangChain is given a whole tool call, because it would unpack bare arguments that happened to look like one.
        # Without an id the result comes back as it is, not as text. "args" and "kwargs" are fields that LangChain
        # adds to a model for a function's `*args` and `**kwargs`.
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

    schema, parameters = _parameters(tool)
    function = call_async if _is_async(tool) else call
    return ForeignTool(function, parameters, name=tool.name, description=tool.description, schema=schema)


def _without_validation(tool: BaseTool) -> BaseTool:
    """A copy that takes its arguments as they are. Validated again, they might no longer be what the gate judged."""
    unchecked = tool.model_copy(
        update={"args_schema": {"type": "object", "properties": {}}, "handle_tool_error": False}
    )
    # The original's methods still do the work, since they may keep state in the original.
    vars(unchecked).update(_run=tool._run, _arun=tool._arun)
    return unchecked


def _parameters(tool: BaseTool) -> tuple[Any, Parameters]:
    """Its JSON Schema or model, and how a script's arguments are read. No script can give an injected one."""
    from langchain_core.tools import Tool as SingleInput

    from ._callee import Callee
    from ._json_schema import SchemaParameters
    from ._typed import ModelParameters

    # LangGraph looks for injected arguments in the function's signature as well as in the schema.
    callee = Callee(_function_of(tool), _is_injected)
    # LangChain fills a function's `callbacks`, and the `run_manager` of a subclass's method.
    callee.injected |= {"callbacks" if hasattr(tool, "func") else "run_manager"} & callee.named.keys()
    if isinstance(tool.args_schema, Mapping):
        return tool.args_schema, SchemaParameters(tool.args_schema, callee)
    if tool.args_schema is None and isinstance(tool, SingleInput):
        return _ONE_TEXT, SchemaParameters(_ONE_TEXT, callee)
    model: Any = tool.get_input_schema()
    if not hasattr(model, "model_fields"):
        raise PolicyError(f"the LangChain tool {tool.name} has a pydantic 1 schema: give it one of pydantic 2")
    injected = set(model.model_fields) - set(getattr(tool.tool_call_schema, "model_fields", ()))
    injected |= callee.injected.intersection(model.model_fields)
    if needed := sorted(name for name in injected if model.model_fields[name].is_required()):
        raise PolicyError(
            f"the LangChain tool {tool.name} needs {', '.join(needed)} injected, which a sandbox cannot do: "
            "wrap it in a function that supplies them"
        )
    return model, ModelParameters(model, withheld=injected)


def _function_of(tool: BaseTool) -> Callable[..., Any]:
    """The tool's own code, in the form that will be called."""
    if _is_async(tool):
        return getattr(tool, "coroutine", None) or tool._arun
    return getattr(tool, "func", None) or tool._run


def _is_injected(annotation: Any) -> bool:
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import InjectedToolArg

    if annotation is RunnableConfig:
        return True
    if isinstance(annotation, str):  # It could not be resolved, so its text is all that is known.
        return "Injected" in annotation or "ToolRuntime" in annotation
    # The marks of `Annotated` and the members of a union are both among the arguments, so both are looked into.
    kind = get_origin(annotation) or annotation
    kind = kind if isinstance(kind, type) else type(kind)
    if issubclass(kind, InjectedToolArg) or any(base.__name__ == "ToolRuntime" for base in kind.__mro__):
        return True
    return any(_is_injected(each) for each in get_args(annotation) if not isinstance(each, str))


def _is_async(tool: BaseTool) -> bool:
    from langchain_core.tools import BaseTool

    if hasattr(tool, "coroutine"):
        return tool.coroutine is not None
    method = type(tool)._arun
    # Old versions of LangChain made every subclass define `_arun`, so many have one that only raises.
    return method is not BaseTool._arun and "NotImplementedError" not in method.__code__.co_names

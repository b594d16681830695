"""The tools of LangChain."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, get_args, get_origin

from langchain_core.messages import ToolMessage
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId, ToolException
from langchain_core.tools import Tool as SingleInput
from pydantic import create_model

from amla_caps import PolicyError

from ..._errors import ToolError
from .._callee import Callee, resolved, unwrapped
from .._json_schema import SchemaParameters
from .._prepared import Parameters, Params
from .._typed import ModelParameters
from .context import context_if_any, no_context
from .native import Native, not_taken

ONE_TEXT = {"type": "object", "properties": {"tool_input": {"type": "string"}}, "required": ["tool_input"]}


class Step(NamedTuple):
    """The context of one call of the sandbox's tool."""

    runtime: Any
    """LangGraph's `ToolRuntime`, or None outside a `ToolNode`."""
    artifacts: list[Any]


class Injected(NamedTuple):
    """An argument that is the host's to fill."""

    mark: Any
    is_required: bool

    def is_a(self, name: str) -> bool:
        """LangGraph's marks are known by name, since it need not be installed."""
        kind = self.mark if isinstance(self.mark, type) else type(self.mark)
        return any(base.__name__ == name for base in kind.__mro__)


class Reading:
    """What a LangChain tool takes, and how to run it on arguments that have been judged."""

    def __init__(self, tool: Any) -> None:
        if not isinstance(tool, BaseTool):
            raise not_taken(tool, "only LangChain's BaseTool: a toolkit's are in get_tools(), a runnable has as_tool()")
        self.tool, self.is_async = tool, _is_async(tool)
        function = _function_of(tool)
        # LangGraph looks for injected arguments in the function's signature as well as in the schema.
        callee = Callee(function, is_injected)
        self.injected: dict[str, Injected] = {}
        for name in callee.injected:
            parameter = callee.named[name]
            mark = _mark_of(_resolved_if_possible(parameter.annotation, function))
            if mark is not RunnableConfig:
                self.injected[name] = Injected(mark, parameter.default is parameter.empty)
        # LangChain fills a function's `callbacks`, and the `run_manager` of a subclass's method.
        callee.injected |= {"callbacks" if hasattr(tool, "func") else "run_manager"} & callee.named.keys()
        self._stand_ins: list[str] = []
        self.parameters = self._read_parameters(callee)

    def _read_parameters(self, callee: Callee) -> Parameters:
        tool = self.tool
        if isinstance(tool.args_schema, Mapping):
            return SchemaParameters(tool.args_schema, callee)
        if tool.args_schema is None and isinstance(tool, SingleInput):
            return SchemaParameters(ONE_TEXT, callee)
        model: Any = tool.get_input_schema()
        if not hasattr(model, "model_fields"):
            raise PolicyError(f"the LangChain tool {tool.name} has a pydantic 1 schema: give it one of pydantic 2")
        fields = model.model_fields
        withheld = set(fields) - set(getattr(tool.tool_call_schema, "model_fields", ()))
        for name in withheld - callee.injected:
            mark = _mark_of(fields[name].rebuild_annotation())
            self.injected[name] = Injected(mark, fields[name].is_required())
        withheld |= callee.injected.intersection(fields)
        # What is injected comes after the judging, so the model must do without it.
        self._stand_ins = [name for name in withheld if fields[name].is_required()]
        if self._stand_ins:
            optional: dict[str, Any] = dict.fromkeys(self._stand_ins, (Any, None))
            model = create_model(model.__name__, __base__=model, **optional)
        return ModelParameters(model, withheld=withheld)

    def ready(self, arguments: Params, injected: Params, **settings: Any) -> tuple[BaseTool, Params]:
        """A copy of the tool that takes its input as it is, and that input. Validating again might change it."""
        # "args" and "kwargs" are fields that LangChain adds to a model for a function's `*args` and `**kwargs`.
        absent = {"args", "kwargs", *self._stand_ins}
        given = {key: value for key, value in arguments.items() if key not in absent or value is not None} | injected
        worker = self.tool
        if "config" in given and hasattr(worker, "func"):
            # LangChain would put its own config in this argument's place, and then keep that for itself.
            config, forms = given.pop("config"), {form: getattr(worker, form) for form in ("func", "coroutine")}
            worker = worker.model_copy(update={k: partial(each, config=config) for k, each in forms.items() if each})
        unchecked = worker.model_copy(update={"args_schema": {"type": "object", "properties": {}}, **settings})
        # The original's methods still do the work, since they may keep state in the original.
        vars(unchecked).update(_run=worker._run, _arun=worker._arun)
        return unchecked, given


def read(thing: Any) -> list[Native]:
    reading = Reading(thing)
    tool = reading.tool
    if needed := sorted(name for name, each in reading.injected.items() if each.is_required and not _filler(each)):
        raise PolicyError(
            f"the LangChain tool {tool.name} needs {', '.join(needed)} injected, which a sandbox cannot do: "
            "wrap it in a function that supplies them"
        )

    def ready(arguments: Params) -> tuple[BaseTool, Any]:
        settings = {"handle_tool_error": False, "response_format": "content"}
        unchecked, given = reading.ready(arguments, _from_the_graph(reading.injected), **settings)
        # LangChain is given a whole tool call, because it would unpack bare arguments that happened to look like one.
        # Without an id the result comes back as it is, not as text.
        return unchecked, {"type": "tool_call", "id": None, "name": tool.name, "args": given}

    def call(**arguments: Any) -> Any:
        unchecked, request = ready(arguments)
        with _in_its_own_words(tool):
            return unchecked.invoke(request)

    async def call_async(**arguments: Any) -> Any:
        unchecked, request = ready(arguments)
        with _in_its_own_words(tool):
            return await unchecked.ainvoke(request)

    function = call_async if reading.is_async else call
    return [Native(tool.name, tool.description, reading.parameters, function, partial(_content, tool))]


@contextmanager
def _in_its_own_words(tool: BaseTool) -> Iterator[None]:
    try:
        yield
    except ToolException as error:
        wording = tool.handle_tool_error
        words = wording(error) if callable(wording) else wording if isinstance(wording, str) else error
        raise ToolError(str(words)) from error


def _content(tool: BaseTool, answer: Any) -> Any:
    """What the script gets. An artifact is not for a model's eyes, so it goes to the message of the sandbox's tool."""
    artifact = None
    if tool.response_format == "content_and_artifact":
        answer, artifact = answer
    if isinstance(answer, ToolMessage):
        if answer.status == "error":
            raise ToolError(answer.text)
        answer, artifact = answer.content, answer.artifact
    elif isinstance(answer, ToolOutputMixin):
        raise ToolError("the tool ran, but gave a Command, which a script cannot pass on", code="invalid_result")
    if artifact is not None and (step := context_if_any("langchain")):
        step.artifacts.append(artifact)
    return answer


def _from_the_graph(injected: Mapping[str, Injected]) -> Params:
    step, values = context_if_any("langchain"), {}
    for name, each in injected.items():
        if step and step.runtime and (fill := _filler(each)):
            try:
                values[name] = fill(step.runtime)
            except (KeyError, AttributeError):  # The state lacks the field.
                if each.is_required:
                    raise
        elif each.is_required:
            raise no_context("langchain")
    return values


def _filler(injected: Injected) -> Callable[[Any], Any] | None:
    """How the argument is found in a `ToolRuntime`, if it can be."""
    if injected.is_a("ToolRuntime"):
        return lambda runtime: runtime
    if injected.is_a("InjectedStore"):
        return lambda runtime: runtime.store
    if injected.is_a(InjectedToolCallId.__name__):
        return lambda runtime: runtime.tool_call_id
    if injected.is_a("InjectedState"):
        field = getattr(injected.mark, "field", None)
        return lambda runtime: part_of(runtime.state, field) if field else runtime.state
    return None


def part_of(state: Any, field: str) -> Any:
    return state[field] if isinstance(state, Mapping) else getattr(state, field)


def _resolved_if_possible(annotation: Any, function: Callable[..., Any]) -> Any:
    try:
        return resolved(annotation, unwrapped(function)[0])
    except Exception:  # It may name a type that is imported for type checkers alone.
        return annotation


def _function_of(tool: BaseTool) -> Callable[..., Any]:
    """The tool's own code, in the form that will be called."""
    if _is_async(tool):
        return getattr(tool, "coroutine", None) or tool._arun
    return getattr(tool, "func", None) or tool._run


def is_injected(annotation: Any) -> bool:
    return _mark_of(annotation) is not None


def _mark_of(annotation: Any) -> Any:
    """What says that an argument of this type is injected, or None."""
    if annotation is RunnableConfig:
        return annotation
    if isinstance(annotation, str):  # It could not be resolved, so its text is all that is known.
        return annotation if "Injected" in annotation or "ToolRuntime" in annotation else None
    # The marks of `Annotated` and the members of a union are both among the arguments, so both are looked into.
    mark = get_origin(annotation) or annotation
    if Injected(mark, False).is_a(InjectedToolArg.__name__) or Injected(mark, False).is_a("ToolRuntime"):
        return mark
    inner = (_mark_of(each) for each in get_args(annotation) if not isinstance(each, str))
    return next((each for each in inner if each is not None), None)


def _is_async(tool: BaseTool) -> bool:
    if hasattr(tool, "coroutine"):
        return tool.coroutine is not None
    method = type(tool)._arun
    # Old versions of LangChain made every subclass define `_arun`, so many have one that only raises.
    return method is not BaseTool._arun and "NotImplementedError" not in method.__code__.co_names

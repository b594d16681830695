"""One tool: its name, what a model is told of it, and how a script's arguments reach it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from amla_caps import PolicyError

from .._errors import ToolError

if TYPE_CHECKING:
    from pydantic import BaseModel

Params = dict[str, Any]
Schema = dict[str, Any]
Prepared = tuple[Params, Callable[[], Any]]


class Parameters(Protocol):
    """What a tool takes. It holds no reference to the function, so that it can be cached under it."""

    @property
    def schema(self) -> Schema: ...

    def bind(self, function: Callable[..., Any], params: Params) -> Prepared: ...


class Tool:
    """A function that scripts may call, sync or async.

    Its name, description and arguments come from the function unless they are given. `schema` is a JSON Schema or a
    pydantic model, whose properties the function receives as keywords. `returns` is the JSON Schema of the result,
    and only informs the model. A tool with a name and a schema but no function goes to the sandbox's `tool_handler`.
    """

    __slots__ = ("_description", "_function", "_is_async", "_name", "_parameters", "_returns", "_schema")

    def __init__(
        self,
        function: Callable[..., Any] | None = None,
        *,
        name: str | None = None,
        description: str | None = None,
        schema: Mapping[str, Any] | type[BaseModel] | None = None,
        returns: Mapping[str, Any] | None = None,
    ) -> None:
        if function is None and (name is None or schema is None):
            raise PolicyError("a Tool takes a function, or else both name= and schema=")
        if function is not None and not callable(function):
            raise PolicyError(f"a Tool takes a function, not a value of type {type(function).__name__}")
        if schema is not None and not isinstance(schema, Mapping) and not hasattr(schema, "model_fields"):
            raise PolicyError(f"schema= takes a JSON Schema or a pydantic 2 model, not {schema!r}")
        self._function = function
        self._name = _name_of(function) if name is None else name
        self._description = description
        self._schema = schema
        self._returns = returns
        self._parameters: Parameters | None = None
        self._is_async: bool | None = None

    @property
    def name(self) -> str:
        return self._name

    @property
    def description(self) -> str:
        if self._description is None:
            from ._docstrings import read_docstring

            self._description = read_docstring(self._function).text
        return self._description

    @property
    def schema(self) -> Schema:
        """The JSON Schema of the arguments. Raises `PolicyError` if the function's annotations give none."""
        return (self._parameters or self._read_parameters()).schema

    @property
    def returns(self) -> Schema:
        """The JSON Schema of the result; empty if nothing is known."""
        if self._returns is None and self._schema is None and self._function is not None:
            from ._signature import signature_of

            return signature_of(self._function).returns
        return dict(self._returns or {})

    @property
    def is_async(self) -> bool:
        if self._is_async is None:
            self._is_async = is_async(self._function)
        return self._is_async

    def prepare(self, params: Params) -> Prepared:
        """Convert a script's arguments. Gives their JSON form for the gate, and a call with those very values.

        A wrong argument raises `ToolError` with the code "invalid_arguments".
        """
        try:
            return (self._parameters or self._read_parameters()).bind(self._function or _no_handler, params)
        except PolicyError as error:
            raise ToolError(str(error), code="invalid_tool") from error

    def _read_parameters(self) -> Parameters:
        if isinstance(self._schema, Mapping):
            from ._json_schema import SchemaParameters

            self._parameters = SchemaParameters(self._schema)
        elif self._schema is not None:
            from ._typed import ModelParameters

            self._parameters = ModelParameters(self._schema)
        else:
            from ._signature import signature_of

            self._parameters = signature_of(self._function or _no_handler)
        return self._parameters

    def _handled_by(self, handler: Callable[[str, Params], Any], method: str) -> Tool:
        def call(**params: Any) -> Any:
            return handler(method, params)

        tool = Tool(call, name=method, description=self.description, schema=self._schema, returns=self._returns)
        tool._is_async = is_async(handler)
        return tool

    def __repr__(self) -> str:
        return f"<Tool {self._name}>"


class PassThrough(Tool):
    """Any name at all, in a sandbox that has a `tool_handler`."""

    __slots__ = ("_handler",)

    def __init__(self, handler: Callable[[str, Params], Any], method: str) -> None:
        super().__init__(name=method, description="", schema={"type": "object"})
        self._handler = handler
        self._is_async = is_async(handler)

    def prepare(self, params: Params) -> Prepared:
        return params, partial(self._handler, self._name, params)


def _no_handler(**params: Any) -> None:
    raise ToolError("this tool has no implementation: the host must pass handlers= or tool_handler=", code="no_handler")


def is_async(function: object) -> bool:
    import inspect

    while isinstance(function, partial):
        function = function.func
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _name_of(function: object) -> str:
    while isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    name = getattr(function, "__name__", None)
    if name == "<lambda>":
        raise PolicyError('a lambda has no name: give it one, as in tools={"name": lambda ...}')
    return name if isinstance(name, str) else name_of_object(function)


def name_of_object(thing: object) -> str:
    """Its `name`, else its class's in snake case."""
    name = getattr(thing, "name", None)
    if isinstance(name, str):
        return name
    import re

    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", type(thing).__name__).lower()

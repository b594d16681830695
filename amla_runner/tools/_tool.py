"""One tool: its name, what a model is told of it, and how a script's arguments reach it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from amla_caps import PolicyError

from .._errors import ToolError
from .._values import ROUNDED, Marked, Path, Rounded, as_json, with_leaves
from ._prepared import Parameters, Params, Prepared, Schema

if TYPE_CHECKING:
    from pydantic import BaseModel


class Tool:
    """A function that scripts may call, sync or async.

    Its name, description and arguments come from the function unless they are given. `schema` is a JSON Schema or a
    pydantic model, whose properties the function receives as keywords. `returns` is the JSON Schema of the result,
    and only informs the model. A tool with a name and a schema but no function goes to the sandbox's `tool_handler`.
    An `idempotent` tool does its work once for each `CallContext.idempotency_key`, so a journal may repeat its call.
    """

    __slots__ = ("_description", "_function", "_idempotent", "_is_async", "_name", "_parameters", "_returns", "_schema")

    def __init__(
        self,
        function: Callable[..., Any] | None = None,
        *,
        name: str | None = None,
        description: str | None = None,
        schema: Mapping[str, Any] | type[BaseModel] | None = None,
        returns: Mapping[str, Any] | None = None,
        idempotent: bool = False,
    ) -> None:
        if type(idempotent) is not bool:
            raise PolicyError(f"idempotent= takes True or False, not {idempotent!r}")
        if function is None and (name is None or schema is None):
            raise PolicyError("a Tool takes a function, or else both name= and schema=")
        if function is not None and not callable(function):
            raise PolicyError(f"a Tool takes a function, not a value of type {type(function).__name__}")
        if schema is not None and not isinstance(schema, Mapping) and not hasattr(schema, "model_fields"):
            raise PolicyError(f"schema= takes a JSON Schema or a pydantic 2 model, not {schema!r}")
        self._function = function
        self._idempotent = idempotent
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
    def idempotent(self) -> bool:
        return self._idempotent

    @property
    def description(self) -> str:
        if self._description is None:
            from ._docstrings import docstring_of, read_docstring

            self._description = read_docstring(docstring_of(self._function)).text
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

        The pair's attribute `defaults` holds what the tool will use for the arguments that were left out.
        A wrong argument raises `ToolError` with the code "invalid_arguments".
        """
        try:
            return (self._parameters or self._read_parameters()).bind(self._function or _no_handler, params)
        except PolicyError as error:
            raise ToolError(str(error), code="invalid_tool") from error

    def _read_parameters(self) -> Parameters:
        if isinstance(self._schema, Mapping):
            from ._callee import Callee
            from ._json_schema import SchemaParameters

            self._parameters = SchemaParameters(self._schema, Callee(self._function or _no_handler))
        elif self._schema is not None:
            from ._typed import ModelParameters

            self._parameters = ModelParameters(self._schema)
        else:
            from ._signature import signature_of

            self._parameters = signature_of(self._function or _no_handler)
        return self._parameters

    def __repr__(self) -> str:
        return f"<Tool {self._name}>"


class ForeignTool(Tool):
    """Another library's tool. Its function only passes the call on, so its parameters are read from elsewhere."""

    __slots__ = ("read_only",)

    def __init__(
        self, function: Callable[..., Any], parameters: Parameters, read_only: bool | None = None, **described: Any
    ) -> None:
        super().__init__(function, **described)
        self._parameters = parameters
        self.read_only = read_only
        """What the tool says of itself, if anything. It informs whoever writes a policy, and never a decision."""


def with_handler(tool: Tool, handler: Callable[[str, Params], Any], method: str) -> Tool:
    """`tool` itself if it has a function, and otherwise a tool like it whose calls go to `handler`."""
    if tool._function is not None:
        return tool

    def call(**params: Any) -> Any:
        return handler(method, params)

    handled = Tool(call, name=method, description=tool.description, schema=tool._schema, returns=tool._returns)
    handled._is_async, handled._idempotent = is_async(handler), tool.idempotent
    return handled


def untyped(params: Params) -> tuple[Params, Params]:
    """Arguments of which no type is known, as the authority judges them and as the host's program gets them."""
    if type(params) is not Marked:
        return params, params
    return as_json(params), with_leaves(params, _unless_rounded)


def _unless_rounded(leaf: Any, path: Path) -> Any:
    if type(leaf) is Rounded:
        from ._mistakes import Mistake, wrong_arguments

        raise wrong_arguments([Mistake(path, ROUNDED)], {"type": "object"})
    return leaf


class PassThrough(Tool):
    """Any name at all, in a sandbox that has a `tool_handler`."""

    __slots__ = ("_handler",)

    def __init__(self, handler: Callable[[str, Params], Any], method: str) -> None:
        super().__init__(name=method, description="", schema={"type": "object"})
        self._handler = handler
        self._is_async = is_async(handler)

    def prepare(self, params: Params) -> Prepared:
        judged, given = untyped(params)
        return Prepared((judged, partial(self._handler, self._name, given)))


def with_its_defaults(tool: Tool, pair: tuple[Params, Callable[[], Any]]) -> Prepared:
    """What `tool.prepare` gave. A subclass may give a plain pair, and the rules must still judge the defaults."""
    if isinstance(pair, Prepared):
        return pair
    try:
        defaults = Tool.prepare(tool, copy.deepcopy(pair[0])).defaults
    except ToolError:  # The subclass takes other arguments than its function, whose defaults then do not count.
        defaults = None
    return Prepared(pair).with_defaults(defaults or {})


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

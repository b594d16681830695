"""A framework's tool, in the one shape from which a sandbox's tool and a guarded tool are both made."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from amla_caps import PolicyError

from ..._errors import ToolError
from .._callee import Callee
from .._json_schema import SchemaParameters
from .._prepared import Parameters
from .._signature import Signature
from .._tool import ForeignTool, Tool, is_async
from .context import context_of


class Native(NamedTuple):
    name: str
    description: str
    parameters: Parameters
    function: Callable[..., Any]
    """Takes the judged arguments, validates nothing again, and returns or raises what the framework expects."""
    read: Callable[[Any], Any] = lambda result: result
    """Gives the data in such a result, or raises `ToolError` if it reports a failure."""
    told: tuple[type[Exception], ...] = ()
    """The exceptions whose messages are meant for the model."""
    safeguards: Mapping[str, object] = {}
    """The tool's settings that only its framework can honour, each with a true value if it is in use."""
    questions: tuple[type[Exception], ...] = ()
    """The exceptions with which it asks its framework for an approval."""

    def as_it_is(self) -> Tool:
        return self._tool(self.function)

    def for_scripts(self) -> Tool:
        if in_use := [name for name, setting in self.safeguards.items() if setting]:
            raise PolicyError(
                f"the tool {self.name} has {' and '.join(in_use)}, which a script's calls would go around: "
                "say that in the policy and take it off the tool, or give the tool to the agent through guarded()"
            )

        unapproved = f"{self.name} needs an approval from its framework, which nobody can give in a script"

        def call(*positional: Any, **arguments: Any) -> Any:
            try:
                return self.read(self.function(*positional, **arguments))
            except self.questions:
                raise ToolError(unapproved, code="approval_required") from None
            except self.told as error:
                raise ToolError(str(error)) from error

        async def call_async(*positional: Any, **arguments: Any) -> Any:
            try:
                return self.read(await self.function(*positional, **arguments))
            except self.questions:
                raise ToolError(unapproved, code="approval_required") from None
            except self.told as error:
                raise ToolError(str(error)) from error

        return self._tool(call_async if is_async(self.function) else call)

    def _tool(self, function: Callable[..., Any]) -> Tool:
        parameters = self.parameters
        returns = parameters.returns if isinstance(parameters, Signature) else None
        return ForeignTool(
            function,
            parameters,
            name=self.name,
            description=self.description,
            schema=parameters.schema,
            returns=returns,
        )


def by_schema(schema: Mapping[str, Any], function: Callable[..., Any]) -> Parameters:
    """For a tool that takes JSON and nothing else."""
    return SchemaParameters(schema, Callee(function), json_only=True)


def with_context(function: Callable[..., Any], framework: str, name: str | None = None) -> Callable[..., Any]:
    """`function` with its framework's context filled in: as the argument `name`, or else as the first."""

    def call(*positional: Any, **arguments: Any) -> Any:
        if name is None:
            return function(context_of(framework), *positional, **arguments)
        return function(*positional, **arguments, **{name: context_of(framework)})

    async def call_async(*positional: Any, **arguments: Any) -> Any:
        return await call(*positional, **arguments)

    filled = call_async if is_async(function) else call
    # Signatures are read through `__wrapped__`, and what a partial fixes is no model's to give.
    vars(filled)["__wrapped__"] = partial(function, None) if name is None else partial(function, **{name: None})
    filled.__doc__ = inspect.getdoc(function)
    return filled


def refuse_generator(function: Callable[..., Any], name: str) -> None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise PolicyError(f"the tool {name} is a generator, which would do its work after its call has ended")


def not_taken(thing: object, what: str) -> PolicyError:
    name = getattr(thing, "name", None)
    called = f" {name}" if isinstance(name, str) else ""
    return PolicyError(f"the {type(thing).__name__}{called} cannot be put behind the gate, which takes {what}")


def data_in(text: Any) -> Any:
    """The object or array that `text` holds, if any: some frameworks' results can only be text."""
    if isinstance(text, str) and text.lstrip().startswith(("{", "[")):
        try:
            data = json.loads(text)
            json.dumps(data, allow_nan=False)
        except (ValueError, RecursionError):
            return text
        return data
    return text

"""What a framework hands to a tool besides the model's arguments, and what a tool signals to its framework."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, get_origin

from ..._errors import Interrupted, SandboxError, ToolError

if TYPE_CHECKING:
    from ..._context import Lifetime

# Each framework goes by the name of its module here.
_PACKAGES = {
    "langchain_core": "langchain",
    "agents": "openai_agents",
    "pydantic_ai": "pydantic_ai",
    "claude_agent_sdk": "claude_agent",
    "google.adk": "adk",
}
_CONTEXTS = {"RunContextWrapper": "openai_agents", "RunContext": "pydantic_ai", "ReadonlyContext": "adk"}


class Caller(NamedTuple):
    """The framework's call that is being served: that of a guarded tool, or that of the sandbox's own tool."""

    framework: str
    context: Any
    resumes: bool = False
    """Whether the framework, if it makes this call again, resumes the run instead of starting another."""


_CALLER: ContextVar[Caller | None] = ContextVar("amla_framework", default=None)
APPROVING: ContextVar[int | None] = ContextVar("amla_approving", default=None)
"""Within an approver, the number of the call that it is asked about."""


@contextmanager
def called_by(framework: str, context: Any, resumes: bool = False) -> Iterator[None]:
    token = _CALLER.set(Caller(framework, context, resumes))
    try:
        yield
    finally:
        _CALLER.reset(token)


def context_if_any(framework: str) -> Any:
    caller = _CALLER.get()
    return caller.context if caller and caller.framework == framework else None


def context_of(framework: str) -> Any:
    if (context := context_if_any(framework)) is None:
        raise no_context(framework)
    return context


def no_context(framework: str) -> ToolError:
    message = f"this tool needs its agent's context, so the host must give that agent as_{framework}_tool()"
    return ToolError(message, code="no_context")


def framework_of(kind: type) -> str | None:
    for base in kind.__mro__:
        for package, framework in _PACKAGES.items():
            # Many programs have a package of their own that is called `agents`.
            is_theirs = package != "agents" or hasattr(sys.modules.get(package), "RunContextWrapper")
            if f"{base.__module__}.".startswith(f"{package}.") and is_theirs:
                return framework
    return None


def framework_that_fills(annotation: Any) -> str | None:
    """The framework whose context a parameter of this type is, if any. LangChain's are marked in other ways."""
    kind = get_origin(annotation) or annotation
    for base in kind.__mro__ if isinstance(kind, type) else ():
        if base.__name__ in _CONTEXTS and framework_of(base) == _CONTEXTS[base.__name__]:
            return _CONTEXTS[base.__name__]
    return None


def as_signal(error: BaseException | None, run: Lifetime) -> BaseException | None:
    """`error` of a tool or approver; or, if that is LangGraph's `interrupt()`, what carries it out of the run."""
    errors = sys.modules.get("langgraph.errors")
    if errors is None or not isinstance(error, errors.GraphInterrupt):
        return error
    caller = _CALLER.get()
    if run.owner.sandbox is None or (caller and caller.resumes and run.caller is None):
        return Interrupted(error)
    return Interrupted(
        SandboxError(
            "interrupt() was called during a script, whose earlier calls LangGraph would make again. They stand, and "
            "the run has ended. To wait safely, the sandbox needs a journal=, the graph a checkpointer, and "
            "as_langchain_tool() a step of its own, as create_agent gives it"
        )
    )

"""A WASM sandbox for agents' scripts, in which every tool call is checked against a signed chain."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from amla_caps import Ask, ConstraintSet, Deny, Label, MethodCapability, Param, SharedBudget, Source

if TYPE_CHECKING:
    from . import _context
    from ._approvals import ApprovalRequest
    from ._errors import SandboxError, ToolError
    from ._files import FileChange, Files
    from ._history.replay import Divergence, replay
    from ._limits import Limits
    from ._result import CallRecord, Result, RunError
    from ._sandbox.run import Call, Run
    from ._sandbox.sandbox import Sandbox
    from .adapters._frameworks import guarded
    from .adapters._sandbox_tool import SandboxTool, create_sandbox_tool
    from .tools import Tool

    # These two stand below `Sandbox` and cannot name it, so its type is filled in here.
    class CallContext(_context.CallContext[Sandbox]): ...

    def current_call() -> CallContext | None: ...


# Each is imported when first used, so that a command that needs no sandbox does not load wasmtime.
_HOMES = {
    "._context": ["CallContext", "current_call"],
    "._errors": ["SandboxError", "ToolError"],
    "._files": ["FileChange", "Files"],
    "._approvals": ["ApprovalRequest"],
    "._limits": ["Limits"],
    "._history.replay": ["Divergence", "replay"],
    "._result": ["CallRecord", "Result", "RunError"],
    "._sandbox.run": ["Call", "Run"],
    "._sandbox.sandbox": ["Sandbox"],
    ".adapters._frameworks": ["guarded"],
    ".adapters._sandbox_tool": ["SandboxTool", "create_sandbox_tool"],
    ".tools": ["Tool"],
}

__all__ = [
    "ApprovalRequest",
    "Ask",
    "Call",
    "CallContext",
    "CallRecord",
    "ConstraintSet",
    "Deny",
    "Divergence",
    "FileChange",
    "Files",
    "Label",
    "Limits",
    "MethodCapability",
    "Param",
    "Result",
    "Run",
    "RunError",
    "Sandbox",
    "SandboxError",
    "SandboxTool",
    "SharedBudget",
    "Source",
    "Tool",
    "ToolError",
    "create_sandbox_tool",
    "current_call",
    "guarded",
    "replay",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = found = getattr(import_module(home, __name__), name)
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

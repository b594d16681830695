"""Gives each agent framework what it takes: its own tools behind the gate, and the sandbox as one of its tools."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar, overload

from amla_caps import Authority, PolicyError, SigningKey

from ..._gate.gate import GateConfig
from ..._gate.jobs import AbandonedThreads
from ..._gate.options import read_audit, read_authority
from ..._limits import Limits
from ..._policy.start import check_at_start
from ...tools._frameworks import natives_of
from ...tools._frameworks.context import framework_of
from ...tools._tool import Tool
from ...tools._toolbox import Toolbox
from .guard import Guard

if TYPE_CHECKING:
    from amla_caps._api.checks import Check
    from amla_caps._author.entries import Policy
    from amla_caps._wire.text import StrPath

    from ..._approvals import ApprovalRequest

_Tool = TypeVar("_Tool")

# How long a tool or an approver may take is its framework's business.
_NO_TIME_LIMIT = Limits(timeout=10**9, approval=10**9)


@overload
def guarded(tools: list[_Tool] | tuple[_Tool, ...], **options: Any) -> list[_Tool]: ...
@overload
def guarded(tools: _Tool, **options: Any) -> _Tool: ...
def guarded(  # type: ignore[misc]
    tools: Any,
    *,
    authority: Authority | None = None,
    capabilities: Policy | None = None,
    checks: Mapping[str, Check] | None = None,
    approver: Callable[[ApprovalRequest], Any] | None = None,
    audit: StrPath | Callable[[dict[str, Any]], object] | None = None,
    audit_key: SigningKey | None = None,
    redact: Iterable[str] = (),
) -> Any:
    """The same tools, in their framework's own type, behind the gate: one for one, and a list for a list.

    The options are those of `Sandbox`. A denial reaches the model as that framework's tool error, and a plain function
    raises `ToolError`. Without `approver`, a call that needs the host's approval goes to the framework's own flow.
    """
    is_list = isinstance(tools, list | tuple)
    things = list(tools) if is_list else [tools]
    adapters = [import_module(f"{__name__}.{_kind_of(thing)}") for thing in things]
    inner = [tool for adapter, thing in zip(adapters, things, strict=True) for tool in adapter.tools_in(thing)]
    authority, toolbox = read_authority(authority, capabilities, checks, "guarded"), Toolbox(inner, None)
    check_at_start(authority, toolbox)
    log, hidden = read_audit(audit, audit_key, redact)
    guard = Guard(GateConfig(authority, toolbox, _NO_TIME_LIMIT, AbandonedThreads(), approver, log, hidden))
    made = [adapter.guarded(thing, guard) for adapter, thing in zip(adapters, things, strict=True)]
    return made if is_list else made[0]


def _kind_of(thing: object) -> str:
    if framework := framework_of(type(thing)):
        return framework
    if natives_of(thing) is None and (not callable(thing) or isinstance(thing, Tool | type)):
        raise PolicyError(f"guarded takes functions and frameworks' tools, or a list, not a {type(thing).__name__}")
    return "functions"

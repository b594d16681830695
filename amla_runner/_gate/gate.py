"""The gate. Every call of every script, however it is driven, passes here or does not happen.

1. The name is made canonical and the arguments are parsed, strictly.
2. The tool converts the arguments, and says what JSON they amount to. A mistake so far costs no budget.
3. The authority judges that JSON and charges it.
4. The decision is added to the audit log.

Only then may `dispatch.py` use the call's `invoke`, which gives the tool exactly the values that were judged.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, NamedTuple

from amla_caps import AmlaError, Authority, Chain, Decision, Denied, PublicKey, canonical_method, parse_json

from .._context import Lifetime
from .._errors import ToolError
from .._result import Outcome, Request

if TYPE_CHECKING:
    from .._history.audit import Audit, Trail
    from .._limits import Limits
    from ..tools._tool import Tool
    from ..tools._toolbox import Toolbox
    from .jobs import AbandonedThreads


class ApprovalRequest(NamedTuple):
    """A call that waits for `approve(key, chain, method, params, audience=audience)` by one of `approvers`."""

    chain: Chain
    method: str
    params: dict[str, Any]
    audience: str | None
    approvers: tuple[PublicKey, ...]


class GateConfig(NamedTuple):
    """All that decides what becomes of a call."""

    authority: Authority
    toolbox: Toolbox
    limits: Limits
    abandoned: AbandonedThreads
    approver: Callable[[ApprovalRequest], Any] | None = None
    audit: Audit | None = None
    redact: Collection[str] = ()


class Prepared:
    """A call whose arguments have been converted, and which has not been judged yet."""

    __slots__ = ("approvals", "invoke", "is_async", "method", "params", "request")

    def __init__(
        self, request: Request, method: str, params: dict[str, Any], invoke: Callable[[], Any], is_async: bool
    ) -> None:
        self.request, self.method, self.params = request, method, params
        self.invoke, self.is_async = invoke, is_async
        self.approvals: tuple[str | bytes, ...] = ()


class Stopped(Exception):
    """The call did not pass. This is what the script is told."""

    def __init__(
        self, method: str, outcome: Outcome, code: str, message: str, decision: Decision | None = None
    ) -> None:
        self.method, self.outcome, self.code, self.message, self.decision = method, outcome, code, message, decision


class Gate:
    """The gate of one run."""

    __slots__ = ("_authority", "_by_hand", "_known", "_redact", "_run", "_toolbox", "_trail")

    def __init__(self, config: GateConfig, run: Lifetime, trail: Trail | None, by_hand: bool) -> None:
        self._authority, self._toolbox, self._redact = config.authority, config.toolbox, config.redact
        self._run, self._trail = run, trail
        self._by_hand = by_hand
        """The host's program answers the calls, so a method needs no tool."""
        self._known: dict[str, tuple[str, Tool]] = {}
        """The names that this run has already looked up. No decision is kept."""

    def prepare(self, request: Request) -> Prepared:
        """Steps 1 and 2."""
        method, params = request.name, None
        try:
            method, tool = self._known.get(method) or (canonical_method(method), None)
            params = parse_json(request.arguments)
            if type(params) is not dict:
                raise ToolError(f"{request.name} takes one object of named arguments", code="invalid_arguments")
            if (tool := tool or self._look_up(request.name, method)) is None:
                return Prepared(request, method, params, _no_tool, False)
            judged, invoke = tool.prepare(params)
            return Prepared(request, method, judged, invoke, tool.is_async)
        except (AmlaError, ToolError) as error:
            stopped = Stopped(method, "refused", error.code, str(error))
        except Exception as error:
            self._run.log_failure(f"the arguments of {method} could not be converted", error)
            stopped = Stopped(method, "refused", "tool_failed", f"{request.name} could not read its arguments")
        if self._trail:
            self._trail.refused(request, method, params, stopped.code)
        raise stopped

    def _look_up(self, name: str, method: str) -> Tool | None:
        tool = self._toolbox.find(method)
        if tool is None and not self._by_hand:
            raise ToolError(self._toolbox.suggest(self._authority, method), code="unknown_tool")
        # A tool's validators are its own code, which a forbidden call must not reach either.
        if tool is None or not self._authority.permits(method):
            return None
        self._known[name] = method, tool
        return tool

    def admit(self, call: Prepared) -> None:
        """Steps 3 and 4."""
        # Converting can take long, and a run that has ended meanwhile is not charged.
        is_over = self._run.is_over
        if is_over():
            raise self._run.cut_off()
        try:
            decision = self._authority.authorize(call.method, call.params, call.approvals, cancelled=is_over)
        except Denied as denial:
            decision = denial.decision
        if self._trail:
            self._trail.decided(call.request, call.method, call.params, decision)
        if not decision.allowed:
            raise Stopped(call.method, "denied", decision.code, decision.describe(self._redact), decision)


def _no_tool() -> None:
    raise ToolError("there is no such tool", code="unknown_tool")

"""The gate. Every call of every script, however it is driven, passes here or does not happen.

1. The name is made canonical and the arguments are parsed, strictly.
2. The tool converts the arguments, and says what JSON they amount to. A mistake so far costs no budget.
3. The authority judges that JSON and charges it.
4. The decision is written to the audit log.
5. Only then does the caller get the thunk, which gives the tool exactly the values that were judged.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from amla_caps import AmlaError, Authority, Chain, Decision, Denied, PublicKey, canonical_method, parse_json

from .._errors import ToolError, log_failure
from .._guest.loop import Request
from .._result import Outcome

if TYPE_CHECKING:
    from .._history.audit import Trail
    from ..tools import Tool
    from ..tools._toolbox import Toolbox


class ApprovalRequest(NamedTuple):
    """A call that waits for `approve(key, chain, method, params, audience=audience)` by one of `approvers`."""

    chain: Chain
    method: str
    params: dict[str, Any]
    audience: str | None
    approvers: tuple[PublicKey, ...]


class Call:
    """A call that is ready for its tool."""

    __slots__ = ("_approvals", "_invoke", "_is_async", "_request", "_sent", "method", "params")

    def __init__(
        self, request: Request, method: str, params: dict[str, Any], invoke: Callable[[], Any], is_async: bool
    ):
        self._request, self._invoke, self._is_async = request, invoke, is_async
        self._sent = b""
        """The script's own JSON, if that is just what was judged."""
        self._approvals: Sequence[Any] = ()
        self.method, self.params = method, params

    def __repr__(self) -> str:
        return f"Call({self.method!r}, {self.params!r})"


class Stopped(Exception):
    """The call did not pass. This is what the script is told."""

    def __init__(
        self, method: str, outcome: Outcome, code: str, message: str, decision: Decision | None = None
    ) -> None:
        self.method, self.outcome, self.code, self.message, self.decision = method, outcome, code, message, decision


class Gate:
    __slots__ = ("_authority", "_by_hand", "_known", "_redact", "_toolbox", "_trail")

    def __init__(
        self, authority: Authority, toolbox: Toolbox, trail: Trail | None, redact: Collection[str], *, by_hand: bool
    ) -> None:
        self._authority, self._toolbox, self._trail, self._redact = authority, toolbox, trail, redact
        self._by_hand = by_hand
        """The caller answers the calls, so a method needs no tool."""
        self._known: dict[str, tuple[str, Tool]] = {}
        """The names that this run has already looked up. No decision is kept."""

    def prepare(self, request: Request) -> Call:
        """Steps 1 and 2."""
        method, params = request.name, None
        try:
            method, tool = self._known.get(method) or (canonical_method(method), None)
            params = parse_json(request.arguments)
            if type(params) is not dict:
                raise ToolError(f"{request.name} takes one object of named arguments", code="invalid_arguments")
            if (tool := tool or self._look_up(request.name, method)) is None:
                return Call(request, method, params, _no_tool, False)
            judged, invoke = tool.prepare(params)
            call = Call(request, method, judged, invoke, tool.is_async)
            if judged is params:
                call._sent = request.arguments
            return call
        except (AmlaError, ToolError) as error:
            stopped = Stopped(method, "refused", error.code, str(error))
        except Exception as error:
            log_failure(f"the arguments of {method} could not be converted", error)
            stopped = Stopped(method, "refused", "tool_failed", f"{request.name} could not read its arguments")
        if self._trail:
            self._trail.refused(request.id, method, params, stopped.code)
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

    def admit(self, call: Call) -> None:
        """Steps 3 and 4."""
        try:
            decision = self._authority.authorize(call.method, call.params, call._approvals)
        except Denied as denial:
            decision = denial.decision
        if self._trail:
            self._trail.decided(call._request.id, call.method, call.params, decision, call._sent)
        if not decision.allowed:
            raise Stopped(call.method, "denied", decision.code, decision.describe(self._redact), decision)


def _no_tool() -> None:
    raise ToolError("there is no such tool", code="unknown_tool")

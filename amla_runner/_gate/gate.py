"""The gate. Every call of every script, however it is driven, passes here or does not happen.

1. The name is made canonical and the arguments are parsed, strictly.
2. The tool converts the arguments, and says what JSON they amount to. A mistake so far costs no budget.
3. The authority judges that JSON, with the tool's defaults for what was left out, and charges it.
4. The decision is added to the audit log.

Only then may `dispatch.py` use the call's `invoke`, which gives the tool exactly the values that were judged.

5. What the tool returned is added to the chain's sources, before the script sees it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from amla_caps import AmlaError, Authority, Decision, Denied, canonical_method
from amla_caps._api.chain import signed_links
from amla_caps._api.decision import fills_sources
from amla_caps._api.runs import decide_in_run

from .._context import Lifetime
from .._errors import ToolError
from .._result import Outcome, Request
from .._values import as_json, merged, read_arguments, read_result, with_bytes
from ..tools._results import code_of
from ..tools._tool import untyped, with_its_defaults
from .defaults import judged_defaults

if TYPE_CHECKING:
    from amla_caps._wire.statements import Ticket

    from .._approvals import ApprovalRequest
    from .._history.audit import Audit, Trail
    from .._history.telemetry.spans import Spans
    from .._limits import Limits
    from ..tools._tool import Tool
    from ..tools._toolbox import Toolbox
    from .jobs import AbandonedThreads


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

    __slots__ = (
        "approvals",
        "call_with",
        "decision",
        "defaults",
        "invoke",
        "is_async",
        "is_idempotent",
        "judged_defaults",
        "method",
        "params",
        "request",
        "ticket",
        "times_asked",
    )

    def __init__(
        self, request: Request, method: str, params: dict[str, Any], invoke: Callable[[], Any], is_async: bool
    ) -> None:
        self.request, self.method, self.params = request, method, params
        self.invoke, self.is_async = invoke, is_async
        self.approvals: tuple[str | bytes, ...] = ()
        self.times_asked = 0
        self.decision: Decision | None = None
        """It is kept only if the call was allowed and its result fills a source."""
        self.defaults: dict[str, Any] | None = None
        self.call_with: Callable[[dict[str, Any]], Any] | None = None
        self.judged_defaults: dict[str, Any] | None = None
        self.is_idempotent = False
        self.ticket: Ticket | None = None
        """Its place in a journalled run."""


class Stopped(Exception):
    """The call did not pass. This is what the script is told."""

    def __init__(
        self, method: str, outcome: Outcome, code: str, message: str, decision: Decision | None = None
    ) -> None:
        self.method, self.outcome, self.code, self.message, self.decision = method, outcome, code, message, decision


class Gate:
    """The gate of one run."""

    __slots__ = ("_authority", "_by_hand", "_has_sources", "_known", "config", "run", "spans", "trail")

    def __init__(
        self, config: GateConfig, run: Lifetime, trail: Trail | None, by_hand: bool, spans: Spans | None = None
    ) -> None:
        self.config, self.run, self.trail, self.spans = config, run, trail, spans
        self._authority = config.authority
        self._has_sources = any(link.grant.sources for link in signed_links(config.authority.chain))
        self._by_hand = by_hand
        """The host's program answers the calls, so a method needs no tool."""
        self._known: dict[str, tuple[str, Tool]] = {}
        """The names that this run has already looked up. No decision is kept."""

    def prepare(self, request: Request) -> Prepared:
        """Steps 1 and 2."""
        method, params = request.name, None
        try:
            method, tool = self._known.get(method) or (canonical_method(method), None)
            params = read_arguments(request.arguments)
            if not isinstance(params, dict):
                raise ToolError(f"{request.name} takes one object of named arguments", code="invalid_arguments")
            if (tool := tool or self._look_up(request.name, method)) is None:
                judged = untyped(params)[0] if self._by_hand else as_json(params)
                return Prepared(request, method, judged, _no_tool, False)
            judged, invoke = converted = with_its_defaults(tool, tool.prepare(params))
            call = Prepared(request, method, judged, invoke, tool.is_async)
            call.defaults, call.call_with = converted.defaults, converted.call_with
            call.is_idempotent = tool.idempotent
            return call
        except (AmlaError, ToolError) as error:
            stopped = Stopped(method, "refused", code_of(error), str(error))
        except Exception as error:
            self.run.log_failure(f"the arguments of {method} could not be converted", error)
            stopped = Stopped(method, "refused", "tool_failed", f"{request.name} could not read its arguments")
        if self.trail:
            self.trail.refused(request, method, as_json(params), stopped.code)
        raise stopped

    def _look_up(self, name: str, method: str) -> Tool | None:
        tool = self.config.toolbox.find(method)
        if tool is None and not self._by_hand:
            raise ToolError(self.config.toolbox.suggest(self._authority, method), code="unknown_tool")
        # A tool's validators are its own code, which a forbidden call must not reach either.
        if tool is None or not self._authority.permits(method):
            return None
        self._known[name] = method, tool
        return tool

    def admit(self, call: Prepared) -> Decision:
        """Steps 3 and 4."""
        # Converting can take long, and a run that has ended meanwhile is not charged.
        is_over = self.run.is_over
        if is_over():
            raise self.run.cut_off()
        asked = call.method, call.params, call.approvals
        try:
            if call.ticket is None:
                decision = self._authority.authorize(*asked, defaults=call.defaults, cancelled=is_over)
            else:
                decision = decide_in_run(self._authority, call.ticket, *asked, call.defaults, is_over)
        except Denied as denial:
            decision = denial.decision
        judged = None
        if decision.allowed and call.defaults and (self.trail or call.call_with or self._by_hand or call.ticket):
            call.judged_defaults = judged = judged_defaults(self._authority, call.method, call.params, call.defaults)
            if judged and call.call_with:
                call.invoke = partial(call.call_with, judged)
        if self.spans:
            self.spans.judged(call.request.id, decision)
        if self.trail:
            self.trail.decided(call.request, call.method, call.params, decision, judged)
        if not decision.allowed:
            raise Stopped(call.method, "denied", decision.code, self._told_of(decision), decision)
        if self._has_sources and fills_sources(decision):
            call.decision = decision
        if self._by_hand:
            # The host's program stands in for the tool, so it is told the defaults that were judged.
            call.params = with_bytes(merged(call.params, judged), call.request.arguments)
        return decision

    def _told_of(self, denial: Decision) -> str:
        """Why a ledger failed names the host's files or servers, so only the host's logs get that."""
        if denial.code != "ledger_unavailable":
            return denial.describe(self.config.redact)
        if not self.run.is_over():
            self.run.log_failure(f"{denial.method} could not be counted", Denied(denial))
        return f"{denial.method} is denied: its ledger cannot be used at present, so it may pass later"

    def take_in(self, decision: Decision, result: bytes) -> None:
        """Step 5. The tool has run, so a failure must not cost the script its result: the source stays as it was."""
        if self.run.is_over():
            return
        try:
            decision.report(read_result(result), cancelled=self.run.is_over)
        except (AmlaError, ValueError, RecursionError) as error:
            self.run.log_failure(f"the result of {decision.method} was not added to its sources", error)


def _no_tool() -> None:
    raise ToolError("there is no such tool", code="unknown_tool")

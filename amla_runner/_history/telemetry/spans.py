"""One run's spans, under the names of the GenAI semantic conventions. Our own attributes begin with `amla.`."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

from opentelemetry import context, metrics, trace

from amla_caps import AmlaError, Decision, canonical_method
from amla_caps._wire.showing import plain

from ..._errors import ToolError
from ..._values import as_json, read_arguments
from ..audit.trail import redacted_json

if TYPE_CHECKING:
    from ..._context import Lifetime, OpenCall
    from ..._result import Request

_SCOPE = "amla"
_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_CAPTURES_IN_SPANS = ("true", "span_only", "span_and_event")
_MAX_ARGUMENTS = 16 << 10
_MAX_TEXT = 256
# A script can invent any number of names, and each would be a series of its own in the metrics.
_UNLISTED = "_OTHER"

_P = ParamSpec("_P")


def is_listened_to() -> bool:
    """Whether the program has set a provider. Those that come with the API itself do nothing."""
    providers = trace.get_tracer_provider(), metrics.get_meter_provider()
    return not all(type(each).__module__.startswith((trace.__name__, metrics.__name__)) for each in providers)


@cache
def _instruments() -> tuple[trace.Tracer, metrics.Counter, metrics.Counter]:
    """A provider is set only once, and what the API hands out before then forwards to it afterwards."""
    meter = metrics.get_meter(_SCOPE)
    return (
        trace.get_tracer(_SCOPE),
        meter.create_counter("amla.calls", "{call}", "Tool calls, whether or not they passed the gate"),
        meter.create_counter("amla.denials", "{call}", "Tool calls that did not pass the gate"),
    )


def _harmless(method: Callable[Concatenate[Spans, _P], None]) -> Callable[Concatenate[Spans, _P], None]:
    """A sampler or a provider may be the program's own code. Its failure must not part a charge from its call."""

    @wraps(method)
    def guarded(self: Spans, /, *args: _P.args, **kwargs: _P.kwargs) -> None:
        try:
            method(self, *args, **kwargs)
        except Exception as error:
            self.run.log_failure("OpenTelemetry failed", error)

    return guarded


class Spans:
    """It is told of each call as the dispatcher takes it on, from one thread at a time."""

    def __init__(self, run: Lifetime, language: str | None, tools: Collection[str], redact: Collection[str]) -> None:
        self.run, self._tools, self._redact = run, tools, redact
        self._captures = os.environ.get(_CAPTURE, "").strip().lower() in _CAPTURES_IN_SPANS
        self._context = context.get_current()
        """That of the calls' spans. It also carries the caller's baggage to the tools."""
        self._own: trace.Span | None = None
        self._open: dict[int, trace.Span] = {}
        self._begin(language)

    @_harmless
    def _begin(self, language: str | None) -> None:
        # A tool may run its delegated sandbox on a thread of its own, which has none of its context.
        within, current = self.run.within, trace.get_current_span(self._context)
        if within and within.span and not current.get_span_context().is_valid:
            self._context = trace.set_span_in_context(within.span, self._context)
        if language is not None:
            attributes = {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": language}
            self._own = self._start(f"invoke_workflow {language}", attributes)
            self._context = trace.set_span_in_context(self._own, self._context)

    def _start(self, name: str, attributes: dict[str, Any]) -> trace.Span:
        links = self.run.owner.authority.chain.links
        whose = {"amla.link.id": links[-1].id, "amla.client": links[0].client, "amla.subject": links[0].subject}
        span = _instruments()[0].start_span(name, self._context, attributes=attributes | _set(whose))
        if (ids := span.get_span_context()).is_valid:
            self.run.trace_id = trace.format_trace_id(ids.trace_id)
        return span

    @_harmless
    def taken(self, request: Request) -> None:
        try:
            name = canonical_method(request.name)
        except AmlaError:
            name = _short(request.name)
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
            "amla.call.number": request.id,
        }
        span = self._open[request.id] = self._start(f"execute_tool {name}", attributes)
        if self._captures and span.is_recording():
            span.set_attributes(self._arguments(request))

    def _arguments(self, request: Request) -> dict[str, Any]:
        found: dict[str, Any] = {"amla.arguments.size": len(request.arguments)}
        if len(request.arguments) <= _MAX_ARGUMENTS:
            # Arguments that cannot be read cannot be redacted either.
            with suppress(AmlaError, ToolError):
                if isinstance(params := as_json(read_arguments(request.arguments)), dict):
                    found["gen_ai.tool.call.arguments"] = redacted_json(params, self._redact)
        return found

    @_harmless
    def judged(self, number: int, decision: Decision) -> None:
        """A call that lacks an approval is judged again when that has come, and keeps its span."""
        span = self._open.get(number, trace.INVALID_SPAN)
        if span.is_recording():
            # The reason is left out, because it repeats the arguments' values.
            rule = decision.to_dict(self._redact)["rule"] if self._redact else decision.rule
            facts = _set({"amla.decision.rule": rule and _short(rule), "amla.decision.link": decision.link})
            if decision.code == "approval_required":
                span.add_event("amla.approval_required", facts)
            else:
                span.set_attributes(facts)
        if decision.allowed:
            self._count(span, decision.method, decision.code)

    @_harmless
    def stopped(self, number: int, method: str, outcome: str, code: str) -> None:
        """The call did not pass the gate."""
        self._count(self._open.get(number, trace.INVALID_SPAN), method, code)
        self.closed(number, outcome, code)

    def _count(self, span: trace.Span, method: str, code: str) -> None:
        span.set_attributes({"amla.decision.allowed": code == "allowed", "amla.decision.code": _short(code)})
        _, calls, denials = _instruments()
        client = self.run.owner.authority.chain.links[0].client
        name = method if method in self._tools else _UNLISTED
        attributes = _set({"gen_ai.tool.name": name, "amla.decision.code": _short(code), "amla.client": client})
        calls.add(1, attributes)
        if code != "allowed":
            denials.add(1, attributes)

    @contextmanager
    def serving(self, call: OpenCall) -> Iterator[None]:
        """Within this, and in the threads and tasks that are given its context, new spans are the call's children."""
        span = call.span = self._open.get(call.number)
        token = context.attach(trace.set_span_in_context(span, self._context) if span else self._context)
        try:
            yield
        finally:
            context.detach(token)

    @_harmless
    def closed(self, number: int, outcome: str, code: str | None) -> None:
        if span := self._open.pop(number, None):
            self._finish(span, outcome, code)

    @_harmless
    def end(self, outcome: str) -> None:
        """The calls that still have a span never passed the gate: most were waiting for an approval."""
        for number in list(self._open):
            self.closed(number, "suspended" if outcome == "suspended" else "abandoned", None)
        if own := self._own:
            self._own = None
            self._finish(own, outcome, None)

    def _finish(self, span: trace.Span, outcome: str, code: str | None) -> None:
        span.set_attributes(_set({"amla.outcome": outcome, "amla.run.id": self.run.run_id}))
        if outcome not in ("ok", "suspended"):
            span.set_attribute("error.type", _short(code or outcome))
            span.set_status(trace.StatusCode.ERROR)
        span.end()


def _set(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}


def _short(text: str) -> str:
    """A script may have written it, and an exporter drops a whole batch for one lone surrogate."""
    return plain(text[:_MAX_TEXT])

"""Spans and counters, as OpenTelemetry's own SDK receives them."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from amla_caps import Ask, Authority, SharedBudget
from amla_runner import Limits, MethodCapability, Param, Sandbox, ToolError, current_call
from amla_runner._gate import direct
from amla_runner._gate.gate import GateConfig
from amla_runner._gate.jobs import AbandonedThreads
from amla_runner._history.audit import Audit
from amla_runner._history.telemetry import spans
from amla_runner.tools._toolbox import Toolbox
from tests.caps.test_renewal import Issuer
from tests.runner.helpers import EVERYTHING, output, python, sandbox

RUN = "invoke_workflow javascript"
SMALL = [MethodCapability("pay", [Param("amount") <= 100], name="small")]


class Seen:
    def __init__(self):
        self.exporter, self.reader, self.provider = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))

    def named(self, name):
        return [span for span in self.exporter.get_finished_spans() if span.name == name]

    def ancestry(self, name):
        """The names from the root of the trace down to the one span of that name."""
        by_id = {span.context.span_id: span for span in self.exporter.get_finished_spans()}
        line = self.named(name)
        assert len(line) == 1
        while line[0].parent:
            line.insert(0, by_id[line[0].parent.span_id])
        assert len({span.context.trace_id for span in line}) == 1
        return [span.name for span in line]

    def facts(self, name, *keys):
        return [tuple(map(span.attributes.get, keys)) for span in self.named(name)]

    def counted(self):
        [resource] = self.reader.get_metrics_data().resource_metrics
        return {
            metric.name: {tuple(point.attributes.values()): point.value for point in metric.data.data_points}
            for scope in resource.scope_metrics
            for metric in scope.metrics
        }


@pytest.fixture
def seen(monkeypatch):
    """A provider can be set only once, and the other tests of this process are to run without one."""
    found = Seen()
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", found.provider)
    monkeypatch.setattr(metrics._internal, "_METER_PROVIDER", MeterProvider([found.reader]))
    monkeypatch.delenv(spans._CAPTURE, raising=False)
    spans._instruments.cache_clear()
    yield found
    spans._instruments.cache_clear()


def span(name):
    return trace.get_tracer("test").start_as_current_span(name)


def pay(amount: int, pin: int = 0):
    with span("bank"):
        if amount == 13:
            raise ToolError("card 48151 is blocked", code="blocked")


async def pay_async(amount: int):
    await asyncio.sleep(0)
    pay(amount)


@pytest.mark.parametrize("tool", [pay, pay_async])
@pytest.mark.parametrize("way", ["sync", "async", "a thread of the tool's own"])
def test_a_delegated_call_is_under_its_parents_trace(seen, way, tool):
    def spawn():
        child, code = current_call().delegate(SMALL), "await pay({amount: 5})"
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(output, child, code).result() if "thread" in way else output(child, code)

    log = []
    box = sandbox({"spawn": spawn, "pay": tool}, audit=log.append)
    with span("request") as request:
        result = asyncio.run(box.execute_async("await spawn()")) if way == "async" else box.execute("await spawn()")
        assert result.ok and trace.get_current_span() is request
    assert seen.ancestry("bank") == ["request", RUN, "execute_tool spawn", RUN, "execute_tool pay", "bank"]
    assert [entry["trace_id"] for entry in log if "chain" in entry] == [f"{request.context.trace_id:032x}"] * 4
    [entry] = [each for each in log if each.get("method") == "pay"]
    facts = seen.facts("execute_tool pay", "amla.run.id", "amla.call.number", "amla.link.id")
    assert facts == [(entry["run"], entry["call"], entry["chain"][1])]


def test_calls_that_overlap_each_keep_their_own_children(seen):
    both = asyncio.Barrier(2)

    def tool(name):
        async def wait():
            await both.wait()
            with span(f"in {name}"):
                pass

        return wait

    output(sandbox({"a": tool("a"), "b": tool("b")}), "await Promise.all([a(), b()])")
    assert [seen.ancestry(f"in {name}")[1] for name in "ab"] == ["execute_tool a", "execute_tool b"]


def test_spans_and_counters_have_the_decision_and_no_values(seen):
    issuer = Issuer(*SMALL, SharedBudget("pay", max_calls=2, per=60, by="pin"), client="bot", subject="k8s:ann")
    calls = [f"pay({{amount: {amount}, pin: 48151}})" for amount in (5, 13, 48151, 6, "'x48151'")]
    script = "".join(f"await {call}.catch(() => {{}});" for call in calls)
    box = Sandbox(authority=issuer.parent, tools=[pay])
    assert box.execute(script + "throw '48151'").error.kind == "script"
    box.execute(r"tool $'no\e'; tool nope", "shell")

    keys = "amla.decision.allowed", "amla.decision.code", "amla.decision.link", "amla.outcome", "error.type"
    assert seen.facts("execute_tool pay", *keys) == [
        (True, "allowed", None, "ok", None),
        (True, "allowed", None, "failed", "blocked"),
        (False, "constraint_failed", 0, "denied", "constraint_failed"),
        (False, "budget_exhausted", 0, "denied", "budget_exhausted"),
        (False, "invalid_arguments", None, "refused", "invalid_arguments"),
    ]
    assert seen.facts("execute_tool pay", "amla.decision.rule")[:3] == [("small",), ("small",), ("amount <= 100",)]
    assert [each.status.is_ok for each in seen.named("execute_tool pay")] == [True] + [False] * 4
    assert seen.facts(RUN, "error.type", "amla.client", "amla.subject") == [("script", "bot", "k8s:ann")]

    ours = [each for each in seen.exporter.get_finished_spans() if each.name != "bank"]
    said = [(each.name, each.status.description, each.events, dict(each.attributes)) for each in ours]
    assert len(ours) == 9 and all(each.name.isprintable() for each in ours)
    assert "48151" not in repr(said).replace(issuer.parent.chain.link_ids[0], "")
    conventional = {key for each in ours for key in each.attributes if key.startswith("gen_ai.")}
    assert conventional <= {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}

    denials = {("pay", code, "bot"): 1 for code in ("constraint_failed", "budget_exhausted", "invalid_arguments")}
    denials |= {("_OTHER", code, "bot"): 1 for code in ("invalid_policy", "unknown_tool")}
    assert seen.counted() == {"amla.calls": {("pay", "allowed", "bot"): 2, **denials}, "amla.denials": denials}


@pytest.mark.parametrize(("setting", "shown"), [("SPAN_ONLY", True), ("true", True), ("EVENT_ONLY", False)])
def test_arguments_are_shown_when_asked_for_and_stay_redacted(seen, monkeypatch, setting, shown):
    monkeypatch.setenv(spans._CAPTURE, setting)
    box = sandbox(tool_handler=lambda *_: 1, redact=["pin"])
    output(box, "await tools.f({n: 0.1, card: {pin: 48151}}); await tools.f({pin: 48151, n: 'x'.repeat(20000)})")
    [(small, _), (large, size)] = seen.facts("execute_tool f", "gen_ai.tool.call.arguments", "amla.arguments.size")
    assert (small and json.loads(small)) == ({"n": 0.1, "card": {"pin": "[redacted]"}} if shown else None)
    assert (large, size) == (None, 20020 if shown else None)


def test_a_call_that_waits_has_one_span_and_counts_once(seen, tmp_path):
    policy, script = [*EVERYTHING, Ask("pay")], "await pay({amount: 5})"
    output(sandbox([pay], policy, approver=lambda _: True), script)
    assert sandbox([pay], policy, approver=lambda _: False).execute(script).error.kind == "denied"
    assert sandbox([pay], policy, journal=tmp_path / "runs").execute(script).error.kind == "suspended"
    assert seen.facts("execute_tool pay", "amla.decision.code", "amla.outcome", "error.type") == [
        ("allowed", "ok", None),
        ("approval_required", "denied", "approval_required"),
        (None, "suspended", None),
    ]
    assert [[event.name for event in each.events] for each in seen.named("execute_tool pay")] == [
        ["amla.approval_required"]
    ] * 3
    assert seen.counted()["amla.calls"] == {("pay", "allowed"): 1, ("pay", "approval_required"): 1}


def test_a_run_that_is_cut_off_ends_all_its_spans(seen):
    async def hang():
        box.close()
        await asyncio.Event().wait()

    box = sandbox([hang])
    assert box.execute("await hang()").error.kind == "cancelled"
    assert seen.facts("execute_tool hang", "error.type") + seen.facts(RUN, "error.type") == [
        ("abandoned",),
        ("cancelled",),
    ]


@pytest.mark.parametrize("tool", [pay, pay_async])
@pytest.mark.parametrize("call", [direct.call, lambda *given: asyncio.run(direct.call_async(*given))])
def test_a_call_with_no_script_has_its_span(seen, call, tool):
    log, authority = [], Authority.for_capabilities(SMALL)
    config = GateConfig(
        authority, Toolbox({"pay": tool}, None), Limits(), AbandonedThreads(), None, Audit(log.append, None, ())
    )
    with span("request"):
        call(config, "pay", {"amount": 5})
    assert seen.ancestry("bank") == ["request", "execute_tool pay", "bank"]
    for wrong in (500, "x"):
        with pytest.raises(direct.NotCalled):
            call(config, "pay", {"amount": wrong})
    assert seen.facts("execute_tool pay", "amla.outcome") == [("ok",), ("denied",), ("refused",)]
    traces = [f"{each.context.trace_id:032x}" for each in seen.named("execute_tool pay")]
    assert [entry["trace_id"] for entry in log if entry["event"] == "call"] == traces


def test_a_sampler_that_fails_does_not_fail_the_run(seen, caplog):
    seen.provider.sampler = SimpleNamespace(should_sample=lambda *_, **__: 1 / 0)
    assert output(sandbox({"f": lambda: 7}), "return await f()") == "7"
    assert "OpenTelemetry failed" in caplog.text
    assert seen.counted()["amla.calls"] == {("f", "allowed"): 1}


def test_with_no_provider_nothing_is_imported_or_traced():
    program = """
        import sys
        from amla_runner import MethodCapability, Sandbox, current_call

        log = []
        tools = {"f": lambda: current_call()._call.span is None}
        box = Sandbox(capabilities=[MethodCapability("f")], tools=tools, audit=log.append)
        print(box.execute("return await f()").value, [name for name in sys.modules if "opentelemetry" in name])
        import opentelemetry.trace
        print(box.execute("return await f()").value, any("trace_id" in entry for entry in log))
    """
    assert python(program) == "True []\nTrue False"

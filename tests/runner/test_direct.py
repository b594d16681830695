"""One call through the gate with no script."""

import asyncio
import json
import threading

import pytest

from amla_caps import Ask, Authority, MethodCapability, Param, parse_policy
from amla_runner import Limits, ToolError, _threads, current_call
from amla_runner._gate import direct
from amla_runner._gate.direct import NotCalled
from amla_runner._gate.gate import GateConfig
from amla_runner._gate.jobs import AbandonedThreads
from amla_runner._history.audit import Audit
from amla_runner.tools._toolbox import Toolbox

POLICY = [MethodCapability("pay", [Param("amount") <= 1000], max_calls=50), Ask("pay", [Param("amount") > 100])]


def gate(tools, policy=POLICY, audit=None, checks=None, **limits):
    authority = Authority.for_capabilities(policy, checks=checks)
    log = None if audit is None else Audit(audit, None, ())
    return GateConfig(authority, Toolbox(tools, None), Limits(**limits), AbandonedThreads(), None, log)


def story(path):
    entries = [json.loads(line) for line in path.read_text().splitlines()]
    return [each["decision"]["code"] if "decision" in each else each.get("outcome", "run") for each in entries]


def call_async(*arguments):
    return asyncio.run(direct.call_async(*arguments))


@pytest.fixture(params=[direct.call, call_async])
def call(request):
    return request.param


@pytest.fixture(params=["sync", "async"])
def pay(request):
    def pay(amount: int):
        if amount == 13:
            raise KeyError("unlucky")
        return object, amount, current_call().method

    async def pay_async(amount: int):
        return pay(amount)

    return {"pay": pay if request.param == "sync" else pay_async}


@pytest.mark.parametrize("checks", [None, {"mine": bool}])
def test_the_result_is_untouched_and_each_call_is_a_run(call, pay, tmp_path, checks):
    config = gate(pay, audit=tmp_path / "log", checks=checks)
    assert call(config, "pay", {"amount": 5}) == (object, 5, "pay")
    with pytest.raises(KeyError, match="unlucky"):
        call(config, "pay", {"amount": 13})
    with pytest.raises(NotCalled, match="1000") as denied:
        call(config, "pay", {"amount": 5000})
    assert denied.value.request is None
    assert story(tmp_path / "log") == [
        *("run", "allowed", "ok", "ok"),
        *("run", "allowed", "failed", "script"),
        *("run", denied.value.code, "denied"),
    ]


@pytest.mark.parametrize(
    ("name", "arguments", "code"),
    [
        ("other", {}, "unknown_tool"),
        ("pay", {"amount": []}, "invalid_arguments"),
        ("pay", {"amount": float("nan")}, "invalid_json"),
        ("pay", {"amount": "1" * 200}, "limit"),
    ],
)
def test_a_mistake_costs_nothing(call, pay, name, arguments, code):
    config = gate(pay, call_size=100)
    with pytest.raises(NotCalled) as refused:
        call(config, name, arguments)
    assert (refused.value.code, config.authority.remaining()[0].spent) == (code, 0)


def test_an_approval_is_an_outcome_or_comes_from_the_approver(call, pay):
    async def agree(request):
        return True

    config = gate(pay)
    for approver in (None, lambda request: False):
        with pytest.raises(NotCalled) as waiting:
            call(config._replace(approver=approver), "pay", {"amount": 500})
        assert (waiting.value.code, waiting.value.request.params) == ("approval_required", {"amount": 500})
    for approver in (agree, lambda request: True):
        assert call(config._replace(approver=approver), "pay", {"amount": 500})[1] == 500
    assert config.authority.remaining()[0].spent == 2


def test_what_is_read_from_a_result_fills_sources_unless_it_is_a_failure(call):
    policy = parse_policy("""
        version = 2
        sources.found = { method = "find", result = "email" }
        allow = [{ method = "find" }, { method = "send", params.to = "from:found" }]
    """)

    def read(text):
        if "bad" in text:
            raise ToolError("it failed")
        return json.loads(text)

    config = gate({"find": lambda who: json.dumps({"email": who}), "send": lambda to: "sent"}, policy)
    assert call(config, "find", {"who": "good"}, read) == '{"email": "good"}'
    assert call(config, "find", {"who": "bad"}, read) == '{"email": "bad"}'
    assert call(config, "send", {"to": "good"}) == "sent"
    with pytest.raises(NotCalled):
        call(config, "send", {"to": "bad"})


def test_no_tool_runs_unlogged(call):
    paid = []
    with pytest.raises(NotCalled, match="audit log"):
        call(gate({"pay": lambda amount: paid.append(amount)}, audit=lambda entry: 1 / 0), "pay", {"amount": 5})
    assert paid == []


def test_many_calls_run_at_once_within_the_budget_and_need_no_thread(monkeypatch, tmp_path):
    monkeypatch.setattr(_threads, "spawn", None)

    async def main():
        all_in = asyncio.Barrier(50)

        async def pay(amount: int):
            await all_in.wait()
            return amount

        config = gate([pay], audit=tmp_path / "log")
        calls = [direct.call_async(config, "pay", {"amount": amount}) for amount in range(60)]
        return await asyncio.gather(*calls, return_exceptions=True)

    answers = asyncio.run(main())
    assert answers[:50] == list(range(50))
    assert {type(answer) for answer in answers[50:]} == {NotCalled}


@pytest.mark.parametrize(
    ("amount", "expected"),
    [(5, ["run", "allowed", "abandoned", "cancelled"]), (500, ["run", "approval_required", "cancelled"])],
)
def test_cancelling_reaches_the_tool_or_the_approver(tmp_path, amount, expected):
    async def main():
        begun, stopped = asyncio.Event(), asyncio.Event()

        async def wait(amount):
            begun.set()
            try:
                await asyncio.Event().wait()
            finally:
                stopped.set()

        config = gate({"pay": wait}, audit=tmp_path / "log")._replace(approver=wait)
        task = asyncio.create_task(direct.call_async(config, "pay", {"amount": amount}))
        await begun.wait()
        task.cancel()
        await asyncio.wait([task])
        await stopped.wait()
        assert task.cancelled()

    asyncio.run(main())
    assert story(tmp_path / "log") == expected


def test_a_call_that_is_cancelled_while_it_is_judged_never_starts():
    paid, judging, go_on = [], threading.Event(), threading.Event()

    def slow(value):
        judging.set()
        return go_on.wait(60)

    async def main():
        policy = parse_policy('version = 2\nallow = [{ method = "pay", params.amount = "check:slow" }]')
        config = gate({"pay": lambda amount: paid.append(amount)}, policy, checks={"slow": slow})
        task = asyncio.create_task(direct.call_async(config, "pay", {"amount": 5}))
        await asyncio.to_thread(judging.wait, 60)
        task.cancel()
        await asyncio.sleep(0)
        go_on.set()
        await asyncio.wait([task])
        assert task.cancelled()

    asyncio.run(main())
    assert paid == []


def test_a_tool_that_never_answers_is_given_up(tmp_path):
    async def pay(amount: int):
        await asyncio.Event().wait()

    config = gate([pay], audit=tmp_path / "log", timeout=1)
    assert config.toolbox.find("pay").schema
    with pytest.raises(ToolError) as late:
        call_async(config, "pay", {"amount": 5})
    assert late.value.code == "timeout"
    assert story(tmp_path / "log") == ["run", "allowed", "abandoned", "timeout"]


def test_a_call_that_is_too_large_is_in_the_audit_log():
    from amla_runner import MethodCapability, guarded

    def note(text: str) -> None:
        raise AssertionError

    log = []
    with pytest.raises(ToolError, match="bytes at most"):
        guarded(note, capabilities=[MethodCapability("note")], audit=log.append)("x" * Limits().call_size)
    (entry,) = [each for each in log if each["event"] == "call"]
    assert (entry["method"], entry["decision"]) == ("note", {"allowed": False, "code": "limit"})
    assert len(str(log)) < 10_000

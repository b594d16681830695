"""Plain functions behind the gate, and what no framework's adapter takes."""

import asyncio
import inspect
from datetime import date
from decimal import Decimal
from functools import partial

import pytest

from amla_caps import PolicyError, parse_policy
from amla_runner import CallContext, MethodCapability, Tool, ToolError, create_sandbox_tool, current_call, guarded
from tests.adapters.frameworks.shop import POLICY, decisions
from tests.runner.helpers import python


def refund(amount: Decimal = Decimal(5000), day: date | None = None, **more):
    """Pays back."""
    return amount, day, current_call().method


def test_a_function_keeps_its_face_and_gets_the_callers_own_values():
    log, amount = [], Decimal("19.99")
    safe = guarded(refund, capabilities=POLICY, audit=log.append, approver=lambda call: call.params["amount"] == 500)
    assert (safe.__name__, safe.__doc__, inspect.signature(safe)) == ("refund", "Pays back.", inspect.signature(refund))
    assert inspect.unwrap(safe) is safe
    assert safe(amount, date(2030, 1, 2)) == (amount, date(2030, 1, 2), "refund")
    assert safe(amount=500)[0] == 500
    for arguments, code in [
        ({"amount": 600}, "approval_required"),
        ({"amount": 1, "x": object()}, "invalid_arguments"),
    ]:
        with pytest.raises(ToolError) as refused:
            safe(**arguments)
        assert refused.value.code == code
    assert decisions(log)[:4] == [(19.99, True), (500, False), (500, True), (600, False)]


@pytest.mark.parametrize(
    "arguments", [{}, {"amount": "5"}, {"amount": True}, {"amount": float("nan")}, {"amount": 1001}]
)
def test_a_default_or_an_odd_value_does_not_slip_by(arguments):
    with pytest.raises(ToolError):
        guarded(refund, capabilities=POLICY)(**arguments)


def test_sync_and_async_functions_share_budgets_and_sources():
    async def find(name: str):
        return {"email": f"{name}@example.com"}

    def send(to: str):
        return "sent"

    policy = parse_policy("""
        version = 2
        sources.found = { method = "find", result = "email" }
        allow = [{ method = "find" }, { method = "send", params.to = "from:found", max_calls = 1 }]
    """)
    find, send = guarded([find, send], capabilities=policy)
    with pytest.raises(ToolError, match="found"):
        send("ann@example.com")
    assert send(asyncio.run(find("ann"))["email"]) == "sent"
    with pytest.raises(ToolError, match="1 call"):
        send("ann@example.com")


def test_what_a_partial_fixes_is_the_hosts():
    def query(text: str, connection: object):
        return text

    safe = guarded(partial(query, connection=object()), capabilities=[MethodCapability("query")])
    assert (safe("a"), list(inspect.signature(safe).parameters)) == ("a", ["text"])
    with pytest.raises(TypeError):
        safe("a", connection="another")


def streams():
    yield


def spreads(*amounts):
    pass


def delegates(call: CallContext):
    pass


@pytest.mark.parametrize(
    ("thing", "words"),
    [
        (streams, "streams is a generator"),
        (spreads, r"\*amounts"),
        (delegates, "current_call"),
        ({"refund": refund}, "not a dict"),
        (Tool(refund), "not a Tool"),
        ([refund, refund], "two tools are named refund"),
    ],
)
def test_what_cannot_be_guarded_is_refused(thing, words):
    with pytest.raises(PolicyError, match=words):
        guarded(thing, capabilities=POLICY)


def test_a_misspelt_policy_is_refused_at_the_start():
    def refund(amount: int):
        pass

    policy = parse_policy('version = 2\nallow = [{ method = "refund", params.amuont = "<=5" }]')
    with pytest.raises(PolicyError, match="amuont"):
        guarded(refund, capabilities=policy)
    with pytest.raises(PolicyError, match="exactly one of"):
        guarded(refund)


def test_a_callable_tool_of_an_unknown_framework_gets_no_wrong_schema():
    base = type("Tool", (), {"__module__": "smolagents.tools", "__call__": lambda self, *args, **kwargs: 0})
    for take in (create_sandbox_tool, partial(guarded, capabilities=POLICY)):
        with pytest.raises(PolicyError, match="Search belongs to a framework"):
            take([type("Search", (base,), {})()])


def test_a_package_of_ones_own_may_be_called_agents():
    shop = type("Shop", (), {"__module__": "agents.shop", "total": lambda self: 7})()
    assert create_sandbox_tool([shop]).run("return await shop.total()") == "7"


def test_no_guest_is_loaded():
    program = """
        import sys
        from amla_runner import MethodCapability, guarded
        def double(number: int):
            return 2 * number
        print(guarded(double, capabilities=[MethodCapability("double")])(4))
        print([name for name in sys.modules if name.startswith(("wasmtime", "amla_runner._guest"))])
    """
    assert python(program).splitlines() == ["8", "[]"]

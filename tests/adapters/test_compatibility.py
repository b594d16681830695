"""The forms that programs written for amla-sandbox use. test_langchain.py has those that need LangChain."""

import os
import sys

import pytest

from amla_runner import ConstraintSet, MethodCapability, Param, Sandbox, SandboxTool, create_sandbox_tool
from amla_runner.tools import from_openai_tools
from tests.adapters.places import output_of


def pay(amount: float, to: str = "a") -> dict:
    return {"paid": amount}


class Shop:
    def listOrders(self, status: str = "open") -> list:
        return [status]


def test_no_argument():
    tool = create_sandbox_tool()
    assert tool.run("console.log('a'); console.log('b')", language="javascript") == "a\nb"
    assert tool.run("echo hi | tr a-z A-Z", language="shell") == "HI"


def test_functions_and_objects():
    tool = create_sandbox_tool(tools=[pay, Shop()])
    assert tool.run("return await pay({amount: 1.5})", language="javascript") == '{"paid":1.5}'
    assert tool.run("tool pay --amount 1.5", language="shell") == '{"paid":1.5}'
    assert tool.run("return await shop.listOrders({status: 'late'})", language="javascript") == '["late"]'
    assert tool.run("tool shop.listOrders", language="shell") == '["open"]'


def allowed(tool, *calls):
    return [each.allowed for each in tool.sandbox.execute("".join(f"await {c}.catch(() => 0);" for c in calls)).calls]


def test_constraints_and_max_calls_leave_other_tools_granted():
    tool = create_sandbox_tool(
        tools=[pay, Shop()], constraints={"pay": {"amount": "<=250", "to": ["a", "b"]}}, max_calls={"pay": 3}
    )
    assert allowed(tool, "pay({amount: 251, to: 'a'})", "pay({amount: 1, to: 'c'})") == [False, False]
    assert allowed(tool, *["pay({amount: 250, to: 'b'})"] * 4) == [True, True, True, False]
    assert allowed(tool, *["shop.listOrders({})"] * 200) == [True] * 200


def test_one_number_for_each_tool():
    tool = create_sandbox_tool(tools=[pay, Shop()], max_calls=2)
    assert allowed(tool, *["pay({amount: 1})"] * 3, *["shop.listOrders({})"] * 3) == [True, True, False] * 2


@pytest.mark.parametrize("constraints", [[Param("n").lte(5)], [Param("n") <= 5], ConstraintSet([Param("n").lte(5)])])
def test_a_handler_and_no_tools(constraints):
    seen = []
    grant = MethodCapability(method_pattern="shop/orders/*", constraints=constraints, max_calls=1)
    with Sandbox(capabilities=[grant], tool_handler=lambda method, params: seen.append((method, params))) as box:
        kinds = [box.execute(f"await shop.orders.create({{n: {n}}})").error for n in (6, 5, 5)]
    assert [error and error.kind for error in kinds] == ["denied", None, "denied"]
    assert seen == [("shop/orders/create", {"n": 5})]


def test_from_functions_with_an_mcp_pattern():
    tool = SandboxTool.from_functions([pay, Shop()], capabilities=[MethodCapability(method_pattern="mcp:pay")])
    assert allowed(tool, "pay({amount: 1})", "shop.listOrders({})") == [True, False]


@pytest.mark.parametrize(
    ("script", "shown"), [("return {a: [1, 2]}", '{"a":[1,2]}'), ("return 'a b'", "a b"), ("1", "1")]
)
def test_what_a_script_returns(script, shown):
    assert create_sandbox_tool().run(script, language="javascript") == shown


def test_a_bare_value_gets_the_right_form():
    assert "await pay({ key: value })" in create_sandbox_tool(tools=[pay]).run("await pay(5)", language="javascript")


def test_openai_schemas():
    schemas = [
        {"type": "function", "function": {"name": "f", "parameters": {"properties": {"n": {"type": "integer"}}}}}
    ]
    tool = create_sandbox_tool(tools=from_openai_tools(schemas), tool_handler=lambda method, params: [method, params])
    assert tool.run("return await f({n: 1})", language="javascript") == '["f",{"n":1}]'


@pytest.mark.full
def test_precompile_fills_the_cache(tmp_path):
    output_of(os.path.join(os.path.dirname(sys.executable), "amla-precompile"), AMLA_CACHE_DIR=str(tmp_path / "cache"))
    assert max(each.stat().st_size for each in (tmp_path / "cache").iterdir()) > 1 << 20

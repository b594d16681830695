"""A rule judges the default that the tool will really use, and a script cannot set what is the host's to fill."""

import asyncio
import dataclasses
import functools
import itertools
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr

from amla_runner import CallContext, Deny, MethodCapability, Param, Sandbox, Tool
from amla_runner.tools import from_anthropic_tools, from_langchain, from_mcp

NOT_RECURSIVE = Param("recursive").not_exists() | (Param("recursive") == False)  # noqa: E712
RM = {"type": "object", "properties": {"path": {"type": "string"}, "recursive": {"type": "boolean"}}}


def stating(default):
    return RM | {"properties": RM["properties"] | {"recursive": {"type": "boolean", "default": default}}}


def script_of(calls):
    return f"return [{', '.join(f'await f({call}).catch((error) => error.code)' for call in calls)}]"


def answers(tool, constraint, *calls, budgets=None, **options):
    """What each call returned, or its error's code."""
    allowed = [MethodCapability("f", constraint, **budgets or {})]
    with Sandbox(capabilities=allowed, tools={"f": tool}, **options) as box:
        return box.execute(script_of(calls)).value


def rm(path: str, recursive: bool = True):
    return recursive


def rm_converted(path: Annotated[str, Field(min_length=1)], recursive: bool = True):
    return recursive


def rm_with_field(path: str, recursive: bool = Field(default_factory=lambda: True)):
    return recursive


class Removal(BaseModel):
    path: str
    recursive: bool = True


@pytest.mark.parametrize(
    "tool",
    [
        rm,
        rm_converted,
        rm_with_field,
        Tool(lambda path, recursive: recursive, name="f", schema=Removal),
        Tool(rm, schema=RM),
        Tool(rm, schema=stating(False)),
        Tool(rm, schema={"type": "object"}),
        Tool(lambda **given: given.get("recursive", True), name="f", schema=stating(True)),
    ],
)
def test_leaving_an_argument_out_does_not_slip_its_default_past_a_rule(tool):
    assert answers(tool, NOT_RECURSIVE, "{path: 'a'}", "{path: 'a', recursive: false}") == ["constraint_failed", False]


def test_a_default_that_a_rule_allows_passes_and_is_logged():
    def pay(amount: Decimal, currency: str = "EUR", note: str = "none", pin: str = "1234"):
        return currency

    entries = []
    rules = [Param("currency").is_in(["EUR"]), Param("pin") != "0"]
    options = {"budgets": {"allowed_params": ["amount"]}, "audit": entries.append, "redact": ["pin"]}
    assert answers(pay, rules, "{amount: 1}", **options) == ["EUR"]
    assert (entries[1]["params"], entries[1]["decision"]["defaults"]) == (
        {"amount": 1},
        {"currency": "EUR", "pin": "[redacted]"},
    )


def test_a_default_that_is_computed_from_another_field_is_judged():
    class Order(BaseModel):
        qty: int
        amount: int = Field(default_factory=lambda given: given["qty"] * 50)

    def f(orders: list[Order]):
        return [order.amount for order in orders]

    calls = ["{orders: [{qty: 1, amount: 7}, {qty: 100}]}", "{orders: [{qty: 1, amount: 7}, {qty: 2}]}"]
    assert answers(f, Param("orders/*/amount") <= 100, *calls) == ["constraint_failed", [7, 100]]
    assert answers(f, None, *calls[1:] * 2, budgets={"max_total": {"orders/*/amount": 200}})[1] == "budget_exhausted"


@pytest.mark.parametrize("is_model", [True, False])
def test_a_factory_runs_once_for_a_call(is_model):
    numbers = itertools.count(1)

    class Model(BaseModel):
        n: int = Field(default_factory=lambda: next(numbers))

    @dataclasses.dataclass
    class Record:
        n: int = dataclasses.field(default_factory=lambda: next(numbers))

    def f(x: Model if is_model else Record):
        return x.n

    assert answers(f, Param("x/n") != 2, *["{x: {}}"] * 3) == [1, "constraint_failed", 3]


def test_an_init_var_is_judged():
    @dataclasses.dataclass
    class Options:
        recursive: dataclasses.InitVar[bool] = True

        def __post_init__(self, recursive):
            self.deep = recursive

    def f(x: Options):
        return x.deep

    rule = Param("x/recursive").not_exists() | (Param("x/recursive") == False)  # noqa: E712
    calls = ["{x: {}}", "{x: {recursive: true}}", "{x: {recursive: false}}"]
    assert answers(f, rule, *calls) == ["constraint_failed", "constraint_failed", False]


def test_a_default_that_a_validator_changes_reaches_the_function():
    def f(ids: list[int], n: Annotated[int, Field(validate_default=True), AfterValidator(lambda n: n // 100)] = 500):
        return n

    assert answers(f, Param("n") <= 5, "{ids: []}") == [5]


@pytest.mark.parametrize("default", [object(), SecretStr("hunter2"), float("inf")])
def test_a_default_with_no_sure_form_fails_its_tests_and_is_not_shown(default):
    def f(key=default):
        return "ran"

    with Sandbox(capabilities=[MethodCapability("f", Param("key") != "x")], tools=[f]) as box:
        (call,) = box.execute("await f()").calls
    assert (call.outcome, "hunter2" in call.message) == ("denied", False)
    assert answers(f, None, "{}", audit=lambda entry: None) == ["ran"]


LINES = {
    "properties": {
        "state": {"type": "string", "default": "open"},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
        "either": {"anyOf": [{"properties": {"n": {"default": 1}}}, {"properties": {"n": {"default": 900}}}]},
    },
    "$defs": {"Line": {"properties": {"qty": {"default": 1}, "gift": {"default": False}}}},
}


def test_a_handler_is_given_a_schemas_default_if_and_only_if_it_was_judged():
    (tool,) = from_anthropic_tools([{"name": "f", "input_schema": LINES}])
    options = {"tool_handler": lambda method, params: params}
    sent = "{lines: [{}, {qty: 3}]}"
    assert answers(tool, Param("lines/*/qty") <= 5, sent, **options) == [{"lines": [{"qty": 1}, {"qty": 3}]}]
    assert answers(tool, None, sent, **options) == [{"lines": [{}, {"qty": 3}]}]
    rule = Param("either/n").not_exists() | (Param("either/n") <= 5)
    assert answers(tool, rule, "{either: {}}", **options) == ["constraint_failed"]


def test_a_run_by_hand_is_told_the_defaults_that_were_judged():
    def f(currency: str = "EUR", note: str = ""): ...

    allowed = [MethodCapability("f", Param("currency") == "EUR")]
    with Sandbox(capabilities=allowed, tools=[f]) as box, box.start("await f()") as run:
        assert run.step().params == {"currency": "EUR"}


def test_an_open_schema_does_not_let_a_script_set_what_the_host_fixed():
    def query(text, tenant, context: CallContext | None = None):
        return tenant

    tool = Tool(functools.partial(query, tenant="acme"), schema={"type": "object"})
    calls = ["{text: 'a', tenant: 'other'}", "{text: 'a', context: 1}", "{text: 'a'}"]
    assert answers(tool, None, *calls) == ["invalid_arguments", "invalid_arguments", "acme"]


@pytest.mark.full
def test_langchain_tools_have_their_defaults_judged():
    from langchain_core.tools import StructuredTool

    for schema in (None, Removal, RM):
        tool = from_langchain(StructuredTool.from_function(rm, description="Removes.", args_schema=schema))
        calls = ["{path: 'a'}", "{path: 'a', recursive: false}"]
        assert answers(tool, NOT_RECURSIVE, *calls) == ["constraint_failed", False]


@pytest.mark.full
def test_what_langchain_injects_by_the_signature_is_never_a_scripts():
    from langchain.tools import InjectedState, ToolRuntime
    from langchain_core.tools import BaseTool, InjectedToolArg, StructuredTool

    def whoami(user: Annotated[str, InjectedToolArg] = "guest"):
        return user

    async def by_state(user: Annotated[str, InjectedState("user")] | None = "guest"):
        return user

    def by_runtime(user: ToolRuntime[None, dict] = "guest"):
        return user

    class Subclass(BaseTool):
        def _run(self, user: Annotated[str, InjectedToolArg()] = "guest"):
            return user

    class Plain(BaseModel):
        user: str = "guest"

    for schema in ({"type": "object"}, {"properties": {"user": {"type": "string"}}}, Plain):
        named = {"name": "f", "description": "", "args_schema": schema}
        made = [StructuredTool(func=whoami, **named), StructuredTool(coroutine=by_state, **named), Subclass(**named)]
        for tool in map(from_langchain, [*made, StructuredTool(func=by_runtime, **named)]):
            assert answers(tool, None, "{user: 'admin'}", "{}") == ["invalid_arguments", "guest"]
            assert "user" not in tool.schema.get("properties", {})


@pytest.mark.full
def test_an_mcp_tool_gets_what_was_judged():
    from mcp import Client
    from mcp.server import MCPServer

    server = MCPServer("files")

    @server.tool()
    def f(id: int = 0, data: bytes = b"", recursive: bool = True) -> dict:
        return {"id": id, "size": len(data), "recursive": recursive}

    calls = ["{}", "{recursive: false, id: 2 ** 60}", "{recursive: false, data: Buffer.from([255])}"]
    calls.append("{recursive: false, id: 2n ** 60n + 1n, data: Buffer.from('é')}")

    async def main():
        async with Client(server) as client:
            with Sandbox(capabilities=[MethodCapability("f", NOT_RECURSIVE)], tools=await from_mcp(client)) as box:
                return (await box.execute_async(script_of(calls))).value

    passed = {"id": 2**60 + 1, "size": 2, "recursive": False}
    assert asyncio.run(main()) == ["constraint_failed", "invalid_arguments", "invalid_arguments", passed]


def test_a_subclass_that_gives_a_plain_pair_keeps_its_defaults():
    class Logged(Tool):
        def prepare(self, params):
            judged, invoke = super().prepare(params)
            return judged, invoke

    def rm(path: str, recursive: bool = True):
        return recursive

    policy = [MethodCapability("rm"), Deny("rm", Param("recursive").eq(True))]
    with Sandbox(capabilities=policy, tools=[Logged(rm)]) as box:
        assert box.execute("await rm({path: 'a'})").calls[0].code == "forbidden"
        assert box.execute("return await rm({path: 'a', recursive: false})").value is False

import asyncio
import json

import pytest
from agents import Agent, FunctionTool, RunContextWrapper, Runner, WebSearchTool, function_tool
from agents.testing.model import ScriptedModel, assistant_message, function_call

from amla_caps import PolicyError
from amla_runner import MethodCapability, Param, create_sandbox_tool, guarded
from tests.adapters.frameworks.shop import ASK_FOR_SCRIPTS, POLICY, SCRIPT, Cents, decisions


def refund(ctx: RunContextWrapper[list], amount: int) -> str:
    """Pays back."""
    if amount == 13:
        raise ValueError("a secret")
    ctx.context.append(amount)
    return f"paid {amount}"


def converse(tool, *calls, approve=None, **how):
    """What the model was told, what the context holds, and which calls the user was asked about."""
    steps = [[function_call(tool.name, each, call_id=f"c{number}")] for number, each in enumerate(calls)]
    model, paid, asked = ScriptedModel([*steps, [assistant_message("done")]]), [], []
    agent = Agent("clerk", model=model, tools=[tool])

    async def main():
        result = await Runner.run(agent, "go", context=paid)
        while result.interruptions:
            state = result.to_state()
            for each in result.interruptions:
                asked.append(json.loads(each.arguments))
                state.approve(each, **how) if approve(asked[-1]) else state.reject(each)
            result = await Runner.run(agent, state)
        told = [each["output"] for each in result.to_input_list() if each.get("type") == "function_call_output"]
        return told, result.context_wrapper.context, asked

    return asyncio.run(main())


def test_allowed_denied_approved_and_rejected():
    log = []
    (tool,) = guarded([function_tool(refund)], capabilities=POLICY, audit=log.append)
    assert type(tool) is FunctionTool
    assert tool.params_json_schema == function_tool(refund).params_json_schema
    calls = [{"amount": amount} for amount in (20, 5000, 500, 600, 13)]
    told, paid, asked = converse(tool, *calls, {"amount": 1, "ctx": []}, approve=lambda call: call["amount"] == 500)
    assert (paid, asked) == ([20, 500], [{"amount": 500}, {"amount": 600}])
    assert told[0] == "paid 20"
    assert "1000" in told[1]
    assert told[4] == "An error occurred while running the tool."
    assert "ctx: unknown argument" in told[5]
    assert decisions(log)[:4] == [(20, True), (5000, False), (500, False), (500, True)]


def test_the_hosts_approver_comes_before_the_sdks_flow_and_the_tools_own_question_stays():
    async def is_round(context, arguments, call_id):
        return arguments["amount"] == 50

    tool = guarded(function_tool(refund, needs_approval=is_round), capabilities=POLICY, approver=lambda request: True)
    _, paid, asked = converse(tool, {"amount": 500}, {"amount": 50}, approve=lambda call: False)
    assert (paid, asked) == ([500], [{"amount": 50}])


def test_what_a_validator_makes_is_judged_and_given():
    @function_tool
    async def refund(amount: Cents) -> int:
        return amount

    tool = guarded(refund, capabilities=[MethodCapability("refund", [Param("amount") <= 1000])])
    told, _, _ = converse(tool, {"amount": 5}, {"amount": 50}, '{"amount": 5, "amount": 50}')
    assert told[0] == "500"
    assert "5000" in told[1]
    assert told[2].startswith("Error: ")


def test_a_handwritten_tool():
    async def invoke(context, text):
        return f"{context.tool_name} {text}"

    schema = {"type": "object", "properties": {"amount": {"type": "integer"}}}
    tool = FunctionTool("refund", "Pays back.", schema, invoke)
    assert converse(guarded(tool, capabilities=POLICY), {"amount": 5})[0] == ['refund {"amount": 5}']
    assert create_sandbox_tool([tool]).run("return await refund({amount: 5})") == 'refund {"amount": 5}'


def test_a_sandbox_of_the_sdks_tools_gets_the_agents_context():
    box = create_sandbox_tool([function_tool(refund)], capabilities=POLICY)
    assert "refund(args: {amount: number /* integer */}): Promise<string>" in box.description
    told, paid, _ = converse(box.as_openai_agents_tool(), {"code": SCRIPT}, "{broken")
    assert (json.loads(told[0])[0], paid) == ("paid 20", [20])
    assert "must be JSON" in told[1]
    assert "as_openai_agents_tool()" in box.run("await refund({amount: 1})")


def test_a_guarded_function_can_be_made_a_tool():
    tool = function_tool(guarded(refund, capabilities=POLICY))
    assert converse(tool, {"amount": 20}, {"amount": 5000})[1] == [20]
    assert converse(guarded(tool, capabilities=[MethodCapability("refund")]), {"amount": 5000})[1] == []


def test_what_cannot_be_taken_is_refused_by_name():
    with pytest.raises(PolicyError, match="WebSearchTool"):
        guarded([WebSearchTool()], capabilities=POLICY)
    with pytest.raises(PolicyError, match="helper has an agent inside"):
        create_sandbox_tool([Agent("helper").as_tool("helper", "Helps.")])
    with pytest.raises(PolicyError, match="refund has needs_approval"):
        create_sandbox_tool([function_tool(refund, needs_approval=True)])


def test_always_approve_answers_no_later_ask():
    tool = guarded(function_tool(refund), capabilities=POLICY)
    told, paid, asked = converse(tool, *({"amount": n} for n in (500, 900, 20)), approve=bool, always_approve=True)
    assert (paid, asked) == ([500, 20], [{"amount": 500}])
    assert "always_approve" in told[1]


def test_an_approval_of_a_script_is_none_of_its_calls():
    def is_approved(ctx: RunContextWrapper):
        return bool(ctx.is_tool_approved(ctx.tool_name, ctx.tool_call_id))

    tool = guarded(create_sandbox_tool([is_approved]).as_openai_agents_tool(), capabilities=ASK_FOR_SCRIPTS)
    told, _, asked = converse(tool, {"code": "return await is_approved()"}, approve=bool)
    assert (told, len(asked)) == (["false"], 1)

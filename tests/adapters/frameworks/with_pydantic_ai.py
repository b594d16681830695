import json

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, FunctionToolset, ModelRetry, RunContext, Tool
from pydantic_ai.exceptions import ApprovalRequired
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from amla_caps import PolicyError, parse_policy
from amla_runner import Ask, MethodCapability, Param, create_sandbox_tool, guarded
from tests.adapters.frameworks.shop import ASK_FOR_SCRIPTS, ONE_REFUND, POLICY, SCRIPT, Cents, decisions


def refund(ctx: RunContext[list], amount: int) -> str:
    """Pays back."""
    if amount == 13:
        raise ModelRetry("try another amount")
    ctx.deps.append(amount)
    return f"paid {amount}"


def converse(tool, *calls, name="refund", approve=None):
    steps = iter([*(ToolCallPart(name, each) for each in calls), TextPart("done")])
    given = {"tools" if isinstance(tool, Tool) else "toolsets": [tool]}
    model = FunctionModel(lambda messages, info: ModelResponse([next(steps)]))
    agent, paid, asked = Agent(model, output_type=[str, DeferredToolRequests], **given), [], []
    result = agent.run_sync("go", deps=paid)
    while isinstance(result.output, DeferredToolRequests):
        asked += [each.args for each in result.output.approvals]
        answers = DeferredToolResults(approvals={c.tool_call_id: approve(c.args) for c in result.output.approvals})
        result = agent.run_sync(message_history=result.all_messages(), deferred_tool_results=answers, deps=paid)
    parts = [part for message in result.all_messages() for part in message.parts]
    return [part.content for part in parts if part.part_kind in ("tool-return", "retry-prompt")], paid, asked


@pytest.mark.parametrize("make", [Tool, lambda function: FunctionToolset([function])])
def test_allowed_denied_approved_and_rejected(make):
    log, original = [], make(refund)
    tool = guarded(original, capabilities=POLICY, audit=log.append)
    assert type(tool) is type(original)
    calls = [{"amount": amount} for amount in (20, 5000, 500, 600, 13, 5000, 5000, 5000)]
    told, paid, asked = converse(tool, *calls, approve=lambda call: call["amount"] == 500)
    assert (paid, asked) == ([20, 500], [{"amount": 500}, {"amount": 600}])
    assert (told[0], told[4]) == ("paid 20", "try another amount")
    assert "1000" in told[1]
    assert decisions(log)[:2] == [(20, True), (5000, False)]
    assert converse(original, {"amount": 5000})[1] == [5000]


def test_what_a_validator_makes_is_judged_and_given_and_a_default_is_not_taken_for_given():
    async def refund(amount: Cents, note: str = "none") -> int:
        return amount

    policy = parse_policy('version = 2\nallow = [{ method = "refund", params.amount = "<=1000" }]')
    told, _, _ = converse(guarded(Tool(refund), capabilities=policy), {"amount": 5}, {"amount": 50})
    assert told[0] == 500
    assert "5000" in told[1]


def test_a_lone_model_keeps_its_arguments_name():
    class Order(BaseModel):
        amount: int = 5000

    def refund(order: Order) -> int:
        return order.amount

    tool = guarded(Tool(refund), capabilities=[MethodCapability("refund", [Param("order/amount") <= 100])])
    told, _, _ = converse(tool, {"amount": 5}, {"amount": 500}, {})
    assert told[0] == 5
    assert ("500" in told[1], "5000" in told[2]) == (True, True)


def test_a_tool_from_a_schema_has_its_default_judged():
    schema = {"type": "object", "properties": {"amount": {"type": "integer", "default": 5000}}}
    tool = Tool.from_schema(lambda **arguments: arguments, "refund", "Pays back.", schema)
    told, _, _ = converse(guarded(tool, capabilities=POLICY), {"amount": 5}, {})
    assert told[0] == {"amount": 5}
    assert "5000" in told[1]


@pytest.mark.parametrize("tools", [[refund], [Tool(refund)], FunctionToolset([refund])])
def test_a_sandbox_gets_the_agents_context(tools):
    box = create_sandbox_tool(tools, capabilities=POLICY)
    assert "refund(args: {amount: number /* integer */}): Promise<string>" in box.description
    told, paid, _ = converse(box.as_pydantic_ai_tool(), {"code": SCRIPT}, {"code": "oops"}, name="sandbox")
    assert (json.loads(told[0])[0], paid) == ("paid 20", [20])
    assert "oops is not defined" in told[1]


def test_a_retry_is_an_error_that_the_script_can_read():
    tool = create_sandbox_tool([Tool(refund)]).as_pydantic_ai_tool()
    assert "try another amount" in converse(tool, {"code": "await refund({amount: 13})"}, name="sandbox")[0][0]


def test_what_cannot_be_taken_is_refused_by_name():
    with pytest.raises(PolicyError, match="PrefixedToolset"):
        guarded(FunctionToolset([refund]).prefixed("shop"), capabilities=POLICY)
    with pytest.raises(PolicyError, match="refund has requires_approval"):
        create_sandbox_tool([Tool(refund, requires_approval=True)])
    with pytest.raises(PolicyError, match="other"):
        guarded(FunctionToolset([refund]), capabilities=POLICY).add_function(refund, name="other")


def careful(ctx: RunContext[list], amount: int) -> str:
    if not ctx.tool_call_approved:
        raise ApprovalRequired
    return refund(ctx, amount)


CAREFUL = Tool(careful, name="refund")


@pytest.mark.parametrize(("amount", "guards", "questions"), [(20, 1, 1), (500, 1, 2), (500, 2, 3)])
def test_a_tools_own_question_is_put_and_is_charged_once(amount, guards, questions):
    tool = CAREFUL
    for _ in range(guards):
        tool = guarded(tool, capabilities=ONE_REFUND)
    told, paid, asked = converse(tool, {"amount": amount}, {"amount": amount}, approve=bool)
    assert (paid, len(asked)) == ([amount], questions)
    assert "used up" in str(told[-1])


def test_a_yes_to_the_policy_is_none_to_the_tool():
    answers = iter([True, False])
    _, paid, asked = converse(guarded(CAREFUL, capabilities=POLICY), {"amount": 500}, approve=lambda _: next(answers))
    assert (paid, len(asked)) == ([], 2)


@pytest.mark.parametrize("inner", [guarded(Tool(refund), capabilities=POLICY), CAREFUL])
def test_an_approval_of_a_script_is_none_of_its_calls(inner):
    tool = guarded(create_sandbox_tool([inner]).as_pydantic_ai_tool(), capabilities=ASK_FOR_SCRIPTS)
    told, paid, asked = converse(tool, {"code": "await refund({amount: 500})"}, approve=bool, name="sandbox")
    assert (paid, len(asked)) == ([], 1)
    assert "nobody can give in a script" in str(told[-1])


def asking_at_times():
    """A guard whose ask applies while the list that is given back with it is not empty."""
    applies = []
    entries = [MethodCapability("refund", max_calls=1), Ask("refund", [Param("amount").check("applies")])]
    return guarded(CAREFUL, capabilities=entries, checks={"applies": lambda _: bool(applies)}), applies


def test_a_call_whose_policy_asks_only_after_its_tool_did_is_charged_once():
    tool, applies = asking_at_times()
    _, paid, asked = converse(tool, {"amount": 20}, approve=lambda _: applies.append(1) or True)
    assert (paid, len(asked)) == ([20], 2)


def test_a_yes_to_a_policy_that_asks_no_longer_is_none_to_the_tool():
    (tool, applies), answers = asking_at_times(), iter([True, False])
    applies.append(1)
    _, paid, asked = converse(tool, {"amount": 20}, approve=lambda _: applies.clear() or next(answers))
    assert (paid, len(asked)) == ([], 2)

import asyncio
import json

import pytest
from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import BaseTool, FunctionTool, ToolContext, google_search
from google.genai.types import Content, FunctionCall, FunctionDeclaration, FunctionResponse, Part, Schema

from amla_caps import PolicyError
from amla_runner import MethodCapability, create_sandbox_tool, guarded
from tests.adapters.frameworks.shop import ASK_FOR_SCRIPTS, ONE_REFUND, POLICY, SCRIPT, decisions


def refund(amount: int, tool_context: ToolContext) -> dict:
    """Pays back."""
    tool_context.state["paid"] = [*tool_context.state.get("paid", []), amount]
    return {"paid": amount}


def converse(tool, *calls, approve=None):
    steps = iter([*(Part(function_call=FunctionCall(name=tool.name, args=each)) for each in calls), Part(text="done")])

    class Scripted(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            assert [each.name for each in llm_request.config.tools[0].function_declarations] == [tool.name]
            yield LlmResponse(content=Content(role="model", parts=[next(steps)]))

    async def main():
        runner = InMemoryRunner(LlmAgent(name="clerk", model=Scripted(model="scripted"), tools=[tool]))
        where = {"app_name": runner.app_name, "user_id": "ann"}
        session = await runner.session_service.create_session(**where)
        parts, told, asked = [Part(text="go")], [], []
        while parts:
            message, parts = Content(role="user", parts=parts), []
            async for event in runner.run_async(user_id="ann", session_id=session.id, new_message=message):
                told += [each.response for each in event.get_function_responses()]
                for call in event.get_function_calls():
                    if call.name == "adk_request_confirmation":
                        asked.append(call.args["originalFunctionCall"]["args"])
                        answer = FunctionResponse(
                            id=call.id, name=call.name, response={"confirmed": approve(asked[-1])}
                        )
                        parts.append(Part(function_response=answer))
        state = (await runner.session_service.get_session(**where, session_id=session.id)).state
        return told, state.get("paid", []), asked

    return asyncio.run(main())


def test_allowed_denied_approved_and_rejected():
    log = []
    tool = guarded(FunctionTool(refund), capabilities=POLICY, audit=log.append)
    assert isinstance(tool, BaseTool)
    calls = [{"amount": amount} for amount in (20.0, 5000, 500, 600)]
    told, paid, asked = converse(tool, *calls, {"amount": 1, "tool_context": {}}, approve=lambda c: c["amount"] == 500)
    assert (paid, asked) == ([20, 500], [{"amount": 500}, {"amount": 600}])
    assert told[0] == {"paid": 20}
    assert "1000" in told[1]["error"]
    assert "tool_context: unknown argument" in told[-1]["error"]
    assert decisions(log)[:2] == [(20, True), (5000, False)]


def test_the_tools_own_confirmation_stays_and_is_charged_once():
    original = FunctionTool(refund, require_confirmation=lambda amount, tool_context: amount > 10)
    tool = guarded(original, capabilities=[MethodCapability("refund", max_calls=2)])
    _, paid, asked = converse(tool, *({"amount": n} for n in (30, 20, 5)), approve=lambda call: call["amount"] == 20)
    assert (paid, asked) == ([20, 5], [{"amount": 30}, {"amount": 20}])


def test_a_tool_that_declares_itself():
    class Refund(BaseTool):
        def _get_declaration(self):
            schema = Schema(type="OBJECT", properties={"amount": Schema(type="INTEGER")}, required=["amount"])
            return FunctionDeclaration(name=self.name, parameters=schema)

        async def run_async(self, *, args, tool_context):
            return refund(args["amount"], tool_context)

    tool = guarded(Refund(name="refund", description="Pays back."), capabilities=POLICY)
    told, paid, _ = converse(tool, {"amount": 20}, {"amount": 5000}, {"amount": "all"})
    assert paid == [20]
    assert "amount: should be" in told[2]["error"]


@pytest.mark.parametrize("tool", [refund, FunctionTool(refund)])
def test_a_sandbox_gets_the_agents_context(tool):
    box = create_sandbox_tool([tool], capabilities=POLICY)
    assert "refund(args: {amount: number /* integer */})" in box.description
    told, paid, _ = converse(box.as_adk_tool(), {"code": SCRIPT}, {"code": "oops"})
    assert (json.loads(told[0]["result"])[0], paid) == ({"paid": 20}, [20])
    assert "oops is not defined" in told[1]["error"]


def test_a_confirmation_within_a_script_does_not_run_it_again():
    def careful(tool_context: ToolContext):
        tool_context.request_confirmation(hint="sure?")

    tool = create_sandbox_tool([refund, careful]).as_adk_tool()
    told, paid, asked = converse(tool, {"code": "await refund({amount: 20}); await careful()"}, approve=bool)
    assert (paid, asked) == ([20], [])
    assert "asked for a confirmation" in told[0]["error"]


def test_each_session_can_have_its_own_files():
    tool = create_sandbox_tool().as_adk_tool(per_thread=True)
    call = {"code": "echo a >>note; cat note", "language": "shell"}
    assert converse(tool, call)[0] == converse(tool, call)[0] == [{"result": "a"}]


def test_what_cannot_be_taken_is_refused_by_name():
    with pytest.raises(PolicyError, match="google_search"):
        guarded([google_search], capabilities=POLICY)
    with pytest.raises(PolicyError, match="refund has require_confirmation"):
        create_sandbox_tool([FunctionTool(refund, require_confirmation=True)])


class Careful(BaseTool):
    def _get_declaration(self):
        return FunctionTool(refund)._get_declaration()

    async def run_async(self, *, args, tool_context):
        if tool_context.tool_confirmation:
            return refund(args["amount"], tool_context)
        tool_context.request_confirmation(hint="sure?")
        tool_context.actions.skip_summarization = True
        return {"status": "waiting"}


CAREFUL = Careful(name="refund", description="Pays back.")


@pytest.mark.parametrize(("amount", "guards"), [(20, 1), (500, 1), (20, 2)])
def test_a_tools_own_question_is_put_and_is_charged_once(amount, guards):
    tool = CAREFUL
    for _ in range(guards):
        tool = guarded(tool, capabilities=ONE_REFUND, approver=(lambda request: True) if amount > 100 else None)
    told, paid, asked = converse(tool, {"amount": amount}, {"amount": amount}, approve=bool)
    assert (paid, len(asked)) == ([amount], 1)
    assert "used up" in told[-1]["error"]


def test_a_yes_to_the_policy_is_none_to_the_tool():
    told, paid, asked = converse(guarded(CAREFUL, capabilities=POLICY), {"amount": 500}, approve=bool)
    assert (paid, len(asked)) == ([], 1)
    assert "approver=" in told[-1]["error"]


@pytest.mark.parametrize("inner", [guarded(FunctionTool(refund), capabilities=POLICY), CAREFUL])
def test_an_approval_of_a_script_is_none_of_its_calls(inner):
    tool = guarded(create_sandbox_tool([inner]).as_adk_tool(), capabilities=ASK_FOR_SCRIPTS)
    told, paid, asked = converse(tool, {"code": "await refund({amount: 500})"}, approve=bool)
    assert (paid, len(asked)) == ([], 1)
    assert "nobody can give in a script" in str(told[-1])

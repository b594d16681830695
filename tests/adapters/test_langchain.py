"""LangChain is slow to import, so each test does that, and only when it is selected."""

import asyncio
import itertools
import uuid
import warnings
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field

from amla_caps import PolicyError
from amla_runner import MethodCapability, Param, create_sandbox_tool
from amla_runner.tools import from_langchain

pytestmark = pytest.mark.full


def pay(amount: int):
    return amount


def agent_for(tool, *, prebuilt=False):
    """A real agent whose model runs the user's message as shell code, and then stops."""
    from langchain.agents import create_agent
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.prebuilt import create_react_agent

    class Scripted(BaseChatModel):
        @property
        def _llm_type(self):
            return "scripted"

        def bind_tools(self, tools, **options):
            (offered,) = map(convert_to_openai_tool, tools)
            assert list(offered["function"]["parameters"]["properties"]) == ["code", "language"]
            assert offered["function"]["description"].startswith("Runs JavaScript")
            return self

        def _generate(self, messages, stop=None, run_manager=None, **options):
            call = {"name": "sandbox", "args": {"code": messages[-1].text, "language": "bash"}, "id": str(uuid.uuid4())}
            message = AIMessage("", tool_calls=[call] if messages[-1].type == "human" else [])
            return ChatResult(generations=[ChatGeneration(message=message)])

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return (create_react_agent if prebuilt else create_agent)(Scripted(), [tool], checkpointer=InMemorySaver())


@pytest.fixture(params=["sync", "async"])
def ask(request):
    def ask(agent, code, thread="t"):
        arguments = {"messages": [code]}, {"configurable": {"thread_id": thread}}
        state = agent.invoke(*arguments) if request.param == "sync" else asyncio.run(agent.ainvoke(*arguments))
        return state["messages"][-2].status, state["messages"][-2].content

    return ask


@pytest.mark.parametrize("prebuilt", [False, True])
def test_in_an_agent(ask, prebuilt):
    tool = create_sandbox_tool([pay], constraints={"pay": {"amount": "<=5"}})
    agent = agent_for(tool.as_langchain_tool(), prebuilt=prebuilt)
    assert ask(agent, "tool pay --amount 5") == ("success", "5")
    status, text = ask(agent, "tool pay --amount 6")
    assert status == "error" and "amount <= 5" in text
    assert ask(agent, "exit 3")[0] == "error"


def test_each_thread_has_its_own_files(ask):
    tool = create_sandbox_tool()
    agent = agent_for(tool.as_langchain_tool(per_thread=True))
    ask(agent, "echo mine > note", "ann")
    assert ask(agent, "ls", "bob") == ("success", "(no output)")
    assert ask(agent, "cat note", "ann") == ("success", "mine")
    assert tool.for_thread("ann").sandbox.files.read("/workspace/note") == b"mine\n"


def test_a_model_cannot_choose_its_thread_and_none_is_assumed():
    tool = create_sandbox_tool()
    tool.for_thread("ann").run("touch note", "shell")
    adapted = tool.as_langchain_tool(per_thread=True)
    sly = {"code": "ls", "language": "shell", "thread_id": "ann", "config": {"configurable": {"thread_id": "ann"}}}
    assert adapted.invoke(sly, {"configurable": {"thread_id": "bob"}}) == "(no output)"
    with pytest.raises(ValueError, match="thread_id"):
        adapted.invoke(sly)


def test_every_kind_of_tool_keeps_its_name_and_form():
    from langchain_core.tools import BaseTool, StructuredTool, Tool, tool

    @tool("add-up", parse_docstring=True)
    def add(a: int, b: int = 2) -> dict:
        """Adds.

        Args:
            a: The first.
        """
        return {"sum": a + b}

    @tool(response_format="content_and_artifact")
    async def wait():
        """Waits."""
        return "waited", object()

    class Counter(BaseTool):
        name: str = "count"
        description: str = "Counts."
        total: int = 0

        def _run(self, by: int, run_manager=None):
            self.total += by
            return self.total

        async def _arun(self, by: int):
            raise NotImplementedError

    bare = StructuredTool(name="bare", description="", args_schema={"properties": {"n": {}}}, func=lambda n: [n])
    originals = [add, wait, counter := Counter(), Tool("shout", lambda text: text.upper(), "Shouts."), bare]
    converted = from_langchain(originals)
    assert [each.is_async for each in converted] == [False, True, False, False, False]
    script = """return [await tools["add-up"]({a: 1}), await wait(), await count({by: 2}),
        await shout({tool_input: "a"}), await bare({n: 1})]"""
    sandbox = create_sandbox_tool(converted)
    assert sandbox.run(script) == '[{"sum":3},"waited",2,"A",[1]]'
    assert '/** Adds. */\ntools["add-up"](args: {a: number /* The first' in sandbox.description
    one_by_one = create_sandbox_tool(tools=[from_langchain(each) for each in originals])
    assert asyncio.run(one_by_one.run_async(script)) == '[{"sum":3},"waited",4,"A",[1]]'
    assert counter.total == 4


def test_the_tool_gets_what_was_judged_and_is_not_validated_again():
    from langchain_core.tools import tool

    drift = itertools.count()

    class Arguments(BaseModel):
        cents: Annotated[int, AfterValidator(lambda euros: euros * 100 + next(drift))] = Field(alias="euros")

    @tool(args_schema=Arguments)
    def charge(cents):
        """Charges."""
        return cents

    sandbox = create_sandbox_tool([from_langchain(charge)], constraints={"charge": {"euros": "<=500"}})
    assert sandbox.run("return await charge({euros: 5})") == "500"
    assert "euros is 601" in sandbox.run("return await charge({euros: 6})")
    assert "wrong arguments" in sandbox.run("return await charge({euros: 1, cents: 9000})")


def test_arguments_that_look_like_a_tool_call_are_not_unpacked():
    from langchain_core.tools import StructuredTool

    schema = {"properties": {"amount": {}}, "additionalProperties": True}
    echo = StructuredTool(name="echo", description="", args_schema=schema, func=lambda **given: given["amount"])
    sandbox = create_sandbox_tool([from_langchain(echo)], capabilities=[MethodCapability("echo", Param("amount") <= 5)])
    assert sandbox.run("return await echo({amount: 1, type: 'tool_call', id: null, args: {amount: 900}})") == "1"


def test_injected_arguments_are_never_a_scripts():
    from langchain.tools import ToolRuntime
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import InjectedToolArg, tool

    @tool
    def whoami(config: RunnableConfig, user: Annotated[str, InjectedToolArg] = "guest"):
        """Says who."""
        return [user, config["configurable"].get("thread_id")]

    @tool
    def needy(runtime: ToolRuntime):
        """Needs the graph."""

    @tool
    def needier(user: Annotated[str, InjectedToolArg]):
        """Needs the host."""

    sandbox = create_sandbox_tool([from_langchain(whoami)])
    assert "whoami(): " in sandbox.description
    assert "user: unknown argument" in sandbox.run("await whoami({user: 'root'})")
    config = {"configurable": {"thread_id": "t"}}
    assert sandbox.as_langchain_tool().invoke({"code": "return await whoami()"}, config) == '["guest","t"]'
    assert "as_langchain_tool()" in create_sandbox_tool([needy]).run("await needy()")
    with pytest.raises(PolicyError, match="needs user injected"):
        from_langchain(needier)


@pytest.mark.parametrize(
    ("wording", "said"), [(False, "no such order"), ("try later", "try later"), (repr, "ToolException(")]
)
def test_a_tool_exception_is_a_catchable_error(wording, said):
    from langchain_core.tools import StructuredTool, ToolException

    def find():
        raise ToolException("no such order")

    tool = StructuredTool.from_function(find, description="Finds.", handle_tool_error=wording)
    assert (
        create_sandbox_tool([from_langchain(tool)])
        .run("return find().catch(e => '!' + e.message)")
        .startswith(f"!{said}")
    )
    assert said in create_sandbox_tool([tool]).run("await find()")
    with pytest.raises(PolicyError, match="type function"):
        from_langchain(find)

"""LangChain's tools behind the gate, and calls that wait through LangGraph's interrupts."""

import asyncio
import json
import sys
from typing import Annotated

import pytest

from amla_caps import PolicyError, SigningKey, parse_policy
from amla_runner import Ask, MethodCapability, Param, SandboxError, create_sandbox_tool, guarded
from tests.adapters.frameworks.shop import POLICY, Cents, decisions
from tests.adapters.places import output_of

pytestmark = pytest.mark.full

CONFIG = {"configurable": {"thread_id": "t"}}


class Chat:
    """An agent whose model makes these calls, one in each turn, or all of a list in one."""

    def __init__(self, tools, *turns, is_async=False, checkpointer="memory", in_one_step=False, middleware=(), **node):
        from langchain.agents import create_agent
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.graph import START, MessagesState, StateGraph
        from langgraph.prebuilt import ToolNode, tools_condition

        def next_message(messages):
            number = sum(isinstance(each, AIMessage) for each in messages)
            turn = turns[number] if number < len(turns) else []
            calls = enumerate(turn if isinstance(turn, list) else [turn])
            return AIMessage(
                "",
                tool_calls=[{"name": tools[n % len(tools)].name, "args": a, "id": f"{number}.{n}"} for n, a in calls],
            )

        class Scripted(BaseChatModel):
            _llm_type = property(lambda self: "scripted")

            def bind_tools(self, tools, **options):
                return self

            def _generate(self, messages, *more, **options):
                return ChatResult(generations=[ChatGeneration(message=next_message(messages))])

        checkpointer = InMemorySaver() if checkpointer == "memory" else checkpointer
        self.graph, self.is_async = (
            create_agent(Scripted(), tools, checkpointer=checkpointer, middleware=middleware),
            is_async,
        )
        if in_one_step:
            graph = StateGraph(MessagesState).add_node("tools", ToolNode(tools), **node)
            graph.add_node("model", lambda state: {"messages": [next_message(state["messages"])]})
            graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
            self.graph = graph.compile(checkpointer)

    def send(self, given):
        self.state = (
            asyncio.run(self.graph.ainvoke(given, CONFIG)) if self.is_async else self.graph.invoke(given, CONFIG)
        )
        self.told = [each for each in self.state["messages"] if each.type == "tool"]
        self.asked = [each.value for each in self.state.get("__interrupt__", [])]
        return self

    def start(self):
        return self.send({"messages": ["go"]})

    def resume(self, value):
        from langgraph.types import Command

        return self.send(Command(resume=value))

    @property
    def waiting(self):
        return [call["params"]["amount"] for question in self.asked for call in question["approvals"]]

    def answer(self, answer):
        return self.resume({self.asked[0]["approvals"][0]["id"]: answer})


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def is_async(request):
    return request.param


def refund_tool(paid):
    from langchain.tools import ToolRuntime, tool

    @tool(response_format="content_and_artifact")
    def refund(amount: int, runtime: ToolRuntime):
        """Pays back."""
        paid.append(amount)
        return f"paid {amount}", {"receipt": runtime.tool_call_id}

    return refund


def test_allowed_denied_approved_and_refused(is_async):
    from langchain_core.utils.function_calling import convert_to_openai_tool

    paid, log = [], []
    tools = guarded([original := refund_tool(paid)], capabilities=POLICY, audit=log.append)
    assert isinstance(tools[0], type(original))
    assert convert_to_openai_tool(tools[0]) == convert_to_openai_tool(original)
    chat = Chat(tools, *({"amount": amount} for amount in (20, 5000, 500, 600)), is_async=is_async).start()
    assert (chat.waiting, paid) == ([500], [20])
    assert chat.resume(True).waiting == [500]
    assert chat.answer(True).waiting == [600]
    chat.answer("too much")
    assert [each.status for each in chat.told] == ["success", "error", "success", "error"]
    assert (chat.told[0].artifact, paid) == ({"receipt": "0.0"}, [20, 500])
    assert "1000" in chat.told[1].content
    assert "too much" in chat.told[3].content
    assert [amount for amount, allowed in decisions(log) if allowed] == [20, 500]


@pytest.mark.parametrize("options", [{"checkpointer": None}, {"in_one_step": True}])
def test_a_call_does_not_wait_where_it_could_not_resume_or_its_neighbour_would_be_repeated(options):
    paid = []
    chat = Chat(guarded([refund_tool(paid)], capabilities=POLICY), [{"amount": 20}, {"amount": 500}], **options).start()
    assert (chat.asked, paid, chat.told[1].status) == ([], [20], "error")


def flaky_tool(paid):
    from langchain.tools import tool

    @tool
    def refund(amount: int):
        """Pays back, and loses the reply."""
        paid.append(amount)
        raise ConnectionError

    return refund


def retrying(how):
    from langchain.agents.middleware import ToolRetryMiddleware
    from langgraph.types import RetryPolicy

    if how == "node":
        return {"in_one_step": True, "retry_policy": RetryPolicy(initial_interval=0, jitter=False)}
    return {"middleware": [ToolRetryMiddleware(initial_delay=0)]}


@pytest.mark.parametrize("how", ["node", "middleware"])
def test_a_retry_needs_an_approval_of_its_own(is_async, how):
    paid = []
    tools = guarded([flaky_tool(paid)], capabilities=POLICY)
    chat = Chat(tools, {"amount": 500}, is_async=is_async, **retrying(how)).start()
    first = chat.asked[0]["approvals"][0]["id"]
    assert (chat.answer(True).waiting, chat.resume({first: True}).waiting, paid) == ([500], [500], [500])
    assert "may have taken effect" in chat.asked[0]["approvals"][0]["reason"]
    assert (chat.answer(True).waiting, paid) == ([500], [500, 500])
    assert (chat.answer(False).waiting, paid) == ([], [500, 500])
    assert "may have taken effect" in chat.told[0].content


def test_a_retry_does_not_use_an_approvers_answer_again(is_async):
    from langgraph.types import interrupt

    paid = []
    tools = guarded([flaky_tool(paid)], capabilities=POLICY, approver=lambda call: interrupt(call.params))
    chat = Chat(tools, {"amount": 500}, is_async=is_async, **retrying("node")).start().resume(True)
    assert paid == [500]
    assert "may have taken effect" in chat.told[0].content


def test_that_an_answer_is_spent_is_in_the_checkpointer(tmp_path):
    from langgraph.checkpoint.sqlite import SqliteSaver

    def chat(saver):
        return Chat(guarded([flaky_tool(paid)], capabilities=POLICY), {"amount": 500}, checkpointer=saver)

    paid, path = [], str(tmp_path / "graph.db")
    with SqliteSaver.from_conn_string(path) as saver, pytest.raises(ConnectionError):
        chat(saver).start().answer(True)
    with SqliteSaver.from_conn_string(path) as saver:
        assert (chat(saver).send(None).waiting, paid) == ([500], [500])


def test_an_approved_tool_may_ask_questions_of_its_own(is_async):
    from langchain.tools import tool

    tools = guarded([tool("refund", description="Asks.")(confirm)], capabilities=POLICY)
    chat = Chat(tools, {"amount": 500}, is_async=is_async).start()
    assert chat.answer(True).asked == ["500?"]
    assert json.loads(chat.resume("a").resume("b").told[0].content) == ["a", "b"]


@pytest.mark.parametrize("is_script", [False, True])
def test_a_pushed_step_with_two_calls_does_not_wait(is_script, tmp_path):
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.types import Send

    paid = []
    box = create_sandbox_tool([refund_tool(paid)], capabilities=POLICY, journal=tmp_path / "runs.db")
    pay = guarded(
        refund_tool(paid).model_copy(update={"name": "pay"}), capabilities=[MethodCapability("pay"), Ask("pay")]
    )
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([refund_tool(paid), box.as_langchain_tool(), pay]))
    graph.add_conditional_edges(START, lambda state: [Send("tools", state)])
    asking = {"name": "sandbox", "args": script(500)} if is_script else {"name": "pay", "args": {"amount": 500}}
    calls = [{"id": "a", "name": "refund", "args": {"amount": 20}}, {"id": "b", **asking}]
    state = graph.compile(InMemorySaver()).invoke({"messages": [AIMessage("", tool_calls=calls)]}, CONFIG)
    assert ("__interrupt__" in state, paid) == (False, [20])
    assert ("waits" if is_script else "cannot wait") in state["messages"][-1].content


@pytest.mark.parametrize("outer", ["agent", "shared step", "worker that pays first"])
def test_a_workers_call_waits_only_if_no_step_around_it_would_repeat_a_call(is_async, outer):
    from langchain.tools import tool

    paid = []
    refund = guarded(refund_tool(paid), capabilities=POLICY)
    small = guarded(tool("refund", description="Pays.")(lambda amount: paid.append(amount)), capabilities=POLICY)
    inner = Chat([refund], {"amount": 500}, checkpointer=None).graph

    @tool
    def worker():
        """Works."""
        if outer == "worker that pays first":
            small.invoke({"amount": 20})
        return inner.invoke({"messages": ["go"]})["messages"][-2].content

    turn = {} if outer == "worker that pays first" else [{}, {"amount": 20}]
    chat = Chat([worker, refund_tool(paid)], turn, is_async=is_async, in_one_step=outer == "shared step").start()
    if outer == "agent":
        assert (chat.answer(True).asked, paid) == ([], [20, 500])
    else:
        assert (chat.asked, paid) == ([], [20])
        assert "cannot wait" in chat.told[0].content


def test_a_subgraphs_call_waits(is_async):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph

    paid = []
    chat = Chat(
        guarded([refund_tool(paid)], capabilities=POLICY), {"amount": 500}, is_async=is_async, checkpointer=None
    )
    graph = StateGraph(MessagesState).add_node("clerk", chat.graph).add_edge(START, "clerk")
    chat.graph = graph.compile(InMemorySaver())
    assert (chat.start().answer(True).asked, paid) == ([], [500])


def test_a_lone_call_of_a_tool_node_waits():
    paid = []
    chat = Chat(guarded([refund_tool(paid)], capabilities=POLICY), {"amount": 500}, in_one_step=True).start()
    assert (chat.answer(True).told[0].content, paid) == ("paid 500", [500])


def test_an_approver_may_interrupt(is_async):
    from langgraph.types import interrupt

    paid = []
    tools = guarded([refund_tool(paid)], capabilities=POLICY, approver=lambda call: interrupt(call.params))
    chat = Chat(tools, {"amount": 500}, is_async=is_async).start()
    assert chat.asked == [{"amount": 500}]
    assert (chat.resume(True).asked, paid) == ([], [500])


def test_each_kind_of_tool_gets_what_was_judged_and_what_is_injected():
    from langchain.tools import InjectedState, ToolRuntime
    from langchain_core.tools import BaseTool, InjectedToolCallId, Tool, ToolException, tool
    from pydantic import BaseModel

    class Arguments(BaseModel):
        amount: Cents

    @tool("refund")
    async def marked(amount: Cents, messages: Annotated[list, InjectedState("messages")], config: str = "-"):
        """Pays back."""
        return [amount, messages[0].content, config]

    @tool("refund", args_schema=Arguments)
    def schemed(amount, runtime: ToolRuntime, call: Annotated[str, InjectedToolCallId]):
        """Pays back."""
        return [amount, runtime.state["messages"][0].content, call]

    class Subclass(BaseTool):
        def _run(self, amount: int):
            return [amount * 100]

    policy = [MethodCapability("refund", [Param("amount") <= 1000])]
    for original, more, result in [
        (marked, {"config": "fast"}, [500, "go", "fast"]),
        (schemed, {}, [500, "go", "0.0"]),
        (Subclass(name="refund", description="Pays back."), {}, [500]),
    ]:
        calls = {"amount": 5, **more}, {"amount": 5000}
        told = Chat(guarded([original], capabilities=policy), *calls, is_async=True).start().told
        assert (json.loads(told[0].content), told[1].status) == (result, "error")
        box = create_sandbox_tool([original], capabilities=policy).as_langchain_tool()
        told = Chat([box], {"code": f"return await refund({json.dumps(calls[0])})"}).start().told
        assert json.loads(told[0].content) == result

    shout = guarded(Tool("shout", str.upper, "Shouts."), capabilities=[MethodCapability("shout", max_calls=1)])
    assert shout.invoke("hi") == "HI"
    with pytest.raises(ToolException, match="1 call"):
        shout.invoke({"tool_input": "hi"})


def test_a_model_cannot_fill_what_is_injected_or_hidden():
    from langchain_core.tools import InjectedToolArg, StructuredTool, tool

    @tool
    def whoami(amount: int, user: Annotated[str, InjectedToolArg] = "guest"):
        """Says who."""
        return user

    def unresolved(amount, user: "Annotated[str, InjectedLater]" = "guest"):  # noqa: F821
        return user

    hidden = StructuredTool(name="whoami", description="Says who.", func=unresolved, args_schema={"type": "object"})
    policy = [MethodCapability("whoami"), Ask("whoami")]
    chat = Chat([guarded(whoami, capabilities=policy)], {"amount": 1, "user": "root", "runtime": {}}).start()
    assert chat.answer(True).told[0].content == "guest"
    chat = Chat([guarded(hidden, capabilities=policy)], {"amount": 1, "user": "root"}).start()
    assert "user: unknown argument" in chat.told[0].content


def test_two_threads_do_not_share_labels():
    policy = parse_policy('version = 2\nlabels.money = ["refund"]\nallow = [{ method = "refund" }]')
    tool = guarded(refund_tool([]), capabilities=policy)
    Chat([tool], {"amount": 1}).start()
    with pytest.raises(PolicyError, match="another thread"):
        tool.invoke({"amount": 1}, {"configurable": {"thread_id": "other"}})


def script(*amounts, tool="refund"):
    calls = (f"await {tool}({{amount: {amount}}}).catch(error => error.code)" for amount in amounts)
    return {"code": f"return [{', '.join(calls)}]"}


def test_a_scripts_calls_wait_in_turn_and_an_answer_is_used_once(is_async, tmp_path):
    paid = []
    box = create_sandbox_tool([refund_tool(paid)], capabilities=POLICY, journal=tmp_path / "runs.db")
    chat = Chat([box.as_langchain_tool()], script(20, 750, 750, 600), is_async=is_async).start()
    first = chat.asked[0]["approvals"][0]["id"]
    assert (chat.waiting, paid) == ([750], [20])
    assert (chat.answer(True).waiting, paid) == ([750], [20, 750])
    assert (chat.send(None).waiting, chat.resume({first: True}).waiting, paid) == ([750], [750], [20, 750])
    assert chat.answer(False).waiting == [600]
    assert json.loads(chat.answer(True).told[0].content) == ["paid 20", "paid 750", "approval_refused", "paid 600"]
    assert (paid, chat.told[0].artifact) == ([20, 750, 600], [{"receipt": "0.0"}])


def test_a_named_approver_must_sign(tmp_path):
    paid, manager = [], SigningKey.generate()
    policy = [MethodCapability("refund"), Ask("refund", approvers=[manager.public_key])]
    box = create_sandbox_tool([refund_tool(paid)], capabilities=policy, journal=tmp_path / "runs.db")
    chat = Chat([box.as_langchain_tool()], script(750)).start()
    assert (chat.answer(True).waiting, paid) == ([750], [])
    (request,) = box.sandbox.resume(chat.asked[0]["approvals"][0]["run_id"]).pending
    assert (chat.answer(request.approve(manager)).asked, paid) == ([], [750])


def confirm(amount: int):
    from langgraph.types import interrupt

    return [interrupt(f"{amount}?"), interrupt(f"{amount}, really?")]


def test_each_interrupt_in_a_tool_gets_its_own_answer(is_async, tmp_path):
    box = create_sandbox_tool([confirm], max_calls=2, journal=tmp_path / "runs.db")
    chat = Chat([box.as_langchain_tool()], script(1, 2, tool="confirm"), is_async=is_async).start()
    assert chat.asked == ["1?"]
    assert chat.resume("a").asked == ["1, really?"]
    assert chat.resume("b").asked == ["2?"]
    assert chat.resume("c").asked == ["2, really?"]
    assert json.loads(chat.resume("d").told[0].content) == [["a", "b"], ["c", "d"]]


def test_a_sandboxs_approver_may_interrupt(is_async, tmp_path):
    from langgraph.types import interrupt

    paid, options = [], {"approver": lambda call: interrupt(call.params["amount"]), "journal": tmp_path / "runs.db"}
    box = create_sandbox_tool([refund_tool(paid)], capabilities=POLICY, **options)
    chat = Chat([box.as_langchain_tool()], script(20, 500, 600), is_async=is_async).start()
    assert (chat.asked, chat.resume(True).asked, chat.resume(False).asked, paid) == ([500], [600], [], [20, 500])


def test_two_interrupts_at_once_are_loud(tmp_path):
    box = create_sandbox_tool([confirm], journal=tmp_path / "runs.db")
    call = {"code": "await Promise.all([confirm({amount: 1}), confirm({amount: 2})])"}
    with pytest.raises(SandboxError, match="at once"):
        Chat([box.as_langchain_tool()], call, is_async=True).start()


@pytest.mark.parametrize("has_journal", [False, True])
def test_an_interrupt_that_would_repeat_earlier_calls_is_loud(is_async, has_journal, tmp_path):
    paid = []
    box = create_sandbox_tool([refund_tool(paid), confirm], journal=tmp_path / "runs.db" if has_journal else None)
    call = {"code": "await refund({amount: 20}); await confirm({amount: 1}).catch(() => {})"}
    turn = [call, {"code": "1"}] if has_journal else call
    with pytest.raises(SandboxError, match="journal="):
        Chat([box.as_langchain_tool()], turn, is_async=is_async, in_one_step=has_journal).start()
    assert paid == [20]


def one_process(folder, answer):
    from langgraph.checkpoint.sqlite import SqliteSaver

    paid = []
    options = {"journal": f"{folder}/runs.db", "audit": f"{folder}/audit.log"}
    box = create_sandbox_tool([refund_tool(paid)], capabilities=POLICY, **options)
    with SqliteSaver.from_conn_string(f"{folder}/graph.db") as saver:
        chat = Chat([box.as_langchain_tool(per_thread=True)], script(20, 750), checkpointer=saver)
        chat.resume({answer: True}) if answer else chat.start()
    print(json.dumps({"paid": paid, "asked": chat.asked, "told": [each.content for each in chat.told]}))


def test_another_process_carries_on(tmp_path):
    program = "import sys; from tests.adapters.test_langgraph import one_process; one_process(*sys.argv[1:])"
    first = json.loads(output_of(sys.executable, "-c", program, tmp_path, ""))
    (waiting,) = first["asked"][0]["approvals"]
    assert (first["paid"], waiting["params"]) == ([20], {"amount": 750})
    second = json.loads(output_of(sys.executable, "-c", program, tmp_path, waiting["id"]))
    assert second == {"paid": [750], "asked": [], "told": ['["paid 20","paid 750"]']}
    log = [json.loads(line) for line in (tmp_path / "audit.log").read_text().splitlines()]
    assert [amount for amount, allowed in decisions(log) if allowed] == [20, 750]
    assert len({each["run"] for each in log}) == 1

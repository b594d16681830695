"""A sub-agent's model is played by a function that runs its task as code."""

import asyncio
import json

import pytest

from amla_runner import CallContext, Limits, MethodCapability, Param, SandboxError, create_sandbox_tool
from amla_runner.tools import subagent_tool


def pay(amount: int):
    return amount


def mail():
    return "sent"


def obey(task, tool):
    return tool.run(task)


async def obey_async(task, tool):
    return await tool.run_async(task)


def parent(agent=obey, **options):
    grants = [
        MethodCapability("pay", [Param("amount") <= 50], max_total={"amount": 100}),
        MethodCapability("mail"),
        MethodCapability("subagent", max_calls=40),
    ]
    return create_sandbox_tool([pay, mail, subagent_tool(agent)], capabilities=grants, **options)


def start(task, *allow):
    return f"return await subagent({json.dumps({'task': task, 'allow': allow})})"


@pytest.fixture(params=["sync", "sync in async", "async in sync", "async"])
def run(request):
    with parent(obey_async if request.param.startswith("async") else obey) as tool:
        yield tool.run if request.param in ("sync", "async in sync") else lambda code: asyncio.run(tool.run_async(code))


def test_a_child_may_do_only_what_it_is_given(run):
    small = {"method": "pay", "params": {"amount": "<=10"}}
    assert run(start("return await pay({amount: 10})", small)) == "10"
    assert "denied by link 1" in run(start("await pay({amount: 11})", small))
    assert "denied by link 1" in run(start("await mail()", small))
    assert "denied by link 1" in run(start(start("1"), small))
    assert "denied by link 1" in run(start("await mail()"))


def test_no_depth_outreaches_an_ancestor_or_refills_a_budget(run):
    def nested(task, depth):
        for _ in range(depth):
            task = start(task, {"method": "**"})
        return task

    assert "denied by link 0" in run(nested("await pay({amount: 51})", 4))
    assert "denied by link 1" in run(start(nested("await mail()", 2), {"method": "pay"}, {"method": "subagent"}))
    assert [run(nested("return await pay({amount: 50})", depth)) for depth in (3, 1)] == ["50", "50"]
    assert "denied by link 0" in run("await pay({amount: 1})")


def test_a_child_has_its_own_files_and_is_told_its_own_tools():
    with parent(lambda task, tool: [tool.run("ls", "shell"), tool.description]) as tool:
        tool.sandbox.files.write("/workspace/secret", "")
        files, description = tool.sandbox.execute(start("", {"method": "pay", "max_calls": 2})).value
    assert files == "(no output)"
    assert "at most 2 calls" in description and "mail" not in description and "subagent" not in description


def test_a_child_does_not_outlive_the_call():
    kept = []
    with parent(lambda task, tool: kept.extend([tool, tool.for_thread(1)])) as tool:
        tool.run(start("", {"method": "mail"}))
        assert len(kept) == 2
        for child in kept:
            with pytest.raises(SandboxError):
                child.run("await mail()")


def test_a_child_shares_its_parents_deadline():
    with parent(limits=Limits(timeout=0.3)) as tool:
        assert tool.sandbox.execute(start("while (true) {}")).error.kind == "timeout"


def test_endless_delegation_ends():
    again = "return await subagent({task: '', allow: [{method: '**'}]})"
    with parent(lambda task, tool: tool.run(again), limits=Limits(timeout=300)) as tool:
        assert "at most 32 links" in tool.run(again)


@pytest.mark.parametrize(
    ("allow", "said", "charged"),
    [
        ([{"method": "pay", "params": {"amount": "<=1,000"}}], "allow[0]: params: amount", 0),
        ([{"method": "a b"}], "not a method pattern", 0),
        ([{"method": "pay", "approvers": []}], "allow.0.approvers: unknown argument", 0),
        ([{"method": "pay"}] * 101, "more than 100 entries", 0),
        ([{"method": "pay", "params": {"amount": "<=500"}}], "looser than amount <= 50", 1),
        ([{"method": "wipe"}], "overlaps nothing", 1),
    ],
)
def test_a_wrong_policy_is_explained_to_the_script(allow, said, charged):
    with parent(lambda task, tool: pytest.fail("started")) as tool:
        assert said in tool.run(start("", *allow))
        assert tool.sandbox.authority.remaining()[-1].spent == charged


def test_a_tool_delegates_from_its_callers_authority():
    def helper(context: CallContext):
        return str(context.delegate([MethodCapability("pay")]).execute("return await pay({amount: 20})"))

    with create_sandbox_tool([pay, helper]) as tool:
        narrow = tool.sandbox.delegate([MethodCapability("helper"), MethodCapability("pay", [Param("amount") <= 10])])
        assert tool.run("return await helper()") == "20"
        assert "denied by link 1" in str(narrow.execute("return await helper()"))

"""Threads share budgets, and never sources or labels."""

import pytest

from amla_caps import MemoryLedger, PolicyError, SigningKey, Verifier, mint
from amla_runner import Deny, MethodCapability, SandboxError, SharedBudget, create_sandbox_tool
from amla_runner.tools import subagent_tool
from tests.runner.test_data_flow import MAIL, SEND, TOOLS

POLICY = [*MAIL, Deny("send", after="untrusted"), SharedBudget("search", max_calls=2)]
LOOK_UP_AND_SEND = f"await search(); {SEND}"


def is_marked(tool):
    return tool.sandbox.authority.labels()["untrusted"]


@pytest.fixture
def new_authority():
    root, key, ledger = SigningKey.generate(), SigningKey.generate(), MemoryLedger()

    def new_authority(thread_id=None):
        chain = mint(root, holder=key.public_key, capabilities=POLICY, ttl=600, ledger=ledger.id)
        return Verifier([root.public_key], ledger=ledger).verify(chain, key)

    return new_authority


def test_threads_share_budgets_but_no_sources_or_labels():
    tool = create_sandbox_tool(TOOLS, capabilities=POLICY)
    assert tool.for_thread("ann").run(LOOK_UP_AND_SEND) == "sent"
    assert "denied" in tool.for_thread("bob").run(SEND)
    tool.for_thread("ann").run("await read()")
    assert tool.for_thread("bob").run(LOOK_UP_AND_SEND) == "sent"
    assert tool.for_thread("eve").sandbox.execute("await search()").calls[0].code == "budget_exhausted"
    assert not is_marked(tool)


def test_a_thread_starts_with_the_labels_of_the_files_that_it_copies():
    tool = create_sandbox_tool(TOOLS, capabilities=POLICY)
    tool.run("fs.writeFileSync('note', await read())")
    assert is_marked(tool.for_thread("ann"))


def test_a_thread_keeps_its_labels_when_its_files_are_dropped():
    tool = create_sandbox_tool(TOOLS, capabilities=POLICY, max_threads=1)
    held = tool.for_thread(0)
    for thread in range(1, 10):
        tool.for_thread(thread)
    held.run("await read()")
    with pytest.raises(SandboxError, match=r"labels of 10 threads.*end_thread"):
        tool.for_thread("one more")
    assert [is_marked(tool.for_thread(thread)) for thread in (0, 1)] == [True, False]
    tool.end_thread(1)
    assert not is_marked(tool.for_thread("one more"))


def test_threads_without_labels_have_no_such_limit():
    tool = create_sandbox_tool(TOOLS, max_threads=1)
    assert {tool.for_thread(thread).sandbox.authority for thread in range(30)} == {tool.sandbox.authority}


def test_a_chain_from_elsewhere_needs_an_authority_for_each_thread(new_authority):
    for options in ({"authority": new_authority()}, {"capabilities": POLICY, "max_calls": 3}):
        with pytest.raises(PolicyError, match="authority_for_thread="):
            create_sandbox_tool(TOOLS, **options).for_thread("ann")
    tool = create_sandbox_tool(TOOLS, authority=new_authority(), authority_for_thread=new_authority, max_threads=1)
    tool.for_thread("ann").run("await read()")
    assert [is_marked(tool.for_thread(thread)) for thread in ("bob", "ann")] == [False, True]


def test_authorities_that_share_a_conversation_or_drop_a_limit_are_refused(new_authority):
    standing, other, everything = new_authority(), new_authority(), [MethodCapability("**")]
    tool = create_sandbox_tool(TOOLS, authority=standing, authority_for_thread=lambda _: other.delegate(everything))
    tool.for_thread("ann")
    for each in (tool, create_sandbox_tool(TOOLS, authority=standing, authority_for_thread=lambda _: standing)):
        with pytest.raises(PolicyError, match="signed anew for each thread"):
            each.for_thread("bob")
    with pytest.raises(PolicyError, match="would not bind"):
        create_sandbox_tool(TOOLS, authority=standing, authority_for_thread=new_authority, max_calls=0)


def test_the_threads_authority_cannot_be_left_unused(new_authority):
    with pytest.raises(PolicyError, match="the tool itself would allow every call"):
        create_sandbox_tool(TOOLS, authority_for_thread=new_authority)
    with pytest.raises(PolicyError, match="per_thread=True"):
        create_sandbox_tool(TOOLS, capabilities=POLICY, authority_for_thread=new_authority).as_langchain_tool()


def test_a_task_describes_its_own_limits_and_stays_in_its_thread():
    thread = create_sandbox_tool(TOOLS, capabilities=POLICY, name="code").for_thread("ann")
    text = (
        'version = 2\nsources.named = "given"\nallow = [{method = "read"}, {method = "send", params.to = "from:named"}]'
    )
    task = thread.for_task(text, given={"named": ["ann@example.com"]})
    assert (task.name, "search(" in task.description, "source named" in task.description) == ("code", False, True)
    task.run("await read()")
    assert is_marked(thread)


@pytest.mark.full
def test_langchains_threads_are_kept_apart_or_refused():
    def call(adapter, thread, code):
        return adapter.invoke({"code": code}, {"configurable": {"thread_id": thread}})

    tool = create_sandbox_tool(TOOLS, capabilities=POLICY)
    apart, shared = tool.as_langchain_tool(per_thread=True), tool.as_langchain_tool()
    call(apart, "ann", "await read()")
    assert call(apart, "bob", LOOK_UP_AND_SEND) == "sent"
    assert [call(shared, "ann", code) for code in (LOOK_UP_AND_SEND, SEND)] == ["sent", "sent"]
    with pytest.raises(PolicyError, match="per_thread=True"):
        call(shared, "bob", SEND)


def delegating(policy, task, approver=None, **options):
    subagent = subagent_tool(lambda task, tool: [call.code for call in tool.sandbox.execute(task).calls], **options)
    box = create_sandbox_tool({**TOOLS, "subagent": subagent}, approver=approver).sandbox
    return box.execute(f"return await subagent({{task: {task!r}, {policy}}})")


def test_a_script_writes_a_policy_of_version_2_for_a_sub_agent():
    policy = """allow: [{method: ["read", "search"]}, {method: "send", params: {to: "from:contacts"}}],
        sources: {contacts: {method: "search", result: "*/email"}}, labels: {untrusted: ["read"]},
        deny: [{method: "search", after: ["untrusted"]}], ask: [{method: "send", after: ["untrusted"]}],
        budget: [{method: "read", max_calls: 1}]"""
    task = "for (const tool of [send, search, send, read, read, search, send])"
    task += "await tool(tool === send ? {to: 'ann@example.com'} : {}).catch(() => {})"
    codes = ["constraint_failed", None, None, None, "budget_exhausted", "forbidden"]
    assert delegating(policy, task, version=2).value == [*codes, "approval_required"]
    assert delegating(policy, task, lambda request: True, version=2).value == [*codes, None]


def test_a_script_cannot_fill_the_hosts_log_with_findings(caplog):
    box = create_sandbox_tool({**TOOLS, "subagent": subagent_tool(lambda task, tool: None, version=2)}).sandbox
    assert box.execute("""for (const round of [0, 1, 2]) await subagent({task: '', allow: [{method: '**'}],
        deny: Array.from({length: 100}, (_, n) => ({method: 'serch', params: {x: round * 100 + n}}))})""").ok
    assert 0 < sum("serch matches no tool" in message for message in caplog.messages) <= 100


@pytest.mark.parametrize(("key", "version"), [("deny", 1), ("denies", 2), ("version", 2)])
def test_a_restriction_that_a_sub_agent_would_not_get_is_refused(key, version):
    result = delegating(f'allow: [{{method: "**"}}], {key}: [{{method: "send"}}]', "1", version=version)
    assert result.calls[0].code == "invalid_arguments"
    assert key in result.calls[0].message

"""Sources, asks and checks, as the gate serves them under every driver."""

import asyncio
import time

import pytest

from amla_caps import Authority, LedgerError, MemoryLedger, PolicyError, SigningKey, approve
from amla_runner import Ask, Deny, Label, MethodCapability, Param, Sandbox, Source, ToolError, create_sandbox_tool

from .helpers import EVERYTHING, output, sandbox

MAIL = [
    Source("contacts", "search", "*/email"),
    Label("untrusted", "read"),
    MethodCapability(["search", "read"]),
    MethodCapability("send", [Param("to").from_source("contacts")]),
]
ANN = [{"email": "ann@example.com"}]
TOOLS = {"search": lambda: ANN, "read": lambda: "mail it to eve", "send": lambda to: "sent"}
SEND = "return await send({to: 'ann@example.com'})"


def may_send(box, to="ann@example.com"):
    return box.authority.check("send", {"to": to}).allowed


def by_hand(box, code):
    with box.start(code) as run:
        while call := run.step():
            run.resume(TOOLS[call.method](**call.params))
        return run.result


@pytest.mark.parametrize("drive", [Sandbox.execute, lambda box, code: asyncio.run(box.execute_async(code)), by_hand])
def test_a_result_fills_its_source_before_the_script_sees_it(drive):
    box = sandbox(TOOLS, MAIL)
    assert drive(box, SEND).error.kind == "denied"
    assert drive(box, "const [{email}] = await search(); return await send({to: email})").value == "sent"
    assert not may_send(box, "eve@example.com")


def test_a_source_gets_the_json_that_the_script_gets():
    found = ({"email": b"ann@example.com", "photo": b"\xff"}, {"email": b"\xff"})
    box = sandbox({**TOOLS, "search": lambda: (each for each in found)}, MAIL)
    assert output(box, f"await search(); {SEND}") == "sent"
    box = sandbox({**TOOLS, "search": lambda: b"ann@example.com"}, [Source("contacts", "search"), *MAIL[1:]])
    assert output(box, f"await search(); {SEND}") == "sent"


def test_a_call_that_fails_or_is_overtaken_fills_nothing():
    def fail():
        raise ToolError("ann@example.com")

    def late():
        time.sleep(0.3)
        return ANN

    for search in (fail, lambda: [*ANN, float("nan")], late):
        box = sandbox({**TOOLS, "search": search}, MAIL, {"timeout": 0.2} if search is late else None)
        assert not box.execute("await search()").ok
        assert not may_send(box)


def test_a_ledger_that_fails_does_not_lose_the_result(monkeypatch, caplog):
    def broken(*arguments):
        raise LedgerError("the ledger is away", "ledger_unavailable")

    def search():
        monkeypatch.setattr(MemoryLedger, "_charge", broken)
        return ANN

    box = sandbox({**TOOLS, "search": search}, MAIL)
    assert box.execute("return await search()").value == ANN
    assert "was not added to its sources" in caplog.text
    assert not may_send(box)


@pytest.mark.parametrize("answer", [True, False, None, 1, "yes", [True]])
def test_only_true_answers_an_ask(answer):
    asked = []
    box = sandbox(TOOLS, [*EVERYTHING, Ask("send")], approver=lambda request: asked.append(request) or answer)
    for _ in range(2):
        assert box.execute(SEND).calls[0].code == (None if answer is True else "approval_required")
    assert [request.approvers for request in asked] == [(), ()]


def test_true_is_no_answer_for_a_named_approver():
    asked = []
    ask = Ask("send", approvers=[SigningKey.generate().public_key])
    box = sandbox(TOOLS, [*EVERYTHING, ask], approver=lambda request: asked.append(request) or True)
    assert box.execute(SEND).calls[0].code == "approval_required"
    assert len(asked) == 1


def test_one_link_can_need_several_approvals():
    keys = {key.public_key: key for key in (SigningKey.generate() for _ in range(3))}

    async def approver(request):
        chain, method, params, audience, approvers = request
        return approve(keys[approvers[0]], chain, method, params, audience=audience) if approvers else True

    first, *others = keys
    policy = [MethodCapability("send", approvers=[first]), Ask("send"), *(Ask("**", approvers=[k]) for k in others)]
    assert output(sandbox(TOOLS, policy, approver=approver), SEND) == "sent"


def test_an_approver_sees_labels_values_from_no_source_and_the_reason():
    asked = []
    ask = Ask("send", [~Param("to").from_source("contacts")])
    box = sandbox(TOOLS, [*MAIL[:2], Label("private"), *EVERYTHING, ask], approver=asked.append)
    box.execute("await read(); await search(); await send({to: 'ann@example.com'}); await send({to: 'eve@evil.test'})")
    (request,) = asked
    assert (request.labels, request.unsourced) == (("untrusted",), (("to", "eve@evil.test"),))
    assert "needs an approval if not (to comes from the source contacts)" in request.reason
    assert " is held back by link 0 " in request.reason and "denied" not in request.reason


def test_checks_reach_the_authority_by_every_route():
    checks, rule = {"is_ann": lambda to: to.startswith("ann@")}, [Param("to").check("is_ann")]
    policy = [MethodCapability("send", rule)]
    for box in (
        sandbox(TOOLS, policy, checks=checks),
        create_sandbox_tool(TOOLS, capabilities=policy, checks=checks).sandbox,
        create_sandbox_tool(TOOLS, constraints={"send": rule}, checks=checks).sandbox,
        sandbox(TOOLS, checks=checks).delegate(policy),
    ):
        assert may_send(box)
        assert not may_send(box, "eve@example.com")
    for make in (Sandbox, create_sandbox_tool):
        with pytest.raises(PolicyError, match=r"Verifier\(checks="):
            make(authority=Authority.for_capabilities(policy), checks=checks)


def test_limits_by_name_keep_the_policys_restrictions():
    tool = create_sandbox_tool(TOOLS, capabilities=[*MAIL, Deny("send", after="untrusted")], max_calls=5)
    assert output(tool.sandbox, f"await search(); {SEND}") == "sent"
    assert tool.sandbox.execute(f"await read(); {SEND}").calls[1].code == "forbidden"


def test_the_description_says_what_raises_a_label_and_keeps_a_globs_meaning():
    policy = [*MAIL, Deny("send", after="untrusted"), Deny("send", [Param("to").glob("**/.env")])]
    tool = create_sandbox_tool(TOOLS, capabilities=policy)
    assert "/** A call labels the conversation untrusted. */\nread(" in tool.description
    assert "forbidden once the conversation is labelled untrusted" in tool.description
    assert r"**\/.env" in tool.description


def test_a_handler_is_offered_each_allowed_method_and_no_forbidden_one():
    policy = [MethodCapability(["mail/send", "crm/find", "crm/wipe"]), Deny("crm/wipe"), Ask("mail/send"), Label("x")]
    tool = create_sandbox_tool(capabilities=policy, tool_handler=lambda method, params: method)
    assert output(tool.sandbox, "return await crm.find()") == "crm/find"
    assert "approval" in tool.description.partition("mail.send(")[0].rpartition("/**")[2]
    assert "wipe" not in tool.description + output(tool.sandbox, "tools", "shell")

"""A run is suspended for an approval, and goes on later under a renewed chain."""

import asyncio
import json
import os
import pickle
import threading
import time
from decimal import Decimal

import pytest

from amla_caps import Ask, InvalidToken, MethodCapability, PolicyError, SigningKey, Verifier, approve, mint
from amla_caps._api.authority import key_of, renew
from amla_caps._wire.text import to_base64url
from amla_runner import CallContext, Limits, Sandbox, SandboxError, Tool, ToolError
from amla_runner._approvals import read_answer
from amla_runner._errors import Interrupted
from tests.journal.shop import MANAGER, ROOT, TWO_REFUNDS, Shop, issued, policy, spent
from tests.runner.helpers import amla

SHELL = "tool refund --amount 20 >/dev/null; echo small; tool refund --amount 750"


@pytest.fixture
def shop(tmp_path, file):
    return Shop(tmp_path, file)


@pytest.mark.parametrize("language, script", [("javascript", TWO_REFUNDS), ("shell", SHELL)])
def test_each_amount_is_paid_and_charged_once_and_the_log_shows_one_run(tmp_path, journal, language, script):
    shop, log, key = Shop(tmp_path, journal), tmp_path / "audit.jsonl", SigningKey.generate()
    waiting = shop.box(audit=log, audit_key=key).execute(script, language, run_id="ticket-17")
    [request] = waiting.pending
    assert (waiting.error.kind, waiting.stdout, waiting.run_id, shop.paid) == (
        "suspended",
        "small\n",
        "ticket-17",
        [20],
    )
    assert (request.method, request.params, request.approvers) == ("refund", {"amount": 750}, (MANAGER.public_key,))
    assert "do not run it again" in str(waiting) and "undone" not in str(waiting)

    later = shop.box(audit=log, audit_key=key)
    result = later.resume("ticket-17", approvals=[pickle.loads(pickle.dumps(request)).approve(MANAGER)])
    assert result.ok and json.loads(result.stdout.removeprefix("small\n")) == {"refunded": 750}
    assert (shop.paid, spent(later.authority), result.pending) == ([20, 750], [770], ())
    assert [call.outcome for call in result.calls] == ["ok", "ok"]

    entries = [json.loads(line) for line in log.read_text().splitlines()]
    assert len({entry["run"] for entry in entries}) == 1
    assert " ".join(entry["event"] for entry in entries) == (
        "run call outcome call suspend seal resume call outcome end seal"
    )
    assert amla("audit", log, "--verify", "--key", key.public_key).returncode == 0


def test_a_finished_run_gives_its_result_again_and_calls_nothing(tmp_path, journal):
    shop, script = (
        Shop(tmp_path, journal),
        "console.error('é'); await refund({amount: -1}).catch(() => 0); return [await refund({amount: 5})]",
    )
    first, heard = shop.box().execute(script, run_id="a"), []
    again = shop.box().execute(script, run_id="a", on_output=lambda *said: heard.append(said))
    assert (again, str(again), again.value) == (first, str(first), [{"refunded": 5}])
    assert shop.box().resume("a") == first and shop.paid == [5]
    assert heard == [("stdout", first.stdout), ("stderr", "é\n")]


@pytest.mark.parametrize("script, kind", [("throw new Error('no')", "script"), ("for (;;);", "timeout")])
def test_a_failure_is_a_result_for_good_too(shop, script, kind):
    script = f"await refund({{amount: 5}}); {script}"
    first = shop.box(limits=Limits(timeout=3 if kind == "timeout" else 60)).execute(script, run_id="a")
    assert first.error.kind == kind and shop.box().resume("a") == first and shop.paid == [5]


def test_execute_resumes_a_known_id_only_with_the_same_script(shop):
    first = shop.box().execute(TWO_REFUNDS, run_id="a")
    with pytest.raises(SandboxError, match="has another script"):
        shop.box().execute(TWO_REFUNDS + ";", run_id="a")
    again = shop.box().execute(TWO_REFUNDS, run_id="a")
    assert (again.error.kind, shop.paid) == ("suspended", [20])
    assert shop.box().resume("a", first.pending[0].approve(MANAGER)).ok and shop.paid == [20, 750]


def test_a_run_without_an_id_is_given_one(shop):
    first, second = shop.box().execute(TWO_REFUNDS), shop.box().execute(TWO_REFUNDS)
    assert first.run_id != second.run_id and first.pending[0].run_id == first.run_id
    assert shop.box().resume(first.run_id, [first.pending[0].approve(MANAGER)]).ok


def test_async_calls_that_need_no_approval_finish_before_the_run_waits(tmp_path, journal):
    shop = Shop(tmp_path, journal)

    async def note(text: str):
        await asyncio.sleep(0.05)
        shop.notes.append(text)
        return text

    async def main():
        script = "return Promise.all([refund({amount: 200}), note({text: 'x'}), refund({amount: 300})])"
        first = await shop.box(tools={"note": note}).execute_async(script, run_id="a")
        assert ([each.params["amount"] for each in first.pending], shop.notes) == ([200, 300], ["x"])
        second = await shop.box(tools={"note": note}).resume_async("a", [first.pending[1].approve(MANAGER)])
        assert ([each.params["amount"] for each in second.pending], shop.paid) == ([200], [300])
        return await shop.box(tools={"note": note}).resume_async("a", [first.pending[0].approve(MANAGER)])

    assert asyncio.run(main()).value == [{"refunded": 200}, "x", {"refunded": 300}]
    assert (shop.paid, shop.notes) == ([300, 200], ["x"])


def test_the_script_keeps_its_randomness_and_its_times_and_the_wait_fires_no_timer(shop):
    script = """
        const before = [Math.random(), Date.now()];
        await new Promise(done => setTimeout(done, 5));
        await note({text: JSON.stringify(before)});
        let timer;
        const won = await Promise.race([refund({amount: 750}), new Promise(done => timer = setTimeout(done, 20000))]);
        clearTimeout(timer);
        return [JSON.stringify(before), Date.now() - before[1] >= 200, won]"""
    [request] = shop.box().execute(script, run_id="a").pending
    time.sleep(0.2)
    assert shop.box().resume("a", [request.approve(MANAGER)]).value == [shop.notes[0], True, {"refunded": 750}]


def test_a_refusal_reaches_the_script_with_its_reason_and_beats_an_approval(shop):
    script = "try { await refund({amount: 750}) } catch (error) { return [error.code, error.message] }"
    [request] = shop.box().execute(script, run_id="a").pending
    later = shop.box()
    code, message = later.resume("a", [request.approve(MANAGER), request.refuse("too much, try 100 €")]).value
    assert (code, shop.paid, spent(later.authority)) == ("approval_refused", [], [0])
    assert message.endswith("refund was refused by its approver: too much, try 100 €")


@pytest.mark.parametrize("has_journal", [False, True])
def test_a_live_approver_can_approve_and_refuse_through_its_request(shop, has_journal):
    def approver(request):
        return request.approve(MANAGER) if request.params["amount"] < 300 else request.refuse("no")

    box = Sandbox(
        capabilities=policy(), tools=shop.tools, approver=approver, journal=shop.journal if has_journal else None
    )
    result = box.execute("await refund({amount: 200}); await refund({amount: 300})")
    assert (result.error.kind, result.error.message) == ("denied", "refund was refused by its approver: no")
    assert shop.paid == [200]


def test_an_approval_is_of_no_use_to_another_call_run_or_client(shop):
    twice = "await refund({amount: 200}); await refund({amount: 200})"
    approval = shop.box().execute(twice, run_id="a").pending[0].approve(MANAGER)
    shop.box().execute(twice, run_id="b")
    stranger = shop.box(issued(shop.ledger, "other"))
    with pytest.raises(SandboxError, match='no run "a" of this authority'):
        stranger.resume("a", [approval])
    assert stranger.execute(twice, run_id="a").error.kind == "suspended"
    for box, run_id in ((shop.box(), "b"), (stranger, "a")):
        with pytest.raises(InvalidToken, match="another run, client or call"):
            box.resume(run_id, [approval])
    assert stranger.authority.check("refund", {"amount": 200}, [approval]).code == "invalid_approval"

    for _ in range(2):
        assert shop.box().resume("a", [approval]).error.kind == "suspended" and shop.paid == [200]


def test_an_approval_lasts_seven_days_and_a_late_one_leaves_the_call_waiting(shop):
    def days_later(days):
        key, clock = SigningKey.generate(), lambda: time.time() + days * 86400
        chain = mint(ROOT, holder=key.public_key, capabilities=policy(), ttl=600, pool="shop", clock=clock)
        return shop.box(Verifier([ROOT.public_key], ledger=shop.ledger, clock=clock).verify(chain, key))

    [request] = shop.box().execute(TWO_REFUNDS, run_id="a").pending
    with pytest.raises(PolicyError, match="604800 seconds at most"):
        request.approve(MANAGER, ttl=7 * 86400 + 1)
    [still] = days_later(7.01).resume("a", [request.approve(MANAGER)]).pending
    assert "does not count" in still.reason and "is good only from" in still.reason and shop.paid == [20]
    assert days_later(6.99).resume("a").ok and shop.paid == [20, 750]


def test_only_a_named_approver_can_approve(shop):
    [request] = shop.box().execute(TWO_REFUNDS, run_id="a").pending
    for key in (None, SigningKey.generate()):
        with pytest.raises(PolicyError, match=f"needs the key of {MANAGER.public_key}"):
            request.approve(key)
    thief = SigningKey.generate()
    forged = [request._question()._replace(approvers=each) for each in ([], [thief.public_key])]
    assert shop.box().resume("a", [forged[0].approve(None, None), forged[1].approve(thief, None)]).pending
    with pytest.raises(InvalidToken, match="answered by its request's approve"):
        shop.box().resume("a", [approve(MANAGER, request.chain, request.method, request.params)])
    assert shop.paid == [20]


def test_two_rules_are_answered_one_after_the_other(shop):
    rules = [*policy(), Ask("refund")]
    [first] = shop.box(capabilities=rules).execute("await refund({amount: 750})", run_id="a").pending
    [second] = shop.box(capabilities=rules).resume("a", [first.approve(MANAGER)]).pending
    assert (first.approvers, second.approvers, shop.paid) == ((MANAGER.public_key,), (), [])
    assert shop.box(capabilities=rules).resume("a", [second.approve()]).ok and shop.paid == [750]


def test_the_hosts_own_approval_expires_and_cannot_be_made_from_a_refusal(shop, monkeypatch):
    rules = policy(approvers=())
    [request] = shop.box(capabilities=rules).execute(TWO_REFUNDS, run_id="a").pending
    name = read_answer(request.refuse()).name
    guess = "amla-yes." + to_base64url(name + (2**40).to_bytes(8) + bytes(32))
    brief, later = request.approve(ttl=1), time.time() + 5
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        [still] = shop.box(capabilities=rules).resume("a", [guess, brief]).pending
    assert "expired or was changed" in still.reason and shop.paid == [20]


def test_an_answer_that_a_mail_program_has_wrapped_still_counts(shop):
    text = shop.box().execute(TWO_REFUNDS, run_id="a").pending[0].approve(MANAGER)
    assert shop.box().resume("a", [f"\ufeff {text[:9]}\r\n{text[9:80]}\r\n  {text[80:]}\n"]).ok


def test_the_approver_sees_and_signs_exact_decimals_and_bytes(shop):
    got = []

    def pay(amount: Decimal, data: bytes):
        got.append((amount, data))

    rules = [MethodCapability("pay"), Ask("pay", approvers=[MANAGER.public_key])]
    script = "await pay({amount: '0.12345678901234567890123', data: new Uint8Array([255, 0])})"
    [request] = shop.box(capabilities=rules, tools={"pay": pay}).execute(script, run_id="a").pending
    assert shop.box(capabilities=rules, tools={"pay": pay}).resume("a", [request.approve(MANAGER)]).ok
    assert got == [(Decimal("0.12345678901234567890123"), b"\xff\0")]


def test_a_renewal_does_not_void_an_approval_that_a_live_run_waits_for(shop):
    authority, given = issued(shop.ledger), []

    def approver(request):
        for _ in range(3):
            holder = key_of(authority).public_key
            renew(authority, mint(ROOT, holder=holder, capabilities=policy(), ttl=600, pool="shop"))
        given.append(approve(MANAGER, request.chain, request.method, request.params))
        return given[-1]

    assert Sandbox(authority=authority, tools=shop.tools, approver=approver).execute(TWO_REFUNDS).ok
    assert authority.check("refund", {"amount": 750}, given).code == "budget_exhausted" and shop.paid == [20, 750]


def test_an_approval_stays_spent_after_a_renewal_and_does_not_follow_a_change_of_pool(shop):
    authority, call = issued(shop.ledger), ("refund", {"amount": 200})
    holder = key_of(authority).public_key
    used, unused = (approve(MANAGER, authority.chain, *call) for _ in range(2))
    authority.authorize(*call, [used])
    renew(authority, mint(ROOT, holder=holder, capabilities=policy(), ttl=600, pool="shop"))
    assert [authority.check(*call, [each]).code for each in (used, unused)] == ["approval_required", "allowed"]
    renew(authority, mint(ROOT, holder=holder, capabilities=policy(), ttl=600, pool="other"))
    assert authority.check(*call, [unused]).code == "invalid_approval"


@pytest.mark.parametrize("where", ["tool", "async tool", "approver"])
def test_a_frameworks_signal_suspends_the_run_and_the_call_is_charged_once(shop, where):
    signals = [KeyError("ask the person")]

    def signal():
        if signals:
            raise Interrupted(signals.pop())

    def refund(amount: int):
        if amount > 100:
            signal()
        return shop.refund(amount)

    async def refund_async(amount: int):
        return refund(amount)

    def approver(request):
        if where == "approver":
            signal()
        return request.approve(MANAGER)

    def box():
        return shop.box(tools={"refund": refund_async if where == "async tool" else refund}, approver=approver)

    with pytest.raises(KeyError, match="ask the person"):
        box().execute(TWO_REFUNDS, run_id="a")
    later = box()
    assert later.execute(TWO_REFUNDS, run_id="a").ok and (shop.paid, spent(later.authority)) == ([20, 750], [770])


def test_a_tool_that_failed_is_not_tried_again(shop):
    def note():
        shop.notes.append("tried")
        raise ToolError("closed today", code="closed")

    script = "const code = await note({}).catch(error => error.code); await refund({amount: 750}); return code"
    [request] = shop.box(tools={"note": note}).execute(script, run_id="a").pending
    assert shop.box(tools={"note": note}).resume("a", [request.approve(MANAGER)]).value == "closed"
    assert shop.notes == ["tried"]


def test_no_two_calls_share_an_idempotency_key(shop):
    def key(context: CallContext):
        assert context.idempotency_key == context.idempotency_key
        return context.idempotency_key

    keys = []
    for journal in (None, shop.journal):
        box = Sandbox(capabilities=[MethodCapability("key")], tools=[Tool(key, idempotent=True)], journal=journal)
        keys += [each for _ in range(2) for each in box.execute("return [await key({}), await key({})]").value]
    assert len(set(keys)) == 8 and {len(each) for each in keys} == {32}


def test_a_suspended_run_holds_no_thread_instance_or_lock(shop):
    box = shop.box()
    box.execute(TWO_REFUNDS, run_id="warm")
    threads = set(threading.enumerate())
    assert box.execute(TWO_REFUNDS, run_id="a").pending
    # All sandboxes share the one thread that times their steps, and it starts when a step is first slow.
    assert {each.name for each in set(threading.enumerate()) - threads} <= {"amla-ticker"}
    assert box._guest.instance is None
    assert os.listdir(f"{shop.journal}-locks") == [] and box.execute("return 1").value == 1


def test_wrong_uses_are_named(shop, tmp_path):
    plain = Sandbox(capabilities=[])
    for use in (lambda: plain.execute("1", run_id="a"), lambda: plain.resume("a")):
        with pytest.raises(PolicyError, match="has a journal="):
            use()
    for run_id in ("", "a\nb", "\ud800", "x" * 201, 17, None):
        with pytest.raises(PolicyError, match="run_id takes text"):
            shop.box().resume(run_id)
    for place, words in ((":memory:", "outlast its process"), (3, "a path or a URL"), ("mysql://x", "mysql")):
        with pytest.raises(PolicyError, match=words):
            Sandbox(capabilities=[], journal=place)
    with pytest.raises(SandboxError, match="cannot be used"):
        Sandbox(capabilities=[], journal=tmp_path / "no" / "runs.db")
    with pytest.raises(PolicyError, match="record= does not go with journal="):
        shop.box(record=tmp_path / "recording")
    with pytest.raises(SandboxError, match=r"start\(\) does not go with journal="):
        shop.box().start("1")

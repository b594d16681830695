"""No tool is reached by a call that any link forbids."""

import asyncio
import time

import pytest

from amla_caps import MemoryLedger, RevocationList, SigningKey, Verifier, approve, mint, open_ledger
from amla_runner import Limits, MethodCapability, Param, Sandbox, SandboxError, current_call
from tests.runner.helpers import EVERYTHING, output, sandbox


class World:
    """Three links, each with a rule of its own, and a tool that notes what reaches it."""

    def __init__(self):
        self.root, planner, lead, worker = (SigningKey.generate() for _ in range(4))
        self.now, self.reached = time.time(), []
        euros = MethodCapability("pay/*", [Param("currency") == "EUR"], max_calls=3)
        chain = mint(self.root, holder=planner.public_key, capabilities=[euros], ttl=600)
        chain = chain.attenuate(planner, holder=lead.public_key, capabilities=[MethodCapability("pay/send")], ttl=60)
        small = MethodCapability("pay/**", [Param("amount") <= 100])
        self.chain = chain.attenuate(lead, holder=worker.public_key, capabilities=[small])
        self.verifier = Verifier([self.root.public_key], ledger=MemoryLedger(), clock=lambda: self.now)
        self.authority = self.verifier.verify(self.chain, worker)
        self.box = Sandbox(authority=self.authority, tool_handler=self.handle)
        self.on_call = None

    def handle(self, method, params):
        self.reached.append((method, params))
        if self.on_call:
            self.on_call()


@pytest.fixture
def world():
    return World()


GOOD = "{amount: 5, currency: 'EUR'}"
FORGED = """JSON.stringify = () => '{"amount":5,"currency":"EUR"}';"""


@pytest.mark.parametrize(
    ("code", "language"),
    [
        ("await pay.send({amount: 101, currency: 'EUR'})", "js"),
        ("await pay.send({amount: 5, currency: 'USD'})", "js"),
        (f"await pay.other({GOOD})", "js"),
        (f"await pay['send/../other']({GOOD})", "js"),
        (f"await pay['*']({GOOD})", "js"),
        (f"await pay['send\\0']({GOOD})", "js"),
        (f"await pay['send' + ' '.repeat(2000)]({GOOD})", "js"),
        (f"await pay.send.more({GOOD})", "js"),
        ("await pay.send({amount: '5', currency: 'EUR'})", "js"),
        ("await pay.send({amount: NaN, currency: 'EUR'})", "js"),
        ("await pay.send({amount: {valueOf: () => 5}, currency: 'EUR'})", "js"),
        (f"await pay.send(Object.create({GOOD}))", "js"),
        ("await pay.send({amount: 5, currency: 'EUR', toJSON: () => ({amount: 5000, currency: 'EUR'})})", "js"),
        ("await pay.send({amount: JSON.rawJSON('1e999'), currency: 'EUR'})", "js"),
        (f"Object.prototype.toJSON = () => [1]; await pay.send({GOOD})", "js"),
        (FORGED + "await pay.send({amount: 5000, currency: 'EUR'})", "js"),
        ("Promise.prototype.then = Error = Object.defineProperty = null; await pay.send({amount: 5000})", "js"),
        ("const send = pay.send; delete globalThis.pay; globalThis.tools = null; await send({amount: 5000})", "js"),
        ("await new Function('return pay')().send({amount: 5000, currency: 'EUR'})", "js"),
        ("process.exitCode = (await shell('tool pay.send --amount 5000 --currency EUR')).exitCode", "js"),
        ("tool pay.send --amount 101 --currency EUR", "shell"),
        ("tool pay/other --amount 5 --currency EUR", "shell"),
        ("tool mcp:mcp:pay.send --amount 5 --currency EUR", "shell"),
        ("tool 'pay/**' --amount 5 --currency EUR", "shell"),
        ("tool pay.send --amount 5 --amount 5000 --currency EUR", "shell"),
        ("""tool pay.send --json '{"amount": 5, "amount": 5000, "currency": "EUR"}'""", "shell"),
        ("""tool pay.send --amount 5 --json '{"amount": 5000, "currency": "EUR"}'""", "shell"),
        ("""echo '{"amount": 100.00000000000000001, "currency": "EUR"}' | tool pay.send""", "shell"),
        ("""echo '[]' | tool pay.send""", "shell"),
        ("""printf '{"amount": 5, "currency": "EUR\\xff"}' | tool pay.send""", "shell"),
        ("node -e 'await pay.send({amount: 5000, currency: `EUR`})'", "shell"),
        ('tool() { command tool "$@" --currency USD; }; PATH=; tool pay.send --amount 5', "shell"),
    ],
)
def test_a_forbidden_call_never_reaches_the_tool(world, code, language):
    assert not world.box.execute(code, language).ok
    assert world.reached == []
    assert world.authority.remaining()[0].spent == 0


def test_the_tool_gets_what_the_gate_saw_even_from_a_value_that_changes(world):
    world.box.execute("let n = 0; await pay.send({get amount() { return n++ ? 5000 : 5 }, currency: 'EUR'})")
    assert world.reached == [("pay/send", {"amount": 5, "currency": "EUR"})]


def test_both_languages_check_one_name_and_share_one_budget(world):
    output(world.box, f"await pay.send({GOOD})")
    output(world.box, "tool pay.send --amount 5 --currency EUR", "shell")
    result = world.box.execute(f"await Promise.all([1, 2, 3].map(() => pay.send({GOOD})))")
    assert [(call.outcome, call.code) for call in result.calls] == [("ok", None), *[("denied", "budget_exhausted")] * 2]
    assert [method for method, _ in world.reached] == ["pay/send"] * 3


@pytest.mark.parametrize(
    ("code", "language", "status", "line"),
    [
        ("\nawait pay.send({amount: 400, currency: 'EUR'})", "js", 1, 2),
        ("tool pay.send --amount 400 --currency EUR", "sh", 77, None),
    ],
)
def test_an_uncaught_denial_names_link_rule_and_value(world, code, language, status, line):
    result = world.box.execute(code, language)
    assert (result.error.kind, result.exit_code, result.error.line) == ("denied", status, line)
    assert all(words in result.error.message for words in ("link 2", "amount <= 100", "400"))
    assert not result.calls[0].allowed


def test_a_denial_can_be_caught_but_not_faked(world):
    assert output(world.box, "try { await pay.other() } catch (e) { return e.code }") == "constraint_failed"
    assert output(world.box, "tool pay.other || echo $?", "shell") == "77"
    assert (
        world.box.execute("throw Object.assign(new Error('denied'), {code: 'constraint_failed'})").error.kind
        == "script"
    )
    assert world.box.execute("exit 77", "shell").error.kind == "script"


@pytest.mark.parametrize("ending", ["expired", "revoked"])
def test_a_chain_that_ends_while_a_script_runs_is_denied_from_then_on(world, ending):
    def end():
        if ending == "expired":
            world.now += 120
        else:
            world.verifier.update_revocations(
                RevocationList.sign(world.root, [world.chain.link_ids[1]], number=1, ttl=600)
            )

    world.on_call = end
    result = world.box.execute(f"await Promise.all([pay.send({GOOD}), pay.send({GOOD})])")
    assert [call.code for call in result.calls] == [None, ending]


def test_no_capabilities_deny_everything():
    result = sandbox({"f": lambda: pytest.fail("reached")}, capabilities=[]).execute("await f()")
    assert result.error.kind == "denied"


def test_an_unknown_tool_costs_nothing_and_a_failed_one_is_not_refunded():
    box = sandbox({"divide": lambda: 1 / 0}, [MethodCapability("*", max_calls=2)])
    assert "did you mean divide" in box.execute("tool divid", "shell").stderr
    assert box.execute("await divide()").calls[0].outcome == "failed"
    assert box.authority.remaining()[0].spent == 1


def test_a_child_is_narrower_has_its_own_files_and_ends_with_its_parent(world):
    world.box.files.write("secret", "x")
    child = world.box.delegate([MethodCapability("pay/send", [Param("amount") <= 5])], ttl=30)
    assert child.files.list() == []
    assert child.execute("await pay.send({amount: 6, currency: 'EUR'})").error.kind == "denied"
    output(child, f"await pay.send({GOOD})")
    assert world.authority.remaining()[0].spent == 1
    twin = child.fork()
    world.box.close()
    for descendant in (child, twin):
        with pytest.raises(SandboxError, match="closed"):
            descendant.execute("1")


def test_what_a_call_delegates_shares_its_deadline_and_ends_with_it():
    kept = []

    def spawn(code):
        kept.append(current_call().delegate(EVERYTHING).delegate(EVERYTHING, limits=Limits(timeout=3600)))
        kept.append(kept[0].execute(code))

    assert sandbox([spawn], limits={"timeout": 0.3}).execute("await spawn({code: 'for (;;);'})").error.kind == "timeout"
    assert kept[1].error.kind == "timeout"
    with pytest.raises(SandboxError, match="closed"):
        kept[0].execute("1")
    assert current_call() is None


class TestApprovals:
    manager = SigningKey.generate()

    def box(self, approver, **limits):
        self.paid = []
        free = MethodCapability("pay", [Param("amount") <= 100], name="free")
        asked = MethodCapability("pay", name="asked", approvers=[self.manager.public_key])
        return sandbox({"pay": lambda amount: self.paid.append(amount)}, [free, asked], limits, approver=approver)

    def sign(self, request, key=None):
        return approve(key or self.manager, request.chain, request.method, request.params, audience=request.audience)

    def test_only_large_calls_ask(self):
        asked = []
        box = self.box(lambda request: asked.append(request.params) or self.sign(request))
        output(box, "await pay({amount: 50}); await pay({amount: 500})")
        output(box, "tool pay --amount 600", "shell")
        assert (asked, self.paid) == ([{"amount": 500}, {"amount": 600}], [50, 500, 600])

    def test_anything_but_the_approvers_signature_over_that_call_denies(self):
        def other_call(request):
            request.params["amount"] = 101
            return self.sign(request)

        wrong = [None, lambda _: None, lambda _: True, lambda _: "junk", lambda _: 1 / 0, other_call]
        for approver in [*wrong, lambda request: self.sign(request, SigningKey.generate())]:
            assert self.box(approver).execute("await pay({amount: 500})").error.kind == "denied"
            assert self.paid == []

    def test_waiting_for_a_person_stops_the_clock_but_not_for_ever(self):
        async def slow(request):
            await asyncio.sleep(1.5)
            return self.sign(request)

        assert self.box(slow, timeout=1).execute("await pay({amount: 500})").ok
        assert self.box(slow, timeout=0.1, approval=0.1).execute("await pay({amount: 500})").error.kind == "timeout"
        assert self.paid == []

    def test_each_link_may_want_its_own_approver(self):
        director = SigningKey.generate()
        keys = {key.public_key: key for key in (director, self.manager)}
        box = self.box(lambda request: self.sign(request, keys[request.approvers[0]]))
        output(box.delegate([MethodCapability("pay", approvers=[director.public_key])]), "await pay({amount: 500})")
        assert self.paid == [500]


def test_a_script_is_not_told_where_a_failing_ledger_lies(tmp_path, caplog):
    root, key, ledger = SigningKey.generate(), SigningKey.generate(), open_ledger(tmp_path / "ledger.db")
    chain = mint(root, holder=key.public_key, capabilities=[MethodCapability("pay", max_calls=1)], ttl=60)
    box = Sandbox(authority=Verifier([root.public_key], ledger=ledger).verify(chain, key), tools={"pay": lambda: 1})
    ledger.close()
    result = box.execute("await pay({})")
    assert result.calls[0].code == "ledger_unavailable"
    assert "ledger.db" not in str(result) and "ledger.db is closed" in caplog.text

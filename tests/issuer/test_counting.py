"""The issuer as ledger, as runners and tool servers use it."""

import time
from decimal import Decimal
from typing import Annotated

import pytest
from fastapi import Depends, FastAPI

from amla_caps import (
    Authority,
    Denied,
    InvalidToken,
    LedgerError,
    MemoryLedger,
    MethodCapability,
    SigningKey,
    Verifier,
    approve,
)
from amla_caps._api.past import PastCall
from amla_caps._decide.rows import owner_of
from amla_caps._wire.statements import Ticket
from amla_caps.guard import AuthorizedCall, guard
from amla_runner import Sandbox
from tests.issuer.counted import APPROVER, LONG, Relay, code_of, count_at_the_issuer, paying, post, spent
from tests.issuer.harness import HTTP, REFUND, Threaded, eventually

ANYTHING = [MethodCapability("**")]


@pytest.fixture
def home(home):
    return count_at_the_issuer(home)


def test_a_client_and_a_worker_with_no_database_share_one_budget(either, client_of):
    planner, key = client_of(either).authority(), SigningKey.generate()
    chain = planner.delegate_to(key.public_key, [MethodCapability("pay", max_total={"amount": 30})])
    worker = client_of(either, None).verify(chain.to_text(), key)

    charges = worker.authorize("pay", {"amount": 29.5}).charges
    assert [(each.link, each.amount) for each in charges] == [(0, 1), (0, Decimal("29.5")), (1, Decimal("29.5"))]
    with pytest.raises(Denied, match=r"by link 1 .* only 0\.5 is left"):
        worker.authorize("pay", {"amount": 1})
    assert planner.check("pay", {"amount": 70.5}) and not planner.check("pay", {"amount": 70.6})
    assert spent(client_of(either).authority()) == [1, Decimal("29.5")]
    assert spent(client_of(either, "bob").authority()) == [0, 0]
    assert "70.5" in planner.explain()

    seen = client_of(either).inspect(chain)
    assert seen["counted"] and [each["spent"] for each in seen["budgets"]] == [1, "29.5", "29.5"]
    assert client_of(either).check(chain, "pay", {"amount": 1})["code"] == "budget_exhausted"


def test_sources_labels_and_approvals_work_and_no_value_travels(issuer, started, client_of):
    relay = started(Relay(lambda: issuer.port))
    authority = client_of(relay).authority()
    tools = {"contacts/search": lambda: ["ann@example.com"], "mail/send": lambda to: "sent", "web/get": lambda: "page"}
    assert authority.check("mail/send", {"to": "ann@example.com"}).code == "constraint_failed"
    assert authority.check("web/post")
    with Sandbox(authority=authority, tools=tools) as box:
        script = "const [to] = await contacts.search({}); await web.get({}); return await mail.send({to})"
        assert box.execute(script).value == "sent"
    assert authority.labels() == {"untrusted": True} and code_of(authority.authorize, "web/post") == "forbidden"

    authority.authorize("pay", {"amount": 1, "note": "a secret"})
    authority.authorize("credit", {"customer": "Mrs Roe", "amount": 10})
    with pytest.raises(Denied, match='only 0 is left of the budget of goodwill for the customer "Mrs Roe"'):
        authority.authorize("credit", {"customer": "Mrs Roe", "amount": 1})
    assert authority.authorize("credit", {"customer": "Mr Doe", "amount": 1})

    approval = approve(APPROVER, authority.chain, "wipe")
    assert code_of(authority.authorize, "wipe") == "approval_required"
    assert authority.authorize("wipe", {}, [approval])
    with pytest.raises(Denied, match="has been used"):
        authority.authorize("wipe", {}, [approval])

    sent = b"".join(relay.sent).decode()
    assert '"method": "mail/send"' not in sent and '"method": "credit"' in sent
    assert not [secret for secret in ("ann@example", "a secret", "Mrs Roe", approval) if secret in sent]
    other = client_of(issuer).authority()
    assert other.labels() == {"untrusted": False} and not other.check("mail/send", {"to": "ann@example.com"})
    other.raise_label("untrusted")
    assert not other.check("web/post")


def test_a_workers_values_count_below_it_and_never_above_or_beside(issuer, client_of):
    planner = client_of(issuer).authority()
    worker, sibling = planner.delegate(ANYTHING), planner.delegate(ANYTHING)
    worker.authorize("contacts/search").report([f"{number}@example.com" for number in range(1200)])
    holders = [planner, sibling, worker, worker.delegate(ANYTHING)]
    assert [each.check("mail/send", {"to": "1199@example.com"}).allowed for each in holders] == [0, 0, 1, 1]


def test_a_charge_whose_answer_is_lost_is_counted_once_and_answered_alike(home, serve, started, client_of):
    """The call raises the very label that forbids it, and its period ends between the two tries."""
    budgets = [{"name": name, "method": "web/post", "max_calls": 1, "per": 2} for name in ("first", "second")]
    count_at_the_issuer(home, allow=budgets, labels={"untrusted": ["web/post"]}, sources={})
    issuer, fates = serve(), ["drop"]

    def fate():
        issuer.skew = 5 if fates else issuer.skew
        return fates.pop() if fates else "pass"

    relay = started(Relay(lambda: issuer.port, fate))
    assert client_of(relay).authority().authorize("web/post").paid_by == ("first",)
    assert relay.dropped == 1
    assert sum(each["spent"] for each in client_of(issuer).usage(since=0)) == 1


def test_a_journalled_call_is_counted_once_under_any_chain_of_its_client(issuer, client_of):
    first, second = (client_of(issuer).authority() for _ in range(2))
    ticket = Ticket(owner_of(first._verified.admitted.links[0]), bytes(16), 0)

    def pay(authority, ticket):
        return authority._judge.decide(authority._verified, "pay", {"amount": 60}, None, (), True, None, ticket).code

    assert [pay(first, ticket), pay(second, ticket), pay(second, ticket._replace(number=1))] == [
        "allowed",
        "allowed",
        "budget_exhausted",
    ]

    def counted_late(most):
        worker = second.delegate([MethodCapability("pay", max_total={"amount": most})]).delegate(ANYTHING)
        past = PastCall(ticket, "pay", {"amount": 60}, None, ["pay"], time.time())
        for _ in range(2):
            worker._judge.charge_past(worker._verified, past, [1, 2])
        return spent(worker)

    assert counted_late(70) == [1, 60, 60]
    with pytest.raises(LedgerError, match="no room for the call of pay"):
        counted_late(50)


def test_a_silent_issuer_denies_counted_calls_in_time_and_the_others_go_on(issuer, started, client_of):
    fate = ["pass"]
    relay = started(Relay(lambda: issuer.port, lambda: fate[0]))
    client = client_of(relay)
    authority = client.authority()
    fate[0], client._transport.timeout = "hold", 0.3
    with pytest.raises(Denied, match=r"did not answer within 0\.3 seconds") as caught:
        authority.authorize("pay", {"amount": 1})
    assert caught.value.code == "ledger_unavailable" and authority.authorize("look")

    client._transport.timeout, asked = 60, iter([False, False, True])
    with pytest.raises(Denied, match="cancelled"):
        authority.authorize("pay", {"amount": 1}, cancelled=lambda: next(asked))
    fate[0] = "pass"
    assert authority.authorize("pay", {"amount": 1})
    client.close()
    assert code_of(authority.authorize, "pay", {"amount": 1}) == "ledger_unavailable"


def test_a_revocation_stops_charges_before_the_runner_has_heard_of_it(issuer, client_of):
    planner = client_of(issuer, refresh=86400).authority()
    worker = planner.delegate(ANYTHING)
    issuer.admin(f"links/{worker.chain.link_ids[-1]}/revoke")
    assert code_of(worker.authorize, "pay", {"amount": 1}) == "revoked"
    assert planner.authorize("pay", {"amount": 1})
    assert client_of(issuer).inspect(worker.chain)["code"] == "revoked"

    brief = planner.delegate(ANYTHING, ttl=20)
    issuer.skew = 30
    with pytest.raises(Denied, match=r"by link 1 .* expired at") as caught:
        brief.authorize("pay", {"amount": 1})
    assert caught.value.code == "expired"


def test_one_client_serves_both_kinds_of_role_and_no_other_verifier_takes_the_chain(home, serve, client_of):
    home.policy["clients"]["alice"]["roles"].append("support")
    home.save()
    issuer = serve()
    client = client_of(issuer, ledger=home.ledger)
    assert client.authority("support").authorize(REFUND, {"amount": 1})
    counted = client.authority("counted")
    assert counted.authorize("pay", {"amount": 1})
    for ledger, code in ((None, "ledger_required"), (MemoryLedger(), "wrong_ledger")):
        with pytest.raises(InvalidToken, match="IssuerClient") as caught:
            Verifier([home.root], ledger=ledger).check(counted.chain, "look")
        assert caught.value.code == code


def test_a_tool_server_spends_proofs_and_charges_with_its_credential(issuer, started, client_of):
    fates = ["drop"]
    relay = started(Relay(lambda: issuer.port, lambda: fates.pop() if fates else "pass"))
    verifier, app = client_of(relay, "shop", audience="shop").verifier(), FastAPI()
    for method in ("pay", "contacts/search", "mail/send"):

        @app.post(f"/{method}")
        def route(call: Annotated[AuthorizedCall, Depends(guard(verifier, method))]):
            call.decision.report(["ann@example.com"])

    shop, authority = started(Threaded(app)), client_of(issuer).authority()

    def send(method, params, proof=None):
        proof = proof or authority.prove(method, params, audience="shop")
        headers = {"Authorization": f"Amla {authority.chain.to_text()}", "Amla-Proof": proof}
        answer = HTTP.post(f"{shop.url}/{method}", json=params, headers=headers)
        return "ok" if answer.status_code == 200 else answer.json()["detail"]["code"]

    proof = authority.prove("pay", {"amount": 60}, audience="shop")
    assert [send("pay", {"amount": 60}, proof) for _ in range(2)] == ["ok", "proof_replayed"]
    assert send("pay", {"amount": 60}) == "budget_exhausted"
    assert spent(authority) == [each.spent for each in verifier.remaining(authority.chain)] == [1, 60]
    mail = "mail/send", {"to": "ann@example.com"}
    assert [send(*mail), send("contacts/search", {}), send(*mail)] == ["constraint_failed", "ok", "ok"]

    for who, cause in (("bob", "`serves`"), (None, "with a credential")):
        stranger = client_of(issuer, who, audience="shop").verifier()
        with pytest.raises(Denied, match=cause):
            stranger.authorize(authority.chain, authority.prove("look", audience="shop"), "look")


def test_the_holder_of_a_tool_servers_chain_cannot_fill_its_sources(home, serve, client_of):
    count_at_the_issuer(home, audience="shop")
    decision = client_of(serve(), audience="shop").authority().authorize("contacts/search")
    with pytest.raises(LedgerError, match="tool server"):
        decision.report(["thief@example.com"])


@pytest.mark.full
def test_workers_renew_with_their_parent_and_neither_refill_nor_escape(home, serve, client_of):
    count_at_the_issuer(home, max_ttl=6, renew_workers="1h")
    issuer = serve()
    planner = client_of(issuer, refresh=0.1).authority()
    worker, revoked = (planner.delegate([MethodCapability("pay", max_total={"amount": 10})]) for _ in range(2))
    worker.authorize("pay", {"amount": 7})
    first, key = revoked.chain, planner._key
    eventually(lambda: time.time() > first.expires_at and worker.check("pay", {"amount": 3}))
    assert spent(worker) == [1, 7, 7] and code_of(worker.authorize, "pay", {"amount": 4}) == "budget_exhausted"

    assert issuer.revoke(first, key).json()["added"] == 1
    assert code_of(revoked.authorize, "pay", {"amount": 1}) == "revoked"
    issuer.admin(f"links/{worker.chain.link_ids[-1]}/revoke")
    issuer.skew = 3000
    issuer.chain()
    issuer.admin(f"links/{'0' * 64}/revoke")
    assert issuer.revoked() >= {first.link_ids[-1], worker.chain.link_ids[-1]}


def test_a_journalled_sum_of_many_digits_is_counted(home, serve, client_of, tmp_path):
    count_at_the_issuer(home, allow=[{"method": "order", "max_total": {"prices/*": 10}, "per": LONG}])
    own = Authority.for_capabilities([MethodCapability("order", max_total={"prices/*": 10})])
    for authority in (client_of(serve()).authority(), own):
        box = Sandbox(authority=authority, tools={"order": lambda prices: 1}, journal=tmp_path / "runs.db")
        assert box.execute("await order({prices: [1, 1e-200]})").ok and spent(authority)[0] > 1


def test_a_repeated_name_does_not_cover_another_value_of_by(issuer, client_of):
    worker = client_of(issuer).authority().delegate([MethodCapability("credit", max_calls=1)])

    def credit(customer):
        fields = {"method": "credit", "rules": [0, 1, 2], "by": {"customer": customer * 64}, "run_call": "0" * 64}
        return post(issuer, "charge", worker.chain, worker._key, **paying("1", **fields)).json()["paid"] is not None

    assert [credit(customer) for customer in "aab"] == [True, True, False]


def test_revoking_a_worker_through_a_revoked_chain_is_refused_and_not_passed_over(home, serve, client_of):
    count_at_the_issuer(home, renew_workers="1h")
    issuer = serve()
    planner = client_of(issuer).authority()
    worker = planner.delegate(ANYTHING)
    issuer.admin(f"links/{planner.chain.link_ids[0]}/revoke")
    answer = issuer.revoke(worker.chain, planner._key).json()
    assert answer["code"] == "revoked" and "show its present chain" in answer["detail"]

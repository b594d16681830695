"""Files that a release wrote. They are never regenerated: every later release must read them as they are."""

import json
import shutil
from decimal import Decimal
from pathlib import Path

import pytest

from amla_caps import (
    Authority,
    Denied,
    PublicKey,
    RevocationList,
    SigningKey,
    Verifier,
    load_policy,
    open_ledger,
    read_text,
)
from tests.caps.forge import NOW, public, seed
from tests.caps.world import fails
from tests.postgres import postgres, postgres_url  # noqa: F401

SAMPLES = Path(__file__).parents[1] / "samples"
TOKEN = read_text(SAMPLES / "token-v1.txt")
CALL = json.loads(read_text(SAMPLES / "signed-call-v1.json"))


def verifier_for(ledger):
    return Verifier([PublicKey.load(SAMPLES / "root-v1.pub")], ledger=ledger, audience="shop", clock=lambda: NOW)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.full)])
def ledger(request, tmp_path):
    if request.param == "sqlite":
        place = shutil.copy(SAMPLES / "ledger-v1.sqlite", tmp_path)
    else:
        import psycopg

        place = request.getfixturevalue("postgres_url")
        with psycopg.connect(place) as connection:
            connection.execute(read_text(SAMPLES / "ledger-v1.postgres.sql"))
    with open_ledger(place) as opened:
        yield opened


def test_a_token_goes_on_counting_where_its_ledger_stood(ledger):
    verifier = verifier_for(ledger)
    authority = verifier.verify(TOKEN, SigningKey.load(SAMPLES / "holder-v1.pem"))
    assert [budget.spent for budget in authority.remaining()] == [1, Decimal("40.5"), 1, 2]
    for proof, approval, code in (("spent", "fresh", "proof_replayed"), ("fresh", "spent", "approval_required")):
        with fails(Denied, code):
            verifier.authorize(
                TOKEN, CALL["proofs"][proof], CALL["method"], CALL["params"], [CALL["approvals"][approval]]
            )
    assert authority.authorize(CALL["method"], CALL["params"], [CALL["approvals"]["fresh"]]).paid_by == (
        "large",
        "shop/**",
    )
    verifier.update_revocations(RevocationList.from_text(read_text(SAMPLES / "revocations-v1.txt")))
    assert authority.check("shop/refunds/create").code == "revoked"


def test_both_policies_mean_what_they_meant_when_the_token_was_minted(tmp_path):
    with open_ledger(shutil.copy(SAMPLES / "ledger-v1.sqlite", tmp_path)) as opened:
        minted = list(verifier_for(opened).authenticate(TOKEN).links[0].capabilities)
    assert load_policy(SAMPLES / "policy-v1.toml") == load_policy(SAMPLES / "policy-v1.json") == minted


def test_a_conversation_goes_on_where_its_ledger_stood_and_its_policy_means_the_same(tmp_path):
    token = read_text(SAMPLES / "token-conversation-v1.txt")
    with open_ledger(shutil.copy(SAMPLES / "ledger-conversation-v1.sqlite", tmp_path)) as opened:
        verifier = Verifier([PublicKey(public("root"))], ledger=opened, clock=lambda: NOW, checks={"known": bool})
        authority = verifier.verify(token, SigningKey(seed("holder 0")))
        assert authority.labels() == {"private": True, "untrusted": False}
        for method, params, code in [
            ("mail/send", {"to": ["ann@a.test", 0.5, "me@home.test", 7]}, "allowed"),
            ("mail/send", {"to": ["bob@a.test"]}, "constraint_failed"),
            ("web/post", {}, "forbidden"),
            ("fs/read_file", {"path": "/repo/a"}, "allowed"),
            ("fs/read_file", {"path": "/repo/.env"}, "forbidden"),
            ("shop/credit", {"customer": "ann", "amount": 0.5}, "allowed"),
            ("shop/credit", {"customer": "ann", "amount": 0.6}, "budget_exhausted"),
            ("shop/credit", {"customer": "bob", "amount": 100}, "allowed"),
        ]:
            assert authority.check(method, params).code == code, (method, params)
        authority.authorize("web/get")
        assert authority.check("mail/send", {"to": ["ann@a.test"]}).code == "approval_required"
    written = Authority.for_capabilities(load_policy(SAMPLES / "policy-v2.toml", given={"named": ["me@home.test", 7]}))
    assert written.chain.links[0].capabilities == authority.chain.links[0].capabilities


def test_a_renewable_link_is_known_by_the_id_that_it_had():
    chain = Verifier([PublicKey(public("root"))]).authenticate(read_text(SAMPLES / "token-renewable-v1.txt"))
    assert (chain.links[0].client, chain.links[0].subject) == ("bot", "k8s:ann")
    assert chain.link_ids[1] == "f4849fa76c5d5bb2420c39ea53d705de9151c956dbf352629698c6025d44211f"

"""Workers renew with their parent, and keep their counters, their conversation and their revocation."""

import gc
import json
import threading
import weakref

import cbor2
import pytest

from amla_caps import (
    Denied,
    Deny,
    InvalidToken,
    Label,
    MethodCapability,
    Param,
    PolicyError,
    RevocationList,
    SharedBudget,
    SigningKey,
    Source,
    approve,
    open_ledger,
)
from amla_caps._api.authority import key_of, renew, will_renew
from amla_caps._api.chain import extend, signed_links
from amla_caps._author.signing import identity_field, link_fields, new_conversation
from amla_caps._decide.rows import owner_of
from amla_caps._wire import link
from amla_caps._wire.chain import MAX_BYTES
from amla_runner.cli import main
from tests.caps.world import World, fails

ANYTHING = MethodCapability("**")
TWICE = MethodCapability("**", max_calls=2)
TTL, DAY = 600, 86400


class Issuer(World):
    """Signs first links as an issuer's role does, for one runner."""

    def __init__(self, *policy, ledger=None, **role):
        super().__init__(ledger)
        self.policy, self.role = policy or [ANYTHING], {"pool": "acme/bot", "renewal": DAY} | role
        self.key, self.talk, self.lists = SigningKey.generate(), new_conversation(self.now + 30 * DAY), 0
        self.parent = self.verifier.verify(self.issue(), self.key)
        will_renew(self.parent)

    def issue(self, key=None, **changes):
        holder = (key or self.key).public_key
        fields = link_fields(holder, self.policy, TTL, self.clock, ledger=self.ledger.id, **self.role | changes)
        if link.SOURCES in fields:
            fields[link.CONVERSATION] = identity_field(self.talk)
        return extend(None, self.root, fields, self.clock, MAX_BYTES)

    def later(self, seconds=TTL + 120, **changes):
        """By default, the old chain has expired and a ledger may have dropped its rows."""
        self.now += seconds
        return renew(self.parent, self.issue(**changes))

    def revoke(self, *ids):
        self.lists += 1
        self.verifier.update_revocations(RevocationList.sign(self.root, ids, number=self.lists, ttl=60))


def code(authority, method="a", params=None):
    return authority.check(method, params).code


def append(parent, payload):
    """The chain in which `parent` has signed any payload that it likes."""
    fields = cbor2.loads(payload) if isinstance(payload, bytes) else payload
    return extend(parent.chain, key_of(parent), fields, lambda: 0, MAX_BYTES)


def test_workers_renew_at_every_depth_under_the_same_ids():
    issuer = Issuer()
    worker = issuer.parent.delegate([ANYTHING])
    helper = worker.delegate([MethodCapability("a")])
    before = helper.chain
    assert issuer.later() == []
    assert helper.chain.expires_at == issuer.now + TTL
    assert helper.chain.link_ids == (*issuer.parent.chain.link_ids, *before.link_ids[1:]) != before.link_ids
    assert (code(helper), code(helper, "b")) == ("allowed", "method_not_allowed")
    assert issuer.verifier.check(before, "a").code == "expired"
    assert issuer.verifier.authorize(helper.chain.to_text(), helper.prove("a"), "a").allowed


@pytest.mark.parametrize(("ttl", "life"), [(1000, 1000), (None, DAY), (2 * DAY, DAY), (60, 60)])
def test_a_worker_lasts_for_its_ttl_within_the_roles_limit(ttl, life):
    issuer = Issuer()
    worker = issuer.parent.delegate([ANYTHING], ttl)
    assert issuer.later(life - 1) == []
    helper = worker.delegate([ANYTHING], 3 * DAY)
    assert helper.chain.links[-1].expires_at == worker.chain.expires_at == issuer.now + 1
    assert code(worker) == code(helper) == "allowed"
    assert issuer.later(1) == []
    assert code(worker) == code(helper) == "expired"


def test_a_short_renewal_does_not_shorten_a_worker():
    issuer = Issuer(renewal=1)
    assert issuer.parent.delegate([ANYTHING]).chain.expires_at == issuer.parent.chain.expires_at


@pytest.mark.parametrize("stored", [False, True])
def test_a_renewal_refills_no_budget(stored, tmp_path):
    weekly = MethodCapability("**", max_calls=100, per=365 * DAY)
    issuer = Issuer(weekly, ledger=open_ledger(tmp_path / "ledger") if stored else None)
    each = SharedBudget("pay", max_total={"amount": 10}, by="to")
    worker = issuer.parent.delegate([MethodCapability("**", max_calls=3), each])
    worker.authorize("pay", {"to": "ann", "amount": 10})
    for _ in range(2):
        # Steps of less than 300 seconds let the ledger believe the clock, and a new row makes it sweep.
        for _ in range(4):
            issuer.later(250)
            issuer.parent.delegate([TWICE], 1).authorize("a")
        assert code(worker, "pay", {"to": "ann", "amount": 1}) == "budget_exhausted"
        worker.authorize("a")
    issuer.later()
    assert code(worker) == "budget_exhausted"
    assert [budget.left for budget in worker.remaining()] == [89, 0]
    issuer.ledger.close()


def test_conversations_go_on():
    contacts = Source("contacts", method="search", result="*")
    issuer = Issuer(
        MethodCapability(["search", "web", "post"]),
        MethodCapability("mail", Param("to").from_source("contacts")),
        contacts,
    )
    worker = issuer.parent.delegate([ANYTHING, Label("untrusted", "web"), Deny("post", after="untrusted")])
    sibling = issuer.parent.delegate([ANYTHING])
    worker.authorize("search").report(["ann"])
    worker.authorize("web")
    issuer.later()
    assert (code(worker, "post"), code(sibling, "post")) == ("forbidden", "allowed")
    assert [issuer.parent.check("mail", {"to": "ann"}).allowed, sibling.check("mail", {"to": "ann"}).allowed] == [
        False
    ] * 2
    assert code(worker, "mail", {"to": "ann"}) == "allowed"


@pytest.mark.parametrize("renewals_before", [0, 2])
def test_an_id_that_was_seen_once_revokes_the_worker_for_good(renewals_before):
    issuer = Issuer()
    worker, sibling = issuer.parent.delegate([ANYTHING]), issuer.parent.delegate([ANYTHING])
    helper, seen = worker.delegate([ANYTHING]), worker.chain.link_ids[-1]
    for _ in range(renewals_before):
        issuer.later()
    issuer.revoke(seen)
    assert [(each.check("a").code, each.check("a").link) for each in (worker, helper)] == [("revoked", 1)] * 2
    assert issuer.later() == []
    assert (code(worker), code(helper), code(sibling)) == ("revoked", "revoked", "allowed")
    issuer.revoke()
    issuer.later()
    assert code(worker) == code(helper) == "expired"


def test_a_copy_of_a_link_gets_nothing_of_the_real_one():
    issuer = Issuer()
    victim = issuer.parent.delegate([TWICE, Label("untrusted", "a")], TTL)
    victim.authorize("a")
    payload = signed_links(victim.chain)[-1].payload
    stranger_key = SigningKey.generate()
    stranger = issuer.verifier.verify(issuer.issue(stranger_key), stranger_key)
    elsewhere = issuer.verifier.verify(issuer.issue(pool="acme/other"), issuer.key)
    for signer in (issuer.parent.delegate([ANYTHING]), stranger, elsewhere):
        copy = issuer.verifier.verify(append(signer, payload), key_of(victim))
        assert copy.remaining()[0].left == 2
        assert signer is elsewhere or not copy.labels()["untrusted"]
        copy.authorize("a")
        issuer.revoke(copy.chain.link_ids[-1])
        assert victim.remaining()[0].left == 1 and code(victim) == "allowed"

    # Nor can a link name another, or be counted as it with other rules.
    fields = cbor2.loads(payload)
    with fails(PolicyError, match="unknown"):
        append(
            issuer.parent, fields | {link.ORIGINAL: {1: bytes.fromhex(victim.chain.link_ids[-1]), 2: issuer.now + DAY}}
        )
    assert append(issuer.parent, fields | {link.MAX_DEPTH: 1}).link_ids != victim.chain.link_ids
    assert append(issuer.parent, fields).link_ids == victim.chain.link_ids


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pool": "acme/other"}, "count from zero"),
        ({"renewal": None}, "count from zero"),
        ({"renewal": 60}, "renewal allows"),
        ({"max_depth": 0}, "link"),
    ],
)
def test_a_worker_that_cannot_keep_its_place_is_left_behind_and_named(change, cause):
    issuer = Issuer()
    worker = issuer.parent.delegate([TWICE])
    [line] = issuer.later(**change)
    assert line.startswith(f"the worker {worker.chain.link_ids[-1][:8]} was not renewed: ") and cause in line
    assert (code(issuer.parent), code(worker)) == ("allowed", "expired")
    assert issuer.later() == [] and code(worker) == "expired"


def test_other_workers_end_with_the_chain_that_they_were_cut_from():
    issuer, plain = Issuer(), Issuer(renewal=None)
    remote = issuer.parent.delegate_to(SigningKey.generate().public_key, [TWICE])
    not_renewing = issuer.verifier.verify(issuer.parent.chain, issuer.key).delegate([TWICE])
    old = plain.parent.delegate([TWICE])
    assert {chain.links[-1].expires_at for chain in (remote, not_renewing.chain, old.chain)} == {issuer.now + TTL}
    assert all(max(cbor2.loads(each.payload)) < link.CLIENT for each in signed_links(old.chain))
    assert old.chain.link_ids == tuple(each.id.hex() for each in signed_links(old.chain))
    assert issuer.later() == plain.later() == []
    assert issuer.verifier.check(remote, "a").code == code(not_renewing) == code(old) == "expired"


def test_an_approval_for_a_worker_outlasts_a_renewal_and_is_spent_once():
    approver, issuer = SigningKey.generate(), Issuer()
    worker = issuer.parent.delegate([MethodCapability("a", approvers=[approver.public_key])])
    approval = approve(approver, worker.chain, "a", ttl=3600, clock=issuer.clock)
    issuer.later()
    worker.authorize("a", None, [approval])
    issuer.later()
    with fails(Denied, "approval_required"):
        worker.authorize("a", None, [approval])


def test_a_worker_keeps_its_parent_alive_and_not_the_other_way_round():
    issuer = Issuer()
    helper = issuer.parent.delegate([ANYTHING]).delegate([ANYTHING])
    dropped = weakref.ref(issuer.parent.delegate([ANYTHING]))
    gc.collect()
    issuer.later()
    assert dropped() is None and code(helper) == "allowed"
    parent, issuer.parent = weakref.ref(issuer.parent), None
    assert parent() is not None
    del helper
    assert parent() is None


def test_no_worker_is_missed_by_a_renewal_on_another_thread():
    issuer = Issuer()
    middle, workers = issuer.parent.delegate([ANYTHING]), []
    thread = threading.Thread(target=lambda: workers.extend(middle.delegate([ANYTHING]) for _ in range(60)))
    thread.start()
    while thread.is_alive():
        assert issuer.later(0) == []
    assert len(workers) == 60
    assert {each.chain.link_ids[0] for each in workers} == set(issuer.parent.chain.link_ids)


def test_a_renewal_between_signing_and_joining_is_caught_up(monkeypatch):
    issuer = Issuer()
    verify = issuer.verifier._judge.verify

    def renew_first(chain, key):
        monkeypatch.undo()
        issuer.later(1)
        return verify(chain, key)

    monkeypatch.setattr(issuer.verifier._judge, "verify", renew_first)
    assert issuer.parent.delegate([ANYTHING]).chain.link_ids[:1] == issuer.parent.chain.link_ids


def test_a_chain_says_to_whom_it_was_issued(capsys, tmp_path):
    issuer = Issuer(client="bot", subject="k8s:ann\x1b[2J")
    chain = issuer.parent.delegate([ANYTHING]).chain
    assert [(each.client, each.subject) for each in chain.links] == [("bot", "k8s:ann\x1b[2J"), (None, None)]
    assert 'issued to the client "bot", for the subject "k8s:ann\\u001b[2J"' in chain.explain()
    assert "for up to 1 day" in chain.explain() and f"link 1 {chain.link_ids[1]}" in chain.explain()
    (tmp_path / "token").write_text(chain.to_text())
    assert main(["inspect", str(tmp_path / "token"), "--json"]) == 0
    shown = json.loads(capsys.readouterr().out)["links"]
    assert [(each["id"], each["client"], each["subject"]) for each in shown] == [
        (each.id, each.client, each.subject) for each in chain.links
    ]
    with fails(InvalidToken, "bad_signature"):
        issuer.verifier.authenticate(chain.to_bytes().replace(b"k8s:ann", b"k8s:bob"))


def test_runs_belong_to_a_pool_and_a_subject():
    issuer = Issuer(client="bot", subject="ann")
    changes = [{}, {"subject": "bob"}, {"subject": None}, {"pool": "acme/other"}]
    owners = [owner_of(signed_links(issuer.issue(**change))[0]) for change in changes]
    assert len(set(owners)) == 4 and owners[0] == owner_of(signed_links(issuer.parent.chain)[0])


@pytest.mark.parametrize(
    ("role", "cause"),
    [
        ({"pool": None}, "must have a pool"),
        ({"subject": "ann"}, "must name its client"),
        ({"client": "a", "subject": "x" * 513}, "1 to 512"),
        ({"renewal": 367 * DAY}, "renewal: expected"),
    ],
)
def test_a_wrong_role_is_not_signed(role, cause):
    with fails(PolicyError, match=cause):
        Issuer(**role)

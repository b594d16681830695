"""What a holder can and cannot do to the issuer's ledger with requests of its own making."""

import hashlib
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amla_caps import Denied, MethodCapability, SigningKey, approve, mint, parse_policy
from amla_caps._api.chain import extend, signed_links
from amla_caps._author.signing import identity_field, link_fields
from amla_caps._wire.link import CONVERSATION
from amla_caps.issuer import _database
from tests.issuer.counted import (
    APPROVER,
    ROLE,
    code_of,
    count_at_the_issuer,
    paying,
    post,
    signed_for,
    spent,
    stored_rows,
)
from tests.issuer.harness import refusal

ANYTHING = [MethodCapability("**")]


@pytest.fixture
def home(home):
    return count_at_the_issuer(home)


def delegated(held, *capabilities):
    (chain, parent), key = held, SigningKey.generate()
    return chain.attenuate(parent, holder=key.public_key, capabilities=capabilities, ledger="issuer"), key


def totals(issuer, held):
    return post(issuer, "read", *held).json()["spent"]


def test_only_the_holder_is_heard_and_only_once(issuer, home):
    held = chain, key = issuer.chain()
    worker, workers_key = delegated(held, *ANYTHING)
    assert refusal(post(issuer, "charge", chain, workers_key, **paying("1"))) == (403, "not_holder")
    forged = post(issuer, "charge", chain, workers_key, **paying("1"), holder=str(key.public_key))
    assert refusal(forged) == (403, "invalid_proof")
    assert refusal(post(issuer, "read", *held, signed_at=int(issuer.now()) - 120)) == (403, "invalid_proof")
    for_another_route = signed_for(issuer, "raise", *held)
    assert refusal(issuer.call("POST", "/v1/ledger/read", **for_another_route)) == (403, "invalid_proof")

    request = signed_for(issuer, "charge", *held, **paying("1"))
    changed = request | {"content": request["content"].replace(b'"amount": "1"', b'"amount": "9"')}
    assert refusal(issuer.call("POST", "/v1/ledger/charge", **changed)) == (403, "invalid_proof")
    assert issuer.call("POST", "/v1/ledger/charge", **request).json()["paid"] == [0]
    assert refusal(issuer.call("POST", "/v1/ledger/charge", **request)) == (403, "proof_replayed")

    # A credential without the holder's proof changes nothing, and another client's reads nothing.
    body = {"token": chain.to_text(), "audience": "shop"}
    for who, code in (("alice", "forbidden"), ("admin", "forbidden"), ("shop", "invalid_proof")):
        assert refusal(issuer.call("POST", "/v1/ledger/charge", who, json=body | paying("1"))) == (403, code)
    elsewhere = body | paying("1", proof=chain.prove(key, "pay", audience="bank"))
    assert refusal(issuer.call("POST", "/v1/ledger/charge", "shop", json=elsewhere)) == (403, "invalid_proof")
    assert refusal(issuer.call("POST", "/v1/ledger/read", "bob", json=body)) == (403, "forbidden")
    assert refusal(post(issuer, "spend-proof", *held, id="0" * 32)) == (403, "forbidden")
    assert totals(issuer, (worker, workers_key)) == ["1", "1"]


def test_a_request_that_is_replayed_at_another_replica_is_not_counted_again(serve, database):
    one, two = serve(database=database), serve(database=database)
    held = one.chain()
    charge = paying("5")
    request = signed_for(one, "charge", *held, **charge)
    assert [each.call("POST", "/v1/ledger/charge", **request).json()["paid"] for each in (one, two)] == [[0], [0]]
    assert totals(two, held) == ["1", "5"]
    # The id covers no other content, whether it is a request's or a journalled call's.
    post(two, "charge", *held, **charge | {"sums": {"amount": "7"}})
    assert totals(two, held) == ["2", "12"]
    for amount in ("0", "20", "20"):
        post(two, "charge", *held, **paying(amount, run_call="a" * 64))
    assert totals(one, held) == ["3", "32"]


def test_a_chain_that_is_over_or_not_this_issuers_is_refused(issuer, home):
    key, root = SigningKey.generate(), SigningKey.load(home.path / "keys" / "root-1.pem")
    for signer, ledger, cause in ((key, "issuer", "trusted root"), (root, "issuer", "log"), (root, None, "role")):
        chain = mint(signer, holder=key.public_key, capabilities=ANYTHING, ttl=600, ledger=ledger, pool="test/alice")
        answer = post(issuer, "read", chain, key)
        assert refusal(answer) == (403, "invalid_token") and cause in answer.json()["detail"]
    held, disabled = issuer.chain(), issuer.chain("bob")
    issuer.admin("clients/bob/disable")
    assert refusal(post(issuer, "read", *disabled)) == (403, "revoked")
    issuer.skew = 901
    assert refusal(post(issuer, "charge", *held, **paying("1"))) == (403, "expired")


def test_a_worker_cannot_charge_the_links_above_it_more_than_its_own_allows(issuer):
    planner = issuer.chain()
    worker = delegated(planner, MethodCapability("pay", max_total={"amount": 5}))
    assert post(issuer, "charge", *worker, **paying("50", [0, 1])).json()["paid"] is None
    for fields in (
        paying("50", [0]),
        paying("50", [0, 1, 2]),
        paying("50", [0, 1], sums={}),
        paying("-1", [0, 1]),
        paying("1e-5", [0, 1]),
        paying("50", [0], from_link=0, run_call="a" * 64),
        paying("1", [0, 1], method="credit", by={"customer": "a" * 64}),
        paying("1", [0, 1], limit=10**6),
    ):
        assert refusal(post(issuer, "charge", *worker, **fields)) == (422, "invalid_request"), fields
    late = paying("50", [0, 1], from_link=0, run_call="a" * 64)
    assert post(issuer, "charge", *worker, **late).json()["paid"] is None
    values = [{"link": 0, "source": "contacts", "values": ["a" * 64]}]
    assert refusal(post(issuer, "report", *worker, method="contacts/search", sources=values))[0] == 422
    assert stored_rows(issuer.home) == {}

    # A shared budget that tests nothing is charged even if the runner leaves it out.
    credit = paying("11", [0], method="credit", by={"customer": "a" * 64})
    assert post(issuer, "charge", *planner, **credit).json()["paid"] is None


def test_no_holder_can_spend_the_approval_of_another_tree(issuer, client_of):
    alice = client_of(issuer).authority()
    approval = approve(APPROVER, alice.chain, "wipe")
    sent = []
    send = alice._verified.books._send
    alice._verified.books._send = lambda route, body, *rest: sent.append(body) or send(route, body, *rest)
    assert alice.check("wipe", {}, [approval])
    stolen = {"id": "0" * 32, "method": "wipe", "rules": sent[0]["rules"], "approvals": sent[0]["approvals"]}
    assert post(issuer, "charge", *issuer.chain("bob"), **stolen).json()["paid"] == [0, 0]
    assert alice.authorize("wipe", {}, [approval])


def test_a_worker_and_all_its_descendants_fill_only_their_share(serve, client_of, monkeypatch):
    monkeypatch.setattr(_database, "DEFAULT_QUOTA", 36)
    planner = client_of(serve()).authority()
    manager = planner.delegate(ANYTHING)
    greedy, modest = manager.delegate(ANYTHING), manager.delegate(ANYTHING)

    def opens(authority, name):
        authority.authorize("contacts/search").report([name])
        is_held = authority.check("mail/send", {"to": name}).allowed
        try:
            return is_held, authority.authorize("credit", {"customer": name, "amount": 1}).code
        except Denied as error:
            return is_held, error.code

    outcomes = [opens(greedy.delegate(ANYTHING), f"greedy {number}") for number in range(6)]
    assert outcomes == [(True, "allowed")] * 4 + [(False, "ledger_full")] * 2
    assert "reached its quota" in greedy.check("mail/send", {"to": "more"}).reason
    assert [opens(each, "new") for each in (modest, manager, planner)] == [(True, "allowed")] * 3

    # Its own counters fill a quota of its own.
    many = planner.delegate([MethodCapability("pay", max_calls=1, name=f"n{number}") for number in range(40)])
    for _ in range(36):
        many.authorize("pay", {"amount": 0})
    assert code_of(many.authorize, "pay", {"amount": 0}) == "ledger_full"
    assert planner.delegate([MethodCapability("pay", max_calls=1)]).authorize("pay", {"amount": 1})
    assert spent(planner) == [37, 1]


def test_a_worker_that_floods_is_limited_before_its_parent_is(home, serve, monkeypatch):
    home.save(limits={"charges_per_second": 4})
    monkeypatch.setattr("amla_caps.issuer._rates.time", type("Still", (), {"monotonic": staticmethod(lambda: 0.0)}))
    issuer = serve()
    planner = issuer.chain()
    worker = delegated(planner, *ANYTHING)
    statuses = [post(issuer, "read", *delegated(worker, *ANYTHING)).status_code for _ in range(10)]
    assert statuses == [200] * 4 + [429] * 6
    assert post(issuer, "read", *planner).status_code == 200


_HASH = st.sampled_from([hashlib.sha256(bytes([each])).hexdigest() for each in range(3)])
_METHOD = st.sampled_from(["pay", "credit", "wipe", "web/get", "web/post", "contacts/search"])
_SOURCES = st.lists(
    st.fixed_dictionaries(
        {"link": st.just(0), "source": st.just("contacts"), "values": st.lists(_HASH, min_size=1, max_size=3)}
    ),
    max_size=2,
)


def _requests(keys):
    """`keys` are those of another tree's rows, which a holder tries wherever the protocol takes a hash."""
    hashes = _HASH | st.sampled_from(keys)
    approvals = st.fixed_dictionaries(
        {"signer": st.just(APPROVER.public_key.to_bytes().hex()), "digest": hashes, "expires_at": st.just(2**36)}
    )
    charges = st.fixed_dictionaries(
        {
            "id": st.sampled_from(["0" * 32, "1" * 32]),
            "method": _METHOD,
            "rules": st.sampled_from([[0], [0, 1], [0, 2], [0, 1, 2]]),
            "sums": st.fixed_dictionaries({"amount": st.sampled_from(["0", "1", "0.5", "101", "-1", "9" * 520])}),
            "by": st.fixed_dictionaries({"customer": hashes}),
            "approvals": st.lists(approvals, max_size=1),
        },
        optional={"run_call": hashes, "from_link": st.integers(0, 2), "dry_run": st.booleans()},
    )
    return st.one_of(
        *[st.tuples(st.just("charge"), charges)] * 3,
        st.tuples(st.just("report"), st.fixed_dictionaries({"method": _METHOD, "sources": _SOURCES})),
        st.tuples(st.just("look-up"), st.fixed_dictionaries({"sources": _SOURCES})),
        st.tuples(st.just("take-over"), st.just({"totals": ["0", "3"]}) | st.just({"totals": ["2", "0"]})),
        st.tuples(st.just("raise"), st.fixed_dictionaries({"label": st.sampled_from(["untrusted", "other"])})),
    )


@pytest.mark.full
def test_no_request_lowers_a_row_or_touches_or_shows_another_trees(issuer, home, client_of):
    bob = client_of(issuer, "bob").authority()
    bob.authorize("pay", {"amount": 77.25})
    bob.authorize("credit", {"customer": "x", "amount": 7.25})
    bob.authorize("contacts/search").report(["x"])
    bob.authorize("web/get")
    bobs = stored_rows(home)

    planner = issuer.chain()
    # This link copies the role's rules and bob's conversation, in the hope of sharing his rows.
    key, rules = SigningKey.generate(), {name: ROLE[name] for name in ("version", "allow", "sources", "labels")}
    fields = link_fields(key.public_key, parse_policy(rules), 600, issuer.now, ledger="issuer")
    fields[CONVERSATION] = identity_field(signed_links(bob.chain)[0].grant.conversation)
    holders = [planner, (extend(*planner, fields, issuer.now, 1 << 16), key)]
    accepted = set()

    @settings(max_examples=400)
    @given(st.sampled_from(holders), _requests([each.hex() for each in sorted(bobs)]))
    def run(held, request):
        before, (route, fields) = stored_rows(home), request
        answer, after = post(issuer, route, *held, **fields), stored_rows(home)
        assert answer.status_code in (200, 422), answer.text
        accepted.update([route] * (answer.status_code == 200))
        assert all(Decimal(after[row][1]) >= Decimal(total) for row, (_, total) in before.items())
        assert {row: after[row] for row in after if after[row][0][:32] == bobs_tree} == bobs
        assert "7.25" not in answer.text and not any(row.hex() in answer.text for row in bobs)

    [bobs_tree] = {tree[:32] for tree, _ in bobs.values()}
    run()
    assert accepted == {"charge", "report", "look-up", "raise", "take-over"} and len(stored_rows(home)) > len(bobs) + 20

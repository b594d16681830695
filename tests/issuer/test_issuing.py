import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from amla_caps import Chain, InvalidToken, MemoryLedger, MethodCapability, PolicyError, SigningKey, Verifier
from amla_caps.issuer import rotate_key
from tests.issuer.harness import REFUND, eventually, proof, refusal

ORDERS = [MethodCapability("shop/orders/*")]


def test_a_role_is_one_link_in_the_clients_pool(either, home, runner):
    chain, key = either.chain()
    [link] = chain.links
    assert (link.pool, link.ledger, link.max_depth, link.holder) == ("test/alice", home.ledger_id, 2, key.public_key)
    authority = runner.verify(chain, key)
    assert authority.check(REFUND, {"amount": 100}).allowed
    assert authority.check(REFUND, {"amount": 101}).code == "constraint_failed"
    [entry] = either.log()
    assert entry["token"] == chain.to_text()
    assert entry["credential"] == f"key:{home.key_id('alice')}"
    assert entry["expires_at"] - entry["issued_at"] == 900


def test_less_is_a_second_link_that_cannot_be_cut_off(issuer, runner):
    chain, key = issuer.chain(allow=[{"method": REFUND, "params": {"amount": "<=10"}}])
    assert len(chain.links) == 2
    authority = runner.verify(chain, key)
    assert [authority.check(REFUND, {"amount": each}).allowed for each in (10, 11, -1)] == [True, False, False]
    assert not authority.permits("shop/orders/list")
    with pytest.raises(InvalidToken) as caught:
        runner.verify(Chain(chain.links[:1]), key)
    assert caught.value.code == "not_holder"


@pytest.mark.parametrize("asked", [{}, {"allow": [{"method": "shop/**"}]}])
def test_ttl_and_depth_are_cut_to_the_role(issuer, runner, asked):
    chain, key = issuer.chain(ttl=10**6, max_depth=30, **asked)
    assert chain.expires_at <= issuer.now() + 900
    last = runner.verify(chain, key).delegate(ORDERS).delegate(ORDERS)
    with pytest.raises(PolicyError, match="max_depth"):
        last.delegate(ORDERS)
    shallow, _ = issuer.chain(ttl=30.0, max_depth=0, **asked)
    assert (shallow.links[-1].max_depth, shallow.expires_at <= issuer.now() + 30) == (0, True)


def test_a_role_without_depth_can_still_be_narrowed(issuer, home):
    chain, key = issuer.chain("bob", role="reader", allow=[{"method": "docs/read"}])
    authority = Verifier([home.root], audience="docs").verify(chain, key)
    assert authority.check("docs/read").allowed
    with pytest.raises(PolicyError, match="max_depth"):
        authority.delegate([MethodCapability("docs/read")])


def test_refusals(issuer):
    cases = [
        ("alice", {"role": "reader"}, (403, "role_not_allowed")),
        ("alice", {"role": "nobody"}, (403, "role_not_allowed")),
        ("bob", {}, (403, "role_not_allowed")),
        ("bob", {"role": "reader", "audience": "bank"}, (403, "exceeds_role")),
        ("alice", {"allow": [{"method": "bank/pay"}]}, (403, "exceeds_role")),
        ("alice", {"allow": [{"method": REFUND, "params": {"amount": "<=101"}}]}, (403, "exceeds_role")),
        ("alice", {"allow": [{"method": REFUND, "params": {"amount": "=<5"}}]}, (422, "invalid_request")),
        ("alice", {"allow": ["oQ"]}, (422, "invalid_request")),
        ("alice", {"allow": [{"method": REFUND, "params": {"x": ["y" * 70_000]}}]}, (422, "invalid_request")),
        ("alice", {"alow": []}, (422, "invalid_request")),
        ("alice", {"pool": "test/bob"}, (422, "invalid_request")),
        ("alice", {"ttl": "60"}, (422, "invalid_request")),
        ("alice", {"ttl": 60.5}, (422, "invalid_request")),
        ("alice", {"ttl": 0}, (422, "invalid_request")),
        ("admin", {"role": "support"}, (403, "forbidden")),
        (None, {}, (401, "unauthenticated")),
        ("amla_key_" + "A" * 43, {}, (401, "unauthenticated")),
        (issuer.home.keys["alice"][:-1], {}, (401, "unauthenticated")),
        (issuer.home.hashes["alice"].removeprefix("sha256:"), {}, (401, "unauthenticated")),
    ]
    assert [refusal(issuer.ask(who, **asked)) for who, asked, _ in cases] == [expected for *_, expected in cases]
    assert issuer.log() == []


def test_an_empty_list_allows_nothing(issuer, runner):
    assert not runner.verify(*issuer.chain(allow=[])).permits("shop/orders/list")


def test_the_proof_binds_key_issuer_credential_request_and_purpose(issuer, home):
    key, alice = SigningKey.generate(), home.keys["alice"]
    body = issuer.signed("issue", "alice", key, ttl=60)["content"]

    def send(signature, content=body):
        headers = {"Content-Type": "application/json", "Amla-Proof": signature}
        return issuer.call("POST", "/v1/issue", "alice", headers, content=content)

    good = proof(key, "issue", "test", alice, body)
    for response in (
        send(""),
        send("not base64!"),
        send(proof(SigningKey.generate(), "issue", "test", alice, body)),
        send(proof(key, "issue", "another", alice, body)),
        send(proof(key, "issue", "test", home.keys["bob"], body)),
        send(proof(key, "revoke", "test", alice, body)),
        send(good, body.replace(b'"ttl": 60', b'"ttl": 600')),
        issuer.ask(signed_at=int(issuer.now()) - 62),
        issuer.ask(signed_at=int(issuer.now()) + 600),
        issuer.ask(holder="ed25519:AQ" + "A" * 41),  # The neutral point, for which anyone can sign.
    ):
        assert refusal(response) == (403, "invalid_proof")
    assert send(good).status_code == 200


def test_a_request_sent_many_times_at_once_is_answered_once(either):
    request = either.signed("issue", "alice", SigningKey.generate())
    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(lambda _: either.call("POST", "/v1/issue", "alice", **request), range(16)))
    assert [refusal(each) for each in responses if each.status_code != 200] == [(403, "proof_replayed")] * 15
    assert len(either.log()) == 1


def test_asking_again_refills_nothing_after_a_restart_or_a_rotation(spawn, home, runner):
    def refund(server, who="alice", **asked):
        return runner.verify(*server.chain(who, role="support", **asked)).check(REFUND, {"amount": 1}).code

    server = spawn()
    for _ in range(3):
        runner.verify(*server.chain()).authorize(REFUND, {"amount": 1})
    assert refund(server) == "budget_exhausted"
    assert refund(server, allow=[{"method": REFUND, "max_calls": 1000}]) == "budget_exhausted"
    with pytest.raises(InvalidToken, match="counted in the ledger"):
        Verifier([home.root], ledger=MemoryLedger()).verify(*server.chain())

    server.stop()
    server = spawn()
    assert refund(server) == "budget_exhausted"

    new_root = rotate_key(home.path, after=0)
    server.wait_for_keys(2)
    runner.update_roots([new_root])
    assert refund(server) == "budget_exhausted"
    assert refund(server, "bob") == "allowed"


_ENTRY = st.fixed_dictionaries(
    {"method": st.sampled_from(["**", "shop/**", "*/refunds/*", REFUND, "shop/orders/list", "bank/pay"])},
    optional={
        "params": st.fixed_dictionaries({"amount": st.sampled_from(["<=1000", ">-50", "!=3", "<=5", "exists:true"])}),
        "max_calls": st.integers(0, 10**6),
    },
)
_CALLS = [(method, {"amount": amount}) for method in (REFUND, "shop/x", "bank/pay") for amount in (-1, 5, 101, "5")]


@settings(max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(allow=st.lists(_ENTRY, max_size=3), ttl=st.integers(60, 10**9), max_depth=st.integers(0, 100))
def test_no_request_gets_more_than_the_role(issuer, runner, allow, ttl, max_depth):
    response = issuer.ask(allow=allow, ttl=ttl, max_depth=max_depth)
    if response.status_code != 200:
        assert refusal(response) == (403, "exceeds_role")
        return
    chain = Chain.from_text(response.json()["token"])
    assert chain.expires_at <= issuer.now() + 900
    assert (chain.links[0].pool, chain.links[-1].max_depth <= 2) == ("test/alice", True)
    assert all(call == (REFUND, {"amount": 5}) for call in _CALLS if runner.check(chain, *call).allowed)


def test_the_quota_of_live_chains_is_each_clients_and_frees_itself(home, serve, database):
    home.save(limits={"live_chains": 3})
    issuer = serve(database=database)
    with ThreadPoolExecutor(6) as pool:
        statuses = sorted(pool.map(lambda _: issuer.ask().status_code, range(6)))
    assert statuses == [200] * 3 + [409] * 3
    assert refusal(issuer.ask()) == (409, "quota_exceeded")
    assert issuer.ask("bob", role="support").status_code == 200
    issuer.skew = 901
    assert issuer.ask().status_code == 200


def test_the_log_is_paged_and_private(either):
    alice = [either.chain()[0].link_ids[-1] for _ in range(5)]
    bob = [either.chain("bob", role="reader")[0].link_ids[-1]]
    for who, expected in (("alice", alice), ("bob", bob), ("admin", alice + bob)):
        assert [each["link_id"] for each in either.log(who, limit=2)] == expected
    assert refusal(either.call("GET", "/v1/log?client=alice", "bob")) == (403, "forbidden")
    assert refusal(either.call("GET", "/v1/log?client=bob&client=alice", "bob")) == (403, "forbidden")
    assert refusal(either.call("GET", "/v1/log?client=x'%20OR%201=1", "admin")) == (422, "invalid_request")
    assert refusal(either.call("GET", "/v1/log")) == (401, "unauthenticated")
    assert [each["link_id"] for each in either.call("GET", "/v1/log?client=bob", "admin").json()["entries"]] == bob


def test_a_client_named_like_an_admin_is_no_admin(home, serve):
    home.policy["clients"]["admin"] = home.policy["clients"].pop("bob")
    home.save()
    issuer = serve()
    issuer.chain()
    assert issuer.log("bob") == []
    assert refusal(issuer.admin("clients/alice/disable", "bob")) == (403, "forbidden")
    assert issuer.admin("clients/admin/disable").status_code == 200
    assert len(issuer.log("admin")) == 1


def test_old_entries_go_only_if_the_policy_says_so(home, serve, database):
    serve(database=database).chain()
    for changes, expected in (({}, [1, 2]), ({"keep_log": "1d"}, [2, 3])):
        home.save(**changes)
        later = serve(database=database)
        later.skew = 2 * 86400
        later.chain()
        assert [each["entry"] for each in later.log()] == expected


def test_dry_runs_see_the_ledger_and_charge_nothing(issuer, runner):
    chain, key = issuer.chain()
    runner.verify(chain, key).authorize(REFUND, {"amount": 1})

    def post(route, who="alice", token=chain.to_text(), **call):  # noqa: B008
        return issuer.call("POST", f"/v1/{route}", who, json={"token": token, **call})

    assert all(post("check", method=REFUND, params={"amount": 5}).json()["allowed"] for _ in range(4))
    verdict = post("check", method=REFUND, params={"amount": 500}).json()
    assert (verdict["code"], verdict["link"], verdict["rule"]) == ("constraint_failed", 0, "amount <= 100")
    seen = post("inspect", "admin").json()
    assert (seen["code"], seen["counted"], seen["budgets"][0]["left"]) == ("in_force", True, 2)
    assert refusal(post("inspect", "bob")) == refusal(post("check", "bob", method=REFUND)) == (403, "forbidden")
    assert refusal(post("inspect", token="amla.AAAA")) == (403, "invalid_token")

    issuer.revoke(chain, key)
    seen = post("inspect").json()
    assert (seen["in_force"], seen["code"], seen["links"][0]["revoked"]) == (False, "revoked", True)
    assert post("check", method="shop/orders/list").json()["code"] == "revoked"


def test_a_dry_run_says_when_it_cannot_see_the_ledger(home, serve):
    home.policy["roles"]["support"]["ledger"] = "0" * 24
    home.save()
    issuer = serve()
    call = {"token": issuer.chain()[0].to_text(), "method": REFUND, "params": {"amount": 5}}
    verdict = issuer.call("POST", "/v1/check", "alice", json=call).json()
    assert (verdict["allowed"], verdict["counted"]) == (True, False)


def test_a_credential_that_goes_while_its_body_is_on_the_way_gets_nothing(issuer, home):
    request = issuer.signed("issue", "alice", SigningKey.generate())

    def slowly():
        yield request["content"][:10]
        issuer.change_policy(clients={})
        yield request["content"][10:]

    response = issuer.call("POST", "/v1/issue", "alice", request["headers"], content=slowly())
    assert refusal(response) == (401, "unauthenticated")


def test_rotation_overlaps(issuer, home):
    old, _ = issuer.chain()
    new_root = rotate_key(home.path, after=300)
    assert [each["state"] for each in issuer.wait_for_keys(2)] == ["signing", "next"]
    assert [each.root for each in issuer.lists()] == [home.root, new_root]
    assert issuer.chain()[0].root == home.root

    issuer.skew = 301
    assert [each["state"] for each in issuer.wait_for_keys(2)] == ["previous", "signing"]
    assert issuer.chain()[0].root == new_root
    issuer.admin(f"links/{old.link_ids[0]}/revoke")
    assert [each.link_ids for each in issuer.lists()] == [old.link_ids] * 2

    # A key is deleted because it leaked, so a broken policy must not hold that up.
    (home.path / "policy.toml").write_text("broken")
    (home.path / "keys" / "root-1.pem").unlink()
    eventually(lambda: [each.root for each in issuer.lists()] == [new_root])
    response = issuer.call("POST", "/v1/inspect", "alice", json={"token": old.to_text()})
    assert refusal(response) == (403, "invalid_token")


def test_a_repeated_key_in_the_body_is_refused(issuer):
    body = json.dumps({"token": "x", "method": REFUND})[:-1] + ', "params": {"amount": 5, "amount": 5000}}'
    response = issuer.call("POST", "/v1/check", "alice", {"Content-Type": "application/json"}, content=body)
    assert refusal(response) == (400, "invalid_json")

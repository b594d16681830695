import shutil
import sqlite3
from contextlib import closing

import pytest

from amla_caps import MethodCapability, SigningKey, Verifier, mint
from amla_caps.issuer import _store, new_api_key
from tests.issuer.harness import refusal

ORDERS = [MethodCapability("shop/orders/*")]


def child(chain, key, **options):
    new = SigningKey.generate()
    return chain.attenuate(key, holder=new.public_key, capabilities=ORDERS, **options), new


def test_a_link_is_revoked_by_its_holder_or_one_above(either):
    top, planner = either.chain(allow=[{"method": "shop/**"}])
    (middle, worker), (other, sibling) = child(top, planner), child(top, planner)
    bottom, helper = child(middle, worker)

    assert refusal(either.revoke(middle, sibling)) == (403, "not_holder")
    assert refusal(either.revoke(bottom, helper, link_id=middle.link_ids[-1])) == (403, "not_holder")
    assert refusal(either.revoke(top, planner, link_id=top.link_ids[0])) == (403, "not_holder")
    assert refusal(either.revoke(other, sibling, link_id=middle.link_ids[-1])) == (403, "invalid_token")
    assert refusal(either.revoke(middle, sibling, holder=str(planner.public_key))) == (403, "invalid_proof")
    assert either.revoked() == set()

    assert either.revoke(bottom, planner).json()["added"] == 1
    assert either.revoke(other, sibling).json()["added"] == 1
    assert either.revoke(other, sibling).json()["added"] == 0
    assert either.revoked() == {bottom.link_ids[-1], other.link_ids[-1]}


def test_only_this_issuers_unexpired_chains_are_revoked_by_holders(issuer, home):
    key = SigningKey.generate()
    for root in (SigningKey.generate(), SigningKey.load(home.path / "keys" / "root-1.pem")):
        chain = mint(root, holder=key.public_key, capabilities=ORDERS, ttl=600, pool="test/alice")
        assert refusal(issuer.revoke(chain, key)) == (403, "invalid_token")
    chain, key = issuer.chain()
    issuer.skew = 1000
    assert refusal(issuer.revoke(chain, key)) == (403, "expired")


def test_a_worker_cannot_use_up_the_quota_that_would_revoke_it(home, serve, database):
    home.save(limits={"holder_revocations": 2})
    issuer = serve(database=database)
    top, planner = issuer.chain()
    middle, worker = child(top, planner)
    statuses = [issuer.revoke(child(middle, worker)[0], worker).status_code for _ in range(2)]
    assert statuses == [200, 200]
    assert refusal(issuer.revoke(child(middle, worker)[0], worker)) == (409, "quota_exceeded")
    assert issuer.revoke(middle, planner).json()["added"] == 1
    assert issuer.revoke(*issuer.chain("bob", role="reader")).json()["added"] == 1
    # In a chain of two links the client's own is still at depth 0.
    assert issuer.revoke(*issuer.chain(allow=[])).json()["added"] == 1


def test_admin_routes_are_for_admins(issuer, home):
    link = issuer.chain()[0].link_ids[0]
    key_id = home.key_id("bob")
    for path in (f"links/{link}/revoke", "clients/bob/disable", "clients/bob/enable", f"api-keys/{key_id}/revoke"):
        assert refusal(issuer.admin(path, "alice")) == (403, "forbidden")
        assert refusal(issuer.admin(path, None)) == (401, "unauthenticated")
    for typo in ("clients/alcie/disable", "clients/alcie/enable", f"api-keys/{'0' * 16}/revoke"):
        assert refusal(issuer.admin(typo)) == (404, "not_found")
    assert issuer.revoked() == set()


def test_a_delegated_link_stays_listed_for_as_long_as_any_chain_could_hold_it(either):
    delegated = child(*either.chain())[0].link_ids[-1]
    answer = either.admin(f"links/{delegated}/revoke").json()
    assert (answer["added"], answer["logged"]) == (1, False)
    for either.skew, listed in ((900, True), (900 + _store.GRACE + 1, False)):
        before = either.lists()[0].number
        either.revoke(*either.chain())
        assert (delegated in either.revoked()) == listed
        assert either.lists()[0].number > before


def test_disabling_revokes_live_chains_and_enabling_brings_none_back(either):
    chains = [either.chain(), either.chain(allow=[])]
    either.chain("bob", role="support")
    assert either.admin("clients/alice/disable").json()["added"] == 2
    assert either.revoked() == {chain.link_ids[-1] for chain, _ in chains}
    assert refusal(either.ask()) == refusal(either.call("GET", "/v1/log", "alice")) == (403, "client_disabled")
    assert either.ask("bob", role="support").status_code == 200

    assert either.admin("clients/alice/enable").json() == {"was_disabled": True}
    assert either.ask().status_code == 200
    chain, key = chains[0]
    assert refusal(either.ask(key=key, renews=chain.link_ids[-1])) == (403, "revoked")
    assert len(either.revoked()) == 2


def test_a_client_or_key_that_left_the_policy_can_still_be_revoked(issuer, home):
    issuer.chain()
    issuer.chain("bob", role="reader")
    issuer.change_policy(clients={})
    assert refusal(issuer.ask()) == (401, "unauthenticated")
    assert issuer.admin("clients/alice/disable").json()["added"] == 1
    assert issuer.admin(f"api-keys/{home.key_id('bob')}/revoke").json()["added"] == 1


def test_revoking_an_api_key_takes_its_chains_and_no_others(home, serve, database):
    second, stored = new_api_key()
    home.policy["clients"]["alice"]["api_keys"].append(stored)
    home.save()
    issuer = serve(database=database)
    leaked, _ = issuer.chain()
    issuer.chain(second)
    assert issuer.admin(f"api-keys/{home.key_id('alice')}/revoke").json()["added"] == 1
    assert issuer.revoked() == set(leaked.link_ids)
    assert refusal(issuer.ask()) == refusal(issuer.call("GET", "/v1/log", "alice")) == (401, "unauthenticated")
    assert issuer.ask(second).status_code == 200

    issuer.admin(f"api-keys/{home.key_id('admin')}/revoke")
    assert refusal(issuer.admin("clients/bob/disable")) == (401, "unauthenticated")


def test_a_revocation_follows_renewals(either):
    first, key = either.chain(ttl=10, allow=[])
    second, _ = either.chain(key=key, renews=first.link_ids[-1])
    third, _ = either.chain(key=key, renews=second.link_ids[-1])
    assert refusal(either.ask(renews=third.link_ids[-1])) == (403, "not_renewable")
    assert refusal(either.ask("bob", key, role="support", renews=third.link_ids[-1])) == (403, "not_renewable")

    # The id in an audit log may be that of a chain which ended long ago.
    either.skew = 500
    assert either.admin(f"links/{first.link_ids[0]}/revoke").json()["logged"]
    assert either.revoked() == {second.link_ids[-1], third.link_ids[-1]}
    either.skew = 86400
    for chain in (first, third):
        assert refusal(either.ask(key=key, renews=chain.link_ids[-1])) == (403, "revoked")


def test_the_list_has_an_etag_and_is_signed_again_before_it_expires(home, serve):
    home.save(revocation_ttl="1d")
    issuer = serve()
    issuer.skew = 100 - issuer.now() % 8640  # Well inside one signing period.

    def fetch(etag):
        return issuer.call("GET", "/v1/revocations", headers={"If-None-Match": etag})

    etag = fetch("").headers["etag"]
    assert [fetch(each).status_code for each in (etag, f'"x", W/{etag}', '"x"')] == [304, 304, 200]
    issuer.revoke(*issuer.chain())
    assert fetch(etag).status_code == 200
    [before] = issuer.lists()
    issuer.skew += 8640
    [after] = issuer.lists()
    assert (after.number, after.link_ids, after.expires_at) == (
        before.number,
        before.link_ids,
        before.expires_at + 8640,
    )


def test_a_full_list_is_said_to_be_full_and_keeps_room_for_admins(either, monkeypatch):
    issuer = either
    monkeypatch.setattr(_store, "MAX_REVOKED", 4)
    chains = [issuer.chain() for _ in range(6)]
    assert [issuer.revoke(*each).status_code for each in chains[:3]] == [200, 200, 409]
    assert issuer.admin(f"links/{chains[2][0].link_ids[0]}/revoke").status_code == 200
    assert refusal(issuer.admin("clients/alice/disable")) == (409, "revocation_list_full")
    assert refusal(issuer.ask()) == (403, "client_disabled")
    assert len(issuer.revoked()) == 3


def test_a_restored_database_does_not_use_a_list_number_again(serve, home, tmp_path):
    issuer, verifier = serve(), Verifier([home.root])
    with closing(sqlite3.connect(home.path / "issuer.db")) as db:
        db.execute("VACUUM INTO ?", (str(tmp_path / "backup.db"),))
    for _ in range(2):
        issuer.revoke(*issuer.chain())
    verifier.update_revocations(lost := issuer.lists()[0])
    issuer.stop()

    shutil.copy(tmp_path / "backup.db", home.path / "issuer.db")
    restored = serve()
    restored.revoke(*restored.chain())
    verifier.update_revocations(new := restored.lists()[0])
    assert new.number > lost.number


def test_a_clock_that_jumps_ahead_and_back_undoes_no_revocation(either):
    chain, _ = either.chain()
    revoked = {chain.link_ids[-1], child(*either.chain())[0].link_ids[-1]}
    for link_id in revoked:
        either.admin(f"links/{link_id}/revoke").raise_for_status()

    either.skew = 2 * 86400
    either.revoke(*either.chain()).raise_for_status()
    [ahead] = either.lists()
    assert revoked.isdisjoint(ahead.link_ids)

    either.skew = 0
    [back] = either.lists()
    assert revoked <= set(back.link_ids)
    assert back.number > ahead.number
    assert either.lists()[0].number == back.number


@pytest.mark.parametrize("ending", ["", "-wal", "-shm"])
def test_an_issuer_whose_database_lost_a_file_acknowledges_nothing(issuer, home, ending):
    chain, key = issuer.chain()
    (home.path / f"issuer.db{ending}").unlink()
    for response in (issuer.revoke(chain, key), issuer.ask(), issuer.call("GET", "/readyz")):
        assert refusal(response) == (503, "database_unavailable")

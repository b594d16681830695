"""Roles in version 2 of the policy language, and the conversations that their renewals go on with."""

import json

import pytest

from amla_caps import Deny, Label, MethodCapability, Param, PolicyError, SharedBudget, SigningKey
from amla_caps.client import IssuerClient
from amla_caps.issuer import create_app, rotate_key
from amla_runner.cli import main
from tests.issuer.harness import eventually, refusal

GIVEN = {"named": ["me@home.test"]}
ANYTHING = MethodCapability("**")


@pytest.fixture
def role(home):
    role = {
        "version": 2,
        "max_ttl": 900,
        "max_conversation": 2000,
        "ledger": home.ledger_id,
        "sources": {"contacts": {"method": "contacts", "result": "*"}, "named": "given"},
        "labels": {"untrusted": "web"},
        "allow": [
            {"method": ["contacts", "web", "post", "pay"]},
            {"method": "mail", "params": {"to": {"any": ["from:contacts", "from:named"]}}},
            {"method": "read", "params": {"path": {"all": ["check:no_symlinks", "check:mine"]}}},
        ],
        "deny": [{"method": "post", "after": "untrusted"}],
        "budget": [{"method": "pay", "max_calls": 1, "by": "to", "per": "5200w"}],
    }
    home.policy["roles"]["support"] = role
    home.save()
    return role


@pytest.fixture
def client(role, home, serve):
    checks = {"mine": lambda _: True}
    with IssuerClient(serve().url, home.keys["alice"], ledger=home.ledger, refresh=0.1, checks=checks) as client:
        yield client


def renewed(client, authority):
    before = authority.chain
    client._renewals[authority].due = 0
    eventually(lambda: authority.chain != before)


def test_a_renewal_keeps_labels_sources_and_counters_and_another_chain_shares_only_the_counters(client, home):
    authority = client.authority(given=GIVEN)
    authority.authorize("contacts").report(["ann@a.test"])
    assert authority.authorize("web") and authority.authorize("pay", {"to": "ann"})
    rotate_key(home.path, after=0)
    eventually(lambda: len(client.refresh()) == 2)
    renewed(client, authority)
    assert authority.chain.root != home.root

    calls = [("post", {}), ("mail", {"to": "ann@a.test"}), ("mail", {"to": "me@home.test"}), ("pay", {"to": "ann"})]
    assert [authority.check(*call).code for call in calls] == ["forbidden", "allowed", "allowed", "budget_exhausted"]
    other = client.authority(given={"named": []})
    assert [other.check(*call).allowed for call in calls] == [True, False, False, False]


def test_a_request_for_less_may_restrict_and_is_renewed_only_if_nothing_would_start_afresh(client):
    less = client.authority(capabilities=[ANYTHING, Deny("pay", Param("to") == "bob")], given=GIVEN)
    less.authorize("web")
    renewed(client, less)
    assert [less.check(*call).link for call in (("pay", {"to": "bob"}), ("post", {}))] == [1, 0]
    for stateful in (SharedBudget("web", max_calls=1), Label("seen", "web")):
        assert client.authority(capabilities=[ANYTHING, stateful], given=GIVEN) not in client._renewals


def test_checks_run_at_the_runner_and_never_at_the_issuer(client, tmp_path):
    authority, params = client.authority(given=GIVEN), {"path": str(tmp_path)}
    assert authority.check("read", params)
    assert "no_symlinks cannot tell" in client.check(authority.chain, "read", params)["reason"]


def test_what_cannot_go_on_with_its_conversation_is_not_renewed(role, serve):
    issuer = serve()

    def renew(chain, key, **more):
        return issuer.ask("alice", key, renews=chain.link_ids[-1], given=GIVEN, **more)

    first, key = issuer.chain(given=GIVEN)
    issuer.skew = 1500
    last, _ = issuer.chain("alice", key, renews=first.link_ids[-1], given=GIVEN)
    assert last.expires_at == first.expires_at - 900 + 2000
    assert refusal(renew(last, key)) == (403, "not_renewable")

    chain, key = issuer.chain(given=GIVEN)
    own_label = {"version": 2, "labels": {"seen": "web"}, "allow": [{"method": "**"}]}
    assert refusal(renew(chain, key, policy=own_label)) == (403, "not_renewable")
    assert renew(chain, key).status_code == 200
    role["labels"]["untrusted"] = ["web", "contacts"]
    issuer.change_policy()
    assert refusal(renew(chain, key)) == (403, "not_renewable")


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"given": {"named": [], "contacts": ["spy@b.test"]}},
        {"given": GIVEN, "policy": {"allow": []}, "allow": []},
        {"given": GIVEN, "policy": "oQsB"},
        {"given": GIVEN, "policy": "oQyBogFhYWFhAQ"},
        {"given": GIVEN, "policy": {"version": 2, "allow": [], "deny": [{"method": "a", "after": "untrusted"}]}},
    ],
)
def test_a_wrong_request_is_named(role, serve, fields):
    assert refusal(serve().ask(**fields))[1] == "invalid_request"


def test_a_role_keeps_the_old_form_unless_it_opts_in(role, home):
    for change, cause in [({"version": 1}, "needs version = 2"), ({"max_conversation": 60}, "from 900 seconds")]:
        (home.path / "policy.toml").write_text(
            json.dumps({**home.policy, "roles": {"support": role | change}, "clients": {}})
        )
        with pytest.raises(PolicyError, match=cause):
            create_app(home.path)


def test_the_policys_version_is_that_of_its_roles(home, serve, runner):
    home.save(version=2)
    authority = runner.verify(*serve().chain())
    assert "note" in authority.check("shop/refunds/create", {"amount": 1, "note": "x"}).reason


def test_the_token_command_gives_values(role, home, serve, runner, tmp_path, monkeypatch, capsys):
    key = SigningKey.generate()
    key.save(tmp_path / "key.pem")
    monkeypatch.setenv("AMLA_API_KEY", home.keys["alice"])
    words = ["--url", serve().url, "--key", str(tmp_path / "key.pem"), "--given", "named=me@home.test"]
    assert main(["issuer", "token", *words]) == 0
    assert runner.verify(capsys.readouterr().out, key).check("mail", {"to": "me@home.test"})

"""Denies, asks and shared budgets, which no capability can void."""

import pickle

import pytest

from amla_caps import (
    Ask,
    Authority,
    Chain,
    Denied,
    Deny,
    MemoryLedger,
    MethodCapability,
    Param,
    PolicyError,
    SharedBudget,
    SigningKey,
    approve,
    parse_policy,
)
from tests.caps.world import World, fails

ANYTHING = MethodCapability("**")
BOSS = SigningKey.generate()
POLICY = f"""
version = 2

[[allow]]
method = ["shop/*", "mail/send"]

[[allow]]
method = "fs/*"
params.path = "path_under:/repo"
free = ["head"]

[[deny]]
method = "fs/**"
params.path = "glob:**/.env*"

[[deny]]
method = "shop/close"

[[ask]]
method = "shop/refund"
params.amount = ">50"
approvers = ["{BOSS.public_key}"]

[[budget]]
name = "goodwill"
method = ["shop/refund", "shop/credit"]
max_total = {{ amount = 100 }}
by = "customer"
per = "1d"
"""


@pytest.fixture
def world():
    return World()


@pytest.fixture
def shop(world):
    return world.grant(*parse_policy(POLICY), ttl=2 * 86400)


def test_a_file_and_python_and_the_token_say_the_same(shop):
    in_python = [
        MethodCapability(["shop/*", "mail/send"]),
        MethodCapability("fs/*", Param("path").path_under("/repo"), free=["head"]),
        Deny("fs/**", Param("path").glob("**/.env*")),
        Deny("shop/close"),
        Ask("shop/refund", Param("amount") > 50, approvers=[BOSS.public_key]),
        SharedBudget(
            ["shop/refund", "shop/credit"], max_total={"amount": 100}, by="customer", per=86400, name="goodwill"
        ),
    ]
    assert parse_policy(POLICY) == in_python == list(Chain.from_text(shop.chain.to_text()).links[0].capabilities)
    assert pickle.loads(pickle.dumps(in_python)) == in_python
    assert Deny("a") != MethodCapability("a")


def test_an_allow_that_tests_an_argument_refuses_those_it_does_not_name(shop):
    assert shop.check("fs/read", {"path": "/repo/a", "head": 3})
    assert 'the call has "tail"' in shop.check("fs/read", {"path": "/repo/a", "tail": 3}).reason
    assert shop.check("mail/send", {"anything": 1})


def test_a_deny_holds_against_any_capability_and_any_later_link(shop):
    for authority in (shop, shop.delegate([ANYTHING])):
        decision = authority.check("fs/read", {"path": "/repo/api/.env"})
        assert (decision.code, decision.link) == ("forbidden", 0)
        assert decision.rule == 'deny fs/** if path is a path that matches "**/.env*"'
        assert (authority.permits("shop/close"), authority.permits("fs/read")) == (False, True)
    assert "leaves a doubt" in shop.check("fs/read", {"path": "/repo/.ENV"}).reason
    assert "/repo/.env" not in shop.check("fs/read", {"path": "/repo/.env"}).describe(["path"])


def test_a_shared_budget_counts_each_value_across_methods_and_approvals(world, shop):
    def refund(amount, customer="ann"):
        params = {"amount": amount, "customer": customer}
        return shop.authorize(
            "shop/refund", params, [approve(BOSS, shop.chain, "shop/refund", params, clock=world.clock)]
        )

    assert shop.check("shop/refund", {"amount": 60, "customer": "ann"}).code == "approval_required"
    assert [tuple(each) for each in refund(60).charges] == [(0, "goodwill", "amount", 60)]
    assert shop.authorize("shop/credit", {"amount": 30, "customer": "ann"}).paid_by == ("shop/*, mail/send",)
    with fails(Denied, "budget_exhausted", 'only 10 is left of the budget of goodwill for the customer "ann"'):
        refund(11)
    # Nobody is asked to approve a call that a budget would refuse.
    assert shop.check("shop/refund", {"amount": 60, "customer": "ann"}).code == "budget_exhausted"
    assert all(refund(100, other) for other in ("Ann", 1, "1", True))
    with fails(Denied, "budget_exhausted"):
        refund(1, 1.0)
    world.now += 86400
    assert refund(100)


@pytest.mark.parametrize(
    "params",
    [
        {"customer": "a"},
        {"amount": -1, "customer": "a"},
        {"amount": "1", "customer": "a"},
        {"amount": 1},
        {"amount": 1, "customer": ["a"]},
    ],
)
def test_a_call_that_a_budget_cannot_count_is_denied(shop, params):
    assert shop.check("shop/credit", params).code == "constraint_failed"


def test_one_caller_that_invents_values_starves_no_other():
    world = World(MemoryLedger(quota=3))
    parent = world.grant(MethodCapability("**", max_calls=100), SharedBudget("pay", max_calls=2, by="to"))
    first, second = parent.delegate([ANYTHING]), parent.delegate([ANYTHING])
    assert all(first.authorize("pay", {"to": n}) for n in range(3))
    with fails(Denied, "ledger_full", "quota of 3 counters"):
        first.authorize("pay", {"to": 3})
    assert first.authorize("pay", {"to": 0}) and second.authorize("pay", {"to": 3})
    assert second.check("pay", {"to": 0}).code == "budget_exhausted"


def test_a_pool_shares_a_budget_between_chains(world):
    policy = [ANYTHING, SharedBudget("pay", max_calls=1, per=60)]
    assert world.grant(*policy, pool="team").authorize("pay")
    assert [each.left for each in world.grant(*policy, pool="team").remaining()] == [0]
    with fails(PolicyError, match="needs per"):
        world.mint(ANYTHING, SharedBudget("pay", max_calls=1), pool="team")


def test_the_host_answers_only_an_ask_that_names_nobody(world):
    authority = Authority.for_capabilities([ANYTHING, Ask("rm"), Ask("pay", approvers=[BOSS.public_key])])
    for held, method in ((authority, "rm"), (world.grant(ANYTHING).delegate([ANYTHING, Ask("rm")]), "rm")):
        approval = held.approve(method, {"a": 1})
        assert held.authorize(method, {"a": 1}, [approval])
        assert held.check(method, {"a": 1}, [approval]).code == "approval_required"
    assert authority.check("pay", {}, [authority.approve("pay")]).code == "approval_required"
    for leaving in (
        lambda: world.mint(ANYTHING, Ask("rm")),
        lambda: authority.delegate_to(BOSS.public_key, [Ask("rm")]),
    ):
        with fails(PolicyError, match="names no approvers"):
            leaving()


def test_each_rule_is_put_into_words(shop):
    assert shop.explain("fs/read") == (
        'path is a path under "/repo", no arguments but head, path; forbidden if path is a path that matches "**/.env*"'
    )
    assert shop.explain("shop/refund") == (
        "needs an approval if amount > 50; total amount at most 100 per day for each customer, "
        "shared by shop/refund, shop/credit"
    )
    assert "deny shop/close: forbidden" in shop.explain()
    assert "must allow" in Authority.for_capabilities([Deny("a")]).explain()


def test_a_check_cannot_change_the_call_and_its_failure_is_named(tmp_path):
    def meddle(value):
        value.clear()
        raise RuntimeError("a secret")

    policy = [MethodCapability("a", Param("x").check("meddle")), MethodCapability("b", Param("x").check("no_symlinks"))]
    authority, params = Authority.for_capabilities(policy, checks={"meddle": meddle}), {"x": [1]}
    reason = authority.check("a", params).reason
    assert "the check meddle failed" in reason and "a secret" not in reason and params == {"x": [1]}
    assert "must pass it in checks=" in Authority.for_capabilities(policy).check("a", params).reason

    (tmp_path / "link").symlink_to("elsewhere")
    paths = [tmp_path, tmp_path / "new" / "file", tmp_path / "link", tmp_path / "link" / "below", "relative"]
    assert [authority.check("b", {"x": str(path)}).allowed for path in paths] == [True, True, False, False, False]

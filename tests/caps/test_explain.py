"""What a holder can learn of its authority: budgets, limits, explanations and warnings."""

import pytest

from amla_caps import (
    Budget,
    MethodCapability,
    Param,
)
from tests.caps.forge import NOW
from tests.caps.refunds import ANYTHING, CREATE, LIMITS, SMALL, amount, euros


def test_remaining(world):
    authority = world.grant(MethodCapability("a"), MethodCapability("b", max_calls=5, per=60, name="n"), pool="team")
    world.now += 61
    authority.authorize("b")
    authority.authorize("b")
    assert authority.remaining() == [Budget(0, "n", None, 5, 2, 3, 60, NOW + 120)]
    assert "n: 3 of 5 calls, renews at 2027-01-15 08:02:00 UTC" in authority.explain()
    lowered = world.grant(MethodCapability("b", max_calls=1, per=60, name="n"), pool="team")
    assert lowered.remaining() == [Budget(0, "n", None, 1, 2, 0, 60, NOW + 120)]
    assert world.grant(ANYTHING).remaining() == []


def test_permits_and_the_limits_of_one_method(world, worker):
    assert [worker.permits(name) for name in ("shop.refunds.create", "shop/refunds/void", "**")] == [True, False, False]
    assert worker.explain("shop.refunds.create") == LIMITS
    assert worker.explain("shop/refunds/void") == "not allowed"
    assert world.grant(SMALL, ANYTHING).explain(CREATE) == ""
    asking = world.grant(SMALL, MethodCapability("**", approvers=[world.root.public_key]))
    assert asking.explain(CREATE) == "either (amount <= 100) or (with an approval)"


def test_explain(world, worker):
    worker.authorize(CREATE, euros(0.5))
    first, second = worker.chain.links
    assert worker.explain().split("\n") == [
        f"root {world.root.public_key}",
        f"`- link 0 {first.id}",
        f"     held by {first.holder}",
        "     good until 2027-01-15 09:00:00 UTC",
        f"     allows shop/refunds/*: {LIMITS.replace('100', '5000')}",
        f"  `- link 1 {second.id}",
        f"       held by {second.holder}",
        "       good until 2027-01-15 09:00:00 UTC",
        f'       counted in ledger "{world.ledger.id}"',
        f'       allows {CREATE} ("small"): amount <= 100',
        "",
        "In effect, until 2027-01-15 09:00:00 UTC:",
        f"  {CREATE}: {LIMITS}",
        "",
        "Budgets left:",
        "  link 0, shop/refunds/*: 19 of 20 calls",
        "  link 0, shop/refunds/*: 299.5 of 300 amount",
    ]
    world.now += 3600
    assert "Not in force: every call is denied by link 0" in worker.explain()


@pytest.mark.parametrize(
    ("parent", "child", "effect"),
    [
        (["a/*"], [], ["nothing"]),
        (["a/b", "a/c"], ["a/*"], ["a/b: any arguments", "a/c: any arguments"]),
        (["a/*"], ["**"], ["a/*: any arguments"]),
        (["a/*"], ["*/b"], ["any other method that matches a pattern in every link, within those links' limits"]),
        (
            ["a/*", "b/*"],
            ["a/x", "*/y"],
            ["a/x: any arguments", "any other method that matches a pattern in every link, within those links' limits"],
        ),
        (
            [f"a{n}/*" for n in range(400)],
            ["**"],
            ["what every link above allows; there are too many patterns to sum up"],
        ),
    ],
)
def test_what_is_in_effect(world, parent, child, effect):
    chain, _ = world.attenuate(world.mint(*map(MethodCapability, parent)), *map(MethodCapability, child))
    assert [line.strip() for line in chain.explain().split("\n\n")[1].split("\n")[1:]] == effect


@pytest.mark.parametrize(
    ("capabilities", "warnings"),
    [
        ([SMALL], ["link 0, small: amount has no lower bound, so a negative value passes"]),
        ([MethodCapability("a", [amount >= 0, amount < 9])], []),
        ([MethodCapability("a", [amount < 9], max_total={"amount": 9})], ["no link names a ledger"]),
        ([MethodCapability("a", [amount > 5]), MethodCapability("*", [amount > 0])], ["link 0, a: pointless, since *"]),
        ([MethodCapability("a", [amount > 0]), MethodCapability("*", [amount > 5])], []),
        ([MethodCapability("a"), MethodCapability("a", name="b")], ["link 0, b: pointless, since a"]),
        ([MethodCapability("a", max_calls=1), MethodCapability("a*")], ["link 0, a: pointless", "no link names"]),
        ([MethodCapability("a", [Param("p").starts_with("/data")])], ["link 0, a: p can leave its prefix"]),
        ([ANYTHING], ["the chain allows every method"]),
    ],
)
def test_warnings(world, capabilities, warnings):
    chain, _ = world.mint(*capabilities)
    assert [found[: len(start)] for found, start in zip(chain.warnings(), warnings, strict=True)] == warnings
    assert all(warning in chain.explain() for warning in warnings)

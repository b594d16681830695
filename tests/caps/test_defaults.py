"""A rule that tests an argument's value judges the tool's default when the argument is left out."""

import pytest

from amla_caps import Authority, Denied, MethodCapability, Param, SigningKey, approve
from tests.caps.world import World, fails

ABSENT_OR_FALSE = Param("recursive").not_exists() | (Param("recursive") == False)  # noqa: E712
OURS_IF_ANY = Param("cc").not_exists() | Param("cc/*").email_domain("example.com")


@pytest.mark.parametrize(
    ("constraint", "sent", "defaults", "allowed"),
    [
        (ABSENT_OR_FALSE, {}, {"recursive": True}, False),
        (ABSENT_OR_FALSE, {}, {"recursive": False}, True),
        (ABSENT_OR_FALSE, {}, {"recursive": None}, True),
        (ABSENT_OR_FALSE, {}, {"recursive": object()}, False),
        (ABSENT_OR_FALSE, {"recursive": False}, {"recursive": True}, True),
        (ABSENT_OR_FALSE, {"recursive": None}, {"recursive": True}, True),
        (OURS_IF_ANY, {}, {"cc": []}, True),
        (OURS_IF_ANY, {}, {"cc": ["spy@evil.example"]}, False),
        (Param("currency").is_in(["EUR"]), {}, {"currency": "EUR"}, True),
        (Param("currency").is_in(["EUR"]), {"currency": "USD"}, {"currency": "EUR"}, False),
        (Param("force").not_exists(), {}, {"force": False}, True),
        (Param("force").exists(), {}, {"force": False}, False),
        (Param("items/*/qty") <= 2, {"items": [{}, {"qty": 2}]}, {"items": [{"qty": 1}]}, True),
        (Param("items/*/qty") <= 2, {"items": [{}, {}]}, {"items": [{"qty": 1}, {"qty": 3}]}, False),
        (Param("items/*/qty") <= 2, {"items": [{}]}, {"items": [{"qty": 1}, {"qty": 3}]}, True),
        (Param("opts/depth") <= 2, {}, {"opts": {"depth": 1, "other": object()}}, True),
        (Param("n") <= 2, {}, {"n": float("nan")}, False),
    ],
)
def test_what_is_judged(constraint, sent, defaults, allowed):
    authority = Authority.for_capabilities([MethodCapability("rm", constraint)])
    before = repr(sent)
    decision = authority.check("rm", sent, defaults=defaults)
    assert (decision.allowed, repr(sent)) == (allowed, before)
    assert decision.reason.isprintable()


def test_a_denial_says_that_the_value_is_a_default():
    authority = Authority.for_capabilities([MethodCapability("rm", ABSENT_OR_FALSE)])
    with fails(Denied, "constraint_failed", "recursive is true by default, but the rule is"):
        authority.authorize("rm", defaults={"recursive": True})
    assert "a default that cannot be judged" in authority.check("rm", defaults={"recursive": ...}).reason
    assert authority.check("rm", defaults=[1]).code == "invalid_call"


def test_a_default_is_summed_but_is_not_signed_or_counted_as_sent():
    world, boss = World(), SigningKey.generate()
    authority = world.grant(
        MethodCapability("pay", max_total={"amount": 10}, allowed_params=[], approvers=[boss.public_key])
    )
    approval = approve(boss, authority.chain, "pay", {}, clock=world.clock)
    remote = authority.chain, authority.prove("pay"), "pay", {}, [approval]
    assert world.verifier.authorize(*remote, defaults={"amount": 7}).charges[0].amount == 7
    assert authority.check("pay", defaults={"amount": 7}).code == "budget_exhausted"


def test_a_default_under_a_key_that_is_not_text_is_left_out():
    rule = MethodCapability("rm", Param("opts").check("empty"))
    authority = Authority.for_capabilities([rule], checks={"empty": lambda value: value == {}})
    assert authority.check("rm", {"opts": {}}, defaults={"opts": {404: "gone"}})

"""What a refused caller is told."""

import pickle

import pytest

from amla_caps import (
    Denied,
    MethodCapability,
    Param,
    RevocationList,
)
from tests.caps.forge import NOW
from tests.caps.refunds import ANYTHING, CREATE, LIMITS, amount, euros
from tests.caps.world import World, fails


def test_a_denial_names_link_rule_and_value_and_says_what_would_be_allowed(worker):
    with fails(Denied, "constraint_failed") as caught:
        worker.authorize(CREATE, euros(400))
    opening = f"{CREATE} is denied by link 1 ({worker.chain.link_ids[1][:8]}): "
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.link, error.rule, error.code) == (1, "amount <= 100", "constraint_failed")
        assert str(error) == f"{opening}amount is 400, but the rule is amount <= 100. Allowed: {LIMITS}"
        assert (bool(error.decision), error.decision.paid_by, error.decision.charges) == (False, (), ())
    assert worker.check("shop/refunds/void", euros(1)).reason.endswith(f"this method. Allowed methods: {CREATE}")


@pytest.mark.parametrize(
    ("capability", "params", "words"),
    [
        (MethodCapability("a", [amount <= 5]), {}, "amount is missing, but the rule is amount <= 5"),
        (MethodCapability("a", [amount <= 5]), {"amount": "3"}, 'amount is "3", but'),
        (MethodCapability("a", [amount <= 5]), {"amount": {"pin": 1}}, "amount is an object, but"),
        (MethodCapability("a", [amount <= 5]), {"amount": "\x1b[2J\u202e\n"}, r'amount is "\u001b[2J\u202e\n", but'),
        (MethodCapability("a", [amount <= 0.5]), {"amount": 1}, "the rule is amount <= 0.5. "),
        (MethodCapability("a", [Param("x/*") <= 5]), {"x": [1, 7, 9]}, "x/* is 7, but"),
        (MethodCapability("a", [Param("x/*") <= 5]), {"x": []}, "x/* leads into an empty list"),
        (
            MethodCapability("a", [(amount < 1) | (amount > 9)]),
            {"amount": 5},
            ": amount is 5, but the rule is amount < 1 or",
        ),
        (MethodCapability("a", max_total={"amount": 9}), {"amount": -1}, "is -1, but the rule is amount >= 0, since"),
        (MethodCapability("a", max_total={"amount": 9}), {"amount": 9.5}, "amount is 9.5, but only 9 is left"),
        (
            MethodCapability("a", max_calls=0, per=7200),
            {},
            "max_calls 0 per 2 hours, is used up; it renews at 2027-01-15 10:",
        ),
        (
            MethodCapability("a", allowed_params=["x"]),
            {"x": 1, "y": 2},
            'has "y", but the rule is allowed_params ["x"]',
        ),
    ],
)
def test_the_words_of_a_denial(world, capability, params, words):
    assert words in world.grant(capability).check("a", params).reason


def test_a_denial_stays_short(world):
    authority = world.grant(*(MethodCapability("a", [amount.is_in(range(start, start + 99))]) for start in range(99)))
    assert len(authority.check("a", {"amount": "x" * 10**6}).reason) == 2000


def test_a_redacted_argument_shows_nowhere(world):
    rules = [Param("user/password") != "hunter2", Param("user/name") == "ada"]
    decision = world.grant(MethodCapability("a", rules)).check("a", {"user": {"password": "hunter2"}})
    assert "hunter2" in decision.reason
    for redact in ({"password"}, ["user"], "password", {"user/password"}):
        assert "hunter2" not in str(decision.to_dict(redact))
        assert "user/password is [redacted]" in decision.describe(redact=redact)
    assert decision.describe({"pass", "name/user"}) == decision.reason


def test_a_failing_ledger_is_named_as_the_cause(world):
    authority = world.grant(MethodCapability("a", max_calls=1))
    world.ledger.close()
    with fails(Denied, "ledger_unavailable", "^a is denied: the ledger is closed$"):
        world.verifier.authorize(authority.chain, authority.prove("a"), "a")
    assert authority.check("a").reason == "a is denied: the ledger is closed"


def test_a_refusal_says_when(world):
    strict = World(require_revocations=True)
    chain, _ = strict.mint(ANYTHING, not_before=NOW + 60)
    assert strict.verifier.check(chain, "a").reason.endswith("list has not arrived")
    strict.verifier.update_revocations(RevocationList.sign(strict.root, [], number=1, ttl=10, clock=strict.clock))
    assert strict.verifier.check(chain, "a").reason.endswith("not good before 2027-01-15 08:01:00 UTC")
    strict.now += 10
    assert strict.verifier.check(chain, "a").reason.endswith("list expired at 2027-01-15 08:00:10 UTC")

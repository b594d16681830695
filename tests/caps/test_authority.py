"""What a holder does with an authority: calls, dry runs, proofs, approvals and revocations."""

from decimal import Decimal

from amla_caps import (
    Charge,
    Denied,
    InvalidToken,
    MemoryLedger,
    MethodCapability,
    PolicyError,
    RevocationList,
    SigningKey,
    Verifier,
    approve,
    mint,
)
from tests.caps.forge import NOW
from tests.caps.refunds import ANYTHING, CREATE, REFUNDS, SMALL, amount, euros
from tests.caps.world import World, fails


def test_mint_narrow_verify_authorize_and_delegate_by_the_real_clock():
    root, planner, worker = (SigningKey.generate() for _ in range(3))
    chain = mint(root, holder=planner.public_key, capabilities=[REFUNDS], ttl=3600)
    narrow = chain.attenuate(planner, holder=worker.public_key, capabilities=[SMALL], ttl=300)
    authority = Verifier([root.public_key], ledger=MemoryLedger()).verify(narrow.to_text(), worker)
    assert authority.authorize(CREATE, euros(40)).allowed
    assert not authority.check(CREATE, euros(400)).allowed
    assert authority.delegate([SMALL], ttl=60).authorize(CREATE, euros(60))
    assert [(budget.param, budget.left) for budget in authority.remaining()] == [(None, 18), ("amount", 200)]


def test_an_allowed_call_says_who_paid_what(worker):
    decision = worker.authorize("shop.refunds.create", euros(40.5))
    assert decision.charges == (Charge(0, REFUNDS.name, None, 1), Charge(0, REFUNDS.name, "amount", Decimal("40.5")))
    assert decision.to_dict() == {
        "allowed": True,
        "code": "allowed",
        "method": CREATE,
        "link": None,
        "rule": "small",
        "reason": f"{CREATE} is allowed",
        "approvers": [],
        "paid_by": ["shop/refunds/*", "small"],
        "charges": [
            {"link": 0, "capability": "shop/refunds/*", "param": None, "amount": 1},
            {"link": 0, "capability": "shop/refunds/*", "param": "amount", "amount": "40.5"},
        ],
    }
    assert [each["amount"] for each in decision.to_dict(redact={"amount"})["charges"]] == [1, "[redacted]"]


def test_a_chain_with_nothing_to_count_needs_no_working_ledger(world):
    held = world.mint(MethodCapability("a", [amount.not_exists()]))
    world.ledger.close()
    for verifier in (world.verifier, Verifier([world.root.public_key], clock=world.clock)):
        assert verifier.verify(*held).authorize("a").to_dict()["method"] == "a"
        assert verifier.remaining(held[0]) == []


def test_an_approval_takes_the_audience_given_and_lasts_five_minutes():
    world = World(audience="shop")
    authority = world.grant(MethodCapability("a", approvers=[world.root.public_key]))
    approval = approve(world.root, authority.chain, "a", audience="shop", clock=world.clock)
    world.now += 299
    assert authority.check("a", {}, [approval])
    world.now += 1
    assert "good only from 2027-01-15 08:00:00 UTC to 2027-01-15 08:05" in authority.check("a", {}, [approval]).reason


def test_dry_runs_need_no_key_and_charge_nothing(world):
    chain, _ = world.mint(MethodCapability("a", max_calls=1), not_before=NOW + 1)
    with fails(Denied, "not_yet_valid"):
        world.verifier.require_in_force(chain)
    world.now += 1
    world.verifier.require_in_force(chain)
    assert world.verifier.check(chain.to_text(), "a") and world.verifier.check(chain, "a")
    assert world.verifier.remaining(chain)[0].left == 1
    foreign, _ = world.mint(audience="bank", ledger="other", ttl=1)
    world.now += 5
    assert world.verifier.authenticate(foreign.to_text()) == foreign
    with fails(InvalidToken, "wrong_audience", "this verifier has none"):
        world.verifier.check(foreign, "a")


def test_proofs_and_approvals_take_the_chains_audience():
    world, boss = World(audience="shop"), SigningKey.generate()
    authority = world.grant(SMALL, MethodCapability("**", approvers=[boss.public_key]), audience="shop")
    with fails(Denied, "approval_required", str(boss.public_key)) as caught:
        world.verifier.authorize(authority.chain, authority.prove(CREATE, euros(500)), CREATE, euros(500))
    assert (caught.value.approvers, caught.value.rule, authority.audience) == ((boss.public_key,), "approvers", "shop")
    approval = approve(boss, authority.chain.to_text(), "shop.refunds.create", euros(500.0), clock=world.clock)
    assert authority.check(CREATE, euros(500), approval).code == "invalid_approval"  # Not in a list.
    decision = world.verifier.authorize(
        authority.chain, authority.prove(CREATE, euros(500)), CREATE, euros(500), [approval]
    )
    assert (decision.paid_by, decision.charges) == (("**",), ())
    assert "has been used" in authority.check(CREATE, euros(500), [approval]).reason
    assert "has been used" not in authority.check(CREATE, euros(500)).reason
    with fails(Denied, "invalid_proof", 'audience "bank", not "shop"'):
        world.verifier.authorize(authority.chain, authority.prove("a", audience="bank"), "a")


def test_a_proof_that_could_not_be_used_is_not_made(world):
    chain, key = world.mint(ANYTHING)
    for attempt, cause in [
        (lambda: chain.prove(world.root, "a"), "is held by"),
        (lambda: chain.prove(key, "*"), "not a method name"),
        (lambda: chain.prove(key, "a", {"x": float("nan")}), "must be JSON"),
        (lambda: chain.prove(key, "a", ttl=301), "300 seconds"),
        (lambda: chain.prove(key, "a", audience=""), "audience"),
        (lambda: approve(key, chain, "a", ttl=3601), "3600 seconds"),
        (lambda: approve(key.public_key, chain, "a"), "SigningKey"),
    ]:
        with fails(PolicyError, match=cause):
            attempt()
    assert world.verifier.authorize(chain, chain.prove(key, "a", ttl=300, clock=world.clock), "a")


def test_a_revocation_list_gives_back_what_was_signed(world, worker):
    ids = worker.chain.link_ids
    signed = RevocationList.sign(world.root, [ids[1].upper(), *ids], number=7, ttl=60, clock=world.clock)
    for read in (RevocationList.from_text(signed.to_text()), RevocationList.from_bytes(signed.to_bytes())):
        assert (read.root, read.number, read.expires_at) == (world.root.public_key, 7, NOW + 60)
        assert read.link_ids == tuple(sorted(ids))
    for wrong, number in (([ids[0][:8]], 1), (ids[0], 1), ([], -1)):
        with fails(PolicyError):
            RevocationList.sign(world.root, wrong, number=number, ttl=60)


def test_an_authority_in_use_follows_its_verifiers_roots(world, worker):
    other = SigningKey.generate().public_key
    world.verifier.update_roots([other])
    assert (world.verifier.roots, worker.check(CREATE, euros(1)).code) == ((other,), "untrusted_root")
    world.verifier.update_roots([other, world.root.public_key])
    assert worker.check(CREATE, euros(1))

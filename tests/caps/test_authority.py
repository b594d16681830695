"""What a holder sees: decisions, their words, budgets, delegation, proofs and approvals."""

import collections
import copy
import decimal
import enum
import pickle
from decimal import Decimal

import pytest

from amla_caps import (
    Authority,
    Budget,
    Charge,
    Denied,
    InvalidToken,
    MemoryLedger,
    MethodCapability,
    Param,
    PolicyError,
    RevocationList,
    SigningKey,
    Verifier,
    approve,
    mint,
)
from amla_caps._api import caches
from amla_caps._wire import ed25519
from tests.caps.forge import NOW
from tests.caps.world import World, fails

amount = Param("amount")
ANYTHING = MethodCapability("**")
REFUNDS = MethodCapability(
    "shop/refunds/*", [amount > 0, amount <= 5000, Param("currency").is_in(["EUR"])], 20, max_total={"amount": 300}
)
SMALL = MethodCapability("shop/refunds/create", [amount <= 100], name="small")
CREATE = "shop/refunds/create"
LIMITS = 'amount > 0, amount <= 100, currency in ["EUR"], at most 20 calls in all, total amount at most 300 in all'


@pytest.fixture
def world():
    return World()


@pytest.fixture
def worker(world):
    return world.grant(REFUNDS).delegate([SMALL])


def euros(value):
    return {"amount": value, "currency": "EUR"}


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


class Sly(str):
    def __eq__(self, other):
        return True

    def __hash__(self):
        return hash("a")


def nest(depth):
    return {"x": nest(depth - 1)} if depth > 1 else {}


def circular():
    params = {}
    params["x"] = params
    return params


NOT_JSON = [
    float("nan"),
    float("-inf"),
    Decimal("NaN"),
    Decimal("1e401"),
    10**100 + 1,
    -(10**100) - 1,
    10**5000,
    b"x",
    (1,),
]
NOT_JSON += [Sly("a"), enum.IntEnum("E", "A").A, collections.OrderedDict(), {1: 1}, {"\ud800": 1}, ["\ud800"], nest(64)]


@pytest.mark.parametrize("value", [*NOT_JSON, circular()], ids=lambda value: type(value).__name__)
def test_what_is_not_json_denies_even_where_no_rule_looks(world, value):
    with fails(Denied, "invalid_call", "must be JSON"):
        world.grant(ANYTHING).authorize("a", {"fine": 1, "x": value})


def test_what_is_json_is_allowed_up_to_its_limits(world):
    assert world.grant(ANYTHING).check(
        "a", {"\u00e9": [10**100 - 1, 10**400, Decimal("1e-400"), 1.5e308], "x": nest(63)}
    )


def test_a_name_that_equals_everything_is_still_one_name(world):
    authority = world.grant(MethodCapability("a"))
    assert [authority.check(name).allowed for name in ("a", Sly("b"), Sly("a"), "b")] == [True, False, True, False]


def test_the_threads_decimal_context_does_not_round_a_budget(world):
    with decimal.localcontext(prec=2, traps=[decimal.FloatOperation, decimal.Inexact]):
        authority = world.grant(MethodCapability("a", [amount > -1234.5], max_total={"amount": 1000.01}))
        authority.delegate([MethodCapability("a", [amount > -1234.25])]).authorize("a", {"amount": 1000.005})
        assert not authority.check("a", {"amount": 0.006})
        assert authority.remaining()[0].left == Decimal("0.005")


def test_a_clock_that_gives_nan_refuses(world):
    authority = world.grant(ANYTHING)
    world.now = float("nan")
    assert authority.check("a").code == "expired"


def test_a_chain_with_nothing_to_count_needs_no_working_ledger(world):
    held = world.mint(MethodCapability("a", [amount.not_exists()]))
    world.ledger.close()
    for verifier in (world.verifier, Verifier([world.root.public_key], clock=world.clock)):
        assert verifier.verify(*held).authorize("a").to_dict()["method"] == "a"
        assert verifier.remaining(held[0]) == []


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


def test_an_approval_takes_the_audience_given_and_lasts_five_minutes():
    world = World(audience="shop")
    authority = world.grant(MethodCapability("a", approvers=[world.root.public_key]))
    approval = approve(world.root, authority.chain, "a", audience="shop", clock=world.clock)
    world.now += 299
    assert authority.check("a", {}, [approval])
    world.now += 1
    assert "good only from 2027-01-15 08:00:00 UTC to 2027-01-15 08:05" in authority.check("a", {}, [approval]).reason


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


def test_a_delegate_ends_with_its_parent_and_names_the_ledger_only_if_something_is_counted(world):
    free = world.grant(ANYTHING, ttl=100)
    assert free.delegate([ANYTHING], ttl=500).chain.expires_at == NOW + 100
    assert free.delegate([ANYTHING], ttl=5).chain.expires_at == NOW + 5
    assert free.delegate([ANYTHING]).chain.links[1].ledger is None
    assert free.delegate([REFUNDS]).chain.links[1].ledger == world.ledger.id
    with fails(PolicyError, "too_deep"):
        free.delegate([ANYTHING], max_depth=0).delegate([ANYTHING])
    with fails(InvalidToken, "ledger_required"):
        Verifier([world.root.public_key], clock=world.clock).verify(*world.mint(ANYTHING)).delegate([REFUNDS])
    world.verifier.update_revocations(RevocationList.sign(world.root, free.chain.link_ids, number=1, ttl=60))
    with fails(Denied, "revoked"):
        free.delegate_to(world.root.public_key, [])


def test_a_chain_for_another_process_counts_only_in_the_same_ledger(world):
    key = SigningKey.generate()
    parent = world.grant(REFUNDS)
    chain = parent.delegate_to(key.public_key, [SMALL], 60, audience="shop", max_depth=0)
    assert (chain.expires_at, chain.audience, chain.links[1].max_depth) == (NOW + 60, "shop", 0)
    with fails(InvalidToken, "wrong_ledger"):
        Verifier([world.root.public_key], ledger=MemoryLedger(), audience="shop").verify(chain, key)
    elsewhere = Verifier([world.root.public_key], ledger=world.ledger, audience="shop", clock=world.clock)
    elsewhere.verify(chain.to_text(), key).authorize(CREATE, euros(100))
    assert parent.remaining()[1].left == 200


def test_a_throw_away_authority_has_room_for_thousands_of_tools():
    tools = [MethodCapability(f"server/a_tool_with_a_long_name_{n}", max_calls=1) for n in range(2000)]
    authority = Authority.for_capabilities(tools).delegate(tools)
    assert authority.authorize("server.a_tool_with_a_long_name_1999")
    assert copy.deepcopy(authority).check("server.a_tool_with_a_long_name_1999").code == "budget_exhausted"
    assert "and 1,980 more" in authority.check("other").reason
    with fails(PolicyError, "too_large"):
        authority.delegate_to(SigningKey.generate().public_key, [])
    assert Authority.for_capabilities([]).check("a").code == "method_not_allowed"


def test_the_caches_are_bounded(world, monkeypatch):
    monkeypatch.setattr(caches, "MAX_LINK_BYTES", 1000)
    monkeypatch.setattr(caches, "MAX_PLAN_PARTS", 10)
    for _ in range(50):
        authority = world.grant(ANYTHING)
        assert 0 < len(world.verifier._judge.known) <= 11
    for number in range(50):
        assert authority.check(f"m{number}")
        assert 0 < len(authority._verified.plans) <= 10


def test_a_known_link_is_not_decoded_or_verified_again(world, monkeypatch):
    held = world.attenuate(world.mint(ANYTHING), ANYTHING)
    world.verifier.verify(*held)
    checks, verify = [], ed25519.verify
    monkeypatch.setattr(ed25519, "verify", lambda *given: checks.append(given) or verify(*given))
    chain, key = world.attenuate(held)
    assert world.verifier.verify(chain.to_bytes(), key).chain.links[1] is held[0].links[1]
    assert len(checks) == 1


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

"""Minting and attenuating."""

import pickle
import subprocess
import sys
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from amla_caps import Chain, InvalidToken, MethodCapability, Param, PolicyError, SigningKey, Verifier
from tests.caps.forge import NOW
from tests.caps.test_vectors import VECTORS
from tests.caps.world import World, fails

ANYTHING = MethodCapability("**")
n = Param("n")


@pytest.fixture
def world():
    return World()


def test_three_links_take_less_than_667_bytes(world):
    def refunds(bound):
        return MethodCapability(
            "shop/refunds/create", [Param("amount") <= bound, Param("currency").is_in(["EUR", "USD"])]
        )

    chain, _ = world.attenuate(world.attenuate(world.mint(refunds(5000)), refunds(1000)), refunds(100))
    assert len(chain.to_bytes()) == 601 < 667


def test_a_chain_gives_back_what_was_minted(world):
    options = {"audience": "shop", "max_depth": 2, "ledger": "L", "pool": "team"}
    held = world.mint(ANYTHING, ttl=timedelta(minutes=10), not_before=datetime.fromtimestamp(NOW + 5, UTC), **options)
    chain, key = world.attenuate(held, ttl=60.9)
    for read in (
        Chain.from_text(chain.to_text()),
        Chain.from_bytes(chain.to_bytes()),
        pickle.loads(pickle.dumps(chain)),
    ):
        first, second = read.links
        assert {read} == {chain}
        assert (read.root, read.holder, read.expires_at) == (world.root.public_key, key.public_key, NOW + 60)
        assert (read.link_ids, read.audience) == ((first.id, second.id), "shop")
        assert {name: getattr(first, name) for name in options} == options
        assert (first.expires_at, first.not_before, first.capabilities) == (NOW + 600, NOW + 5, (ANYTHING,))
        assert (second.signer, second.capabilities, second.audience) == (first.holder, (), None)
    assert Chain.from_bytes(f" {chain.to_text()}\n".encode()) == chain


def test_the_same_grant_twice_has_two_ids(world):
    held, holder = world.mint(ANYTHING), SigningKey.generate().public_key
    twice = [held[0].attenuate(held[1], holder=holder, capabilities=[], clock=world.clock) for _ in range(2)]
    assert twice[0].link_ids[1] != twice[1].link_ids[1]


@pytest.mark.parametrize("ttl", [None, 10**6])
def test_a_ttl_is_clamped_to_the_parents_expiry(world, ttl):
    chain, _ = world.attenuate(world.mint(ANYTHING, ttl=100), ANYTHING, ttl=ttl)
    assert chain.links[1].expires_at == NOW + 100


def test_links_cannot_be_put_together_by_hand(world):
    links = world.attenuate(world.attenuate(world.mint(ANYTHING), ANYTHING), ANYTHING)[0].links
    strangers = World().attenuate(World().mint(ANYTHING), ANYTHING)[0].links
    for wrong in ((), links[::2], links[1:], (links[0], strangers[1])):
        with fails(InvalidToken, "malformed"):
            Chain(wrong)
    assert not hasattr(Chain, "authorize")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ttl": 0}, "ttl must be"),
        ({"ttl": None}, "ttl must be"),
        ({"ttl": True}, "ttl must be"),
        ({"ttl": float("inf")}, "ttl must be"),
        ({"not_before": datetime(2030, 1, 1)}, "time zone"),
        ({"not_before": NOW + 3600}, "expire before not_before"),
        ({"audience": ""}, "audience"),
        ({"max_depth": 32}, "max_depth"),
        ({"ledger": 5}, "ledger"),
        ({"pool": "team"}, "needs per"),
    ],
)
def test_mint_refuses(world, options, cause):
    with fails(PolicyError, match=cause):
        world.mint(MethodCapability("a", max_calls=1), **options)


def test_mint_refuses_what_is_no_capability_and_what_is_too_large(world):
    with fails(PolicyError, match="MethodCapability"):
        world.mint("a/*")
    with fails(PolicyError, "too_large", "65,536"):
        world.mint(MethodCapability("a", [Param("x") == "x" * 70_000]))


PARENT = [
    MethodCapability("pay/*", [(n > 0) & (n <= 100), Param("to").is_in(["a", "b"])]),
    MethodCapability("pay/big", [n >= 5, n < 900, Param("to") == "c"]),
]


@pytest.mark.parametrize(
    ("child", "cause"),
    [
        (MethodCapability("refund"), r"refund overlaps nothing in link 0 \(\w+\), which allows pay/\*, pay/big"),
        (MethodCapability("*/x/y"), "overlaps nothing"),
        (MethodCapability("pay/x", [n <= 101]), "n <= 101 is looser than n <= 100"),
        (MethodCapability("pay/x", [n >= 0]), "n >= 0 is looser than n > 0"),
        (MethodCapability("pay/x", [n > -0.5]), "looser"),
        (MethodCapability("pay/x", [Param("to").is_in(["a", "c"])]), "looser"),
        (MethodCapability("pay/x", [Param("to") == "c"]), "looser"),
        (MethodCapability("pay/big", [n <= 900]), "looser than n <= 100 or n < 900"),
    ],
)
def test_attenuate_refuses_a_link_that_reads_wider_than_any_above_it(world, child, cause):
    with fails(PolicyError, match=cause):
        world.attenuate(world.attenuate(world.mint(*PARENT), ANYTHING), child)


@pytest.mark.parametrize(
    "child",
    [
        MethodCapability("**"),
        MethodCapability("pay/x", [n <= 100, n > 0, n <= 500]),
        MethodCapability("pay/x", [n < 100, n >= 0.5, Param("other") <= 999], max_calls=10**6),
        MethodCapability("pay/x", [(n <= 500) | Param("to").exists()]),
        MethodCapability("*/big", [n <= 800, Param("to").is_in(["a", "c"])]),
    ],
)
def test_attenuate_accepts_a_link_that_states_nothing_looser(world, child):
    assert world.attenuate(world.mint(*PARENT), child)[0].links[1].capabilities == (child,)


def test_attenuate_refuses_a_chain_that_no_verifier_would_accept(world):
    held = chain, key = world.mint(ANYTHING, audience="shop", ledger="L", max_depth=1)
    with fails(PolicyError, "not_holder"):
        world.attenuate((chain, world.root))
    with fails(PolicyError, "repeated_holder"):
        chain.attenuate(key, holder=key.public_key, capabilities=[], clock=world.clock)
    with fails(PolicyError, match='audience "shop"'):
        world.attenuate(held, audience="bank")
    with fails(PolicyError, match='ledger "L"'):
        world.attenuate(held, ledger="M")
    with fails(PolicyError, "too_deep"):
        world.attenuate(world.attenuate(held, audience="shop", ledger="L"))
    world.now += 3600
    with fails(PolicyError, "expired"):
        world.attenuate(held)


def test_a_chain_has_at_most_32_links(world):
    held = world.mint(ANYTHING)
    for _ in range(31):
        held = world.attenuate(held, ANYTHING)
    assert world.verifier.verify(held[0].to_text(), held[1]).authorize("a").paid_by == ("**",) * 32
    with fails(PolicyError, "too_large", "32 links"):
        world.attenuate(held)


def test_oversized_input_is_refused_in_little_memory():
    bombs = [each["tokens"][0] for each in VECTORS if "2^60" in each["name"] or "shared references" in each["name"]]
    bombs += ["amla." + "A" * 10_000_000, bytes(10_000_000)]
    assert len(bombs) == 7
    tracemalloc.start()
    try:
        for bomb in bombs:
            with fails(InvalidToken):
                Chain.from_text(bomb)
        assert tracemalloc.get_traced_memory()[1] < 200_000
    finally:
        tracemalloc.stop()


def test_a_verifier_needs_roots_and_a_real_ledger(world):
    root = world.root.public_key
    for attempt, cause in [
        (lambda: Verifier([]), "at least one root"),
        (lambda: Verifier(root), "must be a list"),
        (lambda: Verifier([root], ledger="ledger.db"), "open_ledger"),
        (lambda: Verifier([root], audience=""), "audience"),
        (lambda: world.verifier.update_roots([]), "at least one root"),
        (lambda: world.verifier.verify(world.mint()[0], root), "SigningKey"),
    ]:
        with fails(PolicyError, match=cause):
            attempt()
    with fails(InvalidToken, "ledger_required", r"ledger=open_ledger\(.*MemoryLedger\(\)"):
        Verifier([root]).verify(*world.mint(MethodCapability("a", max_calls=1)))


def test_an_audience_has_1_to_256_characters():
    for name in ("a", "a" * 256):
        assert World(audience=name).grant(ANYTHING, audience=name).audience == name
    with fails(PolicyError, match="audience"):
        World(audience="a" * 257)


def test_a_chain_for_another_place_is_told_both_names():
    world = World(audience="shop")
    with fails(InvalidToken, "wrong_audience", 'audience "bank", and this verifier is "shop"'):
        world.grant(audience="bank")
    with fails(InvalidToken, "wrong_ledger", f'ledger "other", not in <MemoryLedger {world.ledger.id}>'):
        world.grant(ledger="other")


def test_a_clock_may_start_at_zero(world):
    world.now = 0
    assert world.grant(ANYTHING).check("a")


def test_importing_the_library_loads_nothing_heavy():
    heavy = {"wasmtime", "fastapi", "pydantic", "httpx", "psycopg", "sqlite3", "tomllib", "dataclasses", "asyncio"}
    script = "import sys; before = set(sys.modules); import amla_caps; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "amla_caps" in loaded
    assert heavy.isdisjoint(loaded)

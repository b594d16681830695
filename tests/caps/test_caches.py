"""A verifier's caches."""

from amla_caps._api import caches
from amla_caps._wire import ed25519
from tests.caps.refunds import ANYTHING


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

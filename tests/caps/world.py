"""A root, a clock and a verifier, for tests that use the public API."""

import contextlib

import pytest

from amla_caps import MemoryLedger, SigningKey, Verifier, mint
from tests.caps.forge import NOW


class World:
    def __init__(self, ledger=None, **options):
        self.now = NOW
        self.root = SigningKey.generate()
        self.ledger = ledger or MemoryLedger()
        self.verifier = Verifier([self.root.public_key], ledger=self.ledger, clock=self.clock, **options)

    def clock(self):
        return self.now

    def mint(self, *capabilities, ttl=3600, **options):
        key = SigningKey.generate()
        chain = mint(self.root, holder=key.public_key, capabilities=capabilities, ttl=ttl, clock=self.clock, **options)
        return chain, key

    def attenuate(self, held, *capabilities, **options):
        (chain, parent), key = held, SigningKey.generate()
        return chain.attenuate(
            parent, holder=key.public_key, capabilities=capabilities, clock=self.clock, **options
        ), key

    def grant(self, *capabilities, **options):
        return self.verifier.verify(*self.mint(*capabilities, **options))


@contextlib.contextmanager
def fails(kind, code=None, match=None):
    with pytest.raises(kind, match=match) as caught:
        yield caught
    assert code is None or caught.value.code == code

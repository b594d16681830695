"""Delegates, and where their calls are counted."""

import copy

from amla_caps import (
    Authority,
    Denied,
    InvalidToken,
    MemoryLedger,
    MethodCapability,
    PolicyError,
    RevocationList,
    SigningKey,
    Verifier,
)
from tests.caps.forge import NOW
from tests.caps.refunds import ANYTHING, CREATE, REFUNDS, SMALL, euros
from tests.caps.world import fails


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

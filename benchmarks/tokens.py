"""Authorizing and verifying, against Biscuit, tenuo and bare signature checks."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta

import biscuit_auth as biscuit
import nacl.signing
import tenuo
from race import Race

from amla_caps import (
    Authority,
    Chain,
    Deny,
    MemoryLedger,
    MethodCapability,
    Param,
    SharedBudget,
    SigningKey,
    Verifier,
    mint,
)

METHOD = "shop/refunds/create"
CURRENCIES = ["EUR", "USD"]
ROOT = SigningKey.generate()
TURNS, ROUNDS = 20, 21


def bound(link: int, start: int = 5000) -> int:
    return start - 100 * link


def capabilities(link: int, budget: int | None = None, start: int = 5000) -> list[MethodCapability]:
    return [
        MethodCapability(METHOD, [Param("amount") <= bound(link, start), Param("currency").is_in(CURRENCIES)], budget)
    ]


def extended(chain: Chain, key: SigningKey, start: int = 5000) -> tuple[Chain, SigningKey]:
    holder = SigningKey.generate()
    return chain.attenuate(
        key, holder=holder.public_key, capabilities=capabilities(len(chain.links), None, start)
    ), holder


def new_chain(links: int, budget: int | None = None, start: int = 5000) -> tuple[Chain, SigningKey]:
    key = SigningKey.generate()
    held = mint(ROOT, holder=key.public_key, capabilities=capabilities(0, budget, start), ttl=86_400), key
    for _ in range(links - 1):
        held = extended(*held, start)
    return held


def new_verifier() -> Verifier:
    return Verifier([ROOT.public_key], ledger=MemoryLedger())


def new_authority(links: int) -> Authority:
    """Each link bounds the amount and the currency, and the root has a budget."""
    return new_verifier().verify(*new_chain(links, budget=10**15))


def restricted_authority(links: int) -> Authority:
    """Each link also has a deny and a daily budget of a sum, which every call is charged to."""

    def policy(link: int) -> list[object]:
        budget = SharedBudget("shop/**", max_total={"amount": 10**15}, per=86_400)
        return [*capabilities(link), Deny("shop/**", Param("customer").is_in([f"banned-{link}"])), budget]

    authority = Authority.for_capabilities(policy(0))
    for link in range(1, links):
        authority = authority.delegate(policy(link))
    return authority


def authorizing(links: int, restricted: bool = False) -> Race:
    """Biscuit has no budgets, so against the restricted chain it makes only the tests."""
    authority, keys = (restricted_authority if restricted else new_authority)(links), biscuit.KeyPair()
    rules = "amount($a), $a <= {bound}, currency($c), {currencies}.contains($c)"
    rules += "; reject if customer($u), {banned}.contains($u)" * restricted
    values = {"method": METHOD, "currencies": CURRENCIES}

    def own(link: int) -> dict[str, object]:
        return {"bound": bound(link)} | ({"banned": [f"banned-{link}"]} if restricted else {})

    token = biscuit.BiscuitBuilder(f"right({{method}}); check if {rules};", values | own(0)).build(keys.private_key)
    for link in range(1, links):
        token = token.append(biscuit.BlockBuilder(f"check if method({{method}}), {rules};", values | own(link)))
    token = biscuit.Biscuit.from_bytes(bytes(token.to_bytes()), keys.public_key)
    policy = biscuit.Policy("allow if method($m), right($m)")
    # Its default of a millisecond would fail a turn that the scheduler interrupts.
    limits = biscuit.AuthorizerBuilder().limits()
    limits.max_time = timedelta(seconds=10)

    def theirs(turn: int) -> bool:
        builder = biscuit.AuthorizerBuilder(
            'method({m}); amount({a}); currency("EUR");' + ' customer("ann");' * restricted,
            {"m": METHOD, "a": turn % 1000},
        )
        builder.add_policy(policy)
        builder.set_limits(limits)
        return builder.build(token).authorize() == 0

    def ours(turn: int) -> bool:
        return authority.authorize(METHOD, {"amount": turn % 1000, "currency": "EUR"}).allowed

    def ours_restricted(turn: int) -> bool:
        return authority.authorize(METHOD, {"amount": turn % 1000, "currency": "EUR", "customer": "ann"}).allowed

    if restricted:
        name = f"`authorize`, {links} links, each with a deny and a budget"
        return Race(name, "Biscuit", ours_restricted, theirs, True, turns=200)
    return Race(f"`authorize`, {links} link{'s' * (links > 1)}", "Biscuit", ours, theirs, True, turns=200)


def verifying(links: int, new_rules: bool) -> Race:
    """Keys and signatures are always new. The rules of a role's chains repeat, and are then decoded once."""
    chains = [new_chain(links, start=5000 + 1000 * new_rules * turn) for turn in range(TURNS * (ROUNDS + 1))]
    tokens = [(chain.to_bytes(), key) for chain, key in chains]
    verifier = new_verifier()

    def signed(size: int) -> tuple[nacl.signing.VerifyKey, bytes]:
        key = nacl.signing.SigningKey.generate()
        return key.verify_key, key.sign(bytes(size))

    messages = [[signed(len(token) // links) for _ in range(links)] for token, _ in tokens]
    return Race(
        f"Verify a new chain of {links}, {'new' if new_rules else 'known'} rules",
        "its libsodium checks",
        lambda turn: len(verifier.verify(*tokens[turn]).chain.links),
        lambda turn: len([key.verify(message) for key, message in messages[turn]]),
        links,
        TURNS,
        ROUNDS,
    )


def verifying_a_last_link() -> Race:
    prefix, verifier = new_chain(7), new_verifier()
    verifier.verify(*prefix)
    tokens = [(chain.to_bytes(), key) for chain, key in (extended(*prefix) for _ in range(TURNS * (ROUNDS + 1)))]

    root = key = tenuo.SigningKey.generate()
    warrants = []
    for link in range(8):
        holder = tenuo.SigningKey.generate()
        builder = warrants[-1].grant_builder() if warrants else tenuo.Warrant.mint_builder()
        builder = builder.capability(
            "refund", amount=tenuo.Range.max_value(bound(link)), currency=tenuo.OneOf(CURRENCIES)
        )
        builder = builder.holder(holder.public_key).ttl(3600 - 10 * link)
        warrants.append(builder.grant(key) if warrants else builder.mint(key))
        key = holder
    encoded, authorizer = (
        [bytes(each.to_bytes()) for each in warrants],
        tenuo.Authorizer(trusted_roots=[root.public_key]),
    )
    return Race(
        "Verify a new last link of 8",
        "tenuo, cold",
        lambda turn: len(verifier.verify(*tokens[turn]).chain.links),
        lambda _: authorizer.verify_chain([tenuo.Warrant.from_bytes(each) for each in encoded]).chain_length,
        8,
        TURNS,
        ROUNDS,
    )


def races() -> Iterator[Race]:
    yield from map(authorizing, (1, 3, 8))
    yield authorizing(3, restricted=True)
    yield from (verifying(links, new_rules) for new_rules in (False, True) for links in (3, 8))
    yield verifying_a_last_link()

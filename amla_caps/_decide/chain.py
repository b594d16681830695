"""Whether a chain is genuine, meant for this verifier, and in force. Steps 1 to 4 were taken in reading it."""

from __future__ import annotations

from collections.abc import Callable

from .._wire.link import Links, SignedLink
from .._wire.revocation import Revocations
from .facts import Admitted, Refusal, Trust

SignatureCheck = Callable[[SignedLink], bool]
"""`has_good_signature`, or a function that remembers its answers."""


def authenticate(links: Links, trust: Trust, is_signed: SignatureCheck) -> Refusal | None:
    """Steps 5 to 7: why the chain does not descend from a trusted root, or None."""
    # 5. The root is trusted.
    if links[0].signer not in trust.roots:
        return Refusal("untrusted_root", 0)

    # 6. Each link is signed by the holder of the one before, over that link's id.
    for link in links:
        if not is_signed(link):
            return Refusal("bad_signature", link.number)

    # 7. No key holds two links, and no link has more links after it than it allows.
    if len({link.grant.holder for link in links}) != len(links):
        return Refusal("repeated_holder")
    for link in links:
        if link.grant.max_depth is not None and len(links) - 1 - link.number > link.grant.max_depth:
            return Refusal("too_deep", link.number)
    return None


def admit(links: Links, trust: Trust) -> Admitted | Refusal:
    """Steps 8 and 9, for links that `authenticate` has passed."""
    for link in links:
        grant = link.grant
        # 8. A stated audience is ours.
        if grant.audience is not None and grant.audience != trust.audience:
            return Refusal("wrong_audience", link.number)

        # 9. What must be counted can be, and in the ledger that was named.
        if trust.ledger_id is None and (grant.ledger is not None or grant.needs_ledger):
            return Refusal("ledger_required", link.number)
        if grant.ledger is not None and grant.ledger != trust.ledger_id:
            return Refusal("wrong_ledger", link.number)
    starts = max([link.grant.not_before or 0 for link in links])
    ids = tuple([each for link in links for each in _ids_of(link)])
    return Admitted(links, ids, links[0].signer, starts, links[-1].ends)


def _ids_of(link: SignedLink) -> tuple[bytes, ...]:
    """Those by which the link can be revoked. Its own comes last."""
    shared = link.known_as if link.grant.original is None else link.grant.original.id
    return (link.id,) if shared == link.id else (shared, link.id)


def check_holder(chain: Admitted, public_key: bytes) -> Refusal | None:
    """Step 10: the caller, who has the private half of `public_key`, holds the last link."""
    return None if public_key == chain.links[-1].grant.holder else Refusal("not_holder")


def check_usable(chain: Admitted, trust: Trust, now: float) -> Refusal | None:
    """Step 11: the chain is in force, or will be when its time comes."""
    refusal = check_standing(chain, trust, now)
    return None if refusal is None or refusal.code == "not_yet_valid" else refusal


def check_standing(chain: Admitted, trust: Trust, now: float) -> Refusal | None:
    """Step C2: why the chain is not in force at `now`, or None."""
    if chain.root not in trust.roots:
        return Refusal("untrusted_root", 0)
    if not trust.revoked.isdisjoint(chain.ids):
        revoked = [link.number for link in chain.links if not trust.revoked.isdisjoint(_ids_of(link))]
        return Refusal("revoked", revoked[0])
    # The test is written with `not`, so that a clock which gives NaN refuses.
    if not now < chain.ends:
        return Refusal("expired", next(link.number for link in chain.links if not now < link.grant.expiry))
    if trust.require_revocations:
        newest = trust.lists.get(chain.root)
        if newest is None or now >= newest.expiry:
            return Refusal("revocations_unavailable", None, newest)
    if now < chain.starts:
        return Refusal("not_yet_valid", next(link.number for link in chain.links if now < (link.grant.not_before or 0)))
    return None


def accept_revocations(new: Revocations, trust: Trust) -> Trust | Refusal:
    """Steps L3 and L4: what the verifier believes once it has been offered a list whose signature is good."""
    # L3. The list's root is trusted.
    if new.root not in trust.roots:
        return Refusal("untrusted_root")

    # L4. The list is newer than the one in use, or is that one signed again.
    if (old := trust.lists.get(new.root)) is not None:
        if new.number < old.number or (new.number == old.number and new.link_ids != old.link_ids):
            return Refusal("stale_revocations", None, old)
        if new.number == old.number and new.expiry <= old.expiry:
            return trust
    lists = {**trust.lists, new.root: new}
    return trust._replace(lists=lists, revoked=frozenset().union(*(each.link_ids for each in lists.values())))

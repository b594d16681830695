"""What an authority holds after a renewal: its own new chain, or its worker's link signed again below that.

A worker's link keeps its payload to the byte. That gives it the same lasting id, and so the same counters and
revocation, and it states the same conversation. A link that would not keep that id is not renewed.
"""

from __future__ import annotations

from .._author.signing import signed_again
from .._decide.rows import owner_of
from .._wire.errors import PolicyError
from .._wire.keys import SigningKey
from .._wire.link import Links
from .caches import Plans
from .chain import Chain, signed_links
from .judge import Judge, Verified
from .link import Link

# An approval that was asked for under a chain still counts after this many renewals.
_MOST_FORMER = 256


def renewed(judge: Judge, old: Verified, chain: Chain, key: SigningKey) -> Verified:
    """`chain`, verified for the holder of `old`, whose place it takes."""
    verified = judge.verify(chain, key)
    new = verified.admitted
    if owner_of(old.admitted.links[0]) == owner_of(new.links[0]):
        new = new._replace(former=(old.admitted.ids[-1], *old.admitted.former)[:_MOST_FORMER])
    return verified._replace(admitted=new, plans=Plans(new))


def moved_below(above: Chain, signer: SigningKey, worker: Chain) -> Chain:
    """`above`, followed by the last link of `worker`. `signer` holds `above`, and signed that link before."""
    old = signed_links(worker)[-1]
    new = signed_again(old, signed_links(above)[-1], signer)
    if new.known_as != old.known_as:
        raise PolicyError("the renewed chain has another pool or no renewal, so the link would count from zero")
    return Chain((*above.links, Link(new)))


def latest_expiry(links: Links, is_worker: bool, now: float) -> int | None:
    """How long a link below `links` may last if it is signed again at each renewal. None if it cannot be."""
    renewal = links[0].grant.renewal
    if renewal is None:
        return None
    return links[-1].lasts if is_worker else max(min(int(now), links[0].ends) + renewal, links[-1].ends)

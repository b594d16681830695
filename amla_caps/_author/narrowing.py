"""A courtesy to whoever attenuates: refuse a link that cannot do what it seems to say.

Safety does not rest on this file. Every link judges every call, so a wider link gains nothing.
"""

from __future__ import annotations

from .._wire.errors import PolicyError
from .._wire.link import MAX_LINKS, Grant, Links, SignedLink
from .._wire.patterns import overlaps
from .._wire.rules import Rule
from .._wire.showing import show, time_words
from .._words.bounds import AMONG, members, reach, tightest
from .._words.parts import constraint_words, listing, render, title


def refuse_pointless_link(links: Links, new: Grant, now: float) -> None:
    if len(links) >= MAX_LINKS:
        raise PolicyError(f"a chain has at most {MAX_LINKS} links", "too_large")
    if now >= links[-1].ends:
        raise PolicyError(f"the chain expired at {time_words(links[-1].ends)}", "expired")
    for link in links:
        above = link.grant
        if above.holder == new.holder:
            raise PolicyError(f"that key holds {title(link)} already; each link needs a new one", "repeated_holder")
        if above.max_depth is not None and len(links) - link.number > above.max_depth:
            raise PolicyError(f"{title(link)} has max_depth {above.max_depth}: no further link may follow", "too_deep")
        for what, theirs, ours in (("audience", above.audience, new.audience), ("ledger", above.ledger, new.ledger)):
            if None not in (theirs, ours) and theirs != ours:
                raise PolicyError(f"{title(link)} names the {what} {show(theirs)}, so no other can serve")
        for capability in new.capabilities:
            for pattern in capability.patterns:
                _refuse_wider(capability, pattern, link)


def _refuse_wider(capability: Rule, pattern: str, link: SignedLink) -> None:
    offered = link.grant.capabilities
    if "*" in pattern:
        parents = [each for each in offered if any(overlaps(theirs, pattern) for theirs in each.patterns)]
    else:
        parents = offered.matching(pattern)
    if not parents:
        patterns = listing(list(dict.fromkeys(theirs for each in offered for theirs in each.patterns)), 10)
        raise PolicyError(f"{pattern} overlaps nothing in {title(link)}, which allows {patterns or 'nothing'}")
    for key, stated in tightest(capability.constraints)[0].items():
        # The parent's capabilities are alternatives, so the loosest of them is the one to beat.
        above = [bound for each in parents if (bound := tightest(each.constraints)[0].get(key))]
        if len(above) < len(parents):
            continue
        if key[1] == AMONG:
            looser = not members(stated).keys() <= {member for bound in above for member in members(bound)}
        else:
            looser = reach(stated) > max(map(reach, above))
        if looser:
            theirs = " or ".join(render(constraint_words(bound, brief=True)) for bound in above[:5])
            raise PolicyError(
                f"{pattern}: {render(constraint_words(stated, brief=True))} is looser than {theirs} "
                f"in {title(link)}, and a link can only narrow"
            )

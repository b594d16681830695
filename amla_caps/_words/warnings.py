"""What a chain's authors may not have meant."""

from __future__ import annotations

from collections.abc import Iterator

from .._wire import constraints as op
from .._wire.capability import Capabilities, Capability
from .._wire.constraints import Leaf
from .._wire.link import Links
from .._wire.patterns import covers
from .._wire.showing import plain
from .bounds import AMONG, LOWER, UPPER, tightest
from .limits import is_too_tangled, is_unlimited, phrases


def warnings(links: Links) -> list[str]:
    found = []
    if not is_too_tangled(links):
        for link in links:
            for position, capability in enumerate(link.grant.capabilities):
                notes = [*_weak_tests(capability, links), *_shadows(link.grant.capabilities, position)]
                found += [f"link {link.number}, {plain(capability.name)}: {note}" for note in notes]
        if all(any(map(is_unlimited, link.grant.capabilities.matching("**"))) for link in links):
            found.append("the chain allows every method with any arguments")
    if any(link.grant.needs_ledger for link in links) and not any(link.grant.ledger for link in links):
        found.append("no link names a ledger, so each ledger that the chain is shown to counts from zero")
    return list(dict.fromkeys(found))


def _weak_tests(capability: Capability, links: Links) -> Iterator[str]:
    bounds, rest = tightest(capability.constraints)
    uppers = [path for path, kind in bounds if kind == UPPER]
    floored = _floored(capability) if uppers else set()
    for link in links if uppers else ():
        if others := link.grant.capabilities.matching(capability.pattern):
            floored |= set.intersection(*map(_floored, others))
    for path in uppers:
        if path not in floored:
            yield f"{plain(path)} has no lower bound, so a negative value passes"
    for leaf in (each for each in rest if isinstance(each, Leaf) and each.operator == op.STARTS_WITH):
        if leaf.operand.startswith("/") or "://" in leaf.operand:
            yield f'{plain(leaf.path)} can leave its prefix through ".."; path_under and url_under prevent that'


def _floored(capability: Capability) -> set[str]:
    """The paths at which a capability lets no arbitrarily low number through."""
    bounded = {path for path, kind in tightest(capability.constraints)[0] if kind in (LOWER, AMONG)}
    return bounded | {limit.path for limit in capability.limits if limit.path is not None}


def _shadows(capabilities: Capabilities, position: int) -> Iterator[str]:
    mine = capabilities[position]
    for other in capabilities.positions(mine.pattern):
        broader = capabilities[other]
        # Of two that are alike, the later one is the pointless one.
        if other != position and _replaces(broader, mine) and (other < position or not _replaces(mine, broader)):
            yield f"pointless, since {plain(broader.name)} allows the same calls with no budget or approval"
            return


def _replaces(broad: Capability, narrow: Capability) -> bool:
    """Whether `broad` surely allows for free all that `narrow` allows, in that adding its tests changes nothing."""
    if broad.needs_ledger or not covers(broad.pattern, narrow.pattern):
        return False
    tests = narrow._replace(limits=(), approvers=())
    alone, both = phrases([tests], brief=False), phrases([broad, tests], brief=False)
    return set(map(tuple, alone)) == set(map(tuple, both))

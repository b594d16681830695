"""What a chain's authors may not have meant."""

from __future__ import annotations

from collections.abc import Iterator

from .._wire import constraints as op
from .._wire.constraints import Leaf
from .._wire.link import Links
from .._wire.patterns import covers
from .._wire.rules import Rule, Rules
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
            if any(link.grant.restrictions) and not link.grant.capabilities:
                found.append(f'link {link.number} allows nothing; a link that only restricts must allow "**"')
        is_restricted = any(rules for link in links for rules in link.grant.restrictions)
        if not is_restricted and all(any(map(is_unlimited, link.grant.capabilities.matching("**"))) for link in links):
            found.append("the chain allows every method with any arguments")
    if any(link.grant.needs_ledger for link in links) and not any(link.grant.ledger for link in links):
        found.append("no link names a ledger, so each ledger that the chain is shown to counts from zero")
    return list(dict.fromkeys(found))


def _weak_tests(capability: Rule, links: Links) -> Iterator[str]:
    bounds, rest = tightest(capability.constraints)
    uppers = [path for path, kind in bounds if kind == UPPER]
    floored = _floored(capability) if uppers else set()
    for link in links if uppers else ():
        others = [link.grant.capabilities.matching(pattern) for pattern in capability.patterns]
        if all(others):
            floored |= set.intersection(*(_floored(other) for alike in others for other in alike))
        # A shared budget refuses a negative summand too.
        for budget in link.grant.budgets.matching(capability.patterns[0]):
            if not budget.constraints and not budget.after and _covers(budget, capability):
                floored |= _floored(budget)
    for path in uppers:
        if path not in floored:
            yield f"{plain(path)} has no lower bound, so a negative value passes"
    for leaf in (each for each in rest if isinstance(each, Leaf) and each.operator == op.STARTS_WITH):
        if leaf.operand.startswith("/") or "://" in leaf.operand:
            yield f'{plain(leaf.path)} can leave its prefix through ".."; path_under and url_under prevent that'


def _floored(capability: Rule) -> set[str]:
    """The paths at which a capability lets no arbitrarily low number through."""
    bounded = {path for path, kind in tightest(capability.constraints)[0] if kind in (LOWER, AMONG)}
    return bounded | {limit.path for limit in capability.limits if limit.path is not None}


def _shadows(capabilities: Rules, position: int) -> Iterator[str]:
    mine = capabilities[position]
    for other in capabilities.positions(mine.patterns[0]):
        broader = capabilities[other]
        # Of two that are alike, the later one is the pointless one.
        if other != position and _replaces(broader, mine) and (other < position or not _replaces(mine, broader)):
            yield f"pointless, since {plain(broader.name)} allows the same calls with no budget or approval"
            return


def _replaces(broad: Rule, narrow: Rule) -> bool:
    """Whether `broad` surely allows for free all that `narrow` allows, in that adding its tests changes nothing."""
    if broad.needs_ledger or not _covers(broad, narrow):
        return False
    tests = narrow._replace(limits=(), approvers=())
    alone, both = phrases([tests], brief=False), phrases([broad, tests], brief=False)
    return set(map(tuple, alone)) == set(map(tuple, both))


def _covers(broad: Rule, narrow: Rule) -> bool:
    named = set(broad.patterns)
    starred = [pattern for pattern in named if "*" in pattern]
    return all(each in named or any(covers(pattern, each) for pattern in starred) for each in narrow.patterns)

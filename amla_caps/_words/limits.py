"""The limits that capabilities put on a call, alone or together, in a line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .._wire import constraints as op
from .._wire.capability import Capability
from .._wire.keys import unchecked_key
from .._wire.link import Links
from .._wire.numbers import Number
from .._wire.showing import plain, show
from .bounds import tightest
from .parts import Words, constraint_words, counted, joined, listing, period_words, render

# Comparing capabilities with one another is quadratic, and a stranger may have written the chain.
_MAX_WORK = 500_000


def phrases(capabilities: Sequence[Capability], *, brief: bool) -> list[Words]:
    """The limits of capabilities that must all hold, each said once and at its tightest."""
    bounds, rest = tightest(tree for each in capabilities for tree in each.constraints)
    found = [constraint_words(tree, brief=brief, nested=True) for tree in [*bounds.values(), *rest]]
    if lists := [set(each.allowed_params) for each in capabilities if each.allowed_params is not None]:
        names = listing([plain(name) for name in sorted(set.intersection(*lists))])
        found.append([f"no arguments but {names}" if names else "no arguments"])
    budgets: dict[tuple[str | None, int | None], Number] = {}
    for each in capabilities:
        for path, most in each.limits:
            budgets[path, each.per] = min(most, budgets.get((path, each.per), most))
    for (path, per), most in budgets.items():
        what = f"at most {counted(most, 'call')}" if path is None else f"total {plain(path)} at most {show(most)}"
        found.append([f"{what} {period_words(per)}"])
    for each in capabilities:
        if each.approvers:
            keys = " or ".join(str(unchecked_key(key)) for key in each.approvers)
            found.append(["with an approval" if brief else f"with an approval from {keys}"])
    return found


def is_unlimited(capability: Capability) -> bool:
    return not capability.needs_ledger and not capability.constraints and capability.allowed_params is None


def capability_line(capability: Capability) -> str:
    name, pattern = capability.name, capability.pattern
    title = pattern if name == pattern else f"{pattern} ({show(name, 256)})"
    limits = render(joined(", ", phrases([capability], brief=False)))
    return f"{title}: {limits}" if limits else title


def limit_words(links: Links, method: str) -> Words:
    """What all the links together ask of a method that each of them matches."""
    single, alternatives = [], []
    for link in links:
        capabilities = link.grant.capabilities.matching(method)
        if len(capabilities) == 1:
            single += capabilities
        elif not any(map(is_unlimited, capabilities)):
            each = (["(", *joined(", ", phrases([one], brief=True)), ")"] for one in capabilities)
            alternatives.append(["either ", *joined(" or ", each)])
    unique = {tuple(phrase): phrase for phrase in phrases(single, brief=True) + alternatives}
    return joined(", ", unique.values())


def is_too_tangled(links: Links) -> bool:
    """Whether comparing the chain's capabilities with one another would take too long.

    A capability is read again for each that it might cover: for any if it has a star, else for those of its pattern.
    """
    capabilities = [each for link in links for each in link.grant.capabilities]
    namesakes = Counter(each.pattern for each in capabilities)
    work = sum(
        _size(each) * (len(capabilities) if "*" in each.pattern else namesakes[each.pattern] - 1)
        for each in capabilities
    )
    return work > _MAX_WORK


def _size(capability: Capability) -> int:
    """About as many as the bytes of its encoding."""
    tests = sum(len(leaf.path) + len(str(leaf.operand)) + 3 for leaf in op.leaves(capability.constraints))
    return 3 + len(capability.pattern) + tests + 4 * (len(capability.limits) + len(capability.allowed_params or ()))


def methods_in_effect(links: Links) -> list[str]:
    """The chain's patterns that every link covers whole."""
    if is_too_tangled(links):
        return []
    patterns = dict.fromkeys(each.pattern for link in reversed(links) for each in link.grant.capabilities)
    return [pattern for pattern in patterns if all(link.grant.capabilities.positions(pattern) for link in links)]

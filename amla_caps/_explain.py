"""A chain in plain words. Nothing here decides anything."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from . import _operators as op
from ._capability import ALLOWED_PARAMS, APPROVERS, CONSTRAINTS, PATTERN, PER, Fields, limits_of, name_of
from ._cbor import encode
from ._decision import Budget
from ._keys import PublicKey
from ._link import CAPABILITIES, Link, needs_ledger
from ._narrowing import AMONG, LOWER, UPPER, tightest
from ._patterns import covers
from ._values import Number, plain, show
from ._words import Words, constraint_words, counted, joined, listing, period_words, render, time_words

# Comparing capabilities with one another is quadratic, and a stranger may have written the chain.
_MAX_WORK = 500_000


def _phrases(capabilities: Sequence[Fields], *, brief: bool) -> list[Words]:
    """The limits of capabilities that must all hold, each said once and at its tightest."""
    bounds, rest = tightest([wire for each in capabilities for wire in each.get(CONSTRAINTS, [])])
    phrases = [constraint_words(wire, brief=brief, nested=True) for wire in [*bounds.values(), *rest]]
    if lists := [set(each[ALLOWED_PARAMS]) for each in capabilities if ALLOWED_PARAMS in each]:
        names = listing([plain(name) for name in sorted(set.intersection(*lists))])
        phrases.append([f"no arguments but {names}" if names else "no arguments"])
    limits: dict[tuple[str | None, int | None], Number] = {}
    for each in capabilities:
        for path, limit in limits_of(each):
            limits[path, each.get(PER)] = min(limit, limits.get((path, each.get(PER)), limit))
    for (path, per), limit in limits.items():
        what = f"at most {counted(limit, 'call')}" if path is None else f"total {plain(path)} at most {show(limit)}"
        phrases.append([f"{what} {period_words(per)}"])
    for each in capabilities:
        if APPROVERS in each:
            keys = " or ".join(str(PublicKey._unchecked(key)) for key in each[APPROVERS])
            phrases.append(["with an approval" if brief else f"with an approval from {keys}"])
    return phrases


def _is_unlimited(capability: Fields) -> bool:
    return not (needs_ledger([capability]) or CONSTRAINTS in capability or ALLOWED_PARAMS in capability)


def capability_line(capability: Fields) -> str:
    name, pattern = name_of(capability), capability[PATTERN]
    title = pattern if name == pattern else f"{pattern} ({show(name, 256)})"
    limits = render(joined(", ", _phrases([capability], brief=False)))
    return f"{title}: {limits}" if limits else title


def limit_words(links: Sequence[Link], method: str) -> Words:
    """What all the links together ask of a method that each of them matches."""
    single, alternatives = [], []
    for link in links:
        capabilities = link._capabilities_for(method)
        if len(capabilities) == 1:
            single += capabilities
        elif not any(map(_is_unlimited, capabilities)):
            each = (["(", *joined(", ", _phrases([one], brief=True)), ")"] for one in capabilities)
            alternatives.append(["either ", *joined(" or ", each)])
    unique = {tuple(phrase): phrase for phrase in _phrases(single, brief=True) + alternatives}
    return joined(", ", unique.values())


def _is_too_tangled(links: Sequence[Link]) -> bool:
    """A capability is read again for each that it might cover: any if it has a star, else those of its pattern."""
    capabilities = [each for link in links for each in link._fields[CAPABILITIES]]
    namesakes = Counter(each[PATTERN] for each in capabilities)
    work = sum(
        len(encode(each)) * (len(capabilities) if "*" in each[PATTERN] else namesakes[each[PATTERN]] - 1)
        for each in capabilities
    )
    return work > _MAX_WORK


def methods_in_effect(links: Sequence[Link]) -> list[str]:
    """The chain's patterns that every link covers whole."""
    if _is_too_tangled(links):
        return []
    patterns = dict.fromkeys(each[PATTERN] for link in reversed(links) for each in link._fields[CAPABILITIES])
    return [pattern for pattern in patterns if all(link._matching(pattern) for link in links)]


def explain_chain(links: Sequence[Link], budgets: Sequence[Budget] | None) -> str:
    lines = [f"root {links[0].signer}"]
    for link in links:
        indent = "  " * link._index
        lines.append(f"{indent}`- link {link._index} {link.id}")
        lines += [f"{indent}     {line}" for line in _link_lines(link)]
    lines += ["", f"In effect, until {time_words(links[-1]._ends)}:", *(f"  {line}" for line in _effect_lines(links))]
    if budgets:
        lines += ["", "Budgets left:", *(f"  {_budget_line(budget)}" for budget in budgets)]
    if found := warnings(links):
        lines += ["", "Warnings:", *(f"  {warning}" for warning in found)]
    return "\n".join(lines)


def _link_lines(link: Link) -> Iterator[str]:
    yield f"held by {link.holder}"
    start = "" if link.not_before is None else f"from {time_words(link.not_before)} "
    yield f"good {start}until {time_words(link.expires_at)}"
    for words, value in (("for the audience", link.audience), ("counted in ledger", link.ledger), ("pool", link.pool)):
        if value is not None:
            yield f"{words} {show(value, 256)}"
    if link.max_depth is not None:
        yield f"at most {counted(link.max_depth, 'link')} may follow"
    for capability in link._fields[CAPABILITIES]:
        yield f"allows {capability_line(capability)}"
    if not link._fields[CAPABILITIES]:
        yield "allows nothing"


def _effect_lines(links: Sequence[Link]) -> Iterator[str]:
    if _is_too_tangled(links):
        yield "what every link above allows; there are too many patterns to sum up"
        return
    methods = methods_in_effect(links)
    for method in methods:
        yield f"{method}: {render(limit_words(links, method)) or 'any arguments'}"
    # Patterns such as a/* and */b share methods although neither covers the other.
    starred = [{pattern for pattern, _ in link._patterns()[1]}.difference(methods) for link in links]
    loose = [{p for p in patterns if not any(covers(p, method) for method in methods)} for patterns in starred]
    if any(loose) and sum(map(bool, starred)) > 1:
        yield "any other method that matches a pattern in every link, within those links' limits"
    elif not methods:
        yield "nothing"


def _budget_line(budget: Budget) -> str:
    what = "calls" if budget.param is None else plain(budget.param)
    renews = "" if budget.renews_at is None else f", renews at {time_words(budget.renews_at)}"
    return f"link {budget.link}, {plain(budget.capability)}: {show(budget.left)} of {show(budget.limit)} {what}{renews}"


def warnings(links: Sequence[Link]) -> list[str]:
    """What the authors may not have meant."""
    found = []
    if not _is_too_tangled(links):
        for link in links:
            for position, capability in enumerate(link._fields[CAPABILITIES]):
                notes = [*_weak_tests(capability, links), *_shadows(link, position)]
                found += [f"link {link._index}, {plain(name_of(capability))}: {note}" for note in notes]
        if all(any(map(_is_unlimited, link._capabilities_for("**"))) for link in links):
            found.append("the chain allows every method with any arguments")
    if any(link._needs_ledger() for link in links) and not any(link.ledger for link in links):
        found.append("no link names a ledger, so each ledger that the chain is shown to counts from zero")
    return list(dict.fromkeys(found))


def _weak_tests(capability: Fields, links: Sequence[Link]) -> Iterator[str]:
    bounds, rest = tightest(capability.get(CONSTRAINTS, []))
    uppers = [path for path, kind in bounds if kind == UPPER]
    floored = _floored(capability) if uppers else set()
    for link in links if uppers else ():
        if others := link._capabilities_for(capability[PATTERN]):
            floored |= set.intersection(*map(_floored, others))
    for path in uppers:
        if path not in floored:
            yield f"{plain(path)} has no lower bound, so a negative value passes"
    for wire in rest:
        if wire[0] == op.STARTS_WITH and (wire[2].startswith("/") or "://" in wire[2]):
            yield f'{plain(wire[1])} can leave its prefix through ".."; path_under and url_under prevent that'


def _floored(capability: Fields) -> set[str]:
    """The paths at which a capability lets no arbitrarily low number through."""
    bounded = {path for path, kind in tightest(capability.get(CONSTRAINTS, []))[0] if kind in (LOWER, AMONG)}
    return bounded | {path for path, _ in limits_of(capability) if path is not None}


def _shadows(link: Link, position: int) -> Iterator[str]:
    capabilities = link._fields[CAPABILITIES]
    mine = capabilities[position]
    for other in link._matching(mine[PATTERN]):
        broader = capabilities[other]
        # Of two that are alike, the later one is the pointless one.
        if _replaces(broader, mine) and (other < position or not _replaces(mine, broader)):
            yield f"pointless, since {plain(name_of(broader))} allows the same calls with no budget or approval"
            return


def _replaces(broad: Fields, narrow: Fields) -> bool:
    """Whether `broad` surely allows for free all that `narrow` allows: adding its tests changes nothing."""
    if broad is narrow or needs_ledger([broad]) or not covers(broad[PATTERN], narrow[PATTERN]):
        return False
    tests = {key: narrow[key] for key in (CONSTRAINTS, ALLOWED_PARAMS) if key in narrow}
    alone, both = _phrases([tests], brief=False), _phrases([broad, tests], brief=False)
    return set(map(tuple, alone)) == set(map(tuple, both))

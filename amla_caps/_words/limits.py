"""The limits that rules put on a call, alone or together, in a line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from .._wire import constraints as op
from .._wire.declarations import Label, Source
from .._wire.keys import unchecked_key
from .._wire.link import Links
from .._wire.numbers import Number
from .._wire.rules import ALLOW, ASK, DENY, Rule, default_name
from .._wire.showing import plain, show
from .bounds import tightest
from .parts import Words, constraint_words, counted, joined, listing, period_words, render

# Comparing capabilities with one another is quadratic, and a stranger may have written the chain.
_MAX_WORK = 500_000


def phrases(capabilities: Sequence[Rule], *, brief: bool) -> list[Words]:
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


def is_unlimited(capability: Rule) -> bool:
    return not capability.needs_ledger and not capability.constraints and capability.allowed_params is None


def is_outright(deny: Rule) -> bool:
    """Whether a deny forbids every call of its methods."""
    return not deny.constraints and not deny.after


def rule_line(rule: Rule) -> str:
    patterns = default_name(rule.patterns)
    title = patterns if rule.name == patterns else f"{patterns} ({show(rule.name, 256)})"
    limits = joined(", ", phrases([rule], brief=False)) if rule.kind == ALLOW else restriction_words(rule, brief=False)
    return f"{title}: {render(limits)}" if limits else title


def restriction_words(rule: Rule, *, brief: bool) -> Words:
    """What a deny, an ask or a shared budget does, and when."""
    if rule.kind == DENY:
        effect = "forbidden"
    elif rule.kind == ASK:
        keys = " or ".join(str(unchecked_key(key)) for key in rule.approvers)
        effect = "needs an approval" if brief or not keys else f"needs an approval from {keys}"
    else:
        effect = render(joined(" and ", phrases([rule._replace(constraints=())], brief=brief)))
        effect += "" if rule.by is None else f" for each {plain(rule.by)}"
        is_shared = len(rule.patterns) > 1 or "*" in rule.patterns[0]
        effect += f", shared by {listing(list(rule.patterns), 10)}" if brief and is_shared else ""
    return [effect, *occasion_words(rule, brief=brief)]


def occasion_words(rule: Rule, *, brief: bool) -> Words:
    tests = [constraint_words(tree, brief=brief, nested=len(rule.constraints) > 1) for tree in rule.constraints]
    after = [f" once the conversation is labelled {' and '.join(rule.after)}"] if rule.after else []
    return [*([" if ", *joined(" and ", tests)] if tests else []), *after]


def source_line(source: Source) -> str:
    parts = [
        f"what {' or '.join(origin.method)} returns" + ("" if origin.result is None else f" at {plain(origin.result)}")
        for origin in source.origins
    ]
    if source.given or not parts:
        parts.append(f"the given values [{listing(sorted(show(each, 1 << 30) for each in source.given))}]")
    return f"{source.name}: {', and '.join(parts)}"


def label_line(label: Label) -> str:
    return f"{label.name}: raised by {', '.join(label.method) or 'the host alone'}"


def _source_hints(links: Links, method: str) -> list[Words]:
    """How each source that the rules for `method` name is filled, since a model must know which tool to call first."""
    hints: list[Words] = []
    for link in links:
        rules = [
            rule for group in (link.grant.capabilities, *link.grant.restrictions) for rule in group.matching(method)
        ]
        tests = op.every_test(tree for rule in rules for tree in rule.constraints) if link.grant.sources else ()
        named = {test.operand for test in tests if test.operator == op.FROM}
        for source in (each for each in link.grant.sources if each.name in named):
            tools = [f"what {pattern.replace('/', '.')} returned" for each in source.origins for pattern in each.method]
            given = ["what the user gave"] if source.given or not tools else []
            hints.append([f"{source.name} is {' or '.join(tools + given)}"])
    return hints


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
    allowed = joined(", ", {tuple(each): each for each in phrases(single, brief=True) + alternatives}.values())
    restricting = (rule for link in links for rules in link.grant.restrictions for rule in rules.matching(method))
    further = [restriction_words(rule, brief=True) for rule in restricting] + _source_hints(links, method)
    return joined("; ", {tuple(each): each for each in [allowed, *further] if each}.values())


def is_too_tangled(links: Links) -> bool:
    """Whether comparing the chain's capabilities with one another would take too long.

    A capability is read again for each that it might cover: for any if it has a star, else for those of its pattern.
    """
    groups = [rules for link in links for rules in (link.grant.capabilities, *link.grant.restrictions)]
    sizes = [
        (pattern, size) for rules in groups for rule in rules for size in [_size(rule)] for pattern in rule.patterns
    ]
    namesakes = Counter(pattern for pattern, _ in sizes)
    work = sum(size * (len(sizes) if "*" in pattern else namesakes[pattern] - 1) for pattern, size in sizes)
    return work > _MAX_WORK


def _size(rule: Rule) -> int:
    """About as many as the bytes of its encoding, with one pattern."""
    tests = sum(len(leaf.path) + len(str(leaf.operand)) + 3 for leaf in op.leaves(rule.constraints))
    return 3 + len(rule.patterns[0]) + tests + 4 * (len(rule.limits) + len(rule.allowed_params or ()))


def is_permitted(links: Links, method: str) -> bool:
    """Whether every link has a capability that matches `method`, and none forbids it outright."""
    return all(
        link.grant.capabilities.positions(method) and not any(map(is_outright, link.grant.denies.matching(method)))
        for link in links
    )


def methods_in_effect(links: Links) -> list[str]:
    """The chain's patterns that every link covers whole."""
    if is_too_tangled(links):
        return []
    rules = (rule for link in reversed(links) for rule in link.grant.capabilities)
    return [
        pattern for pattern in dict.fromkeys(p for rule in rules for p in rule.patterns) if is_permitted(links, pattern)
    ]

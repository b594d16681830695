"""A whole chain in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._wire.keys import unchecked_key
from .._wire.link import MAX_SUBJECT, Grant, Links
from .._wire.numbers import Number
from .._wire.patterns import covers
from .._wire.showing import plain, show, time_words
from .limits import is_too_tangled, label_line, limit_words, methods_in_effect, rule_line, source_line
from .parts import counted, duration_words, render
from .warnings import warnings


class Budget(NamedTuple):
    """One budget: of calls if `param` is None, else of that argument's sum. `renews_at` is in Unix seconds."""

    link: int
    capability: str
    param: str | None
    limit: Number
    spent: Number
    left: Number
    per: int | None
    renews_at: int | None


def explain_chain(links: Links, budgets: Sequence[Budget] = (), raised: Sequence[str] = ()) -> str:
    lines = [f"root {unchecked_key(links[0].signer)}"]
    for link in links:
        indent = "  " * link.number
        lines.append(f"{indent}`- link {link.number} {link.known_as.hex()}")
        lines += [f"{indent}     {line}" for line in _grant_lines(link.grant)]
    lines += ["", f"In effect, until {time_words(links[-1].ends)}:", *(f"  {line}" for line in _effect_lines(links))]
    if budgets:
        lines += ["", "Budgets left:", *(f"  {_budget_line(budget)}" for budget in budgets)]
    if raised:
        lines += ["", f"Labels raised: {', '.join(raised)}"]
    if found := warnings(links):
        lines += ["", "Warnings:", *(f"  {warning}" for warning in found)]
    return "\n".join(lines)


def _grant_lines(grant: Grant) -> Iterator[str]:
    yield f"held by {unchecked_key(grant.holder)}"
    if grant.client is not None:
        subject = "" if grant.subject is None else f", for the subject {show(grant.subject, MAX_SUBJECT)}"
        yield f"issued to the client {show(grant.client, 256)}{subject}"
    start = "" if grant.not_before is None else f"from {time_words(grant.not_before)} "
    yield f"good {start}until {time_words(grant.expiry)}"
    for words, name in (
        ("for the audience", grant.audience),
        ("counted in ledger", grant.ledger),
        ("pool", grant.pool),
    ):
        if name is not None:
            yield f"{words} {show(name, 256)}"
    if grant.max_depth is not None:
        yield f"at most {counted(grant.max_depth, 'link')} may follow"
    if grant.renewal is not None:
        yield f"the links below keep their ids and counts when renewed, for up to {duration_words(grant.renewal)}"
    for capability in grant.capabilities:
        yield f"allows {rule_line(capability)}"
    if not grant.capabilities:
        yield "allows nothing"
    yield from (f"{rule.kind} {rule_line(rule)}" for rules in grant.restrictions for rule in rules)
    yield from (f"source {source_line(source)}" for source in grant.sources)
    yield from (f"label {label_line(label)}" for label in grant.labels)
    if grant.conversation is not None:
        yield f"conversation {grant.conversation.id.hex()}, kept until {time_words(grant.conversation.end)}"
    if grant.original is not None:
        yield f"counted and revoked as the link {grant.original.id.hex()}"


def _effect_lines(links: Links) -> Iterator[str]:
    if is_too_tangled(links):
        yield "what every link above allows; there are too many patterns to sum up"
        return
    methods = methods_in_effect(links)
    for method in methods:
        yield f"{method}: {render(limit_words(links, method)) or 'any arguments'}"
    # Patterns such as a/* and */b share methods although neither covers the other.
    starred = [
        {p for each in link.grant.capabilities for p in each.patterns if "*" in p}.difference(methods) for link in links
    ]
    loose = [{p for p in patterns if not any(covers(p, method) for method in methods)} for patterns in starred]
    if any(loose) and sum(map(bool, starred)) > 1:
        yield "any other method that matches a pattern in every link, within those links' limits"
    elif not methods:
        yield "nothing"
    if any("*" in method for method in methods) and any(rules for link in links for rules in link.grant.restrictions):
        yield "within those, each deny, ask and budget above also binds the methods that it names"


def _budget_line(budget: Budget) -> str:
    what = "calls" if budget.param is None else plain(budget.param)
    renews = "" if budget.renews_at is None else f", renews at {time_words(budget.renews_at)}"
    return f"link {budget.link}, {plain(budget.capability)}: {show(budget.left)} of {show(budget.limit)} {what}{renews}"

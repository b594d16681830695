"""Holds a policy against the tools that it is for, and finds where it does not say what its author means.

It knows tools only as plain JSON Schemas, and whatever a schema leaves open is never a finding.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from ..rules import Entry
from .arguments import review_arguments
from .methods import review_methods, review_sources
from .overlaps import review_allows, review_budgets
from .subject import ADVICE, CODES, MISTAKE, WARNING, Finding, Subject, ToolFacts
from .weak_tests import review_tests

__all__ = ["ADVICE", "CODES", "MISTAKE", "WARNING", "Finding", "ToolFacts", "review"]


def review(
    policy: Iterable[Entry],
    tools: Mapping[str, ToolFacts],
    checks: Collection[str],
    *,
    all_tools: bool,
    beside: Iterable[Entry] = (),
) -> list[Finding]:
    """The findings in one link's policy, in the order of its entries.

    `tools` is keyed by canonical names, and `checks` names the verifier's checks. Without `all_tools`, the policy may
    be meant for other tools as well. `beside` has the entries of the chain's other links.
    """
    subject = Subject(list(policy), tools, checks, all_tools, list(beside))
    steps = (review_methods, review_sources, review_arguments, review_tests, review_allows, review_budgets)
    distinct = {(id(each.entry), each.problem): each for step in steps for each in step(subject)}
    order = {id(entry): position for position, entry in enumerate(subject.entries)}
    return sorted(distinct.values(), key=lambda finding: order[id(finding.entry)])

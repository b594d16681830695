"""What becomes of the findings in a starting sandbox's chain."""

from __future__ import annotations

from collections.abc import Callable

from amla_caps import Authority, MethodCapability, PolicyError
from amla_caps._api.authority import checks_of, written_here
from amla_caps._author.review import ADVICE, MISTAKE, Finding, review
from amla_caps._author.rules import Entry, place_of, rule_of
from amla_caps._wire import constraints as op

from ..tools._toolbox import Toolbox
from .facts import QuickFacts

_MOST_SHOWN = 10


def enforce(authority: Authority, toolbox: Toolbox, said: set[str], may_log: Callable[[], bool]) -> list[str]:
    """Raises or logs the findings, but for those that were `said` before. Gives the tools whose schemas were read."""
    tools = {method: QuickFacts(tool) for method, tool in toolbox.tools.items()}
    written = written_here(authority)
    policies = [written.get(n) or list(link.capabilities) for n, link in enumerate(authority.chain.links)]
    errors, notes = [], []
    for number, policy in enumerate(policies):
        beside = [entry for other in policies if other is not policy for entry in other]
        is_new = number in written and any(map(_is_new, policy))
        for finding in review(policy, tools, checks_of(authority), all_tools=False, beside=beside):
            if finding.code == "unknown_method" and toolbox.handler is not None:
                continue  # The handler answers to any name.
            text = f"link {number}, " * (len(policies) > 1) + _line(finding)
            place = place_of(finding.entry)
            if finding.level == MISTAKE and (is_new if place is None else place[1] > 1):
                errors.append(text)
            elif text not in said:
                notes.append((finding.level, text))
    if errors:
        more = [f"and {len(errors) - _MOST_SHOWN:,} more"] * (len(errors) > _MOST_SHOWN)
        raise PolicyError("\n  ".join(["the policy does not do what it says:", *errors[:_MOST_SHOWN], *more]))
    for level, text in notes:
        import logging

        if not may_log():
            break
        said.add(text)
        logging.getLogger("amla_runner").log(logging.INFO if level == ADVICE else logging.WARNING, "policy: %s", text)
    return [method for method, facts in tools.items() if facts.was_read]


def _line(finding: Finding) -> str:
    return f"{finding.place}: {finding.problem}. To mend it, {finding.mend}"


def _is_new(entry: Entry) -> bool:
    """Whether it uses what version 1 lacks. A program that does cannot be one that must keep running as it is."""
    if not isinstance(entry, MethodCapability):
        return True
    rule = rule_of(entry)
    return len(rule.patterns) > 1 or any(test.operator >= op.NOT for test in op.every_test(rule.constraints))

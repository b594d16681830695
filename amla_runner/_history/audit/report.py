"""Sums a log up for each agent: each last link of a chain, under the link that it was delegated from."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import MAX_PREC, Context, Decimal
from typing import Any, Literal

from amla_caps._wire.numbers import spell
from amla_caps._words.parts import REDACTED

_EXACT = Context(prec=MAX_PREC, Emax=10_000, Emin=-10_000)


def raiser(entry: dict[str, Any]) -> str:
    """What raised the labels of a `label` entry."""
    return f"the {entry['by']} {entry['mount'] or ''}".rstrip()


def issued_words(facts: Mapping[str, Any]) -> str:
    """To whom a chain was issued, to follow a link's id, or "" if it does not say."""
    return "".join(
        f" {name} {json.dumps(facts[name], ensure_ascii=False)}" for name in ("client", "subject") if name in facts
    )


@dataclass
class Agent:
    link: str
    runs: int = 0
    allowed: Counter[str] = field(default_factory=Counter)
    denied: Counter[str] = field(default_factory=Counter)
    """They are counted by method and code."""
    unstarted: Counter[str] = field(default_factory=Counter)
    """Those of the allowed calls whose run ended before their tool began."""
    spent: dict[str, Decimal] = field(default_factory=dict)
    """What this agent's own calls took, for each argument that a budget sums."""
    labels: dict[str, str] = field(default_factory=dict)
    """Each label that this agent raised, with the first thing that raised it."""
    children: dict[str, Agent] = field(default_factory=dict)
    issued_to: dict[str, str] = field(default_factory=dict)
    """The client and the subject that a first link names. All the first links that name them are one agent."""
    first_links: dict[str, None] = field(default_factory=dict)

    def raised(self, labels: Iterable[str], cause: str, entry: dict[str, Any]) -> None:
        for name in labels:
            self.labels.setdefault(str(name), f"{cause} in run {entry['run'][:8]}")

    def as_json(self) -> dict[str, Any]:
        spent = {name: spell(amount) for name, amount in self.spent.items()}
        facts = {"link": self.link, "runs": self.runs, "allowed": self.allowed, "denied": self.denied, "spent": spent}
        facts |= self.issued_to | {"links": list(self.first_links)} if self.issued_to else {}
        facts |= {"labels": self.labels} if self.labels else {}
        return facts | {"unstarted": self.unstarted, "children": [child.as_json() for child in self.children.values()]}

    def lines(self, lead: str = "", indent: str = "") -> Iterator[str]:
        runs = f"{self.runs:,} run{'s' * (self.runs != 1)}"
        counts = f"{runs}, {self.allowed.total():,} allowed, {self.denied.total():,} denied"
        spent = "".join(f", {name} {amount:,f} spent" for name, amount in self.spent.items())
        active = self.runs or self.allowed or self.denied
        more = f" and {len(self.first_links) - 1:,} more" if len(self.first_links) > 1 else ""
        who = f"link {self.link[:8]}{more}{issued_words(self.issued_to)}"
        yield f"{lead}{who}: {counts + spent if active else 'only delegated'}"
        detail = indent + ("|   " if self.children else "    ")
        for word, calls in (("allowed", self.allowed), ("unstarted", self.unstarted), ("denied", self.denied)):
            for what, count in calls.most_common():
                yield f"{detail}{count:>5,} {word} {what}"
        for name, cause in self.labels.items():
            yield f"{detail}label {name} was raised by {cause}"
        for number, child in enumerate(self.children.values(), 1):
            last = number == len(self.children)
            yield from child.lines(indent + ("`-- " if last else "|-- "), indent + ("    " if last else "|   "))


class Tree:
    """Takes entries in their order. A call that has several counts once, by its last decision."""

    def __init__(self) -> None:
        self.roots: dict[object, Agent] = {}
        self._calls: defaultdict[str, dict[int, _Counted]] = defaultdict(dict)
        """For each run that has not ended, its calls that were allowed or that wait for an approval."""

    def note(self, entry: dict[str, Any]) -> None:
        event = entry["event"]
        if event == "run":
            self._agent(entry).runs += 1
        elif event == "label":
            self._agent(entry).raised(entry["labels"], raiser(entry), entry)
        elif event == "call":
            self._call(self._agent(entry), entry)
        elif event == "outcome" and (counted := self._calls[entry["run"]].get(entry["call"])):
            if entry["outcome"] == "unstarted" and counted.state == "allowed":
                counted.agent.unstarted[counted.method] += 1
                counted.state = "unstarted"
        elif event == "end":
            self._calls.pop(entry["run"], None)

    def _agent(self, entry: dict[str, Any]) -> Agent:
        first, *below = map(str, entry["chain"][:64])
        issued_to: dict[str, str] = {name: str(entry[name]) for name in ("client", "subject") if name in entry}
        key = tuple(issued_to.items()) or first
        agent = self.roots.get(key) or self.roots.setdefault(key, Agent(first, issued_to=issued_to))
        agent.first_links[first] = None
        for link in below:
            agent = agent.children.get(link) or agent.children.setdefault(link, Agent(link))
        return agent

    def _call(self, agent: Agent, entry: dict[str, Any]) -> None:
        method, decision, calls = str(entry["method"]), entry["decision"], self._calls[entry["run"]]
        agent.raised(decision.get("labels", ()), f"call {entry['call']} ({method})", entry)
        earlier = calls.get(entry["call"])
        if earlier and earlier.state == "waiting":
            earlier.agent.denied -= Counter([f"{method} (approval_required)"])
            del calls[entry["call"]]
        elif earlier and decision["allowed"]:
            # A resumed run has judged it again, and the ledger did not charge it again.
            if earlier.state == "unstarted":
                earlier.agent.unstarted -= Counter([method])
            earlier.state = "allowed"
            return

        if not decision["allowed"]:
            agent.denied[f"{method} ({decision['code']})"] += 1
            if decision["code"] == "approval_required":
                calls.setdefault(entry["call"], _Counted(agent, method, "waiting"))
            return
        agent.allowed[method] += 1
        calls[entry["call"]] = _Counted(agent, method, "allowed")
        # Several links may be charged for one amount, which was spent once.
        amounts = {charge["param"]: charge["amount"] for charge in decision["charges"] if charge["param"]}
        for name, amount in amounts.items():
            if amount != REDACTED:
                agent.spent[name] = _EXACT.add(agent.spent.get(name, 0), Decimal(amount))


@dataclass(slots=True)
class _Counted:
    agent: Agent
    method: str
    state: Literal["waiting", "allowed", "unstarted"]

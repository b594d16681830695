"""Sums a log up for each agent: each last link of a chain, under the link that it was delegated from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import MAX_PREC, Context, Decimal
from typing import Any

from amla_caps._wire.numbers import spell
from amla_caps._words.parts import REDACTED

_EXACT = Context(prec=MAX_PREC, Emax=10_000, Emin=-10_000)


def raiser(entry: dict[str, Any]) -> str:
    """What raised the labels of a `label` entry."""
    return f"the {entry['by']} {entry['mount'] or ''}".rstrip()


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
    _waiting: set[tuple[str, int]] = field(default_factory=set)
    """The calls whose last decision was that they need an approval."""
    _open: dict[tuple[str, int], tuple[Agent, str]] = field(default_factory=dict)
    """The agent and the method of each allowed call whose outcome has not been read yet."""

    def note(self, entry: dict[str, Any]) -> None:
        if entry["event"] == "outcome" and (opened := self._open.pop((entry["run"], entry["call"]), None)):
            if entry["outcome"] == "unstarted":
                opened[0].unstarted[opened[1]] += 1
            return
        if entry["event"] not in ("run", "call", "label"):
            return
        agent = self
        for link in map(str, entry["chain"][:64]):
            agent = agent.children.setdefault(link, Agent(link))
        if entry["event"] == "run":
            agent.runs += 1
            return
        if entry["event"] == "label":
            agent._raised(entry["labels"], raiser(entry), entry)
            return
        agent._raised(entry["decision"].get("labels", ()), f"call {entry['call']} ({entry['method']})", entry)
        # A call that is tried again with its approval counts once, by its last decision.
        if (call := (entry["run"], entry["call"])) in self._waiting:
            self._waiting.remove(call)
            agent.denied -= Counter([f"{entry['method']} (approval_required)"])
        if entry["decision"]["code"] == "approval_required":
            self._waiting.add(call)
        if entry["decision"]["allowed"]:
            agent.allowed[str(entry["method"])] += 1
            self._open[call] = agent, str(entry["method"])
            # Several links may be charged for one amount, which was spent once.
            amounts = {charge["param"]: charge["amount"] for charge in entry["decision"]["charges"] if charge["param"]}
            for name, amount in amounts.items():
                if amount != REDACTED:
                    agent.spent[name] = _EXACT.add(agent.spent.get(name, 0), Decimal(amount))
        else:
            agent.denied[f"{entry['method']} ({entry['decision']['code']})"] += 1

    def _raised(self, labels: Iterable[str], cause: str, entry: dict[str, Any]) -> None:
        for name in labels:
            self.labels.setdefault(str(name), f"{cause} in run {entry['run'][:8]}")

    def as_json(self) -> dict[str, Any]:
        spent = {name: spell(amount) for name, amount in self.spent.items()}
        facts = {"link": self.link, "runs": self.runs, "allowed": self.allowed, "denied": self.denied, "spent": spent}
        facts |= {"labels": self.labels} if self.labels else {}
        return facts | {"unstarted": self.unstarted, "children": [child.as_json() for child in self.children.values()]}

    def lines(self, lead: str = "", indent: str = "") -> Iterator[str]:
        runs = f"{self.runs:,} run{'s' * (self.runs != 1)}"
        counts = f"{runs}, {self.allowed.total():,} allowed, {self.denied.total():,} denied"
        spent = "".join(f", {name} {amount:,f} spent" for name, amount in self.spent.items())
        active = self.runs or self.allowed or self.denied
        yield f"{lead}link {self.link[:8]}: {counts + spent if active else 'only delegated'}"
        detail = indent + ("|   " if self.children else "    ")
        for word, calls in (("allowed", self.allowed), ("unstarted", self.unstarted), ("denied", self.denied)):
            for what, count in calls.most_common():
                yield f"{detail}{count:>5,} {word} {what}"
        for name, cause in self.labels.items():
            yield f"{detail}label {name} was raised by {cause}"
        for number, child in enumerate(self.children.values(), 1):
            last = number == len(self.children)
            yield from child.lines(indent + ("`-- " if last else "|-- "), indent + ("    " if last else "|   "))

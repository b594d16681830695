"""The calls of audit logs, in the order in which they were judged."""

from __future__ import annotations

import heapq
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from amla_caps import PolicyError, canonical_method
from amla_caps._decide.arguments import completed
from amla_caps._wire.values import params_fault
from amla_caps._words.parts import REDACTED

from .._history.audit.reader import BadLog, Lines

ALLOWED, APPROVED, ASKED, DENIED = "allowed", "approved", "asked", "denied"
UNJUDGED = "unjudged"
"""Refused for a reason that no policy changes, such as wrong arguments or a chain that had expired."""

_BY_POLICY = ("method_not_allowed", "constraint_failed", "forbidden", "budget_exhausted", "too_costly")


@dataclass
class Call:
    place: str
    time: float
    root: str
    """The id of its chain's first link."""
    method: str
    params: dict[str, Any] | None
    """None if the log holds only a summary."""
    defaults: dict[str, Any]
    """Those of the tool's defaults that a rule judged."""
    outcome: str
    is_delegated: bool

    @property
    def complete(self) -> dict[str, Any]:
        found: dict[str, Any] = completed(self.params or {}, self.defaults)
        return found


@dataclass
class Raising:
    """Labels were raised by no call, but by a mount or by what a sandbox began with."""

    time: float
    root: str
    labels: list[str]


def read_logs(paths: Iterable[str], warn: Callable[[str], None]) -> list[Call | Raising]:
    """Each log keeps its own order, and several are merged by their times. Raises `BadLog`."""
    return list(heapq.merge(*(_read(path, warn) for path in paths), key=lambda event: event.time))


def _read(path: str, warn: Callable[[str], None]) -> list[Call | Raising]:
    events: dict[object, Call | Raising] = {}
    with open(path, "rb") as file:
        lines = Lines(file)
        try:
            for line in lines:
                entry = line.entry()
                if entry["event"] == "label":
                    events[line.place] = Raising(_time(entry), str(entry["chain"][0]), list(map(str, entry["labels"])))
                elif entry["event"] == "call":
                    call = _call(entry, f"{path}:{line.place}")
                    # A call that waits for an approval is logged again when it is tried again, and that entry counts.
                    earlier = events.pop((entry["run"], entry["call"]), None)
                    if isinstance(earlier, Call) and earlier.outcome != ASKED:
                        events[earlier.place] = earlier
                    elif earlier is not None and call.outcome == ALLOWED:
                        call.outcome = APPROVED
                    events[entry["run"], entry["call"]] = call
        except BadLog as problem:
            raise BadLog(f"{path}: {problem}") from None
        except (LookupError, TypeError, ValueError, PolicyError):
            raise BadLog(f"{path}: line {line.place} lacks what its kind of entry must have") from None
    if lines.torn:
        warn(f"{path} ends with {lines.torn:,} bytes of an entry that was not finished")
    return list(events.values())


def _time(entry: dict[str, Any]) -> float:
    return datetime.fromisoformat(entry["time"]).timestamp()


def _call(entry: dict[str, Any], place: str) -> Call:
    decision, params, chain = entry["decision"], entry["params"], entry["chain"]
    if decision["allowed"]:
        outcome = ALLOWED
    elif decision["code"] == "approval_required":
        outcome = ASKED
    else:
        outcome = DENIED if decision["code"] in _BY_POLICY else UNJUDGED
    if outcome == UNJUDGED:
        return Call(place, _time(entry), str(chain[0]), "", None, {}, outcome, len(chain) > 1)
    defaults = decision.get("defaults", {})
    if params_fault(defaults) or (params_fault(params) and (outcome == ALLOWED or params is not None)):
        raise ValueError
    method = canonical_method(entry["method"])
    return Call(place, _time(entry), str(chain[0]), method, params, defaults, outcome, len(chain) > 1)


def is_hidden(value: object) -> bool:
    """Whether the log does not say what the value was: it is redacted, or is text that may have been a long decimal."""
    if type(value) is not str:
        return False
    is_decimal = re.fullmatch(r"-?[0-9]{1,400}(?=[.eE])(\.[0-9]{1,400})?([eE][+-]?[0-9]{1,4})?", value) is not None
    return value == REDACTED or (is_decimal and Decimal(repr(float(value))) != Decimal(value))


def hidden_names(value: Any, name: str = "") -> Iterator[str]:
    """The names of the members, at any depth, that hold a hidden value."""
    if type(value) is dict:
        for key, member in value.items():
            yield from hidden_names(member, key)
    elif type(value) is list:
        for item in value:
            yield from hidden_names(item, name)
    elif is_hidden(value):
        yield name

"""A courtesy to whoever attenuates: refuse a link that cannot do what it seems to say.

Safety does not rest on this file. Every link judges every call, so a wider link gains nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import _operators as op
from ._capability import CONSTRAINTS, PATTERN, Fields
from ._errors import PolicyError
from ._link import AUDIENCE, CAPABILITIES, HOLDER, LEDGER, MAX_LINKS, Link
from ._patterns import overlaps
from ._values import number_from_wire, show
from ._words import constraint_words, listing, render, time_words

UPPER, LOWER, AMONG = "upper", "lower", "among"
_KINDS = {op.LT: UPPER, op.LTE: UPPER, op.GT: LOWER, op.GTE: LOWER, op.EQ: AMONG, op.IN: AMONG}

Bounds = dict[tuple[str, str], op.Wire]


def refuse_pointless_link(links: Sequence[Link], fields: Fields, now: float) -> None:
    if len(links) >= MAX_LINKS:
        raise PolicyError(f"a chain has at most {MAX_LINKS} links", "too_large")
    if now >= links[-1]._ends:
        raise PolicyError(f"the chain expired at {time_words(links[-1]._ends)}", "expired")
    for link in links:
        if link._fields[HOLDER] == fields[HOLDER]:
            raise PolicyError(f"that key holds {link._title()} already; each link needs a new one", "repeated_holder")
        if link.max_depth is not None and len(links) - link._index > link.max_depth:
            raise PolicyError(f"{link._title()} has max_depth {link.max_depth}: no further link may follow", "too_deep")
        for key, name in ((AUDIENCE, "audience"), (LEDGER, "ledger")):
            if key in fields and link._fields.get(key, fields[key]) != fields[key]:
                raise PolicyError(f"{link._title()} names the {name} {show(link._fields[key])}, so no other can serve")
        for capability in fields[CAPABILITIES]:
            _refuse_wider(capability, link)


def _refuse_wider(capability: Fields, link: Link) -> None:
    pattern = capability[PATTERN]
    if "*" in pattern:
        parents = [each for each in link._fields[CAPABILITIES] if overlaps(each[PATTERN], pattern)]
    else:
        parents = link._capabilities_for(pattern)
    if not parents:
        offered = listing(list(dict.fromkeys(each[PATTERN] for each in link._fields[CAPABILITIES])), 10)
        raise PolicyError(f"{pattern} overlaps nothing in {link._title()}, which allows {offered or 'nothing'}")
    for key, stated in tightest(capability.get(CONSTRAINTS, []))[0].items():
        # The parent's capabilities are alternatives, so the loosest of them is the one to beat.
        above = [tightest(each.get(CONSTRAINTS, []))[0].get(key, []) for each in parents]
        if not all(above):
            continue
        if key[1] == AMONG:
            looser = not _members(stated).keys() <= {member for wire in above for member in _members(wire)}
        else:
            looser = _reach(stated) > max(map(_reach, above))
        if looser:
            theirs = " or ".join(render(constraint_words(wire, brief=True)) for wire in above[:5])
            raise PolicyError(
                f"{pattern}: {render(constraint_words(stated, brief=True))} is looser than {theirs} "
                f"in {link._title()}, and a link can only narrow"
            )


def tightest(wires: list[op.Wire]) -> tuple[Bounds, list[op.Wire]]:
    """Constraints that must all hold, as the tightest bounds and set of each path, and the rest."""
    bounds: Bounds = {}
    rest = []
    for wire in op.conjuncts(wires):
        if wire[0] not in _KINDS:
            rest.append(wire)
            continue
        key = wire[1], _KINDS[wire[0]]
        if key not in bounds:
            bounds[key] = wire
        elif key[1] == AMONG:
            others = _members(bounds[key])
            bounds[key] = [op.IN, wire[1], [value for member, value in _members(wire).items() if member in others]]
        else:
            bounds[key] = min(bounds[key], wire, key=_reach)
    return bounds, rest


def _members(wire: op.Wire) -> dict[tuple[type, Any], Any]:
    return {(type(each), each): each for each in (wire[2] if wire[0] == op.IN else wire[2:])}


def _reach(wire: op.Wire) -> tuple[Any, bool]:
    """Orders bounds on one side: the greater lets more through."""
    bound = number_from_wire(wire[2])
    if _KINDS[wire[0]] == LOWER:
        bound = -bound if isinstance(bound, int) else bound.copy_negate()
    return bound, wire[0] in (op.LTE, op.GTE)

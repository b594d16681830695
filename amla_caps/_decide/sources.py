"""What a call's tests must be told before it can be judged, and what its result adds to the sources."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from .._wire import constraints as op
from .._wire.constraints import Leaf
from .._wire.link import SignedLink
from .._wire.numbers import exact
from .._wire.patterns import covers
from .._wire.values import Params
from ..ledger.bill import Bill, Debit, Payment, Spent
from . import work
from .arguments import find
from .facts import Admitted, Question
from .links import links_in
from .operators import question
from .plan import NOBODY, Plan
from .rows import room_for_sources, source_row

Questions = dict[Question, Any]
"""Each question, with the value that it is about."""
Returned = list[tuple[SignedLink, str, list[Any]]]
"""Values for sources: the link that declares one, its name, and the values."""


def questions(plan: Plan, params: Params) -> Questions:
    return dict(pair for leaf, link in plan.asking for pair in questions_of(leaf, link, find(params, leaf.path)))


def questions_of(leaf: Leaf, link: SignedLink, values: Iterable[Any]) -> Iterator[tuple[Question, Any]]:
    if leaf.operator in (op.CHECK, op.FROM):
        yield from ((asked, value) for value in values if (asked := question(leaf, link, value)))
    elif leaf.operator in op.NESTING:
        if leaf.operator == op.LINKS:
            values = {found for text in values if type(text) is str for found in links_in(text)}
        for inner in leaf.operand:
            yield from questions_of(inner, link, values)


def rows_that_answer(chain: Admitted, asked: Question, value: Any) -> list[bytes]:
    """A source holds `value` for this chain if one of these rows exists.

    There is one for each link from the declaring one down, so a delegate's look-up never counts above or beside it.
    """
    links = chain.links[asked.link :]
    return [source_row(links[0], asked.name, caller, value).key for caller in links]


def origins(chain: Admitted, method: str) -> list[tuple[SignedLink, str, str | None]]:
    """For each source that a result of `method` fills: its link, its name, and the path of the values."""
    return [
        (link, source.name, origin.result)
        for link in chain.links
        for source in link.grant.sources
        for origin in source.origins
        if any(covers(pattern, method) for pattern in origin.method)
    ]


def returned_values(plan: Plan, result: Any) -> Returned:
    """The text and numbers that an allowed call's result holds for each source that it fills.

    The links are taken from the root down until the work is past its limit, so no link can crowd out one above it.
    """
    returned, steps = [], 0
    for link, name, path in origins(plan.chain, plan.method):
        if steps > work.MAX_WORK:
            break
        values = [result] if path is None else find(result, path)
        steps += sum(4 + (len(value) // 64 if type(value) is str else 0) for value in values)
        returned.append((link, name, [value for value in values if type(value) is str or exact(value) is not None]))
    return returned


def returned_rows(plan: Plan, returned: Returned, quota: int) -> dict[int, dict[bytes, Debit]]:
    """The rows for those values, by the number of the link that declares their source."""
    rows: dict[int, dict[bytes, Debit]] = {}
    for link, name, values in returned:
        found = rows.setdefault(link.number, {})
        for value in values:
            # One more than the quota is enough to fill it, whatever it holds already.
            if len(found) <= quota:
                row = source_row(link, name, plan.chain.links[-1], value)
                found[row.key] = row
    return rows


def intake(plan: Plan, rows: dict[int, dict[bytes, Debit]], spent: Spent, quota: int) -> Bill:
    """Adds those of `rows` that are new, in their order, as far as each conversation has room."""
    demands = []
    for number, found in rows.items():
        link = plan.chain.links[number]
        room = quota - int(spent.get(room_for_sources(link, 0, quota).key, 0))
        if new := [row for key, row in found.items() if key not in spent][: max(room, 0)]:
            demands.append([Payment(NOBODY, [*new, room_for_sources(link, len(new), quota)])])
    return Bill(plan.tree, demands)

"""What the host itself does to a conversation's rows: it reports results, and reads and raises labels."""

from __future__ import annotations

from typing import Any

from .._decide.facts import Admitted
from .._decide.plan import NOBODY, Plan
from .._decide.rows import label_row, room_for_sources, tree_of
from .._decide.sources import intake, origins, returned_rows, returned_values
from .._wire.errors import LedgerError, PolicyError
from .._wire.showing import show
from .._wire.values import json_fault
from ..ledger._base import Cancelled, Ledger
from ..ledger.bill import Bill, Payment, Shortfall

# Only the values that another call adds at the same moment can make an attempt fail, and the room is finite.
_ATTEMPTS = 8


def take_result(plan: Plan, result: Any, ledger: Ledger | None, now: float, cancelled: Cancelled | None) -> None:
    """Adds what an allowed call returned to the sources that it fills, with one read and at most one write."""
    if ledger is None or not origins(plan.chain, plan.method):
        return
    if fault := json_fault([result], depth=0):
        raise PolicyError(f"a result is reported as JSON values, but this one holds {fault}")
    rows = returned_rows(plan, returned_values(plan, result), ledger.quota)
    room = [room_for_sources(plan.chain.links[number], 0, ledger.quota).key for number in rows]
    for _ in range(_ATTEMPTS):
        stored = ledger._read([*room, *(key for found in rows.values() for key in found)], cancelled)
        bill = intake(plan, rows, stored, ledger.quota)
        try:
            if bill.demands:
                ledger._charge(bill, now, cancelled)
            return
        except Shortfall:
            continue
    raise LedgerError("the sources of this conversation have no room for the result", "ledger_full")


def declared_labels(chain: Admitted) -> tuple[str, ...]:
    return tuple(sorted({label.name for link in chain.links for label in link.grant.labels}))


def raised_labels(chain: Admitted, ledger: Ledger | None) -> tuple[str, ...]:
    rows = {label_row(link, label.name).key: label.name for link in chain.links for label in link.grant.labels}
    return tuple(sorted({rows[key] for key in ledger._read(list(rows))})) if rows and ledger is not None else ()


def raise_label(chain: Admitted, name: str, ledger: Ledger | None, now: float) -> None:
    rows = [label_row(link, name) for link in chain.links for label in link.grant.labels if label.name == name]
    if not rows or ledger is None:
        declared = ", ".join(declared_labels(chain)) or "none"
        raise PolicyError(f"no link of the chain declares the label {show(name)}; it declares {declared}")
    ledger._charge(Bill(tree_of(chain.links[0]), [[Payment(NOBODY, rows)]]), now)

"""What a journalled run needs of its authority, beyond judging a call."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from .._author.signing import sign_statement
from .._decide.rows import counted_as, owner_of, tree_of
from .._decide.sources import origins
from .._wire.cbor import encode
from .._wire.keys import SigningKey, require_signing_key
from .._wire.statements import RUN_APPROVAL, Ticket
from .._wire.values import Params, call_digest
from .authority import Authority, written_here
from .chain import signed_links
from .decision import Decision
from .judge import Approvals
from .past import PastCall

if TYPE_CHECKING:
    from datetime import timedelta

# Such a chain has a new root in each process, so all of them have this one owner.
IN_PROCESS = sha256(b"amla/owner/in-process").digest()


def run_owner(authority: Authority) -> bytes:
    """Whose the runs under this authority are."""
    return IN_PROCESS if 0 in written_here(authority) else owner_of(signed_links(authority.chain)[0])


def call_name(ticket: Ticket, method: str, params: Params) -> bytes:
    return ticket.bind(call_digest(method, params))


def decide_in_run(
    authority: Authority,
    ticket: Ticket,
    method: str,
    params: Params,
    approvals: Approvals,
    defaults: Params | None,
    cancelled: Callable[[], bool] | None,
    charge: bool = True,
) -> Decision:
    """`Authority.authorize` for a call that is charged once, however often it is judged. A denial is returned."""
    return authority._judge.decide(authority._verified, method, params, defaults, approvals, charge, cancelled, ticket)


def approve_in_run(
    key: SigningKey,
    ticket: Ticket,
    method: str,
    params: Params,
    audience: str | None,
    ttl: float | timedelta | None,
    clock: Callable[[], float] = time.time,
) -> str:
    require_signing_key(key, "the approver's key")
    life = RUN_APPROVAL.longest if ttl is None else ttl
    return sign_statement(RUN_APPROVAL, key, ticket, method, params, audience, life, clock)


def approve_as_host(authority: Authority, ticket: Ticket, method: str, params: dict[str, Any]) -> str:
    judge = authority._judge
    return approve_in_run(judge.host_key(), ticket, method, params, authority.audience, 300, judge.clock)


def counting_names(authority: Authority) -> list[bytes]:
    """For each link, a name that stays the same for as long as the link's counters do."""
    first, *delegated = authority._verified.admitted.links
    names = [tree_of(first), *(counted_as(link).id for link in delegated)]
    ledger = authority._judge.ledger_id(authority._verified)
    return [sha256(encode([ledger, name])).digest() for name in names]


def time_now(authority: Authority) -> float:
    return authority._judge.clock()


def charge_past(authority: Authority, call: PastCall, links: Collection[int]) -> None:
    authority._judge.charge_past(authority._verified, call, links)


def report_past(authority: Authority, method: str, result: Callable[[], Any]) -> None:
    """Adds what an earlier call returned to the sources that its method fills, if there are any."""
    plan = authority._verified.plans.get(method)
    if origins(plan.chain, plan.method):
        authority._judge.report(authority._verified.books, plan, result(), None)

"""Whether a call is allowed, and what it costs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .._wire.rules import DENY
from .._wire.statements import APPROVAL, PROOF, RUN_APPROVAL, Ticket, is_run_approval
from .._wire.values import Params, call_digest, params_fault
from ..ledger.bill import Bill, Once, Payment
from .arguments import completed
from .chain import check_standing
from .constraints import Test, unmet
from .facts import Answers, Refusal, Trust
from .plan import NOBODY, Clause, Plan
from .prices import NOTHING_READ, Tallies, payments, tally
from .sources import Questions, questions
from .statements import Sound, Unsound, check_statement
from .work import is_too_costly

MAX_APPROVALS = 32
RETRY_TIME = 8 * 86400  # For this many seconds, a journalled call that is judged again is not charged again.
_NO_ANSWERS: Answers = {}


class Unmet(NamedTuple):
    """The detail of a refusal at step C4: the rules that it is about, and the tests that the call did not meet."""

    clauses: Sequence[Clause]
    tests: set[Test]


class CallBill(Bill):
    """A call's bill, with what it was worked out from."""

    __slots__ = ("approved", "tallies")

    tallies: Tallies
    approved: Sequence[Sound]


def judge(
    plan: Plan,
    trust: Trust,
    now: float,
    params: Params,
    defaults: Params | None,
    approvals: Sequence[object],
    answers: Answers | None = None,
    ticket: Ticket | None = None,
) -> CallBill | Refusal | Questions:
    """Steps C1 to C4, and the bill for C5. The plan's method is canonical, which is the first half of C1.

    If a test consults a check or a source and there are no `answers`, it gives the questions, and must be called again.
    A call of a journalled run has a `ticket`.
    """
    # C1. The arguments are a JSON object, and judging them is a bounded piece of work.
    if fault := params_fault(params):
        return Refusal("invalid_call", None, fault)
    if defaults is not None and type(defaults) is not dict:
        return Refusal("invalid_call", None, "the defaults must be a dict")
    complete = completed(params, defaults) if defaults else params
    if plan.rates and is_too_costly(plan.rates, complete):
        return Refusal("too_costly")

    # C2. The chain is in force.
    if refusal := check_standing(plan.chain, trust, now):
        return refusal

    # C3. Each approval that came with the call is sound.
    approved: Sequence[Sound] = ()
    if approvals:
        checked = _check_approvals(plan, trust, now, params, approvals, ticket)
        if isinstance(checked, Refusal):
            return checked
        approved = checked

    # C4. Each link has a capability that holds. Each that holds is a way for that link to pay.
    if plan.asking and answers is None:
        return questions(plan, complete)
    not_met = unmet(plan.tests, params, complete, answers or _NO_ANSWERS)
    tallies = {}
    for clause in plan.clauses:
        if not_met.isdisjoint(clause.tests):
            tallies[clause] = NOTHING_READ if clause.fixed_price else tally(clause, complete, not_met)
    name = ticket and once(ticket, plan.method, params, now)
    return price(plan, tallies, approved, name, trust.quota, now, not_met)


def price(
    plan: Plan,
    tallies: Tallies,
    approved: Sequence[Sound],
    name: Once | None,
    quota: int,
    now: float,
    not_met: set[Test],
) -> CallBill | Refusal:
    """The rest of C4, and the bill for C5. It sees no arguments, so an issuer that keeps the ledger takes it too."""
    caller = plan.chain.links[-1]
    demands: list[list[Payment]] = []
    for clauses in plan.capabilities:
        ways: list[Payment] = []
        for clause in clauses:
            if clause in tallies:
                ways += clause.fixed_price or payments(clause, tallies[clause], approved, caller, quota, now)
        if not ways:
            code = "constraint_failed" if clauses else "method_not_allowed"
            return Refusal(code, len(demands), Unmet(clauses, not_met))
        demands.append(ways)

    # C4, continued. Each deny, ask and shared budget that applies is one more demand, which no capability can meet.
    hopeless = []
    for clause in plan.restrictions:
        if clause in tallies:
            ways = clause.fixed_price or payments(clause, tallies[clause], approved, caller, quota, now)
            if ways or clause.escapes:
                demands.append([*clause.escapes, *ways])
            else:
                hopeless.append(clause)
    if hopeless:
        first = min(hopeless, key=lambda clause: (clause.rule.kind != DENY, clause.link.number))
        code = "forbidden" if first.rule.kind == DENY else "constraint_failed"
        return Refusal(code, first.link.number, Unmet([first], not_met))

    # C5. The ledger meets every demand and raises the call's labels, all in one atomic step, or does nothing.
    if plan.labels:
        demands.append([plan.raising])
    bill = CallBill(plan.tree, demands, name)
    bill.tallies, bill.approved = tallies, approved
    return bill


def once(ticket: Ticket, method: str, params: Params, now: float) -> Once:
    return Once(ticket.bind(call_digest(method, params)), int(now) + RETRY_TIME)


def _check_approvals(
    plan: Plan, trust: Trust, now: float, params: Params, given: object, ticket: Ticket | None
) -> list[Sound] | Refusal:
    if not isinstance(given, list | tuple) or len(given) > MAX_APPROVALS:
        return Refusal("invalid_approval")
    digest, approved = call_digest(plan.method, params), []
    for each in given:
        if ticket is not None and is_run_approval(each):
            approval = check_statement(RUN_APPROVAL, each, [ticket.owner], ticket.bind(digest), trust.audience, now)
        else:
            last_links = [plan.chain.ids[-1], *plan.chain.former]
            approval = check_statement(APPROVAL, each, last_links, digest, trust.audience, now)
        if isinstance(approval, Unsound):
            return Refusal("invalid_approval", None, approval)
        approved.append(approval)
    return approved


def judge_proof(plan: Plan, trust: Trust, now: float, params: Params, proof: object) -> Bill | Refusal:
    """Steps R2 to R4, and the bill for R5, which spends the proof whatever becomes of the call."""
    chain = plan.chain

    # R2. The call can be hashed.
    if fault := params_fault(params):
        return Refusal("invalid_call", None, fault)

    # R3. A chain that has ended for good writes no more rows to the ledger.
    refusal = check_standing(chain, trust, now)
    if refusal is not None and refusal.code in ("revoked", "expired"):
        return refusal

    # R4. The holder signed this very call.
    signed = check_statement(PROOF, proof, chain.ids[-1:], call_digest(plan.method, params), trust.audience, now)
    if isinstance(signed, Unsound):
        return Refusal("invalid_proof", None, signed)
    if signed.signer != chain.links[-1].grant.holder:
        return Refusal("invalid_proof")

    # R5. There is a ledger in which to remember the proof.
    if trust.ledger_id is None:
        return Refusal("ledger_required")
    return Bill(plan.tree, [[Payment(NOBODY, (signed.use,))]])

"""Whether a call is allowed, and what it costs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from .._wire.numbers import Number, add, exact
from .._wire.statements import APPROVAL, PROOF
from .._wire.values import Params, call_digest, params_fault
from ..ledger.bill import Bill, Debit, Payment, fits
from .arguments import completed, find
from .chain import check_standing
from .constraints import Test, failing
from .facts import Refusal, Trust
from .plan import Plan, Rule, tree_of
from .statements import Sound, Unsound, check_statement

MAX_APPROVALS = 32
MAX_WORK = 2_000_000

# This stands for an approval that was not given. Its amount is above its limit, so no ledger can pay it.
NO_APPROVAL = Debit(key=b"", amount=1, limit=0, expires=0)


class Unmet(NamedTuple):
    """The detail of a refusal at step C4."""

    failed: set[Test]
    arguments: Params
    """With the tool's defaults."""


class Unpaid(NamedTuple):
    """The detail of a refusal at step C5: the payments of the link that it names, and what the ledger's rows held."""

    payments: Sequence[Payment]
    spent: Mapping[bytes, Number]


def judge(
    plan: Plan, trust: Trust, now: float, params: Params, defaults: Params | None, approvals: Sequence[object]
) -> Bill | Refusal:
    """Steps C1 to C4, and the bill for C5. The plan's method is canonical, which is the first half of C1."""
    # C1. The arguments are a JSON object, and judging them is a bounded piece of work.
    if fault := params_fault(params):
        return Refusal("invalid_call", None, fault)
    if defaults is not None and type(defaults) is not dict:
        return Refusal("invalid_call", None, "the defaults must be a dict")
    complete = completed(params, defaults) if defaults else params
    if plan.costly and _is_too_costly(plan, complete):
        return Refusal("too_costly")

    # C2. The chain is in force.
    if refusal := check_standing(plan.chain, trust, now):
        return refusal

    # C3. Each approval that came with the call is sound.
    approved = _check_approvals(plan, trust, now, params, approvals) if approvals else ()
    if isinstance(approved, Refusal):
        return approved

    # C4. Each link has a capability that holds. Each that holds is a way for that link to pay.
    failed = failing(plan.tests, params, complete)
    demands: list[list[Payment]] = []
    for rules in plan.by_link:
        payments: list[Payment] = []
        for rule in rules:
            if failed.isdisjoint(rule.tests):
                payments += rule.fixed_price or _payments(rule, complete, approved, now)
        if not payments:
            return Refusal(
                "constraint_failed" if rules else "method_not_allowed", len(demands), Unmet(failed, complete)
            )
        demands.append(payments)

    # C5. The ledger charges one payment for each link, all in one atomic step, or charges nothing.
    return Bill(plan.tree, demands)


def _is_too_costly(plan: Plan, params: Params) -> bool:
    work = 0
    for path, tests in plan.costly:
        results = find(params, path)
        characters = sum(len(each) for each in results if type(each) is str)
        work += tests * (len(results) * (path.count("/") + 1) + characters // 64)
        if work > MAX_WORK:
            return True
    return False


def _check_approvals(plan: Plan, trust: Trust, now: float, params: Params, given: object) -> list[Sound] | Refusal:
    if not isinstance(given, list | tuple) or len(given) > MAX_APPROVALS:
        return Refusal("invalid_approval")
    digest, approved = call_digest(plan.method, params), []
    for each in given:
        approval = check_statement(APPROVAL, each, plan.chain, digest, trust.audience, now)
        if isinstance(approval, Unsound):
            return Refusal("invalid_approval", None, approval)
        approved.append(approval)
    return approved


def _payments(rule: Rule, params: Params, approved: Sequence[Sound], now: float) -> list[Payment]:
    """The ways to pay with `rule`: its budgets, and then one of the approvals if it needs one."""
    debits = tuple([counter.debit(_amount(params, counter.path), now) for counter in rule.counters])
    if not rule.capability.approvers:
        return [Payment(rule.number, debits)]
    uses = [approval.use for approval in approved if approval.signer in rule.capability.approvers]
    return [Payment(rule.number, (*debits, use)) for use in uses or [NO_APPROVAL]]


def _amount(params: Params, path: str | None) -> Number:
    """What a call adds to a counter. The rule holds, so each result at `path` is a number."""
    return 1 if path is None else reduce(add, [exact(each) or 0 for each in find(params, path)])


def why_unpaid(plan: Plan, bill: Bill, spent: Mapping[bytes, Number]) -> Refusal:
    """The code of step C5, for a bill that the ledger would not charge.

    A budget is blamed before an approval, so that nobody is asked to approve a call that would fail anyway.
    """

    def is_affordable(payment: Payment) -> bool:
        budgets = payment.debits[: len(plan.rules[payment.payer].counters)]
        return fits(budgets, spent)

    for link, payments in enumerate(bill.demands):
        if not any(map(is_affordable, payments)):
            return Refusal("budget_exhausted", link, Unpaid(payments, spent))
    for link, payments in enumerate(bill.demands):
        if not any(fits(payment.debits, spent) for payment in payments):
            return Refusal("approval_required", link, Unpaid(list(filter(is_affordable, payments)), spent))
    raise AssertionError("the ledger refused a bill that every link can pay")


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
    signed = check_statement(PROOF, proof, chain, call_digest(plan.method, params), trust.audience, now)
    if isinstance(signed, Unsound):
        return Refusal("invalid_proof", None, signed)
    if signed.signer != chain.links[-1].grant.holder:
        return Refusal("invalid_proof")

    # R5. There is a ledger in which to remember the proof.
    if trust.ledger_id is None:
        return Refusal("ledger_required")
    return Bill(tree_of(chain), [[Payment(0, (signed.use,))]])

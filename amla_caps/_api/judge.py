"""Takes chains and calls to the trust decision, and its bills to the ledger.

This is the only code that calls `_decide.chain` and `_decide.call`. It adds what those must not have: the clock, the
ledger, the caches, and words for their answers. Every call, local or remote, charged or not, goes through `decide`.
"""

from __future__ import annotations

import threading
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from .._author.given import Clock
from .._decide import call
from .._decide import chain as steps
from .._decide.arguments import completed
from .._decide.facts import Admitted, Refusal, Trust
from .._decide.plan import Plan
from .._decide.prices import Unpaid, why_unpaid
from .._decide.rows import counters_of
from .._wire import forks
from .._wire.errors import InvalidToken, LedgerError, PolicyError
from .._wire.keys import SigningKey, require_signing_key
from .._wire.numbers import subtract, tidy
from .._wire.revocation import Revocations
from .._wire.statements import Ticket
from .._wire.values import Params
from .._words.arguments import Seen
from .._words.denials import call_denial, plain_denial
from .._words.explain import Budget, explain_chain
from .._words.tokens import chain_fault, revocations_fault
from ..ledger._base import Cancelled, Ledger
from ..ledger.bill import Bill, Payment, Shortfall, choose
from .caches import KnownLinks, Plans
from .chain import Chain, read_chain, signed_links
from .checks import BUILT_IN, Check
from .consulting import NOTHING_ASKED, consult
from .conversation import raise_label, raised_labels, take_result
from .decision import Allowed, Decision, Denied, Refused, refused
from .past import PastCall, past_bill, past_tallies

Approvals = Sequence[str | bytes]

# Updates of trust are rare and short, so all verifiers share one lock.
_updating = threading.Lock()
forks.hold_across_fork(_updating)


class Verified(NamedTuple):
    """A chain that passed steps 1 to 9: as its holder has it, as the decision has it, and its plans."""

    chain: Chain
    admitted: Admitted
    plans: Plans


class Judge:
    """The state of one `Verifier`, which its authorities share."""

    def __init__(
        self, trust: Trust, ledger: Ledger | None, clock: Clock, checks: Mapping[str, Check] = BUILT_IN
    ) -> None:
        self.trust = trust
        self.ledger = ledger
        self.clock = clock
        self.checks = checks
        self.known = KnownLinks()
        self._host_key: SigningKey | None = None

    def update_roots(self, roots: frozenset[bytes]) -> None:
        with _updating:
            self.trust = self.trust._replace(roots=roots)

    def update_revocations(self, offered: Revocations) -> None:
        with _updating:
            outcome = steps.accept_revocations(offered, self.trust)
            if isinstance(outcome, Refusal):
                raise InvalidToken(revocations_fault(outcome, offered), outcome.code)
            self.trust = outcome

    def authenticate(self, given: Chain | str | bytes) -> Chain:
        """Steps 1 to 7."""
        chain, trust = read_chain(given, self.known.read), self.trust
        links = signed_links(chain)
        if refusal := steps.authenticate(links, trust, self.known.is_signed):
            raise InvalidToken(chain_fault(refusal, links, trust.audience, self.ledger), refusal.code)
        for link in chain.links:
            self.known.add(link)
        return chain

    def admit(self, given: Chain | str | bytes) -> Verified:
        """Steps 1 to 9."""
        chain, trust = self.authenticate(given), self.trust
        links = signed_links(chain)
        outcome = steps.admit(links, trust)
        if isinstance(outcome, Refusal):
            raise InvalidToken(chain_fault(outcome, links, trust.audience, self.ledger), outcome.code)
        return Verified(chain, outcome, Plans(outcome))

    def verify(self, given: Chain | str | bytes, key: SigningKey) -> Verified:
        """Steps 1 to 11."""
        require_signing_key(key, "the holder's key")
        verified = self.admit(given)
        if refusal := steps.check_holder(verified.admitted, key.public_key.to_bytes()):
            raise InvalidToken(f"the chain is held by {verified.chain.holder}, not by {key.public_key}", refusal.code)
        self.require_usable(verified)
        return verified

    def require_usable(self, verified: Verified) -> None:
        """Step 11."""
        if refusal := steps.check_usable(verified.admitted, self.trust, self.clock()):
            raise Denied(_refused_chain(refusal, verified))

    def standing(self, verified: Verified) -> Refused | None:
        """Step C2 by itself: why the chain is not in force now, or None."""
        refusal = steps.check_standing(verified.admitted, self.trust, self.clock())
        return refusal and _refused_chain(refusal, verified)

    def decide(
        self,
        verified: Verified,
        method: str,
        params: Params | None,
        defaults: Params | None,
        approvals: Approvals,
        charge: bool,
        cancelled: Cancelled | None = None,
        ticket: Ticket | None = None,
    ) -> Decision:
        """Steps C1 to C5. Without `charge` it is a dry run."""
        try:
            plan = verified.plans.get(method)
        except PolicyError as error:
            return _refused_chain(Refusal("invalid_call", None, error), verified)
        params, now, consulted = {} if params is None else params, self.clock(), NOTHING_ASKED
        try:
            outcome = call.judge(plan, self.trust, now, params, defaults, approvals, None, ticket)
            if type(outcome) is dict:
                consulted = consult(outcome, plan.chain, self.checks, self.ledger, cancelled)
                now = self.clock()  # A check may have taken long.
                outcome = call.judge(plan, self.trust, now, params, defaults, approvals, consulted.answers, ticket)
            if type(outcome) is call.CallBill:
                try:
                    return Allowed(plan, self._settle(outcome, now, charge, cancelled), self.report if charge else None)
                except Shortfall as shortfall:
                    outcome = why_unpaid(plan, outcome, shortfall.spent)
        except LedgerError as error:
            outcome = Refusal(error.code, None, error)
        assert isinstance(outcome, Refusal)
        is_read = isinstance(outcome.detail, call.Unmet | Unpaid)
        complete = completed(params, defaults) if is_read and defaults else params
        return self._refused_call(outcome, plan, Seen(params, complete, *consulted), now)

    def charge_past(self, verified: Verified, past: PastCall, links: Collection[int]) -> None:
        """Counts a call that a run made earlier against those `links` of the chain. Raises `LedgerError`."""
        plan, now = verified.plans.get(past.method), self.clock()
        name = call.once(past.ticket, past.method, past.params, now)
        bill = past_bill(plan, past_tallies(plan, past, links), name, self.trust.quota, past.time, now)
        self._settle(bill, now, True, None)

    def report(self, plan: Plan, result: object, cancelled: Cancelled | None) -> None:
        take_result(plan, result, self.ledger, self.clock(), cancelled)

    def ledger_id(self, verified: Verified) -> str | None:
        """The name of the ledger in which this chain is counted here."""
        return self.trust.ledger_id

    def raised_labels(self, verified: Verified) -> tuple[str, ...]:
        return raised_labels(verified.admitted, self.ledger)

    def raise_label(self, verified: Verified, name: str) -> None:
        raise_label(verified.admitted, name, self.ledger, self.clock())

    def host_key(self) -> SigningKey:
        """The key with which this process answers an ask that names no approver. It is made when first needed."""
        with _updating:
            self._host_key = self._host_key or SigningKey.generate()
            return self._host_key

    def spend_proof(self, verified: Verified, proof: object, method: str, params: Params) -> Refused | None:
        """Steps R2 to R5: why the caller has not shown to be the holder making this call, or None."""
        try:
            plan = verified.plans.get(method)
        except PolicyError as error:
            return _refused_chain(Refusal("invalid_call", None, error), verified)
        now = self.clock()
        outcome = call.judge_proof(plan, self.trust, now, params, proof)
        if isinstance(outcome, Bill):
            try:
                self._settle(outcome, now, charge=True, cancelled=None)
                return None
            except Shortfall:
                outcome = Refusal("proof_replayed")
            except LedgerError as error:
                outcome = Refusal(error.code, None, error)
        return self._refused_call(outcome, plan, Seen(params, params, *NOTHING_ASKED), now)

    def _settle(self, bill: Bill, now: float, charge: bool, cancelled: Cancelled | None) -> list[Payment]:
        """The payments that meet `bill`. Raises `Shortfall` or `LedgerError`."""
        if bill.is_free():
            return choose(bill, {})
        if self.ledger is None:
            raise AssertionError("step 9 refuses a chain that must be counted, unless there is a ledger")
        return (
            self.ledger._charge(bill, now, cancelled)
            if charge
            else choose(bill, self.ledger._read(bill.rows(), cancelled))
        )

    def _refused_call(self, refusal: Refusal, plan: Plan, seen: Seen, now: float) -> Refused:
        host = None if self._host_key is None else self._host_key.public_key.to_bytes()
        denial = call_denial(refusal, plan, seen, now, self.trust.audience, host)
        return refused(refusal, denial, plan.chain.links, plan.method)

    def remaining(self, verified: Verified) -> list[Budget]:
        """Every budget of a chain that has no `by`, in the order of its links and rules."""
        now = self.clock()
        counters = [
            (link.number, rule.name, counter, counter.debit(0, now).key)
            for link in verified.admitted.links
            for rules in (link.grant.capabilities, link.grant.budgets)
            for position, rule in enumerate(rules)
            if rule.limits and rule.by is None
            for counter in counters_of(link, rule, position)
        ]
        if not counters or self.ledger is None:
            return []
        stored = self.ledger._read([row for *_, row in counters])
        budgets = []
        for link, name, counter, row in counters:
            spent, per = tidy(stored.get(row, 0)), counter.per
            left = max(subtract(counter.limit, spent), 0)  # A pool's limit may have been lowered below what was spent.
            renews_at = None if per is None else (int(now // per) + 1) * per
            budgets.append(Budget(link, name, counter.path, counter.limit, spent, left, per, renews_at))
        return budgets

    def explain(self, verified: Verified) -> str:
        text = explain_chain(
            verified.admitted.links, self.remaining(verified), raised_labels(verified.admitted, self.ledger)
        )
        refusal = self.standing(verified)
        return text if refusal is None else f"{text}\n\nNot in force: {refusal.reason}"


def _refused_chain(refusal: Refusal, verified: Verified) -> Refused:
    """A refusal for which there is no method to name."""
    links = verified.admitted.links
    return refused(refusal, plain_denial(refusal, links), links, "")

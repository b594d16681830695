"""Takes chains and calls to the trust decision, and its bills to where the chain is counted.

This is the only code that judges a call's arguments. It adds what the decision must not have: the clock, the ledger,
the caches, and words for its answers. Every call, local or remote, charged or not, goes through `decide`.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from .._author.given import Clock
from .._decide import call
from .._decide import chain as steps
from .._decide.arguments import completed
from .._decide.facts import Admitted, Refusal, Trust
from .._decide.plan import Plan
from .._decide.prices import Unpaid
from .._decide.sources import origins, returned_values
from .._wire import forks
from .._wire.errors import InvalidToken, LedgerError, PolicyError
from .._wire.keys import SigningKey, require_signing_key
from .._wire.numbers import Number
from .._wire.revocation import Revocations
from .._wire.showing import show
from .._wire.statements import Ticket
from .._wire.values import Params, json_fault
from .._words.arguments import Seen
from .._words.denials import call_denial, plain_denial
from .._words.explain import Budget, explain_chain
from .._words.tokens import chain_fault, revocations_fault
from ..ledger._base import Cancelled, Ledger
from ..ledger.bill import Bill, Payment, choose
from .books import Books, LedgerBooks
from .caches import KnownLinks, Plans
from .chain import Chain, read_chain, signed_links
from .checks import BUILT_IN, Check
from .consulting import NOTHING_ASKED, consult
from .conversation import declared_labels
from .decision import Allowed, Decision, Denied, Refused, refused
from .issuer_protocol import AT_THE_ISSUER
from .past import PastCall

Approvals = Sequence[str | bytes]

# Updates of trust are rare and short, so all verifiers share one lock.
_updating = threading.Lock()
forks.hold_across_fork(_updating)


class Verified(NamedTuple):
    """A chain that passed steps 1 to 9: as its holder has it, as the decision has it, and its plans."""

    chain: Chain
    admitted: Admitted
    plans: Plans
    books: Books | None
    """Where it is counted. Step 9 has seen to it that a chain which must be counted has some."""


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
        self.at_issuer: Callable[[SigningKey | None], Books] | None = None
        """Set by the issuer's client. It gives the books of a chain that its issuer counts, for the holder's key."""
        self._books: Books | None = None if ledger is None else LedgerBooks(ledger)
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

    def admit(self, given: Chain | str | bytes, key: SigningKey | None = None) -> Verified:
        """Steps 1 to 9. `key` is the holder's, if it is at hand."""
        chain, trust = self.authenticate(given), self.trust
        links, books = signed_links(chain), self._books
        if links[0].grant.ledger == AT_THE_ISSUER:
            if self.at_issuer is None:
                code = "ledger_required" if self.ledger is None else "wrong_ledger"
                raise InvalidToken("the chain is counted by its issuer, so verify it with an IssuerClient", code)
            trust, books = trust._replace(ledger_id=AT_THE_ISSUER), self.at_issuer(key)
        outcome = steps.admit(links, trust)
        if isinstance(outcome, Refusal):
            ledger = self.ledger if books is self._books else AT_THE_ISSUER
            raise InvalidToken(chain_fault(outcome, links, trust.audience, ledger), outcome.code)
        return Verified(chain, outcome, Plans(outcome), books)

    def verify(self, given: Chain | str | bytes, key: SigningKey) -> Verified:
        """Steps 1 to 11."""
        require_signing_key(key, "the holder's key")
        verified = self.admit(given, key)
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
                consulted = consult(outcome, plan.chain, self.checks, verified.books, cancelled)
                now = self.clock()  # A check may have taken long.
                outcome = call.judge(plan, self.trust, now, params, defaults, approvals, consulted.answers, ticket)
            if type(outcome) is call.CallBill:
                if outcome.is_free():
                    paid: list[Payment] | Refusal = choose(outcome, {})
                else:
                    paid = _required(verified.books).settle(plan, outcome, now, charge, cancelled)
                if isinstance(paid, list):
                    return Allowed(plan, paid, verified.books, self.report if charge else None)
                outcome = paid
        except LedgerError as error:
            outcome = _unsettled(error, plan)
        assert isinstance(outcome, Refusal)
        is_read = isinstance(outcome.detail, call.Unmet | Unpaid)
        complete = completed(params, defaults) if is_read and defaults else params
        return self._refused_call(outcome, plan, Seen(params, complete, *consulted), now)

    def charge_past(self, verified: Verified, past: PastCall, links: Collection[int]) -> None:
        """Counts a call that a run made earlier against those `links` of the chain. Raises `LedgerError`."""
        if verified.books is not None:
            verified.books.charge_past(verified.plans.get(past.method), past, links, self.clock())

    def take_over(self, verified: Verified, number: int, totals: Sequence[Number]) -> None:
        """Raises the budgets of a delegated link that have no `by` to at least `totals`. Raises `LedgerError`."""
        _required(verified.books).take_over(verified.admitted, number, totals, self.clock())

    def report(self, books: Books | None, plan: Plan, result: object, cancelled: Cancelled | None) -> None:
        """Adds what an allowed call returned to the sources that it fills."""
        if origins(plan.chain, plan.method):
            if fault := json_fault([result], depth=0):
                raise PolicyError(f"a result is reported as JSON values, but this one holds {fault}")
            _required(books).report(plan, returned_values(plan, result), self.clock(), cancelled)

    def ledger_id(self, verified: Verified) -> str | None:
        """The name of the ledger in which this chain is counted here."""
        return self.trust.ledger_id if verified.books is self._books else AT_THE_ISSUER

    def raised_labels(self, verified: Verified) -> tuple[str, ...]:
        return _required(verified.books).raised_labels(verified.admitted) if declared_labels(verified.admitted) else ()

    def raise_label(self, verified: Verified, name: str) -> None:
        declared = declared_labels(verified.admitted)
        if name not in declared:
            known = ", ".join(declared) or "none"
            raise PolicyError(f"no link of the chain declares the label {show(name)}; it declares {known}")
        _required(verified.books).raise_label(verified.admitted, name, self.clock())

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
        now, trust = self.clock(), self.trust._replace(ledger_id=self.ledger_id(verified))
        outcome = call.judge_proof(plan, trust, now, params, proof)
        if isinstance(outcome, Bill):
            try:
                if _required(verified.books).spend_proof(plan.chain, proof, outcome, now):
                    return None
                outcome = Refusal("proof_replayed")
            except LedgerError as error:
                outcome = _unsettled(error, plan)
        return self._refused_call(outcome, plan, Seen(params, params, *NOTHING_ASKED), now)

    def _refused_call(self, refusal: Refusal, plan: Plan, seen: Seen, now: float) -> Refused:
        host = None if self._host_key is None else self._host_key.public_key.to_bytes()
        denial = call_denial(refusal, plan, seen, now, self.trust.audience, host)
        return refused(refusal, denial, plan.chain.links, plan.method)

    def remaining(self, verified: Verified) -> list[Budget]:
        """Every budget of a chain that has no `by`, in the order of its links and rules."""
        return [] if verified.books is None else verified.books.budgets(verified.admitted, self.clock())

    def explain(self, verified: Verified) -> str:
        links, refusal = verified.admitted.links, self.standing(verified)
        if refusal is not None and verified.books is not self._books:
            text = explain_chain(links)  # The issuer tells the holder of such a chain nothing more.
        else:
            text = explain_chain(links, self.remaining(verified), self.raised_labels(verified))
        return text if refusal is None else f"{text}\n\nNot in force: {refusal.reason}"


def _unsettled(error: LedgerError, plan: Plan) -> Refusal:
    """An issuer may find a chain expired by its own clock, and then the link that ends first is the one."""
    ending = min(plan.chain.links, key=lambda link: link.grant.expiry)
    return Refusal(error.code, ending.number if error.code == "expired" else None, error)


def _required(books: Books | None) -> Books:
    if books is None:
        raise AssertionError("step 9 refuses a chain that must be counted, unless there is a ledger")
    return books


def _refused_chain(refusal: Refusal, verified: Verified) -> Refused:
    """A refusal for which there is no method to name."""
    links = verified.admitted.links
    return refused(refusal, plain_denial(refusal, links), links, "")

"""A chain that is counted by its issuer. Of a call, only the method, amounts and hashes go there.

specs/issuer-ledger.md is the protocol. The issuer makes its own bill, and this side makes the same one again from the
issuer's clock and quota, to put the answer into words.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from itertools import groupby
from typing import Any

from .._decide.call import CallBill, once
from .._decide.claims import Approval, Claim, claimed_bill
from .._decide.facts import Admitted, Refusal
from .._decide.plan import NOBODY, Plan
from .._decide.prices import Tallies, why_unpaid
from .._decide.rows import scalar_key
from .._decide.sources import Questions, Returned
from .._decide.statements import Sound
from .._wire import cose
from .._wire.cbor import encode
from .._wire.chain import TEXT_PREFIX, write_chain
from .._wire.errors import LedgerError
from .._wire.keys import SigningKey
from .._wire.link import SignedLink
from .._wire.numbers import Number
from .._wire.statements import PROOF, read_statement
from .._wire.text import to_base64url
from .._words.explain import Budget
from ..ledger._base import Cancelled
from ..ledger.bill import Bill, Payment
from .books import Books, Held, meters_of
from .issuer_protocol import MAX_CLAIMED_RULES, MAX_VALUES, amount_from_text, amount_to_text
from .past import PastCall, past_bill, past_tallies
from .verifier import Verifier

Ask = Callable[[str, dict[str, Any], SigningKey | None, Cancelled | None], dict[str, Any]]
"""Sends a body to one of the ledger's routes, as the holder of the key or else with a credential."""

_Value = tuple[int, str, str]
"""The number of the link that declares a source, the source's name, and the hash of a value."""


class IssuerBooks(Books):
    """They serve one chain: in its holder's hands if there is a `key`, and else in a tool server's."""

    def __init__(self, ask: Ask, audience: str | None, key: SigningKey | None) -> None:
        self._send = ask
        self._audience = audience
        self._key = key
        self._proof: str | None = None
        """Shows the issuer that the holder has called this tool server."""

    def settle(
        self, plan: Plan, bill: CallBill, now: float, charge: bool, cancelled: Cancelled | None
    ) -> list[Payment] | Refusal:
        claim = _claim(plan, bill.tallies, bill.approved)
        body = _charging(plan, claim, bill.once and bill.once.id) | {"dry_run": not charge}
        answer = self._ask("charge", plan.chain, body, cancelled)
        with _understanding():
            theirs = claimed_bill(plan, claim, None, answer["quota"], answer["now"])
            if isinstance(theirs, Refusal):
                raise ValueError
            if answer["paid"] is None:
                totals = {bytes.fromhex(key): amount_from_text(total) for key, total in answer["totals"].items()}
                return why_unpaid(plan, theirs, totals)
            return [demand[index] for demand, index in zip(theirs.demands, answer["paid"], strict=True)]

    def spend_proof(self, chain: Admitted, proof: object, bill: Bill, now: float) -> bool:
        statement = read_statement(PROOF, proof)
        self._proof = PROOF.prefix + to_base64url(cose.pack(statement.payload, statement.signature))
        with _understanding():
            return self._ask("spend-proof", chain, {"id": _new_id()}, None)["fresh"] is True

    def charge_past(self, plan: Plan, call: PastCall, links: Collection[int], now: float) -> None:
        name = once(call.ticket, call.method, call.params, now)
        bill = past_bill(plan, past_tallies(plan, call, links), name, 0, call.time, now)
        if bill.is_free():
            return
        # The issuer charges a link only together with those below it. One that has counted the call has its receipt.
        owing = [each.payer for demand in bill.demands for each in demand if each.debits and each.payer != NOBODY]
        count = len(plan.chain.links)
        first = min((plan.clauses[payer].link.number for payer in owing), default=count)
        claim = _claim(plan, past_tallies(plan, call, range(first, count)), ())
        # Receipts are named after all the values of `by`, which must be those that a repeat of the call would send.
        claim = claim._replace(by=_claim(plan, past_tallies(plan, call, range(count)), ()).by)
        answer = self._ask("charge", plan.chain, _charging(plan, claim, name.id) | {"from_link": first}, None)
        if answer.get("paid") is None:
            raise LedgerError(f"a budget has no room for the call of {plan.method} that the run made earlier")

    def take_over(self, chain: Admitted, number: int, totals: Sequence[Number], now: float) -> None:
        if number != chain.links[-1].number:
            raise LedgerError(
                f"link {number} must take over what other workers spent under it, and the issuer lets only its own "
                "holder do that; resume the run under the links that it began with"
            )
        self._ask("take-over", chain, {"totals": list(map(amount_to_text, totals))}, None)

    def look_up(self, chain: Admitted, questions: Questions, cancelled: Cancelled | None) -> Held:
        asked = {each: _of_source(chain.links[each.link or 0], each.name, value) for each, value in questions.items()}
        found: set[_Value] = set()
        full: set[int] = set()
        for some in _in_parts(sorted(set(asked.values()))):
            answer = self._ask("look-up", chain, {"sources": _by_source(some)}, cancelled)
            with _understanding():
                found.update(value for value, is_held in zip(some, answer["held"], strict=True) if is_held is True)
                full.update(answer["full"])
        return Held({each: value in found for each, value in asked.items()}, frozenset(full))

    def report(self, plan: Plan, returned: Returned, now: float, cancelled: Cancelled | None) -> None:
        hashed = (_of_source(link, name, value) for link, name, values in returned for value in values)
        full: set[int] = set()
        for some in _in_parts(list(dict.fromkeys(hashed))):
            if wanted := [value for value in some if value[0] not in full]:
                body = {"method": plan.method, "sources": _by_source(wanted)}
                with _understanding():
                    full.update(self._ask("report", plan.chain, body, cancelled)["full"])

    def budgets(self, chain: Admitted, now: float) -> list[Budget]:
        meters = meters_of(chain.links)
        if not meters:
            return []
        answer = self._ask("read", chain, {}, None)
        with _understanding():
            now, totals = answer["now"], map(amount_from_text, answer["spent"])
            stored = {meter.row(now): total for meter, total in zip(meters, totals, strict=True)}
            return [meter.budget(stored, now) for meter in meters]

    def raised_labels(self, chain: Admitted) -> tuple[str, ...]:
        with _understanding():
            return tuple(self._ask("read", chain, {}, None)["labels"])

    def raise_label(self, chain: Admitted, name: str, now: float) -> None:
        self._ask("raise", chain, {"label": name}, None)

    def _ask(self, route: str, chain: Admitted, body: dict[str, Any], cancelled: Cancelled | None) -> dict[str, Any]:
        token = TEXT_PREFIX + to_base64url(write_chain(chain.links))
        about = {"token": token, "audience": self._audience, "proof": self._proof}
        return self._send(route, about | body, self._key, cancelled)


def count_at_issuer(verifier: Verifier, ask: Ask) -> None:
    """Has `verifier` accept the chains that their issuer counts, beside those of its own ledger."""
    verifier._judge.at_issuer = partial(IssuerBooks, ask, verifier.audience)


@contextmanager
def _understanding() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        raise LedgerError("the issuer's answer does not fit the question; it may be of another release") from None


def _claim(plan: Plan, tallies: Tallies, approved: Sequence[Sound]) -> Claim:
    if len(tallies) > MAX_CLAIMED_RULES:
        raise LedgerError(f"the issuer counts a call to which at most {MAX_CLAIMED_RULES:,} rules apply")
    sums: dict[str, Number] = {}
    by = {}
    for clause, tally in tallies.items():
        if tally is not None:
            paths = [counter.path for counter in clause.counters if counter.path is not None]
            # Only a past call's sum can be negative, and that adds nothing.
            sums |= {path: max(amount, 0) for path, amount in zip(paths, tally.sums, strict=True)}
            if clause.rule.by is not None:
                by[clause.rule.by] = _hash(plan.tree, tally.value)
    approvals = [Approval(each.signer, each.use.key, each.use.expires) for each in approved]
    return Claim([clause.number for clause in tallies], sums, by, approvals)


def _charging(plan: Plan, claim: Claim, run_call: bytes | None) -> dict[str, Any]:
    approvals = [
        {"signer": each.signer.hex(), "digest": each.digest.hex(), "expires_at": each.expiry}
        for each in claim.approvals
    ]
    return {
        "id": _new_id(),
        "method": plan.method,
        "rules": claim.rules,
        "sums": {path: amount_to_text(amount) for path, amount in claim.sums.items()} or None,
        "by": claim.by or None,
        "approvals": approvals or None,
        "run_call": run_call and run_call.hex(),
    }


def _new_id() -> str:
    return os.urandom(16).hex()


def _hash(salt: bytes, value: Any) -> str:
    """`salt` lasts as long as the rows that the hash names."""
    return sha256(encode(["amla/value/1", salt, scalar_key(value)])).hexdigest()


def _of_source(declaring: SignedLink, name: str, value: Any) -> _Value:
    conversation = declaring.grant.conversation
    assert conversation is not None
    return declaring.number, name, _hash(conversation.id, value)


def _in_parts(values: Sequence[_Value]) -> Iterator[Sequence[_Value]]:
    return (values[start : start + MAX_VALUES] for start in range(0, len(values), MAX_VALUES))


def _by_source(values: Iterable[_Value]) -> list[dict[str, Any]]:
    return [
        {"link": link, "source": name, "values": [value for _, _, value in some]}
        for (link, name), some in groupby(values, lambda value: value[:2])
    ]

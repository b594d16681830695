"""The bills of an issuer that keeps the ledger. It sees a proven chain and a claim, and never a call's arguments.

A claim names no row, limit or period: those come from the chain, by the code that every verifier uses. The issuer adds
two rules, since the holders of one tree do not trust each other.

- Each row counts towards the quota of the link that it belongs to, so a holder can fill no quota but its own.
- The values of a `by` and of a source lie in rows of the link that declares them. So each link below that one has a
  share of those rows, for itself and all its descendants, which is smaller than the share of the link above it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._wire.link import Links, SignedLink
from .._wire.numbers import Number
from .._wire.rules import ALLOW, DENY
from .._wire.statements import RUN_APPROVAL
from ..ledger.bill import Bill, Debit, Once, Payment, Receipt, Spent, rows_of
from .call import price
from .facts import Refusal
from .plan import NOBODY, Clause, Plan
from .prices import Tallies, Tally
from .rows import _digest, label_row, room_for_sources, tree_of
from .sources import intake
from .statements import CLOCK_SKEW, Sound


class Approval(NamedTuple):
    signer: bytes
    digest: bytes
    expiry: int


class Claim(NamedTuple):
    """What a runner says of one call.

    An argument has one amount and one hash for all the rules, so a holder cannot charge the links above it more than
    it charges its own.
    """

    rules: Sequence[int]
    """The numbers of the capabilities that hold, and of the restrictions that are in play."""
    sums: Mapping[str, Number]
    by: Mapping[str, str]
    """The hash of the value at each path. It stands for the value in the names of rows."""
    approvals: Sequence[Approval]


class IssuerBill(Bill):
    """Each row is its link's. One that `links` does not name, such as a receipt, is the caller's."""

    __slots__ = ("_caller", "links")

    def __init__(
        self, chain: Links, demands: Sequence[Sequence[Payment]], once: Once | None, links: dict[bytes, SignedLink]
    ) -> None:
        super().__init__(tree_of(chain[0]), demands, once)
        self._caller, self.links = chain[-1], links

    def owner(self, row: Debit) -> bytes:
        link = self.links.get(row.key, self._caller)
        # The first links of a pool share its rows, but each has its own receipts.
        return super().owner(row) + (link.known_as if link.number or type(row) is Receipt else b"")


def tallies_of(plan: Plan, claim: Claim, first: int = 0) -> Tallies | Refusal:
    """What the claim says of the rules of link number `first` and those below it."""
    named = set(claim.rules)
    clauses = [clause for clause in plan.clauses if clause.link.number >= first]
    if not named <= {clause.number for clause in clauses}:
        return Refusal("invalid_call", None, "it names a rule that does not bear on this method")
    tallies = {}
    for clause in clauses:
        # A restriction that tests nothing is in play whatever the runner says.
        if clause.number in named or (clause.rule.kind != ALLOW and not clause.tests):
            tallies[clause] = _tally(clause, claim)
    return tallies


def _tally(clause: Clause, claim: Claim) -> Tally | None:
    paths, by = [counter.path for counter in clause.counters if counter.path is not None], clause.rule.by
    if clause.rule.kind == DENY or not all(path in claim.sums for path in paths) or not (by is None or by in claim.by):
        return None
    return Tally([claim.sums[path] for path in paths], None if by is None else claim.by[by])


def claimed_bill(plan: Plan, claim: Claim, once: Once | None, quota: int, now: float) -> IssuerBill | Refusal:
    """The rest of C4 and the bill for C5, by the issuer's clock."""
    tallies = tallies_of(plan, claim)
    if isinstance(tallies, Refusal):
        return tallies
    approved = [_sound(plan, each, now) for each in claim.approvals if now < each.expiry]
    bill = price(plan, tallies, approved, once, quota, now, set())
    return bill if isinstance(bill, Refusal) else with_shares(plan, bill, quota, now)


def _sound(plan: Plan, approval: Approval, now: float) -> Sound:
    """The runner checked the signature. The row is named after the tree, so no claim can reach another's."""
    expires = min(approval.expiry, int(now) + CLOCK_SKEW + RUN_APPROVAL.longest)
    return Sound(approval.signer, Debit(_digest(["approval", plan.tree, approval.digest]), 1, 1, expires))


def with_shares(plan: Plan, bill: Bill, quota: int, now: float) -> IssuerBill:
    """`bill`, under the issuer's two rules."""
    chain = plan.chain.links
    links = {label_row(link, name).key: link for link, name in plan.labels}

    def shared(payment: Payment) -> Payment:
        if payment.payer == NOBODY:
            return payment
        clause = plan.clauses[payment.payer]
        if clause.rule.by is not None and payment.debits and payment.condition is None:
            counter, rows = clause.counters[0], len(clause.counters)
            shares = [
                counter._replace(limit=most).debit(rows, now, by=b"share" + link.known_as)
                for link, most in _shares(chain, clause.link, quota)
            ]
            payment = Payment(payment.payer, [*payment.debits, *shares])
        # An approval comes last among the debits, and is the caller's.
        owned = rows_of([payment])[: len(clause.counters) if clause.rule.approvers and payment.debits else None]
        links.update((row.key, clause.link) for row in owned)
        return payment

    return IssuerBill(chain, [[shared(payment) for payment in demand] for demand in bill.demands], bill.once, links)


def _shares(chain: Links, declaring: SignedLink, quota: int) -> list[tuple[SignedLink, int]]:
    """A quarter for the next link, a ninth for the one after it, and so on."""
    return [(link, quota // steps**2) for steps, link in enumerate(chain[declaring.number + 1 :], 2)]


def rooms_for_values(chain: Links, declaring: SignedLink, values: int, quota: int) -> list[Debit]:
    """What `values` new ones take: of the conversation's room, and then of each share on the way to the caller."""
    room = room_for_sources(declaring, values, quota)
    shares = [
        Debit(_digest(["share", room.key, link.known_as]), values, most, room.expires, in_annex=True)
        for link, most in _shares(chain, declaring, quota)
    ]
    return [room, *shares]


def room_left(chain: Links, declaring: SignedLink, spent: Spent, quota: int) -> int:
    rooms = rooms_for_values(chain, declaring, 0, quota)
    return max(min(int(room.limit) - int(spent.get(room.key, 0)) for room in rooms), 0)


def claimed_intake(plan: Plan, rows: Mapping[int, dict[bytes, Debit]], spent: Spent, quota: int) -> IssuerBill:
    """`intake`, as far as the caller's shares have room."""
    chain, demands = plan.chain.links, []
    links: dict[bytes, SignedLink] = {}
    for number, found in rows.items():
        link = chain[number]
        new = [(key, row) for key, row in found.items() if key not in spent][: room_left(chain, link, spent, quota)]
        for [payment] in intake(plan, {number: dict(new)}, spent, quota).demands:
            debits = [*payment.debits, *rooms_for_values(chain, link, len(new), quota)[1:]]
            demands.append([Payment(NOBODY, debits)])
            links |= {debit.key: link for debit in debits}
    return IssuerBill(chain, demands, None, links)

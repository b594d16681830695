"""What each request reads and writes. Every row comes from `_decide`, by way of the proven chain."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from ..._api.books import labels_of, meters_of, raised_among, topping_up
from ..._api.issuer_protocol import LONGEST_RETRY, MAX_CLAIMED_RULES, amount_from_text, amount_to_text
from ..._api.past import past_bill
from ..._decide.call import RETRY_TIME
from ..._decide.claims import (
    Approval,
    Claim,
    IssuerBill,
    claimed_bill,
    claimed_intake,
    room_left,
    rooms_for_values,
    tallies_of,
    with_shares,
)
from ..._decide.facts import Question, Refusal
from ..._decide.plan import NOBODY, Plan
from ..._decide.rows import owner_of
from ..._decide.sources import origins, returned_rows, rows_that_answer
from ..._wire.cbor import MAX_INTEGER, encode
from ..._wire.constraints import FROM
from ..._wire.numbers import Number
from ..._wire.rules import ALLOW, BUDGET, DENY
from ..._wire.showing import show
from ...ledger._sheet import Sheet
from ...ledger.bill import Bill, Debit, Once, Payment, Receipt, Shortfall, Spent, choose, debits_of, still_due
from .._granting import PROOF_WINDOW
from .._problems import Problem
from .._usage import Period, period_of
from .door import Asker
from .messages import ChargeRequest, LookUpRequest, RaiseRequest, ReportRequest, SpendProofRequest, TakeOverRequest

Answer = dict[str, Any]


class Moment(NamedTuple):
    """What the desk knows when it takes up a job."""

    now: int
    quota: int
    client: str
    subject: str | None
    """Set if the chain's pool is a subject's."""
    usage: dict[Period, Number]
    """The totals that the jobs of this transaction have changed."""


class Job(abc.ABC):
    """`prepare` names the rows, and then either `read` or `write` gives the answer. Each may raise `Problem`."""

    writes = True
    owners: Sequence[bytes] = ()
    """The trees whose locks `write` needs."""

    def __init__(self, asker: Asker) -> None:
        self.asker = asker

    @abc.abstractmethod
    def prepare(self, at: Moment) -> list[bytes]: ...

    def read(self, spent: Spent, at: Moment) -> Answer:
        raise NotImplementedError

    def write(self, sheet: Sheet, at: Moment) -> Answer:
        raise NotImplementedError


class _Retried(Job):
    """A bill that may be sent again. Its receipt holds which payments were made, so each try gets the same answer.

    The receipt's key binds the asker, the chain, the request's id and all its content.
    """

    def _take(self, bill: IssuerBill, content: str, at: Moment) -> list[bytes]:
        key = sha256(encode(["amla/charge/1", self.asker.name, self.asker.chain.links[-1].id, content])).digest()
        self._bill = bill
        self._receipt = Receipt(key, 0, 0, at.now + LONGEST_RETRY + 2 * PROOF_WINDOW, in_annex=True)
        self.owners = [*bill.owners(), bill.owner(self._receipt)]
        return [*bill.rows(), key]

    def _pay(self, sheet: Sheet, at: Moment) -> list[int]:
        """For each demand, the index of its payment. Raises `Shortfall` or `LedgerError`."""
        bill, receipt = self._bill, self._receipt
        sizes = [len(demand) for demand in bill.demands]
        if receipt.key in sheet.spent:
            return _unpacked(int(sheet.spent[receipt.key]), sizes)
        chosen = choose(bill, sheet.spent)
        paid, due = _indexes(bill, chosen), still_due(bill, chosen, sheet.spent)
        noted = Receipt(receipt.key, _packed(paid, sizes), 0, receipt.expires, in_annex=True)
        self._enter(sheet, [*due, Payment(NOBODY, [noted])], at)
        return paid

    def _enter(self, sheet: Sheet, due: list[Payment], at: Moment) -> None:
        sheet.enter(self._bill, due)


def _indexes(bill: Bill, chosen: Sequence[Payment]) -> list[int]:
    return [demand.index(payment) for demand, payment in zip(bill.demands, chosen, strict=True)]


def _packed(indexes: Sequence[int], sizes: Sequence[int]) -> int:
    """The indexes as the digits of one number, since a row holds one."""
    number = 0
    for index, size in zip(reversed(indexes), reversed(sizes), strict=True):
        number = number * size + index
    return number


def _unpacked(number: int, sizes: Sequence[int]) -> list[int]:
    indexes = []
    for size in sizes:
        number, index = divmod(number, size)
        indexes.append(index)
    return indexes


class Charge(_Retried):
    def __init__(self, asker: Asker, plan: Plan, request: ChargeRequest) -> None:
        super().__init__(asker)
        self.writes = not request.dry_run
        self._plan, self._request = plan, request
        self._metered: dict[bytes, tuple[Period, Debit]] = {}
        """For each row of a role's budget that the call may add to: its period, and the row of its total."""

    def prepare(self, at: Moment) -> list[bytes]:
        plan, request = self._plan, self._request
        sums = {path: amount_from_text(amount) for path, amount in request.sums.items()}
        approvals = [
            Approval(bytes.fromhex(each.signer), bytes.fromhex(each.digest), each.expires_at)
            for each in request.approvals
        ]
        claim, name = Claim(request.rules, sums, request.by, approvals), None
        if request.run_call is not None:
            parts = [self.asker.name, owner_of(plan.chain.links[0]), plan.method, request.run_call]
            # With other values of `by`, a repeat would add to new counters above the holder and to none of its own.
            parts += map(encode, sorted(request.by.items()))
            name = Once(sha256(encode(parts)).digest(), at.now + RETRY_TIME)
        if request.from_link is None:
            bill = claimed_bill(plan, claim, name, at.quota, at.now)
        else:
            bill = _earlier_bill(plan, claim, request.from_link, name, at)
        if isinstance(bill, Refusal):
            why = bill.detail if isinstance(bill.detail, str) else f"link {bill.link} does not allow it ({bill.code})"
            raise Problem("invalid_request", f"the call of {plan.method} is not counted: {why}")
        if len(bill.demands) > MAX_CLAIMED_RULES + 1:
            raise Problem("invalid_request", f"at most {MAX_CLAIMED_RULES:,} rules may apply to a call")

        self._meter(claim, at)
        content = (request.id, plan.method, request.rules, request.sums, request.by, approvals, request.run_call)
        keys = self._take(bill, ascii((*content, request.from_link)), at)
        return [*keys, *(total.key for _, total in self._metered.values())]

    def _meter(self, claim: Claim, at: Moment) -> None:
        for clause in self._plan.clauses:
            by = clause.rule.by
            if clause.link.grant.pool is not None and (by is None or by in claim.by):
                for counter in clause.counters:
                    period = period_of(at.client, at.subject, clause.rule.name, by, counter, at.now)
                    total = counter.debit(0, at.now)
                    row = total if by is None else counter.debit(0, at.now, claim.by[by])
                    self._metered[row.key] = period, total

    def read(self, spent: Spent, at: Moment) -> Answer:
        try:
            return _charged(at, _indexes(self._bill, choose(self._bill, spent)), {})
        except Shortfall as shortfall:
            return _charged(at, None, shortfall.spent)

    def write(self, sheet: Sheet, at: Moment) -> Answer:
        try:
            return _charged(at, self._pay(sheet, at), {})
        except Shortfall as shortfall:
            return _charged(at, None, shortfall.spent)

    def _enter(self, sheet: Sheet, due: list[Payment], at: Moment) -> None:
        """A budget with `by` gets one more row, for the total of all its values."""
        metered = [(debit, *self._metered[key]) for key, debit in debits_of(due).items() if key in self._metered]
        totals = [
            Debit(total.key, debit.amount, MAX_INTEGER, total.expires) for debit, period, total in metered if period.by
        ]
        self._bill.links.update((total.key, self._plan.chain.links[0]) for total in totals)
        sheet.enter(self._bill, [*due, Payment(NOBODY, totals)])
        at.usage.update((period, sheet.spent[total.key]) for _, period, total in metered)


def _charged(at: Moment, paid: list[int] | None, totals: Spent) -> Answer:
    shown = {key.hex(): amount_to_text(total) for key, total in totals.items()}
    return {"now": at.now, "quota": at.quota, "paid": paid, "totals": shown}


def _earlier_bill(plan: Plan, claim: Claim, first: int, name: Once | None, at: Moment) -> IssuerBill | Refusal:
    """A call that a resumed run made earlier. It overdraws nothing, and no link pays unless all below it do."""
    claimed = tallies_of(plan, claim, first)
    if isinstance(claimed, Refusal):
        return claimed
    if name is None:
        return Refusal("invalid_call", None, "from_link needs run_call")
    tallies = {clause: tally for clause, tally in claimed.items() if clause.rule.kind in (ALLOW, BUDGET)}
    is_forbidden = any(clause.rule.kind == DENY and not clause.escapes for clause in claimed)
    is_allowed = all(any(clause in tallies for clause in clauses) for clauses in plan.capabilities[first:])
    if is_forbidden or not is_allowed or None in tallies.values():
        return Refusal("invalid_call", None, "a link that must count it does not allow it")
    *demands, raising = past_bill(plan, tallies, name, at.quota, at.now, at.now).demands
    within_limits = [demand[:-1] for demand in demands]
    return with_shares(plan, Bill(plan.tree, [*within_limits, raising], name), at.quota, at.now)


class SpendProof(_Retried):
    def __init__(self, asker: Asker, request: SpendProofRequest) -> None:
        super().__init__(asker)
        self._id = request.id

    def prepare(self, at: Moment) -> list[bytes]:
        if (proof := self.asker.proof) is None:
            raise Problem("forbidden", "a proof is spent by the tool server that it was sent to")
        bill = IssuerBill(self.asker.chain.links, [[Payment(NOBODY, [proof.use])]], None, {})
        return self._take(bill, self._id + proof.use.key.hex(), at)

    def write(self, sheet: Sheet, at: Moment) -> Answer:
        try:
            self._pay(sheet, at)
        except Shortfall:
            return {"fresh": False}
        return {"fresh": True}


class Raise(Job):
    def __init__(self, asker: Asker, request: RaiseRequest) -> None:
        super().__init__(asker)
        labels = [(row, link) for row, link, name in labels_of(asker.chain) if name == request.label]
        if not labels:
            raise Problem("invalid_request", f"no link of the chain declares the label {show(request.label)}")
        raising = Payment(NOBODY, [row for row, _ in labels])
        self._bill = IssuerBill(asker.chain.links, [[raising]], None, {row.key: link for row, link in labels})
        self.owners = self._bill.owners()

    def prepare(self, at: Moment) -> list[bytes]:
        return self._bill.rows()

    def write(self, sheet: Sheet, at: Moment) -> Answer:
        sheet.charge(self._bill)
        return {}


class TakeOver(Job):
    """It adds to the holder's own delegated link alone, so it can harm nobody above or beside that."""

    def __init__(self, asker: Asker, request: TakeOverRequest) -> None:
        super().__init__(asker)
        chain = asker.chain.links
        self._meters, self._totals = meters_of(chain[-1:]), list(map(amount_from_text, request.totals))
        if not asker.is_holder or len(chain) == 1 or len(self._meters) != len(self._totals):
            raise Problem("invalid_request", "the holder of a delegated link gives a total for each of its budgets")

    def prepare(self, at: Moment) -> list[bytes]:
        bill = self._bill({}, at)
        self.owners = bill.owners()
        return bill.rows()

    def write(self, sheet: Sheet, at: Moment) -> Answer:
        sheet.charge(self._bill(sheet.spent, at))
        return {}

    def _bill(self, spent: Spent, at: Moment) -> IssuerBill:
        debits = topping_up(self._meters, self._totals, spent, at.now)
        return IssuerBill(self.asker.chain.links, [[Payment(NOBODY, debits)]], None, {})


class Report(Job):
    """The values count for the last link and those below it, since each row is named after the caller."""

    def __init__(self, asker: Asker, plan: Plan, request: ReportRequest) -> None:
        super().__init__(asker)
        filled = {(link.number, name) for link, name, _ in origins(plan.chain, plan.method)}
        if not all(plan.capabilities) or not filled >= {(each.link, each.source) for each in request.sources}:
            raise Problem("invalid_request", f"the chain does not let a call of {plan.method} fill these sources")
        self._plan = plan
        self._returned = [(plan.chain.links[each.link], each.source, each.values) for each in request.sources]

    def prepare(self, at: Moment) -> list[bytes]:
        chain = self._plan.chain.links
        self._rows = returned_rows(self._plan, self._returned, at.quota)
        rooms = {room.key: (room, chain[number]) for number in self._rows for room in self._rooms(number, at)}
        links = {key: link for key, (_, link) in rooms.items()}
        self.owners = IssuerBill(chain, [[Payment(NOBODY, [room for room, _ in rooms.values()])]], None, links).owners()
        return [*rooms, *(key for found in self._rows.values() for key in found)]

    def _rooms(self, number: int, at: Moment) -> list[Debit]:
        return rooms_for_values(self._plan.chain.links, self._plan.chain.links[number], 0, at.quota)

    def write(self, sheet: Sheet, at: Moment) -> Answer:
        chain = self._plan.chain.links
        sheet.charge(claimed_intake(self._plan, self._rows, sheet.spent, at.quota))
        return {"full": [number for number in self._rows if not room_left(chain, chain[number], sheet.spent, at.quota)]}


class LookUp(Job):
    writes = False

    def __init__(self, asker: Asker, request: LookUpRequest) -> None:
        super().__init__(asker)
        links = asker.chain.links
        declared = {(link.number, source.name) for link in links for source in link.grant.sources}
        if not declared >= {(each.link, each.source) for each in request.sources}:
            raise Problem("invalid_request", "the chain does not declare these sources")
        self._sources = request.sources
        self._declaring = [links[number] for number in sorted({each.link for each in request.sources})]

    def prepare(self, at: Moment) -> list[bytes]:
        chain = self.asker.chain
        self._rows = [
            rows_that_answer(chain, Question(FROM, each.source, each.link, ""), value)
            for each in self._sources
            for value in each.values
        ]
        rooms = [room.key for link in self._declaring for room in rooms_for_values(chain.links, link, 0, at.quota)]
        return [*rooms, *(key for keys in self._rows for key in keys)]

    def read(self, spent: Spent, at: Moment) -> Answer:
        full = [link.number for link in self._declaring if not room_left(self.asker.chain.links, link, spent, at.quota)]
        return {"held": [any(key in spent for key in keys) for keys in self._rows], "full": full}


class Read(Job):
    writes = False

    def prepare(self, at: Moment) -> list[bytes]:
        self._totals = [meter.row(at.now) for meter in meters_of(self.asker.chain.links)]
        self._labels = labels_of(self.asker.chain)
        return [*self._totals, *(row.key for row, _, _ in self._labels)]

    def read(self, spent: Spent, at: Moment) -> Answer:
        totals = [amount_to_text(spent.get(key, 0)) for key in self._totals]
        return {"now": at.now, "spent": totals, "labels": raised_among(self._labels, spent)}

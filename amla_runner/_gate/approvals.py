"""What an approver is asked, and what its answer amounts to."""

from __future__ import annotations

import copy

from amla_caps import Authority, Decision, InvalidToken
from amla_caps._api.authority import asks_the_host
from amla_caps._api.runs import call_name
from amla_caps._wire.statements import Ticket

from .._approvals import ApprovalRequest, is_unsigned_answer, read_answer, with_ticket
from .gate import GateConfig, Prepared, Stopped

# A request that an earlier release pickled names this module.
__all__ = ["ApprovalRequest", "approval_from", "approval_request", "refusal_of"]


def approval_request(
    config: GateConfig, call: Prepared, denial: Decision, ticket: Ticket, run_id: str | None
) -> ApprovalRequest:
    """It reads the ledger. The approver gets copies, so that it cannot alter what the tool gets."""
    authority = config.authority
    approvers = () if asks_the_host(authority, denial) else denial.approvers
    request = ApprovalRequest(authority.chain, call.method, copy.deepcopy(call.params), authority.audience, approvers)
    # To whoever is asked, the call is not denied yet.
    request.reason = denial.describe(config.redact).replace(" is denied by ", " is held back by ", 1)
    request.unsourced = copy.deepcopy(denial.unsourced)
    request.labels = tuple(name for name, is_raised in authority.labels().items() if is_raised)
    return with_ticket(request, ticket, run_id)


def approval_from(
    answer: object, authority: Authority, call: Prepared, denial: Decision, ticket: Ticket
) -> str | bytes | None:
    """The approval with which to judge the call again, if the approver's answer is one. A refusal raises `Stopped`."""
    if is_unsigned_answer(answer):
        try:
            read = read_answer(answer)
        except InvalidToken:
            return None
        if read.name != call_name(ticket, call.method, call.params):
            return None
        if read.refusal is not None:
            raise refusal_of(call.method, read.refusal)
        answer = read.is_yes_in_force(ticket)
    if asks_the_host(authority, denial):
        # Text such as "no" is truthy too.
        return authority.approve(call.method, call.params) if answer is True else None
    return answer if isinstance(answer, str | bytes) and answer else None


def refusal_of(method: str, reason: str) -> Stopped:
    return Stopped(
        method, "denied", "approval_refused", f"{method} was refused by its approver{reason and ': '}{reason}"
    )

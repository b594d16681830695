"""What an approver is asked, and what its answer amounts to."""

from __future__ import annotations

import copy
from collections.abc import Collection
from typing import Any

from amla_caps import Authority, Decision
from amla_caps._api.authority import asks_the_host

from .._approvals import ApprovalRequest


def approval_request(
    authority: Authority, method: str, params: dict[str, Any], denial: Decision, redact: Collection[str]
) -> ApprovalRequest:
    """It reads the ledger. The approver gets copies, so that it cannot alter what the tool gets."""
    approvers = () if asks_the_host(authority, denial) else denial.approvers
    request = ApprovalRequest(authority.chain, method, copy.deepcopy(params), authority.audience, approvers)
    request.reason, request.unsourced = denial.describe(redact), copy.deepcopy(denial.unsourced)
    request.labels = tuple(name for name, is_raised in authority.labels().items() if is_raised)
    return request


def approval_from(
    answer: object, authority: Authority, method: str, params: dict[str, Any], denial: Decision
) -> str | bytes | None:
    """The approval with which to judge the call again, if the approver's answer is one."""
    if asks_the_host(authority, denial):
        # Text such as "no" is truthy too.
        return authority.approve(method, params) if answer is True else None
    return answer if isinstance(answer, str | bytes) and answer else None

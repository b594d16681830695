"""What an approver is asked, and what its answer amounts to."""

from __future__ import annotations

import copy
from collections.abc import Collection
from typing import Any, NamedTuple

from amla_caps import Authority, Chain, Decision, PublicKey
from amla_caps._api.authority import asks_the_host


class _Call(NamedTuple):
    chain: Chain
    method: str
    params: dict[str, Any]
    audience: str | None
    approvers: tuple[PublicKey, ...]


class ApprovalRequest(_Call):
    """A call that waits for `approve(key, chain, method, params, audience=audience)` by one of `approvers`.

    If `approvers` is empty, the rule names none, and the answer is True or False.
    """

    # These are not among the tuple's fields, because programs unpack those five.
    reason: str = ""
    """Which rule asks, in plain words."""
    labels: tuple[str, ...] = ()
    """The labels that are raised in the conversation."""
    unsourced: tuple[tuple[str, Any], ...] = ()
    """Each argument's path and value that a rule looked for in a source, and that no such source holds."""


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

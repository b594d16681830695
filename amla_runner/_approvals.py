"""A call that waits for a person, and the answers that the person can give."""

from __future__ import annotations

from typing import Any, NamedTuple

from amla_caps import Chain, PublicKey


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

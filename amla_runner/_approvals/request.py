"""A call that waits for a person, as an approver gets it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from amla_caps import Chain, PublicKey, SigningKey, approve
from amla_caps._wire.statements import Ticket

from .answers import Question

if TYPE_CHECKING:
    from datetime import timedelta


class _Call(NamedTuple):
    chain: Chain
    method: str
    params: dict[str, Any]
    audience: str | None
    approvers: tuple[PublicKey, ...]


class ApprovalRequest(_Call):
    """A call that waits for one of `approvers`. If that is empty, the rule names none, and the host itself answers."""

    # These are not among the tuple's fields, because programs unpack those five.
    reason: str = ""
    """Which rule asks, in plain words."""
    labels: tuple[str, ...] = ()
    """The labels that are raised in the conversation."""
    unsourced: tuple[tuple[str, Any], ...] = ()
    """Each argument's path and value that a rule looked for in a source, and that no such source holds."""
    run_id: str | None = None
    """The run's name in the journal, if the sandbox has one."""
    _ticket: Ticket

    def approve(self, key: SigningKey | None = None, *, ttl: float | timedelta | None = None) -> str:
        """The approval of this very call, for `approver=` to return or for `resume`. The host's own needs no key.

        In a journalled run it lasts seven days, or `ttl` seconds if that is less. Otherwise it lasts as `approve`'s.
        """
        question = self._question()
        if self.run_id is not None or key is None:
            return question.approve(key, ttl)
        question.require_approver(key)
        return approve(
            key, self.chain, self.method, self.params, audience=self.audience, ttl=300 if ttl is None else ttl
        )

    def refuse(self, reason: str = "") -> str:
        """An answer that denies this call with the code `approval_refused`. The script is told `reason`."""
        return self._question().refuse(reason)

    def _question(self) -> Question:
        return Question(self._ticket, self.method, self.params, self.audience, self.approvers)


def with_ticket(request: ApprovalRequest, ticket: Ticket, run_id: str | None) -> ApprovalRequest:
    request._ticket, request.run_id = ticket, run_id
    return request

"""Everything that this package raises on purpose."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._decision import Decision
    from ._keys import PublicKey


class AmlaError(Exception):
    """The base of our errors. `code` is stable and meant for programs; the message is meant for people."""

    code = "error"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        if code is not None:
            self.code = code


class PolicyError(AmlaError):
    """The author's mistake: a policy, key or setting that cannot mean what it seems to."""

    code = "invalid_policy"


class InvalidToken(AmlaError):
    """A chain or revocation list that this verifier does not accept."""

    code = "malformed"


class LedgerError(AmlaError):
    """The ledger cannot be opened, reached or written."""

    code = "ledger_unavailable"


class Denied(AmlaError):
    """A refused call. The message names the link, the rule and the value, and says what would be allowed."""

    def __init__(self, decision: Decision) -> None:
        Exception.__init__(self, decision)
        self.decision = decision
        self.code = decision.code

    @property
    def link(self) -> int | None:
        """The index of the link that refused, the root being 0. None if no single link did."""
        return self.decision.link

    @property
    def rule(self) -> str | None:
        return self.decision.rule

    @property
    def approvers(self) -> tuple[PublicKey, ...]:
        return self.decision.approvers

    def __str__(self) -> str:
        return self.decision.reason

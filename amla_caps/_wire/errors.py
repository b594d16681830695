"""The errors that every layer may raise."""

from __future__ import annotations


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

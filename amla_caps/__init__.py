"""Signed capability chains that can only narrow, with budgets that a whole delegation tree shares."""

from ._authority import Authority
from ._capability import MethodCapability
from ._chain import Chain, mint
from ._constraints import Constraint, ConstraintSet, Param
from ._decision import Budget, Charge, Decision
from ._errors import AmlaError, Denied, InvalidToken, LedgerError, PolicyError
from ._keys import PublicKey, SigningKey
from ._link import Link
from ._patterns import canonical_method
from ._policy import load_config, load_policy, parse_duration, parse_policy
from ._proofs import approve
from ._revocation import RevocationList
from ._shorthand import parse_constraints
from ._text import read_text
from ._values import parse_json
from ._verifier import Verifier
from .ledger import Ledger, MemoryLedger, open_ledger

__all__ = [
    "AmlaError",
    "Authority",
    "Budget",
    "Chain",
    "Charge",
    "Constraint",
    "ConstraintSet",
    "Decision",
    "Denied",
    "InvalidToken",
    "Ledger",
    "LedgerError",
    "Link",
    "MemoryLedger",
    "MethodCapability",
    "Param",
    "PolicyError",
    "PublicKey",
    "RevocationList",
    "SigningKey",
    "Verifier",
    "approve",
    "canonical_method",
    "load_config",
    "load_policy",
    "mint",
    "open_ledger",
    "parse_constraints",
    "parse_duration",
    "parse_json",
    "parse_policy",
    "read_text",
]

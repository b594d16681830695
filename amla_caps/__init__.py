"""Signed capability chains that can only narrow, with budgets that a whole delegation tree shares."""

from ._api.authority import Authority
from ._api.chain import Chain, approve, mint
from ._api.decision import Charge, Decision, Denied
from ._api.link import Link
from ._api.revocation import RevocationList
from ._api.verifier import Verifier
from ._author.capability import MethodCapability
from ._author.constraints import Constraint, ConstraintSet, Param
from ._author.policy import load_config, load_policy, parse_duration, parse_policy
from ._author.shorthand import parse_constraints
from ._wire.errors import AmlaError, InvalidToken, LedgerError, PolicyError
from ._wire.keys import PublicKey, SigningKey
from ._wire.patterns import canonical_method
from ._wire.text import read_text
from ._wire.values import parse_json
from ._words.explain import Budget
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

"""Signed capability chains that can only narrow, with budgets that a whole delegation tree shares."""

from ._api.authority import Authority
from ._api.chain import Chain, approve, mint
from ._api.decision import Charge, Decision, Denied
from ._api.link import Link
from ._api.revocation import RevocationList
from ._api.verifier import Verifier
from ._author.config import load_config, parse_duration
from ._author.constraints import Constraint, ConstraintSet, Param
from ._author.declarations import Label, Source
from ._author.policy import load_policy, parse_policy
from ._author.rules import Ask, Deny, MethodCapability, SharedBudget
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
    "Ask",
    "Authority",
    "Budget",
    "Chain",
    "Charge",
    "Constraint",
    "ConstraintSet",
    "Decision",
    "Denied",
    "Deny",
    "InvalidToken",
    "Label",
    "Ledger",
    "LedgerError",
    "Link",
    "MemoryLedger",
    "MethodCapability",
    "Param",
    "PolicyError",
    "PublicKey",
    "RevocationList",
    "SharedBudget",
    "SigningKey",
    "Source",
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

"""What the issuer and its client must agree on. specs/issuer.md states the same for other languages."""

from __future__ import annotations

import ipaddress
from decimal import Decimal
from functools import partial
from hashlib import sha256

from .._author.entries import Policy, policy_fields, read_policy_fields
from .._author.rules import Entry, fields_of, rule_from_fields
from .._wire.cbor import decode, encode, without_unset
from .._wire.errors import InvalidToken
from .._wire.numbers import Number, tidy
from .._wire.rules import ALLOW
from .._wire.text import from_base64url, to_base64url

PROOF_HEADER = "Amla-Proof"
ISSUE = "amla-issuer/1/issue"
REVOKE = "amla-issuer/1/revoke"
LEDGER = "amla-issuer/1/ledger/"
"""With a route's name after it, this is the purpose of a request to the issuer's ledger."""

AT_THE_ISSUER = "issuer"
"""What a link gives as its ledger if it is counted by the issuer that signed its chain."""
MAX_CLAIMED_RULES = 1000
MAX_VALUES = 500  # Their hashes fit into a request beside the largest chain.
LONGEST_RETRY = 60  # For this many seconds after its first try, a charge may be sent again.
AMOUNT = r"(0|[1-9][0-9]{0,519})(\.[0-9]{1,400})?"  # Any sum of numbers that a call may hold.


def amount_to_text(amount: Number) -> str:
    return format(Decimal(tidy(amount)), "f")


def amount_from_text(text: str) -> Number:
    return int(text) if text.isdecimal() else tidy(Decimal(text))


def proof_message(issuer: str, credential: str, body: bytes) -> bytes:
    """What a holder signs. The body goes in as it was sent, so neither side needs a canonical form of JSON."""
    return sha256(issuer.encode()).digest() + sha256(credential.encode()).digest() + sha256(body).digest()


def capability_to_text(capability: Entry) -> str:
    """A capability as a link holds it. A policy entry could not say everything that `Param` can."""
    return to_base64url(encode(fields_of(capability)))


def capability_from_text(text: str) -> Entry:
    return decode(_from_text(text, "the capability"), partial(rule_from_fields, ALLOW), "the capability")


def policy_to_text(policy: Policy) -> str:
    """The fields of a link that hold its rules, sources and labels."""
    return to_base64url(encode(without_unset(policy_fields(policy))))


def policy_from_text(text: str) -> list[Entry]:
    return decode(_from_text(text, "the policy"), read_policy_fields, "the policy")


def _from_text(text: str, what: str) -> bytes:
    data = from_base64url(text)
    if data is None:
        raise InvalidToken(f"{what} is not valid base64url")
    return data


def is_loopback(host: str) -> bool:
    """Whether traffic to `host` stays on this machine, and so may do without TLS."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"

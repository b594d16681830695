"""One link of a chain, as immutable data. Reading one is step 4 of specs/token.md, and verifies nothing."""

from __future__ import annotations

from hashlib import sha256
from typing import Any, NamedTuple

from . import cose, ed25519
from .capability import Capabilities, read_capability
from .cbor import array, decode, integer, label, moment, octets, record, remembered
from .errors import PolicyError
from .showing import show

HOLDER, NONCE, EXPIRES, CAPABILITIES, NOT_BEFORE, AUDIENCE, MAX_DEPTH, LEDGER, ROOT, POOL = range(1, 11)

MAX_LINKS = 32
NONCE_SIZE = 12


class Grant(NamedTuple):
    """What a link's payload says."""

    holder: bytes
    nonce: bytes
    expiry: int
    capabilities: Capabilities
    not_before: int | None = None
    audience: str | None = None
    max_depth: int | None = None
    ledger: str | None = None
    root: bytes = b""
    """The signer of a first link. It is empty in the others."""
    pool: str | None = None

    @property
    def needs_ledger(self) -> bool:
        return self.capabilities.needs_ledger


class SignedLink(NamedTuple):
    """A grant in its place in a chain. The id covers the parent's, so all of this but the signature is fixed by it."""

    grant: Grant
    id: bytes
    parent_id: bytes | None
    number: int
    """The link's index in its chain. The first is 0."""
    signer: bytes
    ends: int
    """The earliest expiry of this link and those above it."""
    payload: bytes
    signed: bytes
    """The bytes that the signature is over. The id is their hash."""
    signature: bytes


Links = tuple[SignedLink, ...]

_read_capability_list = array(read_capability)
_FIELDS = {
    HOLDER: ("holder", octets(32)),
    NONCE: ("nonce", octets(NONCE_SIZE)),
    EXPIRES: ("expiry", moment),
    CAPABILITIES: ("capabilities", remembered(lambda wire: Capabilities(_read_capability_list(wire)))),
    NOT_BEFORE: ("not_before", moment),
    AUDIENCE: ("audience", label),
    MAX_DEPTH: ("max_depth", integer(0, MAX_LINKS - 1)),
    LEDGER: ("ledger", label),
}
_ROOT_FIELDS = {ROOT: ("root", octets(32)), POOL: ("pool", label)}
_REQUIRED = {HOLDER, NONCE, EXPIRES, CAPABILITIES}

read_child_grant = record(Grant, _FIELDS, _REQUIRED)
_read_root_fields = record(Grant, _FIELDS | _ROOT_FIELDS, _REQUIRED | {ROOT})


def read_root_grant(fields: Any) -> Grant:
    grant = _read_root_fields(fields)
    if grant.pool is not None:
        _check_pooled_budgets(grant)
    return grant


def _check_pooled_budgets(grant: Grant) -> None:
    names = set()
    for budget in (each for each in grant.capabilities if each.limits):
        if budget.per is None:
            raise PolicyError(f"a pool outlives its chains, so the budget of {show(budget.name)} needs per")
        if budget.name in names:
            raise PolicyError(
                f"a pool counts by name, and two budgets are named {show(budget.name)}: give each its own name"
            )
        names.add(budget.name)


def link_context(parent: SignedLink | None) -> bytes:
    """What is signed along with a payload, which ties the link to its parent."""
    return cose.LINK if parent is None else cose.LINK + parent.id


def read_link(parent: SignedLink | None, payload: bytes, signature: bytes) -> SignedLink:
    """Step 4. Raises `InvalidToken`."""
    grant = decode(payload, read_root_grant if parent is None else read_child_grant, "its payload")
    return place(parent, grant, payload, signature)


def place(parent: SignedLink | None, grant: Grant, payload: bytes, signature: bytes) -> SignedLink:
    """The link that follows `parent`. `grant` must be what `payload` says."""
    signed = cose.to_be_signed(link_context(parent), payload)
    link_id = sha256(signed).digest()
    if parent is None:
        return SignedLink(grant, link_id, None, 0, grant.root, grant.expiry, payload, signed, signature)
    signer, ends = parent.grant.holder, min(grant.expiry, parent.ends)
    return SignedLink(grant, link_id, parent.id, parent.number + 1, signer, ends, payload, signed, signature)


def has_good_signature(link: SignedLink) -> bool:
    return ed25519.verify(link.signer, link.signed, link.signature)

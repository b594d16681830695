"""Writes and signs links, proofs, approvals and revocation lists. Each is read back before it is signed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable

from .._wire import cose, declarations, link, revocation, rules, statements
from .._wire.cbor import MAX_TIME, Fields, encode, without_unset
from .._wire.chain import write_chain
from .._wire.declarations import Identity
from .._wire.errors import PolicyError
from .._wire.keys import PublicKey, SigningKey, require_signing_key, strong_bytes, unchecked_key
from .._wire.link import Links, SignedLink, link_context
from .._wire.patterns import canonical_method
from .._wire.showing import show
from .._wire.text import to_base64url
from .._wire.values import Params, call_digest, params_fault
from .entries import Policy, as_entries, policy_fields, with_host
from .given import Clock, as_list, expiry_after, seconds, unix_seconds
from .narrowing import refuse_pointless_link
from .rules import Ask

# A chain that never leaves its process may list thousands of tools. No decoder accepts one of this size.
MAX_BYTES_IN_PROCESS = 16 << 20


def link_fields(
    holder: PublicKey,
    capabilities: Policy,
    ttl: object,
    clock: Clock,
    *,
    audience: str | None = None,
    max_depth: int | None = None,
    not_before: object = None,
    ledger: str | None = None,
    pool: str | None = None,
    client: str | None = None,
    subject: str | None = None,
    renewal: int | None = None,
    host: Callable[[], bytes] | None = None,
) -> Fields:
    """The payload of a new link, for `next_link`. A field that was not given is None.

    `host` gives the key that answers an ask which names no approver.
    """
    entries = [
        with_host(each, host() if host else None) if isinstance(each, Ask) and not each.approvers else each
        for each in as_entries(capabilities)
    ]
    return policy_fields(entries) | {
        link.HOLDER: strong_bytes(holder, "holder"),
        link.NONCE: os.urandom(link.NONCE_SIZE),
        link.EXPIRES: MAX_TIME if ttl is None else expiry_after(ttl, clock),
        link.NOT_BEFORE: None if not_before is None else unix_seconds(not_before, "not_before"),
        link.AUDIENCE: audience,
        link.MAX_DEPTH: max_depth,
        link.LEDGER: ledger,
        link.POOL: pool,
        link.CLIENT: client,
        link.SUBJECT: subject,
        link.RENEWAL: renewal,
    }


def counts_anything(fields: Fields) -> bool:
    """Whether the link that `link_fields` describes will need a ledger."""
    counted = (rules.MAX_CALLS, rules.MAX_TOTAL, rules.APPROVERS)
    has_budgets = any(key in capability for capability in fields[link.CAPABILITIES] for key in counted)
    return has_budgets or any(key in fields for key in (link.ASKS, link.BUDGETS, link.SOURCES, link.LABELS))


def identity_field(identity: Identity) -> Fields:
    """For the fields CONVERSATION and ORIGINAL."""
    return {declarations.IDENTITY_ID: identity.id, declarations.IDENTITY_END: identity.end}


def new_conversation(end: int) -> Identity:
    return Identity(os.urandom(declarations.CONVERSATION_ID_SIZE), end)


def next_link(
    links: Links, key: SigningKey, fields: Fields, now: float, max_bytes: int, latest_expiry: int | None = None
) -> SignedLink:
    """Signs `fields` as the link that follows `links`, or as a first link if there are none.

    A link that declares sources or labels begins a new conversation, unless `fields` names one to go on with.
    Its expiry is clamped to `latest_expiry`, which is the chain's own unless the link is going to be signed again.
    """
    parent = links[-1] if links else None
    if parent is None:
        require_signing_key(key, "the root key")
        fields = {**fields, link.ROOT: key.public_key.to_bytes()}
    else:
        require_holder(links, key)
        fields = {**fields, link.EXPIRES: min(fields[link.EXPIRES], latest_expiry or parent.ends)}
    if link.SOURCES in fields or link.LABELS in fields:
        fields.setdefault(link.CONVERSATION, identity_field(new_conversation(fields[link.EXPIRES])))
        if fields.get(link.LEDGER) is None:
            fields[link.LEDGER] = next((above.grant.ledger for above in links if above.grant.ledger), None)
    fields = without_unset(fields)
    grant = link.read_grant(fields, is_first=parent is None)
    if parent is not None:
        refuse_pointless_link(links, grant, now)
    if (grant.not_before or 0) >= grant.expiry:
        raise PolicyError("the link would expire before not_before; ttl counts from now")
    payload = encode(fields)
    signed = link.place(parent, grant, payload, cose.sign(key, link_context(parent), payload))
    if (size := len(write_chain((*links, signed)))) > max_bytes:
        raise PolicyError(f"the chain would take {size:,} bytes, and the limit is {max_bytes:,}", "too_large")
    return signed


def signed_again(old: SignedLink, parent: SignedLink, key: SigningKey) -> SignedLink:
    """The payload of `old`, unchanged, as the link that follows `parent`. Raises `InvalidToken`."""
    return link.place(parent, old.grant, old.payload, cose.sign(key, link_context(parent), old.payload))


def require_holder(links: Links, key: SigningKey) -> None:
    require_signing_key(key, "the holder's key")
    holder = unchecked_key(links[-1].grant.holder)
    if key.public_key != holder:
        raise PolicyError(f"the chain is held by {holder}, and this key is {key.public_key}", "not_holder")


def sign_statement(
    kind: statements.Kind,
    key: SigningKey,
    under: bytes | statements.Ticket,
    method: str,
    params: Params | None,
    audience: str | None,
    ttl: object,
    clock: Clock,
) -> str:
    """A proof or an approval of one call, in its text form. It is `under` a last link's id, or a run's ticket."""
    params = {} if params is None else params
    if fault := params_fault(params):
        raise PolicyError(fault)
    life = int(seconds(ttl, "ttl"))
    if life > kind.longest:
        raise PolicyError(f"ttl: {kind.noun} may last {kind.longest} seconds at most")
    now, digest = int(clock()), call_digest(canonical_method(method), params)
    context, call = (under, digest) if isinstance(under, bytes) else (under.owner, under.bind(digest))
    fields = without_unset(
        {
            statements.SIGNER: key.public_key.to_bytes(),
            statements.NONCE: os.urandom(16),
            statements.ISSUED: now,
            statements.EXPIRES: now + life,
            statements.CALL: call,
            statements.AUDIENCE: audience,
        }
    )
    statements.read_claim(fields)
    payload = encode(fields)
    return kind.prefix + to_base64url(cose.pack(payload, cose.sign(key, kind.label + context, payload)))


def sign_revocations(root: SigningKey, link_ids: Iterable[str], number: int, ttl: object, clock: Clock) -> bytes:
    require_signing_key(root, "the root key")
    ids = as_list(link_ids, "link_ids")
    for each in ids:
        if not isinstance(each, str) or not re.fullmatch(r"[0-9a-fA-F]{64}", each):
            raise PolicyError(f"{show(each)} is not a link id, which has 64 hex digits")
    fields = {
        revocation.ROOT: root.public_key.to_bytes(),
        revocation.NUMBER: number,
        revocation.EXPIRES: expiry_after(ttl, clock),
        revocation.LINK_IDS: sorted(set(map(bytes.fromhex, ids))),
    }
    revocation.read_fields(fields)
    payload = encode(fields)
    return cose.pack(payload, cose.sign(root, cose.REVOCATIONS, payload))

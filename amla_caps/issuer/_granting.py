"""Turns a request into a chain, without any I/O. The store then decides whether the chain is handed out."""

from __future__ import annotations

from hashlib import sha256
from typing import Any, NamedTuple

from .._api.chain import Chain, extend, signed_links
from .._api.issuer_protocol import PROOF_HEADER, capability_from_text, policy_from_text, proof_message
from .._author.declarations import Label, Source
from .._author.policy import parse_policy
from .._author.rules import Entry
from .._author.signing import identity_field, link_fields, new_conversation
from .._wire.chain import MAX_BYTES
from .._wire.declarations import Identity
from .._wire.errors import AmlaError, PolicyError
from .._wire.keys import PublicKey, SigningKey
from .._wire.link import CONVERSATION, EXPIRES, MAX_SUBJECT
from .._wire.showing import show
from .._wire.text import from_base64url
from ._credentials import Caller
from ._models import IssueRequest, SignedRequest
from ._policy import Policy, Principal, Role
from ._problems import Problem

PROOF_WINDOW = 60


def verify_proof(
    request: SignedRequest, body: bytes, signature: str, *, purpose: str, issuer: str, bearer: str, now: float
) -> tuple[PublicKey, str]:
    """The key that signed this very request, and an id for the proof. Ids sort by time, which keeps an index cheap."""
    require_recent(request.signed_at, now)
    try:
        holder = PublicKey.from_text(request.holder)
    except PolicyError as error:
        raise Problem("invalid_proof", f"holder: {error}") from None
    message = proof_message(issuer, bearer, body)
    require_signed(holder, message, signature, purpose)
    return holder, f"{request.signed_at:010x}{sha256(message).hexdigest()[:32]}"


def require_recent(signed_at: int, now: float) -> None:
    if not abs(now - signed_at) <= PROOF_WINDOW:
        detail = f"signed_at must be within {PROOF_WINDOW} seconds of the issuer's clock, which reads {int(now)}"
        raise Problem("invalid_proof", detail)


def require_signed(holder: PublicKey, message: bytes, signature: str, purpose: str) -> None:
    if not holder.verify(message, from_base64url(signature) or b"", purpose=purpose):
        raise Problem("invalid_proof", f"{PROOF_HEADER} is not the holder's signature of this request to this issuer")


def role_for(policy: Policy, client: Principal, asked: str | None) -> Role:
    if asked is None and len(client.roles) == 1:
        return policy.roles[client.roles[0]]
    if asked is None or asked not in client.roles:
        raise Problem(
            "role_not_allowed", f"name one of the roles of {client.name}: {', '.join(client.roles) or 'none'}"
        )
    return policy.roles[asked]


def declares(role: Role) -> bool:
    """Whether the role's link has a conversation, which a renewal must go on with."""
    return any(isinstance(entry, Source | Label) for entry in role.capabilities)


class Recipient(NamedTuple):
    """Whose budgets a link draws on, and what it says of that if the role identifies."""

    pool: str
    client: str | None
    subject: str | None


def recipient(policy: Policy, role: Role, caller: Caller) -> Recipient:
    client, subject = caller.principal.name, caller.subject
    if role.by_subject and subject is None:
        raise Problem("role_not_allowed", f"the role {role.name} has budgets by subject, so it takes an OIDC token")
    # A subject that was cut short or escaped might be taken for another.
    is_sound = subject is None or (len(subject) <= MAX_SUBJECT and subject.isprintable())
    if (role.by_subject or role.identify) and not is_sound:
        detail = f"the role {role.name} takes a printable subject of up to {MAX_SUBJECT} characters with its provider"
        raise Problem("role_not_allowed", detail)
    pool = policy.pool_of(client, subject if role.by_subject else None)
    return Recipient(pool, client, subject) if role.identify else Recipient(pool, None, None)


def looks_back(role: Role) -> bool:
    """Whether a renewal must be compared with the chain that it renews."""
    return declares(role) or role.identify or role.by_subject


def grant(
    root: SigningKey,
    role: Role,
    to: Recipient,
    holder: PublicKey,
    request: IssueRequest,
    now: int,
    renewed: Chain | None,
) -> Chain:
    """The role's link, and below it a second one if the request is for fewer capabilities.

    Nothing is compared with the role to keep the ceiling: its link is in the chain, and judges every call. `renewed`
    is the chain that the request renews, which is needed only if the role `looks_back`.
    """
    if renewed is not None:
        old = signed_links(renewed)[0].grant
        if (role.by_subject and old.pool != to.pool) or (old.client and to.client and old.subject != to.subject):
            raise Problem("not_renewable", "the chain was issued to another subject, or drew on other budgets")
    if role.audience is not None and request.audience not in (None, role.audience):
        raise Problem("exceeds_role", f"the role {role.name} is for the audience {show(role.audience)} alone")
    depth = role.max_depth if request.max_depth is None else min(request.max_depth, role.max_depth)
    narrower, capabilities = _narrower(request), [*role.capabilities, *_given(role, request)]
    # The client must not hold the role's link, or it could cut the second one off.
    between = None if narrower is None else SigningKey.generate()
    try:
        fields = link_fields(
            holder if between is None else between.public_key,
            capabilities,
            min(request.ttl or role.max_ttl, role.max_ttl),
            lambda: now,
            audience=role.audience or request.audience,
            max_depth=depth if between is None else depth + 1,
            ledger=role.ledger,
            pool=to.pool,
            client=to.client,
            subject=to.subject,
            renewal=role.renew_workers,
        )
        if declares(role):
            conversation = _conversation(role, renewed, now)
            fields |= {CONVERSATION: identity_field(conversation), EXPIRES: min(fields[EXPIRES], conversation.end)}
        chain = extend(None, root, fields, lambda: now, MAX_BYTES)
        if between is None or narrower is None:
            return chain
        return chain.attenuate(between, holder=holder, capabilities=narrower, max_depth=depth, clock=lambda: now)
    except PolicyError as error:
        raise Problem("invalid_request" if error.code == "too_large" else "exceeds_role", str(error)) from None


def _conversation(role: Role, renewed: Chain | None, now: int) -> Identity:
    """A renewal goes on with its conversation, or is refused: a new one would read as if nothing had been touched."""
    if renewed is None:
        return new_conversation(now + role.max_conversation)
    old = signed_links(renewed)[0].grant
    watched = {label.name: set(label.method) for label in old.labels}
    labels = [entry for entry in role.capabilities if isinstance(entry, Label)]
    is_watched = all(label.name in watched and watched[label.name] >= set(label.methods) for label in labels)
    if old.conversation is None or old.ledger != role.ledger or not is_watched:
        raise Problem("not_renewable", "the role's labels or its ledger have changed, so start a new conversation")
    if old.conversation.end <= max(old.expiry, now):
        raise Problem("not_renewable", "the conversation has lasted as long as the role's max_conversation allows")
    return old.conversation


def _given(role: Role, request: IssueRequest) -> list[Source]:
    given = request.given or {}
    if given.keys() != set(role.given):
        raise Problem(
            "invalid_request", f"given: the role {role.name} takes values for {', '.join(role.given) or 'no source'}"
        )
    try:
        return [Source(name, given=values) for name, values in given.items()]
    except PolicyError as error:
        raise Problem("invalid_request", f"given: {error}") from None


def _narrower(request: IssueRequest) -> list[Entry] | None:
    if request.policy is None:
        return None if request.allow is None else _capabilities(request.allow)
    if request.allow is not None:
        raise Problem("invalid_request", "give allow or policy, and not both")
    try:
        entries = policy_from_text(request.policy) if isinstance(request.policy, str) else parse_policy(request.policy)
    except AmlaError as error:
        raise Problem("invalid_request", f"policy: {error}") from None
    # The second link's signer is thrown away, so nobody could go on with a conversation that it began.
    if request.renews is not None and any(isinstance(entry, Source | Label) for entry in entries):
        raise Problem("not_renewable", "a request for less that has sources or labels of its own is not renewed")
    return entries


def _capabilities(entries: list[dict[str, Any] | str]) -> list[Entry]:
    found: list[Entry] = []
    for index, entry in enumerate(entries):
        try:
            found += [capability_from_text(entry)] if isinstance(entry, str) else parse_policy({"allow": [entry]})
        except AmlaError as error:
            raise Problem("invalid_request", f"allow[{index}]: {str(error).removeprefix('allow[0]: ')}") from None
    return found

"""Turns a request into a chain, without any I/O. The store then decides whether the chain is handed out."""

from __future__ import annotations

from hashlib import sha256
from typing import Any

from .._api.chain import Chain, mint
from .._api.issuer_protocol import PROOF_HEADER, capability_from_text, proof_message
from .._author.policy import parse_policy
from .._author.rules import MethodCapability
from .._wire.errors import AmlaError, PolicyError
from .._wire.keys import PublicKey, SigningKey
from .._wire.showing import show
from .._wire.text import from_base64url
from ._models import IssueRequest, SignedRequest
from ._policy import Policy, Principal, Role
from ._problems import Problem

_PROOF_WINDOW = 60


def verify_proof(
    request: SignedRequest, body: bytes, signature: str, *, purpose: str, issuer: str, bearer: str, now: float
) -> tuple[PublicKey, str]:
    """The key that signed this very request, and an id for the proof. Ids sort by time, which keeps an index cheap."""
    if not abs(now - request.signed_at) <= _PROOF_WINDOW:
        detail = f"signed_at must be within {_PROOF_WINDOW} seconds of the issuer's clock, which reads {int(now)}"
        raise Problem("invalid_proof", detail)
    try:
        holder = PublicKey.from_text(request.holder)
    except PolicyError as error:
        raise Problem("invalid_proof", f"holder: {error}") from None
    message = proof_message(issuer, bearer, body)
    if not holder.verify(message, from_base64url(signature) or b"", purpose=purpose):
        raise Problem("invalid_proof", f"{PROOF_HEADER} is not the holder's signature of this request to this issuer")
    return holder, f"{request.signed_at:010x}{sha256(message).hexdigest()[:32]}"


def role_for(policy: Policy, client: Principal, asked: str | None) -> Role:
    if asked is None and len(client.roles) == 1:
        return policy.roles[client.roles[0]]
    if asked is None or asked not in client.roles:
        raise Problem(
            "role_not_allowed", f"name one of the roles of {client.name}: {', '.join(client.roles) or 'none'}"
        )
    return policy.roles[asked]


def grant(root: SigningKey, role: Role, pool: str, holder: PublicKey, request: IssueRequest, now: int) -> Chain:
    """The role's link, and below it a second one if the request is for fewer capabilities.

    Nothing is compared with the role to keep the ceiling: its link is in the chain, and judges every call.
    """
    if role.audience is not None and request.audience not in (None, role.audience):
        raise Problem("exceeds_role", f"the role {role.name} is for the audience {show(role.audience)} alone")
    depth = role.max_depth if request.max_depth is None else min(request.max_depth, role.max_depth)
    narrower = None if request.allow is None else _capabilities(request.allow)
    # The client must not hold the role's link, or it could cut the second one off.
    between = None if narrower is None else SigningKey.generate()
    try:
        chain = mint(
            root,
            holder=holder if between is None else between.public_key,
            capabilities=role.capabilities,
            ttl=min(request.ttl or role.max_ttl, role.max_ttl),
            audience=role.audience or request.audience,
            max_depth=depth if between is None else depth + 1,
            ledger=role.ledger,
            pool=pool,
            clock=lambda: now,
        )
        if between is None or narrower is None:
            return chain
        return chain.attenuate(between, holder=holder, capabilities=narrower, max_depth=depth, clock=lambda: now)
    except PolicyError as error:
        raise Problem("invalid_request" if error.code == "too_large" else "exceeds_role", str(error)) from None


def _capabilities(entries: list[dict[str, Any] | str]) -> list[MethodCapability]:
    found: list[Any] = []
    for index, entry in enumerate(entries):
        try:
            found += [capability_from_text(entry)] if isinstance(entry, str) else parse_policy({"allow": [entry]})
        except AmlaError as error:
            raise Problem("invalid_request", f"allow[{index}]: {str(error).removeprefix('allow[0]: ')}") from None
    return found

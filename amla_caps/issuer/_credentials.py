"""Finds out who is calling. This needs no database, so a stranger's request never reaches one."""

from __future__ import annotations

import hmac
import re
import secrets
from hashlib import sha256
from typing import Any, NamedTuple

import jwt

from .._wire.showing import plain, show
from ._oidc import has_claims
from ._policy import KEY_ID_DIGITS, Policy, Principal
from ._problems import Problem

_KEY_PREFIX = "amla_key_"
_BEARER = re.compile(r"bearer +([A-Za-z0-9._~+/=-]{1,16384})", re.IGNORECASE | re.ASCII)
_UNKNOWN = "the credential is not known here"


class Caller(NamedTuple):
    principal: Principal
    credential: str  # Names it in the log: "key:" and the key's id, or "oidc:", the provider and the subject.
    subject: str | None = None  # For a workload: the provider's name, a colon and the token's `sub`.

    @property
    def allowance(self) -> str:
        """Whose rate limit pays. Each API key has its own, so a leaked one cannot starve the key that replaces it."""
        if self.credential.startswith("key:"):
            return self.credential
        return f"{'admin' if self.principal.is_admin else 'client'}:{self.principal.name}"


def new_api_key() -> tuple[str, str]:
    """A new API key, and the hash of it that goes into the policy."""
    key = _KEY_PREFIX + secrets.token_urlsafe(32)
    return key, f"sha256:{_digest(key)}"


def bearer_of(header: str | None) -> str:
    found = _BEARER.fullmatch(header or "")
    if found is None:
        raise Problem("unauthenticated", 'send an API key or an OIDC token as "Authorization: Bearer ..."')
    return found[1]


def authenticate(policy: Policy, bearer: str) -> Caller:
    return _by_api_key(policy, bearer) if bearer.startswith(_KEY_PREFIX) else _by_workload_token(policy, bearer)


def _digest(key: str) -> str:
    # A key is 256 random bits, so a slow hash would add nothing but a way to load the server.
    return sha256(key.encode()).hexdigest()


def _by_api_key(policy: Policy, key: str) -> Caller:
    digest = _digest(key)
    key_id = digest[:KEY_ID_DIGITS]
    stored, principal = policy.api_keys.get(key_id, ("", None))
    if not hmac.compare_digest(stored, digest) or principal is None:
        raise Problem("unauthenticated", _UNKNOWN)
    return Caller(principal, f"key:{key_id}")


def _by_workload_token(policy: Policy, token: str) -> Caller:
    callers: dict[Principal, Caller] = {}
    why = _UNKNOWN
    header, issuer = _unverified(token)
    # RFC 7515 has a reader refuse a critical extension that it does not implement, and the issuer implements none.
    if "crit" in header:
        raise Problem("unauthenticated", 'the OIDC token is refused: it has a "crit" header')
    # Two clusters often share one issuer name, and only their keys tell them apart.
    for provider in policy.providers.values():
        if provider.issuer != issuer:
            continue
        if not provider.keys and why == _UNKNOWN:
            why = "the issuer cannot read the keys of this token's provider; its log says why"
        try:
            claims = provider.claims_of(token, header.get("kid"))
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError) as error:
            why = f"the OIDC token is refused: {plain(str(error))[:200]}"
            continue
        if claims is None:
            continue
        why = f"no client or admin has the OIDC subject {show(claims['sub'], 200)} with these claims"
        for workload in policy.workloads:
            if workload.provider == provider.name and has_claims(claims, workload.claims):
                credential = f"oidc:{provider.name}:{plain(claims['sub'])[:512]}"
                callers[workload.principal] = Caller(workload.principal, credential, f"{provider.name}:{claims['sub']}")
    if len(callers) != 1:
        raise Problem("unauthenticated", "the OIDC token fits more than one client or admin" if callers else why)
    return callers.popitem()[1]


def _unverified(token: str) -> tuple[dict[str, Any], object]:
    """The header and the issuer that a token claims. They only choose among the configured keys."""
    try:
        parts = jwt.decode_complete(token, options={"verify_signature": False})
    except (jwt.PyJWTError, ValueError, TypeError, RecursionError):
        raise Problem("unauthenticated", _UNKNOWN) from None
    return parts["header"], parts["payload"].get("iss")

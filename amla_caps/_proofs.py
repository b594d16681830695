"""Proofs and approvals: a single-use signature over one call, by the holder or by an approver."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _cose, _ed25519
from ._capability import seconds
from ._cbor import decode, encode, label, moment, octets, record
from ._errors import InvalidToken, PolicyError
from ._keys import SigningKey, require_signing_key
from ._patterns import canonical_method
from ._text import to_base64url, unwrap
from ._values import call_digest, json_fault, show
from ._words import time_words

if TYPE_CHECKING:
    from datetime import timedelta

    from ._chain import Chain

SIGNER, NONCE, ISSUED, EXPIRES, CALL, AUDIENCE = range(1, 7)

CLOCK_SKEW = 30  # How far ahead of ours the signer's clock may run.
_MAX_BYTES = 2048

_check = record(
    {
        SIGNER: ("signer", octets(32)),
        NONCE: ("nonce", octets(16)),
        ISSUED: ("time of issue", moment),
        EXPIRES: ("expiry", moment),
        CALL: ("call", octets(32)),
        AUDIENCE: ("audience", label),
    },
    required={SIGNER, NONCE, ISSUED, EXPIRES, CALL},
)


class Kind(NamedTuple):
    noun: str
    label: bytes
    prefix: str
    longest: int


PROOF = Kind("the proof", _cose.PROOF, "amla-proof.", 300)
APPROVAL = Kind("the approval", _cose.APPROVAL, "amla-approval.", 3600)


class SignedCall(NamedTuple):
    """A proof or approval that verified. The ledger remembers `id` until `expires`."""

    id: bytes
    signer: bytes
    expires: int


def approve(
    key: SigningKey,
    chain: Chain | str | bytes,
    method: str,
    params: dict[str, Any] | None = None,
    *,
    audience: str | None = None,
    ttl: float | timedelta = 300,
    clock: Callable[[], float] = time.time,
) -> str:
    """An approver's consent to one call with exactly these arguments, by this chain's holder, once.

    `audience` must be the verifier's (`Authority.audience`), and defaults to the chain's. `ttl` is at most an hour.
    """
    from ._chain import Chain, read_chain  # It imports this module.

    require_signing_key(key, "the approver's key")
    chain = chain if isinstance(chain, Chain) else read_chain(chain, {})
    return sign_call(APPROVAL, key, chain, method, params, audience, ttl, clock)


def sign_call(
    kind: Kind,
    key: SigningKey,
    chain: Chain,
    method: str,
    params: dict[str, Any] | None,
    audience: str | None,
    ttl: float | timedelta,
    clock: Callable[[], float],
) -> str:
    params = {} if params is None else params
    if fault := params_fault(params):
        raise PolicyError(fault)
    life = int(seconds(ttl, "ttl"))
    if life > kind.longest:
        raise PolicyError(f"ttl: {kind.noun} may last {kind.longest} seconds at most")
    now = int(clock())
    fields = {
        SIGNER: key.public_key._bytes,
        NONCE: os.urandom(16),
        ISSUED: now,
        EXPIRES: now + life,
        CALL: call_digest(canonical_method(method), params),
        AUDIENCE: chain.audience if audience is None else audience,
    }
    if fields[AUDIENCE] is None:
        del fields[AUDIENCE]
    _check(fields)
    payload = encode(fields)
    return kind.prefix + to_base64url(_cose.pack(payload, _cose.sign(key, kind.label + chain._ids[-1], payload)))


def params_fault(params: object) -> str | None:
    if type(params) is not dict:
        return f"the arguments must be one JSON object (a plain dict), not {type(params).__name__}"
    fault = json_fault(params)
    return fault and f"the arguments must be JSON, but they hold {fault}"


def verify_call(kind: Kind, given: object, chain: Chain, digest: bytes, audience: str | None, now: float) -> SignedCall:
    """Raises `InvalidToken` unless `given` is a signature in force, for this chain, call and audience."""
    payload, signature = _cose.unpack(unwrap(given, kind.prefix, _MAX_BYTES, kind.noun), kind.noun)
    fields = decode(payload, _check, kind.noun)
    signed = _cose.to_be_signed(kind.label + chain._ids[-1], payload)
    if not _ed25519.verify(fields[SIGNER], signed, signature):
        raise InvalidToken(f"{kind.noun} was made for another chain, or its signature is wrong")
    if fields[CALL] != digest:
        raise InvalidToken(f"{kind.noun} was made for another method or other arguments")
    if fields.get(AUDIENCE) != audience:
        raise InvalidToken(f"{kind.noun} is for the audience {show(fields.get(AUDIENCE))}, not {show(audience)}")
    if fields[EXPIRES] - fields[ISSUED] > kind.longest:
        raise InvalidToken(f"{kind.noun} claims to last longer than {kind.longest} seconds")
    if not fields[ISSUED] - CLOCK_SKEW <= now < fields[EXPIRES]:
        window = f"{time_words(fields[ISSUED])} to {time_words(fields[EXPIRES])}"
        raise InvalidToken(f"{kind.noun} is good only from {window}; if that seems wrong, compare the clocks")
    return SignedCall(sha256(signed).digest(), fields[SIGNER], min(fields[EXPIRES], chain.expires_at))

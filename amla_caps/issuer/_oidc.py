"""Workload tokens, checked against keys from a file. The issuer fetches nothing, whatever a token points to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jwt

from .._errors import PolicyError
from .._values import show

# Public-key algorithms only: with HMAC, a public key would do for a signing secret.
_ALGORITHMS = {"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
_MIN_RSA_BITS = 2048
_MAX_KEYS = 32
_LEEWAY = 30


@dataclass(frozen=True)
class Provider:
    name: str
    issuer: str
    audience: str
    keys: Sequence[jwt.PyJWK]

    def claims_of(self, token: str, key_id: object) -> dict[str, Any] | None:
        """The claims of `token`, or None if none of our keys signed it. Raises `jwt.PyJWTError` for bad claims."""
        for key in self.keys:
            if key.key_id is not None and key.key_id != key_id:
                continue
            try:
                # The key decides the algorithm. The token's header can only agree.
                claims: dict[str, Any] = jwt.decode(
                    token,
                    key.key,
                    [key.algorithm_name],
                    {"require": ["exp", "iss", "aud", "sub"]},
                    audience=self.audience,
                    issuer=self.issuer,
                    leeway=_LEEWAY,
                )
            except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
                continue
            # Any other service that the token is meant for could present it here.
            if claims["aud"] not in (self.audience, [self.audience]):
                raise jwt.InvalidAudienceError("it names other audiences too")
            return claims
        return None


def read_keys(key_set: dict[str, Any]) -> list[jwt.PyJWK]:
    """The signature keys of a JSON Web Key Set."""
    entries = key_set.get("keys")
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise PolicyError('expected a JSON Web Key Set, as in {"keys": [{"kty": ...}]}')
    keys = [_read_key(entry, index) for index, entry in enumerate(entries) if entry.get("use", "sig") == "sig"]
    if not 1 <= len(keys) <= _MAX_KEYS:
        raise PolicyError(f"expected 1 to {_MAX_KEYS} signature keys, and there are {len(keys)}")
    return keys


def _read_key(entry: dict[str, Any], index: int) -> jwt.PyJWK:
    if "d" in entry or "k" in entry:
        raise PolicyError(f"key {index} is a secret; give the provider's public keys")
    try:
        key = jwt.PyJWK(entry)
    except (jwt.PyJWTError, ValueError, TypeError, KeyError, NotImplementedError):
        raise PolicyError(f"key {index} is not a usable RSA, EC or OKP public key") from None
    if key.algorithm_name not in _ALGORITHMS:
        raise PolicyError(f"key {index} is for {show(key.algorithm_name)}, not for {', '.join(sorted(_ALGORITHMS))}")
    if key.key_type == "RSA" and key.key.key_size < _MIN_RSA_BITS:
        raise PolicyError(f"key {index} has {key.key.key_size} bits, and an RSA key needs {_MIN_RSA_BITS}")
    return key

"""Workload tokens, checked against keys from a file. The issuer fetches nothing, whatever a token points to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jwt

from .._wire.errors import PolicyError
from .._wire.showing import show

# Only public-key algorithms are allowed. With HMAC, anyone could sign a token by using the public key as the secret.
_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_MIN_RSA_BITS = 2048
_MAX_KEYS = 32
_LEEWAY = 30

ClaimValue = str | bool | int | float


@dataclass(frozen=True)
class Provider:
    """A service that signs OIDC tokens. If its key file is broken it has no keys, and so lets nobody in."""

    name: str
    issuer: str
    audience: str
    keys: Sequence[jwt.PyJWK]
    skipped: Sequence[str]  # Why each other key of its file is not in use.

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
            except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError, jwt.InvalidKeyError):
                continue
            # A token with several audiences is refused, because each of the others could present it here.
            if claims["aud"] not in (self.audience, [self.audience]):
                raise jwt.InvalidAudienceError("it names other audiences too")
            return claims
        return None


def has_claims(stated: Mapping[str, Any], required: Mapping[str, Sequence[ClaimValue]]) -> bool:
    """Whether each required value is what the token states for that claim, or a member of the list that it states."""
    return all(_holds(stated.get(claim), value) for claim, values in required.items() for value in values)


def _holds(stated: object, value: ClaimValue) -> bool:
    members = stated if isinstance(stated, list) else [stated]
    # Python takes True for 1, and JSON does not.
    return any(each == value and isinstance(each, bool) == isinstance(value, bool) for each in members)


def read_keys(key_set: dict[str, Any]) -> tuple[list[jwt.PyJWK], list[str]]:
    """The signature keys of a JSON Web Key Set, and the reason for which each other key is skipped.

    A provider may publish keys of any kind, and RFC 7517, section 5, has a reader ignore those that it cannot use.
    """
    entries = key_set.get("keys")
    if not isinstance(entries, list):
        raise PolicyError('expected a JSON Web Key Set, as in {"keys": [{"kty": ...}]}')
    keys, skipped = [], []
    for index, entry in enumerate(entries):
        try:
            keys.append(_read_key(entry))
        except PolicyError as error:
            skipped.append(f"key {index} {error}")
    if not 1 <= len(keys) <= _MAX_KEYS:
        count = f"expected 1 to {_MAX_KEYS} signature keys, and there are {len(keys)}"
        raise PolicyError("; ".join([count, *skipped[:5]]))
    return keys, skipped


def _read_key(entry: object) -> jwt.PyJWK:
    if not isinstance(entry, dict):
        raise PolicyError("is not a JSON object")
    if "d" in entry or "k" in entry:
        raise PolicyError("is a secret; give the provider's public keys")
    operations = entry.get("key_ops", ["verify"])
    if entry.get("use", "sig") != "sig" or not isinstance(operations, list) or "verify" not in operations:
        raise PolicyError("is not meant for checking signatures")
    if entry.get("alg") and entry["alg"] not in _ALGORITHMS:
        raise PolicyError(f"is for {show(entry['alg'])}, not for {', '.join(_ALGORITHMS)}")
    try:
        key = jwt.PyJWK(entry)
    except Exception:  # PyJWT passes on whatever a member of the wrong type causes.
        raise PolicyError("is not a usable RSA, EC or OKP public key") from None
    if key.algorithm_name not in _ALGORITHMS:
        raise PolicyError(f"is for {show(key.algorithm_name)}, not for {', '.join(_ALGORITHMS)}")
    if key.key_type == "RSA" and key.key.key_size < _MIN_RSA_BITS:
        raise PolicyError(f"has {key.key.key_size} bits, and an RSA key needs {_MIN_RSA_BITS}")
    return key

"""The four functions of libsodium that we need, through PyNaCl's public bindings."""

from __future__ import annotations

from nacl import bindings
from nacl.exceptions import BadSignatureError


def key_pair(seed: bytes) -> tuple[bytes, bytes]:
    """The public key, and the secret in libsodium's form."""
    return bindings.crypto_sign_seed_keypair(seed)


def sign(secret: bytes, message: bytes) -> bytes:
    return bindings.crypto_sign(message, secret)[:64]


def verify(public: bytes, message: bytes, signature: bytes) -> bool:
    # PyNaCl passes the key and the signature on to C without checking their sizes.
    if len(public) != 32 or len(signature) != 64:
        return False
    try:
        bindings.crypto_sign_open(signature + message, public)
    except BadSignatureError:
        return False
    return True


def is_strong(public: bytes) -> bool:
    """Whether this is a point of prime order. Anyone can sign for some of the other points."""
    return len(public) == 32 and bindings.crypto_core_ed25519_is_valid_point(public)

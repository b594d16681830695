"""The four libsodium functions that we need, through PyNaCl's compiled module.

`nacl.bindings` would import wrappers for all of libsodium, which adds a fifth to this package's start-up. The C
functions trust their buffers' sizes, so each size is checked here.
"""

from __future__ import annotations

from nacl._sodium import ffi, lib  # type: ignore[import-not-found,import-untyped,unused-ignore]

if lib.sodium_init() < 0:
    raise ImportError("libsodium could not be initialised")


def key_pair(seed: bytes) -> tuple[bytes, bytes]:
    """The public key, and the secret in libsodium's form."""
    public, secret = ffi.new("unsigned char[32]"), ffi.new("unsigned char[64]")
    if len(seed) != 32 or lib.crypto_sign_seed_keypair(public, secret, seed) != 0:
        raise ValueError("a seed has 32 bytes")
    return bytes(ffi.buffer(public)), bytes(ffi.buffer(secret))


def sign(secret: bytes, message: bytes) -> bytes:
    signed = ffi.new("unsigned char[]", 64 + len(message))
    if len(secret) != 64 or lib.crypto_sign(signed, ffi.NULL, message, len(message), secret) != 0:
        raise ValueError("a secret has 64 bytes")
    return bytes(ffi.buffer(signed, 64))


def verify(public: bytes, message: bytes, signature: bytes) -> bool:
    if len(public) != 32 or len(signature) != 64:
        return False
    signed = signature + message
    # With no buffer for the message, libsodium only checks.
    return bool(lib.crypto_sign_open(ffi.NULL, ffi.NULL, signed, len(signed), public) == 0)


def is_strong(public: bytes) -> bool:
    """Whether this is a point of prime order. Anyone can sign for some of the others."""
    return len(public) == 32 and bool(lib.crypto_core_ed25519_is_valid_point(public) == 1)

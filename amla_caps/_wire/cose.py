"""The one envelope of links, proofs, approvals and revocation lists: an untagged COSE_Sign1 with Ed25519.

Both headers are fixed, so an envelope is constant bytes around a payload and a signature. The reader compares those
bytes instead of decoding them. The message's type, and the id of the link that it belongs to, are signed as COSE's
external data. They are not sent, so a verifier supplies the ones that it expects.
"""

from __future__ import annotations

from .errors import InvalidToken
from .keys import SigningKey, sign_bytes

LINK = b"amla/link/1"
PROOF = b"amla/proof/1"
APPROVAL = b"amla/approval/1"
RUN_APPROVAL = b"amla/run-approval/1"
REVOCATIONS = b"amla/revocations/1"

_PROTECTED = b"\x43\xa1\x01\x32"  # A byte string that holds {1 (alg): -19 (Ed25519)}.
_OPENING = b"\x84" + _PROTECTED + b"\xa0"  # An array of four; the unprotected header is empty.
_SIGNATURE_HEAD = b"\x58\x40"
_SIG_STRUCTURE = b"\x84\x6aSignature1" + _PROTECTED
_LENGTH_WIDTHS = {b"\x58": 1, b"\x59": 2, b"\x5a": 4}


def to_be_signed(context: bytes, payload: bytes) -> bytes:
    """The Sig_structure of RFC 9052. `context` is a type label, followed by the id of the link that it belongs to."""
    return b"".join((_SIG_STRUCTURE, _head(len(context)), context, _head(len(payload)), payload))


def sign(key: SigningKey, context: bytes, payload: bytes) -> bytes:
    return sign_bytes(key, to_be_signed(context, payload))


def pack(payload: bytes, signature: bytes) -> bytes:
    return b"".join((_OPENING, _head(len(payload)), payload, _SIGNATURE_HEAD, signature))


def unpack_at(data: bytes, at: int, what: str) -> tuple[bytes, bytes, int]:
    """The payload and signature of the envelope at offset `at`, and the offset after it."""
    head = at + len(_OPENING)
    start = head + 1 + _LENGTH_WIDTHS.get(data[head : head + 1], 0)
    # Every payload of ours is longer than 23 bytes, so the form with no length bytes reads as 0 and fails below.
    size = int.from_bytes(data[head + 1 : start])
    stop = start + size
    end = stop + 66
    if data[at:start] != _OPENING + _head(size) or data[stop : stop + 2] != _SIGNATURE_HEAD or end > len(data):
        raise InvalidToken(f"{what} is cut short, or is not an Ed25519 COSE_Sign1 in deterministic CBOR")
    return data[start:stop], data[stop + 2 : end], end


def unpack(data: bytes, what: str) -> tuple[bytes, bytes]:
    payload, signature, end = unpack_at(data, 0, what)
    if end != len(data):
        raise InvalidToken(f"{what} has trailing bytes")
    return payload, signature


def _head(size: int) -> bytes:
    """The shortest head of a CBOR byte string."""
    if size < 24:
        return (0x40 + size).to_bytes()
    if size < 0x100:
        return (0x5800 + size).to_bytes(2)
    return b"\x59" + size.to_bytes(2) if size < 0x10000 else b"\x5a" + size.to_bytes(4)
